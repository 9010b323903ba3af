"""Takes a run forward by handing trials to its workers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cellswarm.arrays import Array
from cellswarm.engine.halting import Halt
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Chunk
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.engine.workers import open_workers
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Evaluations

_LOOK_SECONDS = 0.2  # the longest wait for a worker's result
_GRACE = 1.5  # times the longest evaluation so far: the wait for those under way when the time is up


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
        longest_wait = {"seconds": _GRACE * self._longest, "failures": 0.0}.get(stopped or "", math.inf)
        deadline = now() + longest_wait
        self._collect(0)
        while self._under_way and now() < deadline and not (halt.signals or halt.reason == "cancelled"):
            self._collect(min(_LOOK_SECONDS, deadline - now()))
            self._tick()

    def places(self) -> list[dict[str, Any]]:
        return self._workers.places()

    def close(self, *, reuse: bool) -> None:
        self._workers.close()
