"""From `bounds`, `integrality` and `x0` to a job's variables and starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellswarm.calling.answers import shown
from cellswarm.errors import BadInput


@dataclass(frozen=True)
class Bits:
    """As `bounds`: the function takes an integer array of `size` zeros and ones."""

    size: int


@dataclass(frozen=True)
class Permutation:
    """As `bounds`: the function takes an integer array that holds 0 to `size` - 1, each once."""

    size: int


def variables_of(bounds: Any, integrality: Any, starts: list[Any]) -> dict[str, Any]:
    """Unless `bounds` is a dict, they are one vector, named x."""
    if not isinstance(bounds, Mapping | Bits | Permutation):
        return {"x": _box(_pairs(bounds, starts), integrality)}
    if integrality is not None:
        raise BadInput('it goes with pairs or Bounds; in a dict, write {"type": "int", …}', "integrality")
    variables: dict[str, Any] = plain(bounds if isinstance(bounds, Mapping) else {"x": bounds})
    return variables


def _pairs(bounds: Any, starts: list[Any]) -> Any:
    """As in SciPy, Bounds of single numbers hold for each element of x0."""
    if not hasattr(bounds, "lb"):
        return bounds
    pairs = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    return np.repeat(pairs, len(starts[0]["x"]), axis=0) if len(pairs) == 1 and starts else pairs


def _box(bounds: Any, integrality: Any) -> dict[str, Any]:
    try:
        given = list(bounds)
        low, high = np.array(given, float).reshape(len(given), 2).T
    except (TypeError, ValueError, OverflowError):
        forms = "a (low, high) pair per variable, SciPy's Bounds, Bits, Permutation or a dict"
        raise BadInput(f"expected {forms}, but got {shown(bounds)}", "bounds") from None
    if not len(low):
        raise BadInput("there are no variables", "bounds")
    finite = np.isfinite(low) & np.isfinite(high)
    if not finite.all():
        index = finite.argmin()
        raise BadInput(f"[{low[index]:g}, {high[index]:g}] must be finite", f"variables.x[{index}]")
    box = {"low": low.tolist(), "high": high.tolist()}
    for index in np.flatnonzero(low == high).tolist():  # as given, so that the job refuses what a float would change
        box["low"][index], box["high"][index] = np.array(given[index], object).ravel().tolist()
    if integrality is None:
        return box
    if np.shape(integrality) not in ((), (1,), low.shape):
        raise BadInput(f"expected {len(low)} booleans, but got {shown(integrality)}", "integrality")
    return box | {"integrality": np.broadcast_to(integrality, low.shape).tolist()}


def starts_of(x0: Any, bounds: Any) -> list[Any]:
    """`x0` is one point, or several."""
    if x0 is None:
        return []
    x0 = plain(list(x0) if isinstance(x0, range) else x0)
    if isinstance(bounds, Mapping):
        return x0 if isinstance(x0, list) else [x0]
    several = isinstance(x0, list) and all(isinstance(point, list) for point in x0)
    return [{"x": point} for point in (x0 if several else [x0 if isinstance(x0, list) else [x0]])]


def plain(value: Any) -> Any:
    """With Python's own numbers and lists in place of NumPy's."""
    if isinstance(value, Bits | Permutation):
        return {"type": "bit" if isinstance(value, Bits) else "permutation", "size": plain(value.size)}
    if isinstance(value, Mapping):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value
