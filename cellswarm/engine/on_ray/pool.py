"""A pool of Ray actors that evaluate a batch."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.evaluators import CHUNK_SECONDS, Finished, Local, takes_whole_batches
from cellswarm.engine.on_ray.actors import MOST_LOSSES, ActorGroup, WorkerLost, gather
from cellswarm.problem import Problem

_POOL_CHUNK_SECONDS = 0.25  # each trip through Ray costs a few ms of CPU


class Pool:
    """Hands chunks to whichever worker is free, so that uneven evaluations keep all of them busy."""

    def __init__(self, problem: Problem, workers: int, halted: Callable[[], bool] = bool) -> None:
        self.crew = ActorGroup(partial(Local, problem, isolated=True), [()] * workers, halted)
        self.vectorized = takes_whole_batches(problem)
        self.cost = _POOL_CHUNK_SECONDS
        self._workers = workers
        self._running: dict[Any, tuple[int, Ints]] = {}

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        import ray

        running, load, losses, share = self._running, [0] * self._workers, 0, -(-len(rows) // self._workers)
        give_up = math.inf
        while len(rows) or running:
            if halted():  # chunks that are about to end still count
                rows, give_up = rows[:0], min(give_up, time.monotonic() + 2 * _POOL_CHUNK_SECONDS)
                if not running or time.monotonic() > give_up:
                    return
            while len(rows) and load[worker := load.index(min(load))] < self._queue_length(len(rows), singly):
                size = _unbroken(rows[:share]) if self.vectorized else 1 if singly else self._chunk_size(len(rows))
                chunk, rows = rows[:size], rows[size:]
                seconds = max(CHUNK_SECONDS, 1.2 * size * self.cost)
                reference = self.crew.call(worker, "timed", points[chunk], generation, int(chunk[0]), seconds)
                running[reference] = worker, chunk
                load[worker] += 1
            for reference in ray.wait(list(running), timeout=0.2)[0]:
                worker, chunk = running[reference]
                try:
                    evaluations, cost = gather(reference)
                except WorkerLost:
                    losses += 1
                    if losses > MOST_LOSSES * self._workers:
                        raise
                    lost = [running.pop(held)[1] for held in list(running) if running[held][0] == worker]
                    rows, load[worker] = np.concatenate([*lost, rows]), 0
                    self.crew.hire([worker])
                else:
                    del running[reference]
                    load[worker], losses, self.cost = load[worker] - 1, 0, self.cost + (cost - self.cost) / 3
                    done = len(evaluations.responses)
                    rows = np.concatenate([chunk[done:], rows])  # what a slow chunk left is shared out again
                    yield chunk[:done], evaluations

    def _chunk_size(self, waiting: int) -> int:
        """Chunks shrink toward the end of a batch, so that the workers finish together."""
        if waiting * self.cost < CHUNK_SECONDS / 2:  # too quick to be worth balancing
            return -(-waiting // (self._workers - len(self._running)))
        return max(1, min(round(waiting / (1.5 * self._workers)), int(_POOL_CHUNK_SECONDS / self.cost)))

    def _queue_length(self, waiting: int, singly: bool) -> int:
        """A second point in a queue hides the trip. Near the end, or behind a slow call, it would leave others idle."""
        brief = singly and not self.vectorized and self.cost < _POOL_CHUNK_SECONDS / 2
        return 2 if brief and waiting > 2 * self._workers else 1

    def close(self) -> None:
        self.crew.dismiss(reuse=not self._running)


def _unbroken(rows: Ints) -> int:
    """How many rows follow the first without a gap: a compiled objective keys its noise by that first row."""
    return int(np.argmax(np.append(np.diff(rows), 0) != 1)) + 1
