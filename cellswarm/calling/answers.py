"""What one evaluation gave, and how that is read from what an objective returned."""

import math
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from cellswarm.errors import BadInput, unknown

LONGEST_MESSAGE = 4000


class Constrained(NamedTuple):
    value: float
    margins: list[float]
    labels: tuple[str, ...]


class Failure(NamedTuple):
    cause: str
    message: str = ""


Answer = float | Constrained | Failure
Answering = Callable[[Iterable[Any]], Iterable[Any]]


class Task(Protocol):
    """A user's code, in a form that can be sent to another process."""

    def opened(self, scratch: str | None) -> AbstractContextManager[Answering]:
        """Load it, to give an answer per argument. Temporary folders go into `scratch`."""


def read_answer(returned: Any) -> Answer:
    """A number, or {"fun": number or None, "constraints": list or dict}. Anything else raises BadInput."""
    if not isinstance(returned, Mapping):
        return read_number(returned)
    if "fun" not in returned:
        raise BadInput(f"a dict needs the key 'fun', but got {shown(returned)}")
    for key in returned:
        if key not in ("fun", "constraints"):
            raise BadInput(unknown("key", str(key), ("fun", "constraints")))
    if returned["fun"] is None:
        return Failure("reported")
    value, constraints = read_number(returned["fun"]), returned.get("constraints")
    if constraints is None:
        return value
    if isinstance(constraints, Mapping):
        names = sorted(constraints, key=str)
        return Constrained(value, [read_margin(constraints[name]) for name in names], tuple(map(str, names)))
    margins = read_margins(constraints)
    return Constrained(value, margins, tuple(f"constraints[{index}]" for index in range(len(margins))))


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
