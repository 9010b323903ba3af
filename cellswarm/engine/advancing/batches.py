"""Takes a run forward by having each generation evaluated."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.advancing import quick
from cellswarm.engine.evaluators import CHUNK_SECONDS, Finished, Local, finished_before
from cellswarm.engine.halting import Halt
from cellswarm.engine.on_ray.pool import Pool
from cellswarm.engine.trials.generations import Batch, GenerationQueue
from cellswarm.engine.trials.logs import Chunk, FolderLog
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Compiled, Evaluations

_TRIP_SECONDS = 0.003
_PAUSE_SECONDS = 0.5  # within a slow generation, so that the rest of it can move to Ray


class Batches:
    """Has each generation evaluated, here or by a pool of `workers`. It calls `tick` whenever it has waited."""

    def __init__(self, queue: GenerationQueue, workers: int, halt: Halt, tick: Callable[[], None], *, moved: bool):
        self.queue, self._halt, self._tick, self._workers = queue, halt, tick, workers
        problem = queue.run.problem
        self.evaluator = Pool(problem, workers, halt, moved=moved) if workers else Local(problem)
        # Our own compiled objectives cannot crash, so a batch that is quicker than a trip through Ray stays here.
        harmless = isinstance(problem.objective, Compiled) and problem.job.objective.python is None
        self._here = self.evaluator if isinstance(self.evaluator, Local) else None
        if workers and harmless:
            self._here = Local(problem)
        self._seconds_here = _TRIP_SECONDS if workers else CHUNK_SECONDS
        self._singly = isinstance(queue.log, FolderLog)
        """Whether each evaluation must be on disk before the next begins."""

    def advance(self, most_generations: int) -> bool:
        """A window of quick generations, one other generation, or a part of a slow one."""
        queue, nit = self.queue, self.queue.run.tally.nit
        untold = None
        if self._here and most_generations > 1 and self._may_be_quick(self._here):
            untold = quick.advance(queue, self._here, self._halt, most_generations)
        if untold or queue.run.tally.nit == nit:
            self._one_generation(untold)
        return queue.batch is None and not queue.run.open

    def _may_be_quick(self, here: Local) -> bool:
        queue = self.queue
        return here.cost < quick.QUICK_SECONDS and not (self._singly or queue.batch) and quick.is_steady(queue.run)

    def _one_generation(self, evaluations: Evaluations | None) -> None:
        """`evaluations` are of its first rows, if a window has made them."""
        queue, halt = self.queue, self._halt
        batch = queue.open_batch()
        if batch is None:
            ids, points = queue.handed_out()
            self._evaluate(ids, points, np.arange(len(ids)))
        elif evaluations:
            self._tell_first_rows(batch, evaluations)
        elif self._singly or batch.parts or not self._here or self.evaluator.cost * batch.waiting > self._seconds_here:
            self._evaluate(batch.ids, batch.points, np.flatnonzero(~batch.done))
        else:
            evaluations = halt.interruptibly(self._here.evaluate, batch.points, queue.run.tally.nit)
            self._tell_first_rows(batch, evaluations if evaluations and not halt.signals else finished_before(halt))

    def _tell_first_rows(self, batch: Batch, evaluations: Evaluations) -> None:
        count = len(evaluations.responses)
        if count == len(batch.ids):
            self.queue.tell_whole(batch, evaluations)
        elif count:
            self.queue.tell(Chunk(batch.ids[:count], batch.points[:count], evaluations))

    def _evaluate(self, ids: Ints, points: Array, rows: Ints) -> None:
        run, halt, began = self.queue.run, self._halt, now()
        finished = self._finished(points, rows)
        while chunk := halt.interruptibly(next, finished, None):
            if halt.signals and not self._signal_got_through(finished):
                break
            done, evaluations = chunk
            self.queue.tell(Chunk(ids[done], points[done], evaluations))
            if self._workers:
                run.tally.busy_seconds += evaluations.seconds
        run.tally.worker_seconds += len(self.places()) * (now() - began)

    def _signal_got_through(self, finished: Finished) -> bool:
        """A function that catches KeyboardInterrupt returns the value of a simulation that was cut short."""
        if isinstance(self.evaluator, Local):
            self._halt.interruptibly(next, finished, None)
            return self._halt.interruption is not None
        return True

    def _finished(self, points: Array, rows: Ints) -> Finished:
        run = self.queue.run
        seconds = (run.stop.seconds or math.inf) - run.tally.seconds
        deadline = now() + (min(seconds, _PAUSE_SECONDS) if isinstance(self.evaluator, Local) else seconds)

        def halted() -> bool:
            self._halt.uninterrupted(self._tick)
            return self._halt() or now() >= deadline

        if len(rows):
            yield from self.evaluator.map(points, rows, run.tally.nit, self._singly, halted)

    def wind_down(self) -> None:
        """Where no log keeps the results of half a generation, the checkpoint must count them."""
        if self.queue.run.stopped() == "seconds" and not self.queue.log.keeps:
            self.queue.cut_batch()

    def places(self) -> list[dict[str, Any]]:
        return self.evaluator.places() if isinstance(self.evaluator, Pool) else []

    def close(self, *, reuse: bool) -> None:
        self.evaluator.close()
