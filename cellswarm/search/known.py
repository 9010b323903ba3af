"""The trials of earlier runs, as genomes of the box."""

import numpy as np

from cellswarm.coding import real_coding
from cellswarm.method import Told
from cellswarm.problem import Problem
from cellswarm.search.archive import Archive
from cellswarm.search.box import Box

_MODELLED, _HINTS = 1000, 4


class KnownGenomes:
    def __init__(self, problem: Problem, box: Box) -> None:
        known, coding = problem.known, real_coding(problem.space, problem.starts[:0])
        self.count = len(known.points)
        self.archive = Archive(box.size, self.count)
        self.archive.add(box.snapped(coding.genomes_of(known.points)), Told(known.scores, known.margins))
        best = slice(min(self.count, _MODELLED))
        self.genomes, self.outcomes = self.archive.genomes[best], self.archive.outcomes[best]
        """The best ones, best first. Models read only these, so that their cost stays bounded."""
        self.hints = self.archive.unseen(box.snapped(coding.genomes_of(known.hints[: 8 * _HINTS])))[:_HINTS]
        # The earlier run may have had this seed, and the same random points would then all be known.
        earlier = self.count + len(known.hints)
        self.rng = np.random.default_rng([problem.seed, earlier] if earlier else problem.seed)
