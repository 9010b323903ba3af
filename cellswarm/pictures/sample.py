"""As many of a run's trials as pictures can use, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.record.rows import Row
from cellswarm.record.trial import Trial
from cellswarm.record.trials import Naming, Trials
from cellswarm.space import LOGARITHMIC, Space

MOST_TRIALS, _MOST_NUMBERS = 2000, 2_000_000


@dataclass(eq=False)
class Sample:
    """Nothing is read until a picture needs it."""

    source: Trials

    def __bool__(self) -> bool:
        return len(self.source) > 0

    @property
    def naming(self) -> Naming:
        assert self.source.naming
        return self.source.naming

    @property
    def space(self) -> Space:
        return self.naming.space

    @property
    def _most(self) -> int:
        return max(20, min(MOST_TRIALS, _MOST_NUMBERS // self.space.size))

    @property
    def is_partial(self) -> bool:
        return len(self.source) > self._most

    @cached_property
    def _valued(self) -> list[tuple[Row, Trial]]:
        """The first trials, which lie furthest apart, and evenly spread later ones."""
        count, half = len(self.source), self._most // 2
        indices = np.union1d(np.arange(min(count, half)), np.linspace(0, count - 1, min(count, self._most)).round())
        rows = self.source.rows_at(indices.astype(int).tolist())
        return [(row, trial) for row in rows if (trial := self.naming.trial(row)).fun is not None]

    @cached_property
    def ids(self) -> Ints:
        """Of the trials that gave a value. The arrays below follow their order."""
        return np.array([row.id for row, _ in self._valued], np.int64)

    @cached_property
    def points(self) -> Floats:
        return np.array([row.point for row, _ in self._valued]).reshape(-1, self.space.size)

    @cached_property
    def present_points(self) -> Floats:
        """With NaN for a variable that is absent, which a picture then leaves out."""
        return np.where(self.space.absent_slots(self.points), np.nan, self.points)

    @cached_property
    def values(self) -> Floats:
        return np.array([row.value for row, _ in self._valued], float)

    @cached_property
    def feasible(self) -> Array:
        return np.array([trial.feasible for _, trial in self._valued], bool)

    def latest(self) -> list[Trial]:
        """The last trials without a gap, also those that failed or are open."""
        return list(self.source[-self._most :])


def in_box(space: Space, points: Floats, slots: Sequence[int] | Ints) -> Floats:
    """Where these slots of each point lie between their bounds, from 0 to 1."""
    rows = np.vstack([space.slots.low[slots], space.slots.high[slots], points[:, slots]])
    np.log(rows, out=rows, where=np.isin(space.slots.kind[slots], LOGARITHMIC))
    return (rows[2:] - rows[0]) / np.maximum(rows[1] - rows[0], 5e-324)
