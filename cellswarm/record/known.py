"""Earlier trials, as a search takes them."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats


class Known(NamedTuple):
    """Each array has its best row first."""

    points: Floats
    """Points of the present space whose results hold. They include those that failed, which score (inf, inf)."""
    scores: Floats
    margins: Floats
    """The columns that evaluations of this job have: the objective's own, then those of the job's formulas."""
    hints: Floats
    """The nearest points to trials that do not hold here, as from outside the bounds. Their results are unknown."""

    @classmethod
    def empty(cls, size: int, objectives: int = 1) -> "Known":
        return cls(np.empty((0, size)), np.empty((0, 1 + objectives)), np.empty((0, 0)), np.empty((0, size)))
