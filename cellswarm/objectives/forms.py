"""The two forms in which a user's code receives points: arrays, or dicts by name. Both are copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.calling.function import Objects, with_objects
from cellswarm.space import Space


@dataclass(frozen=True)
class Rows:
    dtype: Any

    def together(self, points: Array) -> Array:
        return points.astype(self.dtype)

    each = together

    def alike(self, points: Array) -> list[Ints]:
        return [np.arange(len(points))]

    def of(self, named: dict[str, Any]) -> Array:
        """A point of a result."""
        return np.array(named["x"], self.dtype)

    def of_uncertainty(self, details: dict[str, Any]) -> dict[str, Any]:
        """A fit's standard errors as a vector and its correlations as a matrix, with NaN for what is unknown."""
        errors = np.array(details["standard_errors"]["x"], float)
        if "correlations" not in details:
            return {"standard_errors": errors}
        names, pairs = [f"x[{index}]" for index in range(len(errors))], details["correlations"]
        matrix = np.array([[pairs.get(one, {}).get(other) for other in names] for one in names], float)
        return {"standard_errors": errors, "correlations": matrix}


class Named:
    """Without `objects`, a choice that is an object stays its label."""

    def __init__(self, space: Space, objects: Objects | None = None) -> None:
        self.places, self._space, self._objects = space.places, space, objects or {}
        listed = {name: place.variable.offered for name, place in space.places.items()}
        self._choices = {name: np.array(choices, object) for name, choices in listed.items() if choices}

    def alike(self, points: Array) -> list[Ints]:
        """The rows in groups, in each of which the same variables are present."""
        if not self._space.conditions:
            return [np.arange(len(points))]
        patterns = np.column_stack(list(self._space.present(points).values()))
        distinct, groups = np.unique(patterns, axis=0, return_inverse=True)
        return [np.flatnonzero(groups == group) for group in range(len(distinct))]

    def together(self, points: Array) -> dict[str, Array]:
        """An array per variable, with a row per point. The points are `alike`."""
        present = self._space.present(points) if self._space.conditions else {}
        return {
            name: column for name, column in self._columns(points).items() if name not in present or present[name].all()
        }

    def _columns(self, points: Array) -> dict[str, Array]:
        columns = {}
        for name, (_, first, size, vector, whole) in self.places.items():
            part = points[:, first : first + size] if vector else points[:, first]
            if name in self._choices:
                columns[name] = self._choices[name][part.astype(np.int64)]
            else:
                columns[name] = part.astype(np.int64 if whole else np.float64)
        return with_objects(columns, self._objects) if self._objects else columns

    def each(self, points: Array) -> list[dict[str, Any]]:
        columns = self._columns(points)
        listed = [column if self._is_array(name) else column.tolist() for name, column in columns.items()]
        first, *others = columns
        named = [{first: value} for value in listed[0]]
        for name, column in zip(others, listed[1:], strict=True):
            for point, value in zip(named, column, strict=True):
                point[name] = value
        for name, present in self._space.present(points).items() if self._space.conditions else ():
            for row in np.flatnonzero(~present).tolist():
                del named[row][name]
        return named

    def of(self, named: dict[str, Any]) -> dict[str, Any]:
        named = {name: np.array(value) if self._is_array(name) else value for name, value in named.items()}
        return with_objects(named, self._objects) if self._objects else named

    def of_uncertainty(self, details: dict[str, Any]) -> dict[str, Any]:
        """A vector's standard errors as an array, with NaN for what is unknown."""
        errors = details["standard_errors"].items()
        return {
            "standard_errors": {
                name: np.array(error, float) if self._is_array(name) else error for name, error in errors
            }
        }

    def _is_array(self, name: str) -> bool:
        return self.places[name].vector and name not in self._choices


Form = Rows | Named
