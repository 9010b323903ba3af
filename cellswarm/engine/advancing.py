"""The ways to take a run forward: a window of the fused loop, a batch for an evaluator, or trials for workers."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.evaluators import CHUNK_SECONDS, Finished, Local
from cellswarm.engine.halting import Halt
from cellswarm.engine.on_ray.pool import Pool
from cellswarm.engine.on_ray.sharded import Sharded
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Chunk, FolderLog
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.engine.workers import open_workers
from cellswarm.method import Cells
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.plans.shard import Shard

# A window's end is the point for progress, cancel and checkpoint.
_WINDOW_SECONDS, _WINDOW_GENERATIONS = 0.05, 20_000
_RAY_WINDOW_SECONDS, _RAY_WINDOW_STEPS, _DIRECT_WINDOW_STEPS = 0.5, 2_000, 1_000_000
WINDOW_SECONDS_PER_SHARD = 0.01  # at least, since the driver calls each shard once in a window
_TRIP_SECONDS = 0.003
_PAUSE_SECONDS = 0.5  # within a slow generation, so that the rest of it can move to Ray
_LOOK_SECONDS = 0.2  # the longest wait for a worker's result
_GRACE = 1.5  # times the longest evaluation so far: the wait for those under way when the time is up


class Work(Protocol):
    def advance(self, most_generations: int) -> bool:
        """Go on for a moment. Returns whether a generation has ended, or for a search without them, a trial."""

    def wind_down(self) -> None:
        """The run has stopped. Take the results that are about to arrive."""

    def places(self) -> list[dict[str, Any]]: ...

    def close(self, *, reuse: bool) -> None: ...


class Windows:
    """Runs a compiled objective's cells, here or on `shards` actors."""

    def __init__(self, run: Run, shards: int, halt: Halt) -> None:
        assert isinstance(run.plan, Cells)
        self.run, self._generations = run, 1
        self._seconds, self._most = _WINDOW_SECONDS, _WINDOW_GENERATIONS
        self._sharded = Sharded(run.problem, run.plan, shards, halt) if shards else None
        if self._sharded and shards > 1:
            self._seconds = max(_RAY_WINDOW_SECONDS, WINDOW_SECONDS_PER_SHARD * shards)
            steps = _DIRECT_WINDOW_STEPS if self._sharded.direct else _RAY_WINDOW_STEPS
            self._most = min(self._most, max(4, steps // shards))
        if run.search and (shards or isinstance(run.search, Sharded)):
            search = self._sharded or Shard(run.problem, run.plan)
            try:
                search.load(run.search.pieces(), run.generation, run.search.proposed)
            except BaseException:
                self.close(reuse=False)
                raise
            run.search = search
        elif shards:
            run.search = self._sharded

    def advance(self, most_generations: int) -> bool:
        run, before, began = self.run, self.run.tally.nit, now()
        run.advance(min(self._generations, most_generations))
        took, seconds = max(now() - began, 1e-6), self._seconds
        if run.stop.seconds:
            seconds = min(seconds, run.stop.seconds / 20, run.stop.seconds - run.tally.seconds - took)
        fitting = int(seconds / took * (run.tally.nit - before))
        self._generations = max(1, min(fitting, 16 * self._generations, self._most))
        return True

    def wind_down(self) -> None:
        pass

    def places(self) -> list[dict[str, Any]]:
        return self._sharded.places() if self._sharded else []

    def close(self, *, reuse: bool) -> None:
        if self._sharded:
            self._sharded.close(reuse=reuse)


class Batches:
    """Has each generation evaluated, here or by a pool of `workers`. It calls `tick` whenever it has waited."""

    def __init__(self, queue: GenerationQueue, workers: int, halt: Halt, tick: Callable[[], None], *, moved: bool):
        self.queue, self._halt, self._tick, self._workers = queue, halt, tick, workers
        problem = queue.run.problem
        self.evaluator = Pool(problem, workers, halt, moved=moved) if workers else Local(problem)
        # Our own compiled objectives cannot crash, so a batch that is quicker than a trip through Ray stays here.
        harmless = isinstance(problem.objective, Compiled) and problem.job.objective.python is None
        self._here = self.evaluator if isinstance(self.evaluator, Local) else Local(problem) if harmless else None
        self._seconds_here = _TRIP_SECONDS if workers else CHUNK_SECONDS
        self._singly = isinstance(queue.log, FolderLog)
        """Whether each evaluation must be on disk before the next begins."""

    def advance(self, most_generations: int) -> bool:
        """One generation, or a part of a slow one."""
        queue, halt = self.queue, self._halt
        batch = queue.open_batch()
        if batch is None:
            ids, points = queue.handed_out()
            self._evaluate(ids, points, np.arange(len(ids)))
        elif self._singly or batch.parts or not self._here or self.evaluator.cost * batch.waiting > self._seconds_here:
            self._evaluate(batch.ids, batch.points, np.flatnonzero(~batch.done))
        else:
            evaluations = halt.interruptibly(self._here.evaluate, batch.points, queue.run.tally.nit)
            if evaluations and not halt.signals:
                queue.tell_whole(batch, evaluations)
            elif (finished := getattr(halt.interruption, "finished", None)) and (count := len(finished.responses)):
                queue.tell(Chunk(batch.ids[:count], batch.points[:count], finished))
        return queue.batch is None and not queue.run.open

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
        pass

    def places(self) -> list[dict[str, Any]]:
        return self.evaluator.places() if isinstance(self.evaluator, Pool) else []

    def close(self, *, reuse: bool) -> None:
        self.evaluator.close()


class Dispatch:
    """Keeps the job's `workers` busy: each is given a trial as soon as it is free and the queue has one."""

    def __init__(self, queue: TrialQueue, address: str | None, halt: Halt, tick: Callable[[], None]) -> None:
        self.queue, self._halt, self._tick = queue, halt, tick
        self._count = queue.run.problem.job.workers or 1
        self._workers = open_workers(queue.run.problem, self._count, address, halt)
        self._under_way: dict[int, Array] = {}
        self._broken_off = dict(zip(*queue.handed_out(), strict=True))
        """The trials that were under way when the run last ended."""
        self._longest, self._looked = 0.0, now()

    def advance(self, most_generations: int) -> bool:
        workers, run = self._workers, self.queue.run
        while self._broken_off and workers.free:
            trial = next(iter(self._broken_off))
            self._start(int(trial), self._broken_off.pop(trial))
        if not self._broken_off and (free := workers.free):
            ids, points = self.queue.take(free)
            for trial, point in zip(ids.tolist(), points, strict=True):
                self._start(trial, point)
            if not self._under_way and not run.stopped():
                run.mark.ended = "the method has no new point to try"
        generation = run.tally.nit
        told = self._collect(_LOOK_SECONDS if self._under_way or not run.ended else 0)
        return run.tally.nit > generation if isinstance(self.queue, GenerationQueue) else told

    def _start(self, trial: int, point: Array) -> None:
        self._under_way[trial] = point
        self._workers.start(trial, point)

    def _collect(self, timeout: float) -> bool:
        finished: list[tuple[int, Evaluations]] | None = self._halt.interruptibly(self._workers.finished, timeout)
        finished = self._workers.finished(0) if finished is None else finished
        tally = self.queue.run.tally
        for trial, evaluations in finished:
            self.queue.tell(Chunk(np.array([trial]), self._under_way.pop(trial)[None], evaluations))
            tally.busy_seconds += evaluations.seconds
            self._longest = max(self._longest, evaluations.seconds)
        looked, self._looked = self._looked, now()
        tally.worker_seconds += (self._workers.capacity or self._count) * (self._looked - looked)
        return bool(finished)

    def wind_down(self) -> None:
        """What is under way is paid for, so it is awaited, unless the user has broken the run off."""
        stopped, halt = self.queue.run.stopped(), self._halt
        patience = {"seconds": _GRACE * self._longest, "failures": 0.0}.get(stopped or "", math.inf)
        deadline = now() + patience
        self._collect(0)
        while self._under_way and now() < deadline and not (halt.signals or halt.reason == "cancelled"):
            self._collect(min(_LOOK_SECONDS, deadline - now()))
            self._tick()

    def places(self) -> list[dict[str, Any]]:
        return self._workers.places()

    def close(self, *, reuse: bool) -> None:
        self._workers.close()
