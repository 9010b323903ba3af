"""What one evaluation gave, and how that is read from what an objective returned."""

import json
import math
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.errors import BadInput, unknown

LONGEST_MESSAGE = 4000
OUTPUT_FAULT = "the output"  # begins the message of a failure that is due to one of the outputs
LONGEST_OUTPUT = 100_000  # characters of JSON
MOST_RESIDUALS = 1_000_000
_MOST_READ = 100  # values; of a wrong count up to this, the message can say what the job expects
NO_RESIDUALS = np.empty(0)
_KEYS = "fun", "residuals", "constraints", "outputs"


class Constrained(NamedTuple):
    """A value with all that came beside it."""

    value: float
    margins: list[float]
    labels: tuple[str, ...]
    outputs: dict[str, Any] = {}
    residuals: Floats = NO_RESIDUALS
    """If there are any, the value is their sum of squares."""
    values: tuple[float, ...] = ()
    """With several objectives, that of each. `value` is the first."""
    value_names: tuple[str, ...] = ()
    """If the values came in a dict, and are not yet in the job's order."""


class Failure(NamedTuple):
    cause: str
    message: str = ""
    outputs: dict[str, Any] = {}


class Unvalued(Constrained):
    """Outputs that came without "fun". The job's `value` has to give it."""

    def as_failure(self) -> Failure:
        return Failure("no number", "a dict needs the key 'fun', unless the job has a `value` formula", self.outputs)


class Several(Constrained):
    """Values that are yet to be matched with the job's objectives."""


Answer = float | Constrained | Failure
Answering = Callable[[Iterable[Any]], Iterable[Any]]


class Task(Protocol):
    """A user's code, in a form that can be sent to another process."""

    def opened(self, scratch: str | None) -> AbstractContextManager[Answering]:
        """Load it, to give an answer per argument. Temporary folders go into `scratch`."""


def read_answer(returned: Any) -> Answer:
    """A number, or {"fun": number or None, "constraints": list or dict, "outputs": dict}. Else raises BadInput."""
    if not isinstance(returned, Mapping):
        return _read_values(returned)
    if "residuals" in returned:
        return _read_fit(returned)
    if "fun" not in returned and (outputs := _read_outputs(returned.get("outputs"))):
        valued = read_answer({**returned, "fun": math.nan, "outputs": outputs})
        return Unvalued(*cast(Constrained, valued))
    if "fun" not in returned:
        raise BadInput(f"a dict needs the key 'fun' or 'residuals', but got {shown(returned)}")
    for key in returned:
        if key not in _KEYS:
            raise BadInput(unknown("key", str(key), _KEYS))
    outputs = _read_outputs(returned.get("outputs"))
    if returned["fun"] is None:
        return Failure("reported", "", outputs)
    value, constraints = _read_values(returned["fun"]), returned.get("constraints")
    if constraints is None:
        return _beside(value, [], (), outputs) if outputs else value
    if isinstance(constraints, Mapping):
        names = sorted(constraints, key=str)
        margins, labels = [read_margin(constraints[name]) for name in names], tuple(map(str, names))
    else:
        margins = read_margins(constraints)
        labels = tuple(f"constraints[{index}]" for index in range(len(margins)))
    return _beside(value, margins, labels, outputs)


def _beside(value: float | Several, margins: list[float], labels: tuple[str, ...], outputs: dict[str, Any]) -> Answer:
    if isinstance(value, Several):
        return value._replace(margins=margins, labels=labels, outputs=outputs)
    return Constrained(value, margins, labels, outputs)


def _read_values(returned: Any) -> float | Several:
    """One number, or a few in a list, an array or a dict. Among several, None counts as NaN."""
    if type(returned) is float:
        return returned
    is_flat = isinstance(returned, list | tuple | Mapping) or getattr(returned, "ndim", 0) == 1
    if not (is_flat and 2 <= len(returned) <= _MOST_READ):
        return read_number(returned)
    names = tuple(map(str, returned)) if isinstance(returned, Mapping) else ()
    parts = returned.values() if names else returned
    values = tuple(part if type(part) is float else math.nan if part is None else read_number(part) for part in parts)
    return Several(0.0, [], (), values=values, value_names=names)


def _read_fit(returned: Mapping[str, Any]) -> Answer:
    """The key "residuals" stands in place of "fun"."""
    if returned.get("fun") is not None:
        raise BadInput("give 'fun' or 'residuals', not both: 'fun' is the residuals' sum of squares")
    others = {key: part for key, part in returned.items() if key != "residuals"}
    if returned["residuals"] is None:
        return read_answer(others | {"fun": None})
    residuals = _read_residuals(returned["residuals"])
    if not len(residuals):
        return Failure("reported", "it gave no residuals", _read_outputs(returned.get("outputs")))
    with np.errstate(over="ignore"):
        total = float(np.square(residuals).sum())
    answer = read_answer(others | {"fun": total})
    return (answer if isinstance(answer, Constrained) else Constrained(total, [], ()))._replace(residuals=residuals)


def _read_residuals(returned: Any) -> Floats:
    """A flat copy of an array of any shape. A complex number counts as its two parts."""
    try:
        given = np.ma.filled(returned * 1.0, np.nan) if np.ma.is_masked(returned) else np.asarray(returned)
    except (TypeError, ValueError, RuntimeError):
        given = np.array(None)
    if given.dtype.kind not in "iufc":
        raise BadInput(f"the residuals must be an array of numbers, but got {shown(returned)}")
    if given.size > MOST_RESIDUALS:
        raise BadInput(f"there are {given.size:,} residuals, and the limit is {MOST_RESIDUALS:,}")
    return given.ravel().astype(complex if given.dtype.kind == "c" else float).view(float)


def _read_outputs(returned: Any) -> dict[str, Any]:
    if returned is None:
        return {}
    if not isinstance(returned, Mapping):
        raise BadInput(f"'outputs' is a dict of names and values, but got {shown(returned)}")
    return {str(name): _as_json_holds_it(output) for name, output in returned.items()}


def _as_json_holds_it(output: Any) -> Any:
    """An output that JSON cannot hold is kept as text: that is no reason to lose an evaluation."""
    if type(output) in (float, int, bool):
        return output
    try:
        text = json.dumps(output, default=lambda part: part.tolist() if hasattr(part, "tolist") else str(part))
    except (TypeError, ValueError, RecursionError):
        return shown(output)
    return json.loads(text) if len(text) <= LONGEST_OUTPUT else f"(over {LONGEST_OUTPUT:,} characters; not kept)"


def read_number(returned: Any) -> float:
    try:
        if np.ma.is_masked(returned) and returned.size == 1:
            return math.nan
        if isinstance(returned, list | tuple | np.ndarray | np.generic):
            number = np.asarray(returned).item()
        else:  # pandas and the tensor libraries have `item` too
            number = returned.item() if hasattr(returned, "item") else returned
        if isinstance(number, numbers.Real) or not isinstance(number, str | bytes | numbers.Complex):
            return float(number)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError, RuntimeError):
        pass
    raise BadInput(f"expected one real number, but got {shown(returned)}")


def read_margin(returned: Any) -> float:
    # Read as a number, True would be a broken constraint and False a kept one.
    if isinstance(returned, bool) or getattr(returned, "dtype", None) == np.bool_:
        raise BadInput(f"a constraint is a number that is at most 0 where it holds, but got {shown(returned)}")
    return read_number(returned)


def read_margins(returned: Any) -> list[float]:
    if hasattr(returned, "tolist"):
        returned = np.ravel(returned.tolist()).tolist()
    return [read_margin(part) for part in (returned if isinstance(returned, list | tuple) else [returned])]


def shown(value: Any) -> str:
    with np.printoptions(threshold=8):
        return f"{value!r:.200}" if isinstance(value, np.ndarray) else reprlib.repr(value)
