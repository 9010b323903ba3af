"""What each margin counts for in a point's violation, so that constraints of very different sizes all count."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.coding import real_coding
from cellswarm.objectives.base import Compiled
from cellswarm.space import Space

_ALIKE = 100.0  # a constraint whose size is within this factor of the unit keeps the weight 1
_EXPONENTS = -60, 200  # a breach must not become 0
_SAMPLES, _MOST_SAMPLED_SLOTS = 32, 1_000_000


class Weights(NamedTuple):
    """A weight is a power of two. It is settled by the first margins other than 0, and so changes no earlier score."""

    own: Floats
    """For the objective's own margins; NaN until it is settled."""
    formulas: Floats
    unit: float = 0.0
    """The size that all constraints are brought to: the largest among the first that were seen."""

    @classmethod
    def of_formulas(cls, formulas: Compiled, space: Space) -> "Weights":
        """They are settled before the run, by a fixed sample of the box."""
        count = len(formulas.labels)
        if not count:
            return cls(np.empty(0), np.empty(0))
        rows = min(_SAMPLES, max(1, _MOST_SAMPLED_SLOTS // space.size))
        genomes = np.random.default_rng(0).uniform(space.low, space.high, (rows, space.genes))
        margins, formulas = np.empty((rows, count)), formulas.stand_in or formulas
        formulas.kernel(real_coding(space, np.empty((0, space.size))).points(genomes), margins, formulas.data, 0, 0, 0)
        sizes = _sizes(margins)
        return cls(np.empty(0), np.nan_to_num(_weights(sizes, sizes.max()), nan=1.0), float(sizes.max()))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Weights":
        return cls(np.array(stored["own"], float), np.array(stored["formulas"], float), stored["unit"])

    def as_json(self) -> dict[str, Any]:
        return {"own": self.own.tolist(), "formulas": self.formulas.tolist(), "unit": self.unit}

    def settled_by(self, responses: Floats, limit_sizes: list[float]) -> "Weights":
        """`limit_sizes` has a size for each of the objective's own margins where its formula shows one, or else 0."""
        count = len(limit_sizes)
        own = self.own if len(self.own) == count else np.full(count, np.nan)
        if not count or not np.isnan(own).any() or not (valid := np.isfinite(responses[:, 0])).any():
            return self
        sizes = np.where(limit_sizes, limit_sizes, _sizes(responses[valid, 1:]))
        unit = self.unit or float(sizes.max())
        return Weights(np.where(np.isnan(own), _weights(sizes, unit), own), self.formulas, unit)

    def are_settled(self, own: int) -> bool:
        """For that many margins of the objective."""
        return not own or (len(self.own) == own and not np.isnan(self.own).any())

    def of_margins(self, own: int) -> Floats:
        """For that many margins of the objective, and then those of the formulas."""
        if not own:
            return self.formulas
        return np.append(
            np.where(np.isnan(self.own), 1.0, self.own) if len(self.own) == own else [1.0] * own, self.formulas
        )


def _sizes(margins: Floats) -> Floats:
    """Per column, the median size of the margins that are finite and not 0; or 0 if there is none."""
    usable = np.isfinite(margins) & (np.abs(margins) > 1e-290)
    ordered = np.sort(np.where(usable, np.abs(margins), np.inf), axis=0)
    medians = ordered[usable.sum(axis=0) // 2, np.arange(margins.shape[1])]
    return np.where(usable.any(axis=0), medians, 0.0)


def _weights(sizes: Floats, unit: float) -> Floats:
    exponents = np.log2(unit or 1.0) - np.log2(np.where(sizes > 0, sizes, np.nan))
    return np.where(np.abs(exponents) <= np.log2(_ALIKE), 1.0, 2.0 ** np.rint(exponents).clip(*_EXPONENTS))
