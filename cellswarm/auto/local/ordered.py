"""The genes that a model can follow: the real ones, and the discrete ones whose values have an order."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.search.box import Box


class OrderedGenes:
    """A *place* holds only these genes of a point. `centre` holds the others."""

    def __init__(self, box: Box, centre: Floats) -> None:
        ordered = (box.levels == 0) | ((box.levels > 2) & ~box.unordered)
        self._box, self.centre = box, centre
        self.genes, self.others = np.flatnonzero(ordered), np.flatnonzero(~ordered)
        self.low, self.high = box.low[ordered], box.high[ordered]
        self.stepped = np.flatnonzero(box.levels[ordered])
        """Where the discrete genes stand in a place."""

    def genome(self, place: Floats) -> Floats:
        point = self.centre.copy()
        point[self.genes] = place
        return self._box.genomes(point[None])[0]

    def rounding(self, place: Floats, root: Floats) -> Floats:
        """The move that takes the discrete genes to their nearest values, and is the shortest in that metric.

        The real genes follow, so that rounding does not lift a point out of a narrow valley.
        """
        rounded = (self.genome(place) / self._box.width)[self.genes]
        return self.move_by((rounded - place)[self.stepped], root)

    def move_by(self, changes: Floats, root: Floats) -> Floats:
        """The shortest move in that metric that changes the discrete genes so."""
        return root @ np.linalg.lstsq(np.nan_to_num(root[self.stepped]), np.nan_to_num(changes))[0]

    def along_reals(self, root: Floats) -> Floats:
        """The metric of the moves that leave the discrete genes as they are."""
        free = root @ np.linalg.qr(root[self.stepped].T, "complete")[0][:, len(self.stepped) :]
        free[self.stepped] = 0.0
        return free
