"""The three forms that an objective takes inside the engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import Answer, Constrained
from cellswarm.compiling import Kernel, kernel

if TYPE_CHECKING:
    from cellswarm.job import Variable


class Evaluations(NamedTuple):
    """What came back for some points."""

    responses: Floats
    """A row per point: the value, or `scores.failed(cause)`, then a margin per label."""
    labels: tuple[str, ...] = ()
    """An equality gives two margins under one label. Where every point failed there may be none."""
    messages: dict[int, str] = {}
    """The error output of failed rows."""
    outputs: dict[int, dict[str, Any]] = {}
    """By row: what a user's code returned beside its value and constraints."""
    worker: str = ""
    """Where they ran; empty for the run's own process."""
    started: float = 0.0
    """When the first began, as Unix time."""
    seconds: float = 0.0
    """For all of them together."""
    odd: dict[int, Constrained] = {}
    """By row: the answers whose constraints are not `labels`. Their rows of `responses` hold only the value."""
    residuals: dict[int, Floats] = {}
    """By row: those whose sum of squares is the value."""
    values: dict[int, tuple[float, ...]] = {}
    """By row, with several objectives: the value of each. `responses` has the first."""


def _no_fingerprints() -> tuple[dict[str, str], dict[str, str]]:
    return {}, {}


@dataclass(kw_only=True)
class Objective:
    variables: "dict[str, Variable] | None" = None
    """The variables that it brings."""
    sense: str | None = None
    """The sense that it implies."""
    bound: float | None = None
    """A value that nothing can beat, in the sense that it implies. Reaching it ends the run."""
    notes: list[str] = field(default_factory=list)
    """What the user should be told about its input."""
    fingerprints: Callable[[], tuple[dict[str, str], dict[str, str]]] = _no_fingerprints
    """Of a function that was passed in Python: the digests of its code, and of its data, by name."""

    names: tuple[str, ...] = ()
    """Those of its values, if it gives several. The problem sets them."""
    completion: Callable[[Answer, Array], Answer] | None = None
    """Given an answer and its point, it adds what the job's formulas over outputs give. The problem sets it."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"fingerprints": _no_fingerprints}  # they hold the function, which is sent apart

    def details(self, point: Array) -> dict[str, Any]:
        """What the result should add about its best point, fit for JSON."""
        return {}


@dataclass(kw_only=True)
class Compiled(Objective):
    """Runs inside the compiled loop.

    `kernel(points, responses, data, seed, generation, first)` writes each row's value and then its margins.
    With several objectives it writes a value for each, and has no margins.
    `points` is float64, or uint8 when all are bits. The last three arguments key its noise; row 0 is cell `first`.
    """

    kernel: Kernel
    data: Any = ()
    """A tuple, named or plain, of what the kernel needs."""
    labels: tuple[str, ...] = ()
    stand_in: "Compiled | None" = None
    """For calls from Python: it gives the same within a rounding, and may need no compiling."""


@dataclass(kw_only=True)
class Called(Objective):
    """A user's Python function or command."""

    vectorized: bool = False
    may_move: bool = False
    """Whether it may go to Ray unasked."""

    def open(self) -> AbstractContextManager[Callable[[Array], Evaluations]]:
        """Make it ready to be called with points, in this process."""
        raise NotImplementedError


@dataclass(kw_only=True)
class External(Objective):
    """Evaluated by the user, through ask and tell."""


@kernel
def _nothing(points: Array, responses: Floats, data: Any, seed: int, generation: int, first: int) -> None:
    pass


NO_CONSTRAINTS = Compiled(kernel=_nothing)
