"""A run's front, and how it grew."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cellswarm.arrays import Arrays, Floats
from cellswarm.record.front import Front, advance_beyond, hypervolume

NOTABLE = 0.005  # of the front's extent; a smaller advance does not renew a run's patience
_SPACING = 1.2  # from the evaluations of one sample to those of the next
_SAMPLED = {2: 500, 3: 500, 4: 150, 5: 80, 6: 50}  # points of a sample by objectives, so that its volume is quick


@dataclass(frozen=True, eq=False)
class Growth:
    """It never changes, so copies of a tally share it."""

    settled: Front
    latest: Front
    """In the fused loop it also has the present cells. Those depend on where a window ended, and so are not settled."""
    samples: Floats
    """Rows of nfev, nit and values: the front at some moments. Their hypervolume needs the scale of the last."""
    sifted: int = 0
    """The evaluations that the settled front has seen."""
    grown_at: int = 0
    """The evaluations after which it last advanced notably."""

    @classmethod
    def first(cls, objectives: int) -> Self:
        return cls(Front.empty(objectives), Front.empty(objectives), np.empty((0, 2 + objectives)))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        settled, latest = (
            {name.removeprefix(part): array for name, array in arrays.items() if name.startswith(part)}
            for part in ("settled.", "latest.")
        )
        fronts = Front.from_arrays(settled), Front.from_arrays(latest or settled)
        return cls(*fronts, arrays["samples"], *arrays["counts"].tolist())

    def arrays(self) -> Arrays:
        fronts = {"settled": self.settled} | ({} if self.latest is self.settled else {"latest": self.latest})
        arrays = {f"{part}.{name}": array for part, front in fronts.items() for name, array in front.arrays().items()}
        return arrays | {"samples": self.samples, "counts": np.array([self.sifted, self.grown_at])}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def after(self, trials: Front, nfev: int, nit: int, *, keep_equal: bool = True) -> "Growth":
        """With these feasible trials, which bring the run to those counts."""
        front, entered = self.settled.joined(trials, keep_equal=keep_equal)
        notable = len(entered) and (not self.settled or advance_beyond(entered, self.settled.values) > NOTABLE)
        samples = self.samples
        if front and (not len(samples) or nfev > _SPACING * samples[-1, 0]):
            values = _sample(front)
            samples = np.vstack([samples, np.hstack([np.tile([nfev, nit], (len(values), 1)), values])])
        return Growth(front, front, samples, nfev, nfev if notable else self.grown_at)

    def with_cells(self, cells: Front, generation: int, nfev: int, nit: int) -> "Growth":
        """At the end of a window of the fused loop, which has run that many generations."""
        if generation == next_settling(generation - 1):
            return self.after(cells, nfev, nit, keep_equal=False)
        return replace(self, latest=self.settled.joined(cells, keep_equal=False)[0])

    def history(self, nfev: int, nit: int) -> list[tuple[int, int, float]]:
        """The counts at which the hypervolume had risen, and that volume, up to the present counts."""
        if not self.latest:
            return []
        earlier = self.samples[self.samples[:, 0] < nfev]
        parts = np.split(earlier, np.flatnonzero(np.diff(earlier[:, 0])) + 1) if len(earlier) else []
        moments = [(int(part[0, 0]), int(part[0, 1]), part[:, 2:]) for part in parts]
        rows: list[tuple[int, int, float]] = []
        for evaluations, generations, values in [*moments, (nfev, nit, _sample(self.latest))]:
            volume = hypervolume(values, self.latest.values)
            if not rows or volume > rows[-1][2]:
                rows.append((evaluations, generations, volume))
        return rows


def _sample(front: Front) -> Floats:
    values, most = front.values, _SAMPLED[front.values.shape[1]]
    if len(values) <= most:
        return values
    return values[np.lexsort(values.T[::-1])[np.linspace(0, len(values) - 1, most).astype(int)]]


def next_settling(generation: int) -> int:
    """The first of 1, 2, 4, 8 and so on after it. There the fused loop's cells join the front."""
    return int(2 ** generation.bit_length())
