"""The evaluations near a point that moves, whichever stage paid for them."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.ordered import OrderedGenes
from cellswarm.scores import VALUE
from cellswarm.search.archive import MARGINS, joined, ranking
from cellswarm.search.context import SearchContext

_TWINS = 0.01  # radii


class Neighbours:
    """It reads each evaluation once and keeps the nearest, so that its cost does not grow with the archive."""

    def __init__(self, context: SearchContext, ordered: OrderedGenes, count: int) -> None:
        self._context, self._ordered, self._count = context, ordered, count
        self.forget()

    def forget(self) -> None:
        """After this the whole archive is read again."""
        self._points, self._outcomes = np.empty((0, len(self._ordered.genes))), np.empty((0, MARGINS))
        self._read_at: int | None = None

    def near(self, root: Floats, radius: float) -> tuple[Floats, Floats]:
        """The places and outcomes of points with the centre's other genes, nearest first in that metric."""
        context, ordered, centre = self._context, self._ordered, self._ordered.centre
        genomes, outcomes = context.evaluations(None if self._read_at is None else context.spent - self._read_at)
        points = genomes / context.box.width
        if self._read_at is None:  # the near twins of finite differences would crowd out the points that tell more
            order = ranking(outcomes)
            kept = order[np.unique(np.rint(points[order] / (_TWINS * radius)), axis=0, return_index=True)[1]]
            points, outcomes = points[kept], outcomes[kept]
        self._read_at = context.spent
        usable = (outcomes[:, VALUE] < np.inf) & (points == centre)[:, ordered.others].all(axis=1)
        points = np.concatenate([self._points, points[usable][:, ordered.genes]])
        offsets = (points - centre[ordered.genes]) @ np.linalg.inv(root).T
        nearest = (offsets * offsets).sum(axis=1).argsort(kind="stable")[: self._count]
        self._points, self._outcomes = points[nearest], joined(self._outcomes, outcomes[usable])[nearest]
        return self._points, self._outcomes
