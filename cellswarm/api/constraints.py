"""From `constraints` to formulas for the job, and functions to call beside the objective."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from cellswarm.calling.answers import shown
from cellswarm.calling.function import Constraint
from cellswarm.errors import BadInput
from cellswarm.space import Space


def listed(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    several = isinstance(constraints, Iterable) and not isinstance(constraints, str | Mapping)
    return list(constraints) if several else [constraints]


def functions_of(constraints: list[Any], tolerance: float, vector: Space | None) -> tuple[Constraint, ...]:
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
            room = tolerance * (low == high)
            made.append(Constraint(name, function, low - room, high + room))
    return tuple(made)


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
    return partial(_product, matrix), given.lb, given.ub


def _with_args(function: Any, args: tuple[Any, ...], x: Any) -> Any:
    return function(x, *args)


def _product(matrix: Any, x: Any) -> Any:
    """Row by row, since BLAS would round by the size of the batch."""
    return (matrix * x).sum(axis=1) if x.ndim == 1 else [_product(matrix, row) for row in x]
