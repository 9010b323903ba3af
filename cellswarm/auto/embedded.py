"""Another method's cells, run as steps."""

from collections.abc import Callable
from copy import copy

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.method import Cells, Told
from cellswarm.plans.shard import Shard
from cellswarm.problem import Problem
from cellswarm.search.context import Asking
from cellswarm.search.state import Stateful, under, within

_FRESH_SCORES_EVERY = 4  # generations, under noise


class Embedded(Stateful):
    saved = ("seed",)

    def __init__(self, problem: Problem, plan: Cells) -> None:
        self._problem, self._plan = copy(problem), plan
        self._shard: Shard | None = None
        self.seed = problem.seed

    @property
    def shard(self) -> Shard:
        """Made on first use, which spares a short run the compiling."""
        if self._shard is None:
            self._problem.seed = self.seed
            self._shard = Shard(self._problem, self._plan)
        return self._shard

    def restart(self, seed: int) -> None:
        self.seed, self._shard = seed, None

    def advance(self, score: Callable[[Genomes], Asking[Floats]], evaluations_left: int) -> Asking[None]:
        """One generation. Under noise the cells' own genomes are measured again, or a lucky one would stay for ever."""
        shard = self.shard
        shard.block.horizon[0] = shard.generation + evaluations_left // self._plan.count + 1
        scores = yield from score(shard.ask())
        if self._problem.job.noisy and shard.generation and shard.generation % _FRESH_SCORES_EVERY == 0:
            arrays = shard.arrays()
            arrays["scores"][:] = yield from score(arrays["genomes"].copy())
        shard.tell(Told(scores, np.empty((len(scores), 0))))

    def snapshot(self) -> Arrays:
        arrays = super().snapshot()
        if self._shard is not None:
            arrays |= under({name: array.copy() for name, array in self._shard.arrays().items()}, "cells")
            arrays["clock"] = np.array([self._shard.generation, self._shard.proposed])
        return arrays

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        if "clock" in arrays:
            generation, proposed = arrays["clock"].tolist()
            pieces = ((name, 0, array) for name, array in within(arrays, "cells").items())
            self.shard.load(pieces, generation, bool(proposed))
