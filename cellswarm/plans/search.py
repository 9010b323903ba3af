"""What a run searches with. A method's plan says what to do; a search holds the state while it is done."""

from collections.abc import Iterator
from typing import Protocol

from cellswarm.arrays import Array, Arrays, Floats, Genomes, Ints
from cellswarm.method import Calibration, Told
from cellswarm.plans.fused_loop import Trace, Window

Piece = tuple[str, int, Array]  # an array's name, the cell of its first row, and its rows


class Diverged(Exception):
    """A saved search does not fit the present code, as after an upgrade or an edit of its method."""


class Search(Protocol):
    """A `Shard` or `Sharded` for cells, a `ProcedureRunner`, or a `StreamRunner`."""

    generation: int
    """How many it has run. Shards finish their window, so they may be past the one that reached the target."""
    proposed: bool
    """Whether the trials of the next generation have been drawn."""

    @property
    def ended(self) -> str | None:
        """Why it is over, if it has an end of its own."""
        return None

    @property
    def calibration(self) -> Calibration | None:
        """What reads a fit's residuals, if its method can."""
        return None

    @property
    def noise(self) -> float:
        """By how much two results at one point differed, once its method has found the objective to be noisy."""
        return 0.0

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        """A genome to report instead of the best one seen, and its score, which its margins may follow."""
        return None

    def extend(self) -> None:
        """Take note that the budget has changed."""
        return

    def pieces(self) -> Iterator[Piece]:
        """All of its state, for a checkpoint."""

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        """Raises Diverged if they do not fit."""

    def portrait(self, cells: Ints) -> Arrays:
        """What the pictures show of these cells: violation and value, and perhaps spread and probabilities."""


class Stepwise(Search, Protocol):
    """A search whose generations are evaluated by someone else."""

    def ask(self, horizon: int) -> Genomes:
        """This generation's trials, the same until they are told. `horizon` is `Block.horizon`."""

    def tell(self, told: Told) -> None: ...


class Fused(Search, Protocol):
    """A search that evaluates a compiled objective inside its own loop."""

    def advance(self, window: Window) -> Trace: ...
