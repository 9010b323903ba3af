"""The swarm over bits, with linear steps beside it."""

from dataclasses import replace

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes, Ints
from cellswarm.auto.asides.linear_steps import LinearSteps
from cellswarm.auto.embedded import Embedded
from cellswarm.auto.noise import Unbroken
from cellswarm.coding import bit_coding
from cellswarm.method import Cells
from cellswarm.problem import Problem
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import Asking
from cellswarm.search.state import Stateful


class BitSwarm(Stateful):
    """A `Stepper`. Once the linear steps are done, the swarm starts afresh from the best point that they saw."""

    saved = ("cells",)

    def __init__(self, problem: Problem, plan: Cells, steps: LinearSteps) -> None:
        self._problem, self._plan, self._steps = problem, plan, steps
        self.cells, self._seed = Unbroken(problem, plan).cells, plan.coding.starts[:0]

    def step(self) -> Asking[None]:
        if self._steps.done and self._steps.models and not len(self._seed):
            self._start_from(self._steps.best[None])
        return self.cells.advance(self._scores, 10**9)

    def _start_from(self, seed: Genomes) -> None:
        coding = bit_coding(self._problem.space, self._plan.coding.points(seed).astype(float), gray=True)
        self.cells, self._seed = Embedded(self._problem, replace(self._plan, coding=coding)), seed

    def _scores(self, genomes: Genomes) -> Asking[Floats]:
        if len(self._seed) and len(genomes) == 1 and (outcome := self._steps.recall(genomes[0])) is not None:
            return outcome[None, :MARGINS].copy()
        return (yield genomes).scores

    def portrait(self, cells: Ints) -> Arrays:
        return self.cells.shard.portrait(cells)

    def recommendation(self) -> None:
        return None

    def snapshot(self) -> Arrays:
        return super().snapshot() | {"seed": self._seed.copy()}

    def restore(self, arrays: Arrays) -> None:
        if len(arrays["seed"]):
            self._start_from(np.array(arrays["seed"]))
        super().restore(arrays)
