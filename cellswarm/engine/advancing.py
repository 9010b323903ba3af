"""The two ways to take a run forward: a window of the fused loop, or a batch for an evaluator."""

import math
from typing import Any

import numpy as np

from cellswarm.engine.batch import Batch
from cellswarm.engine.evaluators import CHUNK_SECONDS, Finished, Local
from cellswarm.engine.halting import Halt
from cellswarm.engine.on_ray.pool import Pool
from cellswarm.engine.on_ray.sharded import Sharded
from cellswarm.engine.run import Run
from cellswarm.engine.saving.journal import Journal
from cellswarm.method import Cells
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Compiled
from cellswarm.plans.shard import Shard

# A window's end is the point for progress, cancel and checkpoint.
_WINDOW_SECONDS, _WINDOW_GENERATIONS = 0.05, 20_000
_RAY_WINDOW_SECONDS, _RAY_WINDOW_STEPS, _DIRECT_WINDOW_STEPS = 0.5, 2_000, 1_000_000
WINDOW_SECONDS_PER_SHARD = 0.01  # at least, since the driver calls each shard once in a window
_TRIP_SECONDS = 0.003
_PAUSE_SECONDS = 0.5  # within a slow generation, so that the rest of it can move to Ray


class Windows:
    """Runs a compiled objective's cells, here or on `shards` actors."""

    unfinished = None

    def __init__(self, run: Run, shards: int, halt: Halt) -> None:
        assert isinstance(run.plan, Cells)
        self.run, self._generations = run, 1
        self._seconds, self._most = _WINDOW_SECONDS, _WINDOW_GENERATIONS
        self._sharded = Sharded(run.problem, run.plan, shards, halt) if shards else None
        if self._sharded and shards > 1:
            self._seconds = max(_RAY_WINDOW_SECONDS, WINDOW_SECONDS_PER_SHARD * shards)
            steps = _DIRECT_WINDOW_STEPS if self._sharded.direct else _RAY_WINDOW_STEPS
            self._most = min(self._most, max(4, steps // shards))
        if run.begun and (shards or isinstance(run.search, Sharded)):
            self._take_over(self._sharded or Shard(run.problem, run.plan))
        elif shards:
            run.search = self._sharded

    def _take_over(self, search: Shard | Sharded) -> None:
        run = self.run
        try:
            search.load(run.search.pieces(), run.tally.nit, run.search.proposed)
        except BaseException:
            self.close(reuse=False)
            raise
        run.search = search

    def advance(self, most_generations: int) -> None:
        run, before, began = self.run, self.run.tally.nit, now()
        run.advance(min(self._generations, most_generations))
        took, seconds = max(now() - began, 1e-6), self._seconds
        if run.stop.seconds:
            seconds = min(seconds, run.stop.seconds / 20, run.stop.seconds - run.tally.seconds - took)
        fitting = int(seconds / took * (run.tally.nit - before))
        self._generations = max(1, min(fitting, 16 * self._generations, self._most))

    def places(self) -> list[dict[str, Any]]:
        return self._sharded.places() if self._sharded else []

    def close(self, *, reuse: bool) -> None:
        if self._sharded:
            self._sharded.close(reuse=reuse)


class Batches:
    """Has each generation evaluated, here or by a pool of `shards` workers. It carries on an `unfinished` one."""

    def __init__(self, run: Run, shards: int, halt: Halt, journal: Journal | None, unfinished: Batch | None) -> None:
        self.run, self._halt, self._journal, self.unfinished = run, halt, journal, unfinished
        self.evaluator = Pool(run.problem, shards, halt) if shards else Local(run.problem)
        # Our own compiled objectives cannot crash, so a batch that is quicker than a trip through Ray stays here.
        harmless = isinstance(run.problem.objective, Compiled) and run.problem.job.objective.python is None
        self._here = self.evaluator if isinstance(self.evaluator, Local) else Local(run.problem) if harmless else None
        self._seconds_here = _TRIP_SECONDS if shards else CHUNK_SECONDS

    def advance(self, most_generations: int) -> None:
        """One generation, or a part of a slow one."""
        run = self.run
        if self.unfinished:
            return self._carry_on(self.unfinished)
        points, labels = run.ask(), run.tally.labels
        if not self._journal and self._here and self.evaluator.cost * len(points) < self._seconds_here:
            evaluations = self._halt.interruptibly(self._here.evaluate, points, run.tally.nit)
            if evaluations and list(evaluations.labels) == labels:
                return run.tell(points, evaluations)
            batch = Batch(points, tuple(labels))
            if evaluations := evaluations or getattr(self._halt.interruption, "finished", None):
                batch.add(np.arange(len(evaluations.responses)), evaluations)
        else:
            batch = Batch(points, tuple(labels))
            if self._journal:
                self._journal.recall(batch, run.tally.nit)
        return self._carry_on(batch)

    def _carry_on(self, batch: Batch) -> None:
        self.unfinished, generation = batch, self.run.tally.nit
        finished = self._evaluate(batch)
        while chunk := self._halt.interruptibly(next, finished, None):
            rows, evaluations = chunk
            batch.add(rows, evaluations)
            if self._journal:
                self._journal.record(generation, rows, batch.points[rows], evaluations)
        if batch.done.all():
            self.run.tell(batch.points, batch.evaluations())
            self.unfinished = None

    def _evaluate(self, batch: Batch) -> Finished:
        run, rows = self.run, np.flatnonzero(~batch.done)
        seconds = (run.stop.seconds or math.inf) - run.tally.seconds
        deadline = now() + (min(seconds, _PAUSE_SECONDS) if isinstance(self.evaluator, Local) else seconds)
        if len(rows):
            yield from self.evaluator.map(
                batch.points, rows, run.tally.nit, bool(self._journal), lambda: self._halt() or now() >= deadline
            )

    def places(self) -> list[dict[str, Any]]:
        return self.evaluator.places() if isinstance(self.evaluator, Pool) else []

    def close(self, *, reuse: bool) -> None:
        self.evaluator.close()
