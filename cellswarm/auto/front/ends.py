"""The search for one objective, aimed at the ends of the front and at its middle."""

from copy import copy
from itertools import count

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.front.archive import FrontArchive
from cellswarm.auto.workers.proposer import SideBySide
from cellswarm.coding import real_coding
from cellswarm.job import Stop
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import ranking
from cellswarm.search.box import Box

_OTHERS = 0.02  # the weight of the other objectives at an end
_KNOWN = 100


class WeightedSearch:
    """It minimizes a weighted sum, in the scale that the front had when it began, from the best points so far."""

    def __init__(self, problem: Problem, archive: FrontArchive, box: Box, weights: Floats, workers: int) -> None:
        self._best, self._weights = archive.best.copy(), weights / archive.extent
        scores = self._summed(archive.scores)
        rows = ranking(scores)[:_KNOWN]
        single, coding = copy(problem), real_coding(problem.space, problem.starts[:0])
        single.job = problem.job.model_copy(update={"sense": None, "stop": Stop()})
        single.signs, single.starts = np.ones(1), problem.starts[:0]
        single.seed = (problem.seed + archive.seen) % 2**63
        points = coding.points(box.genomes(archive.points[rows]))
        single.known = Known(points, scores[rows], archive.margins[rows], points[:0])
        self._budget, self._ids = Budget(None), count()
        self._search = SideBySide(single, coding, self._budget, workers)

    def _summed(self, scores: Floats) -> Floats:
        values = np.where(scores[:, VALUE] < np.inf, (scores[:, VALUE:] - self._best) @ self._weights, np.inf)
        return np.column_stack([scores[:, VIOLATION], values])

    def draw(self) -> tuple[Genomes, int] | None:
        """A genome, and the id under which to tell its result."""
        trial = next(self._ids)
        genomes = self._search.propose(trial, 1)
        self._budget.spent += len(genomes)
        return (genomes[0], trial) if len(genomes) else None

    def learn(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        self._search.observe(trial, genome, self._summed(score[None])[0], margins)


def aims(objectives: int) -> list[Floats]:
    """The weights of each end, and of the middle."""
    return [*(np.eye(objectives) + _OTHERS), np.ones(objectives)]
