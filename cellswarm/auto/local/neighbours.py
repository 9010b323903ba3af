"""The evaluations near a point that moves, whichever stage paid for them."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.scores import VALUE
from cellswarm.search.archive import MARGINS, joined
from cellswarm.search.context import SearchContext


class Neighbours:
    """It reads each evaluation once and keeps the nearest, so that its cost does not grow with the archive."""

    def __init__(self, context: SearchContext, count: int) -> None:
        self._context, self._count = context, count
        self.forget()

    def forget(self) -> None:
        """After this the whole archive is read again."""
        self._points, self._outcomes = np.empty((0, len(self._context.box.reals))), np.empty((0, MARGINS))
        self._read_at: int | None = None

    def near(self, centre: Floats, root: Floats) -> tuple[Floats, Floats]:
        """The real genes and outcomes of points with the centre's discrete genes, nearest first in that metric."""
        context, box = self._context, self._context.box
        genomes, outcomes = context.evaluations(None if self._read_at is None else context.spent - self._read_at)
        points, self._read_at = genomes / box.width, context.spent
        usable = (outcomes[:, VALUE] < np.inf) & (points == centre)[:, box.discrete].all(axis=1)
        points = np.concatenate([self._points, points[usable][:, box.reals]])
        offsets = (points - centre[box.reals]) @ np.linalg.inv(root).T
        nearest = (offsets * offsets).sum(axis=1).argsort(kind="stable")[: self._count]
        self._points, self._outcomes = points[nearest], joined(self._outcomes, outcomes[usable])[nearest]
        return self._points, self._outcomes
