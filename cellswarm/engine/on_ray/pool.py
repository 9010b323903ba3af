"""Shares out a batch among workers on Ray."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.evaluators import CHUNK_SECONDS, Finished, WorkerThreads, takes_whole_batches
from cellswarm.engine.on_ray.actor_queue import ActorQueue
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.user_code import UserCode
from cellswarm.problem import Problem

_POOL_CHUNK_SECONDS = 0.25  # each trip through Ray costs a few ms of CPU


class Pool:
    """Hands chunks to whichever worker is free, so that uneven evaluations keep all of them busy.

    `moved`: the run began in its own process, and came here by itself.
    """

    def __init__(self, problem: Problem, workers: int, halted: Callable[[], bool] = bool, *, moved: bool = False):
        # A function's workers have an actor each: one process could not pass on quick calls fast enough for all.
        is_command = isinstance(problem.objective, UserCode) and not problem.objective.is_function
        create, resources = partial(WorkerThreads, problem), problem.job.objective.resources
        self._queue = ActorQueue(create, workers, resources, halted, per_node=is_command, moved=moved)
        self.vectorized = takes_whole_batches(problem)
        self.cost = _POOL_CHUNK_SECONDS
        """Seconds per evaluation."""
        self._running: dict[Future[Evaluations], Ints] = {}

    @property
    def _workers(self) -> int:
        return max(1, self._queue.capacity)

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        running, share, give_up = self._running, math.ceil(len(rows) / self._workers), math.inf
        while len(rows) or running:
            if halted():  # chunks that are about to end still count
                rows, give_up = rows[:0], min(give_up, time.monotonic() + 2 * _POOL_CHUNK_SECONDS)
                if not running or time.monotonic() > give_up:
                    return
            while len(rows) and len(running) < self._workers * self._chunks_per_worker(len(rows), singly):
                size = _unbroken(rows[:share]) if self.vectorized else 1 if singly else self._chunk_size(len(rows))
                chunk, rows = rows[:size], rows[size:]
                task = points[chunk], generation, int(chunk[0]), max(CHUNK_SECONDS, 1.2 * size * self.cost)
                running[self._queue.submit(*task, ahead=len(running) >= self._workers)] = chunk
            for future in self._queue.wait(running):
                chunk, evaluations = running.pop(future), future.result()
                done = len(evaluations.responses)
                self.cost += (evaluations.seconds / done - self.cost) / 3
                rows = np.concatenate([chunk[done:], rows])  # what a slow chunk left is shared out again
                yield chunk[:done], evaluations

    def _chunk_size(self, waiting: int) -> int:
        """Chunks shrink toward the end of a batch, so that the workers finish together."""
        if waiting * self.cost < CHUNK_SECONDS / 2:  # too quick to be worth balancing
            return math.ceil(waiting / max(1, self._workers - len(self._running)))
        return max(1, min(round(waiting / (1.5 * self._workers)), int(_POOL_CHUNK_SECONDS / self.cost)))

    def _chunks_per_worker(self, waiting: int, singly: bool) -> int:
        """A second point in a queue hides the trip. Near the end, or behind a slow call, it would leave others idle."""
        brief = singly and not self.vectorized and self.cost < _POOL_CHUNK_SECONDS / 2
        return 2 if brief and waiting > 2 * self._workers else 1

    def places(self) -> list[dict[str, Any]]:
        return self._queue.places()

    def close(self) -> None:
        self._queue.close()


def _unbroken(rows: Ints) -> int:
    """How many rows follow the first without a gap: a compiled objective keys its noise by that first row."""
    return int(np.argmax(np.append(np.diff(rows), 0) != 1)) + 1
