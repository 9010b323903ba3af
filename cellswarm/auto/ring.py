"""The adaptive ring as a stage of `auto`."""

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.embedded import Embedded
from cellswarm.method import Cells
from cellswarm.problem import Problem
from cellswarm.registry import plan_method, without_workers
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.state import Stateful

RING = "adaptive-cla-ec"
_GENERATIONS_PER_SPELL = 20
_CELLS = 5


class Ring(Stateful):
    """It keeps its cells from spell to spell, and starts afresh once they agree."""

    saved = ("cells",)
    futile = False

    def __init__(self, problem: Problem, context: SearchContext) -> None:
        self._context, problem = context, without_workers(problem)
        problem.starts = problem.starts[:0]
        plan = plan_method(problem, RING, {"cells": min(max(_CELLS * context.box.size, 20), 60)})
        assert isinstance(plan, Cells)
        self.cells = Embedded(problem, plan)

    def step(self) -> Asking[bool]:
        context = self._context
        yield from self.cells.advance(self._score, context.left)
        if self.cells.shard.generation % _GENERATIONS_PER_SPELL:
            return False
        if self._agreed():
            self.cells.restart(int(context.rng.integers(2**62)))
        return True

    def _score(self, genomes: Genomes) -> Asking[Floats]:
        return (yield from self._context.evaluate_genomes(self._context.box.snapped(genomes)))[:, :MARGINS]

    def _agreed(self) -> bool:
        scores = self.cells.shard.arrays()["scores"]
        column = VIOLATION if scores[:, VIOLATION].min() > 0 else VALUE
        lowest, median = scores[:, column].min(), np.median(scores[:, column])
        return bool(median - lowest <= 1e-3 * (lowest - self._context.best_score[column]) + 1e-14 * abs(lowest))
