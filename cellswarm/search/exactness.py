"""How exact an objective's responses are. A program may print few digits, and a solver may jitter."""

import math
from decimal import Decimal
from functools import lru_cache

import numpy as np

from cellswarm.arrays import Arrays, Floats
from cellswarm.scores import VALUE
from cellswarm.search.archive import Archive
from cellswarm.search.state import Stateful

_MOST_PRINTED = 12  # digits; a value with more counts as exact
_READ, _LEAST_READ = 24, 4  # values, from each end of the archive; different ones
_ROUNDING = 0.3  # the typical error of a printed value, in units of its last digit
_SAMPLE = 64
_MOST_GROWTH = 100.0


@lru_cache(4 * _READ)
def _printed(value: float) -> tuple[int, int]:
    """How many digits a value has, and the power of ten of its last one. Zero and a failure have none."""
    if not (value and math.isfinite(value)):
        return 0, 0
    _, figures, last_place = Decimal(repr(value)).normalize().as_tuple()
    return len(figures), int(last_place)


class Exactness(Stateful):
    """A value's printed digits are read off the archive. Any other error has to be measured, by a descent."""

    saved = ("measured", "measured_at", "measured_value")

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.measured = np.empty(0)
        """The typical error of each response, or 0 where it is exact. Empty until a descent has doubted them."""
        self.measured_at, self.measured_value = np.empty(0), 0.0

    def printing_error(self, value: float) -> float:
        """The typical error of a value of this size, if all values have few digits. Otherwise 0."""
        archive, digits, finest = self._archive, 0, math.inf
        if archive.count and _printed(archive.outcomes.item(0, VALUE))[0] > _MOST_PRINTED:
            return 0.0  # the usual case, which a descent asks about at every step
        values, read = archive.outcomes[: archive.count, VALUE], set()
        for each in (*values[:_READ].tolist(), *values[-_READ:].tolist()):
            figures, last_place = _printed(each)
            if figures > _MOST_PRINTED:
                return 0.0
            if figures:
                digits, finest = max(digits, figures), min(finest, last_place)
                read.add(each)
        if len(read) < _LEAST_READ or not math.isfinite(value):
            return 0.0
        return float(_ROUNDING * 10.0 ** max(finest, Decimal(value).adjusted() + 1 - digits if value else finest))

    def of_value(self, value: float) -> float:
        """A measured error is taken to follow the value's size, within limits."""
        if error := self.printing_error(value):
            return error
        if not (len(self.measured) and self.measured[0]):
            return 0.0
        growth = abs(value / self.measured_value) if self.measured_value else 1.0
        return float(self.measured[0] * min(growth, _MOST_GROWTH))

    def errors(self, outcome: Floats) -> Floats:
        """Of an outcome's responses: its value, and then its margins."""
        errors = np.zeros(len(outcome) - VALUE)
        if len(self.measured) == len(errors):
            errors[:] = self.measured
        errors[0] = self.of_value(float(outcome[VALUE]))
        return errors

    def spreads(self) -> Floats:
        """How much each response varies over the archive's first points, less their near twins and the extremes."""
        archive = self._archive
        first = archive.genomes[: min(archive.count, _SAMPLE)]
        places = (first / np.maximum(np.ptp(first, axis=0), np.finfo(float).tiny)).round(1)
        responses = archive.outcomes[np.unique(places, axis=0, return_index=True)[1], VALUE:]
        finite = (column[np.isfinite(column)] for column in responses.T)
        return np.array([np.ptp(np.quantile(column, [0.1, 0.8])) if len(column) else 0.0 for column in finite])

    def note(self, errors: Floats, point: Floats, value: float) -> None:
        self.measured, self.measured_at, self.measured_value = errors, point, value

    def snapshot(self) -> Arrays:
        return super().snapshot() if len(self.measured) else {}

    def restore(self, arrays: Arrays) -> None:
        if arrays:
            super().restore(arrays)
