"""From `constraints` to formulas for the job, and functions to call beside the objective."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.calling.answers import shown
from cellswarm.calling.function import Constraint
from cellswarm.errors import BadInput
from cellswarm.objectives.formula.precision import common_denominator, denominator_of_slots, tolerance_for
from cellswarm.space import Space

_LARGEST_WHOLE, _ROUNDING = 2**53, 1e-15
_SMALL, _CANCELLED = 1e-3, 1e-12  # a function's largest value; a share of it that is only rounding


def listed(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    several = isinstance(constraints, Iterable) and not isinstance(constraints, str | Mapping)
    return list(constraints) if several else [constraints]


def functions_of(
    constraints: list[Any], tolerance: float, vector: Space | None, probes: Callable[[], list[Any]]
) -> tuple[Constraint, ...]:
    """All but the formulas. `vector` is the space, if points are arrays."""
    names = [getattr(given, "__name__", "") for given in constraints]
    made = []
    for index, (given, name) in enumerate(zip(constraints, names, strict=True)):
        if not isinstance(given, str):
            name = name if name.isidentifier() and names.count(name) == 1 else f"constraint {index}"
            function, low, high = _parts(given, name, vector)
            try:
                low, high = np.broadcast_arrays(*(np.array(side, float).ravel() for side in (low, high)))
            except (TypeError, ValueError):
                raise BadInput("its lb and ub must be numbers, equally many", name) from None
            if not (callable(function) and ((low <= high) & (low < np.inf) & (high > -np.inf)).all()):
                raise BadInput("it needs a function, and an lb that is at most its ub", name)
            sizes = np.abs(low)
            if isinstance(function, _Linear):
                sizes = function.sizes(low)
                low, high = np.broadcast_arrays(low, high, sizes)[:2]
            elif ((low == 0) & (high == 0)).any():
                sizes = np.where(low == 0, _size_if_small(function, probes(), len(low)), sizes)
                low, high = np.broadcast_arrays(low, high, sizes)[:2]
            room = np.where(low == high, [tolerance_for(tolerance, size) for size in sizes.tolist()], 0.0)
            made.append(Constraint(name, function, low - room, high + room))
    return tuple(made)


class KeptConstraints:
    """The margins of constraint functions at any points, for `keep_feasible`. Where one raises, they are NaN."""

    def __init__(self, constraints: list[Constraint], argument: Callable[[Floats], Any]) -> None:
        self._constraints, self._argument, self._count = constraints, argument, 0
        self.labels: tuple[str, ...] = ()

    def __call__(self, points: Floats) -> Floats:
        rows = list(map(self._margins_at, points))
        self._count = self._count or max(map(len, rows))
        if not self._count:
            raise BadInput(f"one raised {self._error!r} at every point that was tried", "constraints") from self._error
        return np.array([row if len(row) == self._count else [np.nan] * self._count for row in rows])

    def _margins_at(self, point: Floats) -> list[float]:
        answer: Any = 0.0
        for constraint in self._constraints:
            try:
                with np.errstate(all="ignore"):
                    returned = constraint.function(self._argument(point))
            except Exception as error:
                self._error = error
                return []
            answer = constraint.added_to(answer, returned)
        self.labels = answer.labels
        return list(answer.margins) or [0.0]


def wants_keeping(given: Any) -> bool:
    """SciPy's flag may be set for single rows. The whole constraint is then kept."""
    return bool(np.any(getattr(given, "keep_feasible", False)))


def _size_if_small(function: Any, probes: list[Any], bounds: int) -> Floats:
    """An equality with 0 hides the size of its terms. Its values across the box show it, to a power of ten."""
    try:
        with np.errstate(all="ignore"):
            values = np.abs(np.nan_to_num(np.array([np.ravel(function(x)) for x in probes], float)))
    except Exception:  # the run reports that, at a point where it matters
        return np.zeros(bounds)
    largest = values.max(axis=0)
    least = values.min(axis=0, where=values > _CANCELLED * largest, initial=1.0)
    is_small = (largest < _SMALL) & (largest > 0) & (bounds in (1, len(largest)))
    return np.where(is_small, 10 ** np.ceil(np.log10(least)), 0.0) if is_small.any() else np.zeros(bounds)


def _parts(given: Any, name: str, vector: Space | None) -> tuple[Any, Any, Any]:
    """SciPy's objects are known by their attributes, which spares the import of scipy.optimize."""
    if callable(given):
        return given, -np.inf, 0.0
    if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and callable(given.get("fun")):
        function = partial(_with_args, given["fun"], tuple(given.get("args", ())))
        return function, 0.0, 0.0 if given["type"] == "eq" else np.inf
    if not hasattr(given, "lb"):
        raise BadInput(f"expected a formula, a function or one of SciPy's constraints, but got {shown(given)}", name)
    if hasattr(given, "fun"):
        return given.fun, given.lb, given.ub
    if vector is None:
        raise BadInput("a linear constraint needs points that are arrays; with a dict, write a formula", name)
    if not hasattr(given, "A"):
        return np.asarray, given.lb, given.ub
    matrix = np.asarray(given.A.toarray() if hasattr(given.A, "toarray") else given.A, float)
    if matrix.shape[1] != vector.size:
        raise BadInput(f"its matrix has {matrix.shape[1]} columns for {vector.size} variables", name)
    if np.size(given.lb) not in (1, len(matrix)):
        raise BadInput(f"it has {np.size(given.lb)} bounds for {len(matrix)} rows", name)
    return _Linear(matrix, vector), given.lb, given.ub


def _with_args(function: Any, args: tuple[Any, ...], x: Any) -> Any:
    return function(x, *args)


class _Linear:
    """The function of a linear constraint. A row over whole numbers gives its value as decimal arithmetic does."""

    def __init__(self, matrix: Floats, space: Space) -> None:
        self._matrix = matrix
        self._reach = np.maximum(-space.slots.low, space.slots.high)
        denominators = [_denominator(row, space) for row in matrix]
        self._decimal_rows = np.flatnonzero(denominators)
        self._denominators = np.array(denominators, float)[self._decimal_rows]

    def __call__(self, x: Any) -> Any:
        if x.ndim > 1:  # row by row, since BLAS would round by the size of the batch
            return [self(row) for row in x]
        values, rows = (self._matrix * x).sum(axis=1), self._decimal_rows
        if len(rows):
            values[rows] = np.rint(values[rows] * self._denominators) / self._denominators
        return values

    def sizes(self, bounds: Floats) -> Floats:
        """Per row, the size that its smallest term reaches, the bound being one of the terms."""
        terms = np.abs(self._matrix) * self._reach
        # A bound that was computed as A @ x may be the rounding error of a 0.
        is_error = (np.abs(bounds) < _ROUNDING * terms.max(axis=1)) & (np.count_nonzero(terms, axis=1) > 1)
        terms = np.column_stack([terms, np.where(is_error, 0.0, np.abs(bounds))])
        sizes: Floats = terms.min(axis=1, where=terms > 0, initial=np.inf)
        return sizes


def _denominator(row: Floats, space: Space) -> int:
    """The number that makes each value of the row whole, or 0 if there is none."""
    of_slots = denominator_of_slots(space, np.flatnonzero(row))
    denominator = of_slots * common_denominator(row) if of_slots else 0
    return denominator if denominator < _LARGEST_WHOLE else 0
