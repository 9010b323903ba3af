"""Who evaluates a batch that is not in the fused loop: this process, or a pool of Ray actors."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine import cluster
from cellswarm.engine.run import evaluate_compiled
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.problem import Problem

CHUNK_SECONDS = 0.02  # work is handed out in chunks of about this length, between which a run can stop
Finished = Iterator[tuple[Ints, Evaluations]]


class Local:
    def __init__(self, problem: Problem, *, isolated: bool = False) -> None:
        self.problem, self._open = problem, ExitStack()
        objective = problem.objective
        self._call = (
            self._open.enter_context(objective.open(isolated=isolated)) if isinstance(objective, Called) else None
        )
        self.vectorized = not isinstance(objective, Called) or objective.vectorized
        self.cost = CHUNK_SECONDS
        """Seconds per evaluation, as last seen."""

    def evaluate(self, points: Array, generation: int, first: int = 0) -> Evaluations:
        began = time.perf_counter()
        evaluations = self._call(points) if self._call else evaluate_compiled(self.problem, points, generation, first)
        self.cost = max((time.perf_counter() - began) / len(points), 0.5 * self.cost, 1e-9)
        return evaluations

    def timed(self, points: Array, generation: int, first: int) -> tuple[Evaluations, float]:
        return self.evaluate(points, generation, first), self.cost

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        while len(rows) and not halted():
            size = len(rows) if self.vectorized else 1 if singly else max(1, int(CHUNK_SECONDS / self.cost))
            chunk, rows = rows[:size], rows[size:]
            yield chunk, self.evaluate(points[chunk], generation, int(chunk[0]))

    def close(self) -> None:
        self._open.close()


class Pool:
    """Hands chunks to whichever worker is free, so that uneven evaluations keep all of them busy."""

    def __init__(self, problem: Problem, workers: int) -> None:
        self.crew = cluster.Crew(partial(Local, problem, isolated=True), [()] * workers)
        self.vectorized = not isinstance(problem.objective, Called) or problem.objective.vectorized
        self.cost = CHUNK_SECONDS
        self._running: dict[Any, tuple[int, Ints]] = {}

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        import ray

        workers, running, losses = len(self.crew.actors), self._running, 0
        size = -(-len(rows) // workers)
        size = size if self.vectorized else max(1, min(size, int(CHUNK_SECONDS / self.cost)))
        waiting = deque(np.split(rows, range(size, len(rows), size)))
        load = [0] * workers
        while (waiting or running) and not halted():
            # A second chunk in a worker's queue hides the round trip; near the end it would leave others idle.
            while waiting and load[worker := load.index(min(load))] < (2 if len(waiting) > 2 * workers else 1):
                chunk = waiting.popleft()
                running[self.crew.call(worker, "timed", points[chunk], generation, int(chunk[0]))] = worker, chunk
                load[worker] += 1
            for reference in ray.wait(list(running), timeout=0.2)[0]:
                worker, chunk = running[reference]
                try:
                    evaluations, self.cost = cluster.gather(reference)
                except cluster.WorkerLost:
                    losses += 1
                    if losses > cluster.MOST_LOSSES * workers:
                        raise
                    waiting.extendleft(running.pop(lost)[1] for lost in list(running) if running[lost][0] == worker)
                    load[worker] = 0
                    cluster.persist(partial(self.crew.hire, [worker]))
                else:
                    del running[reference]
                    load[worker], losses = load[worker] - 1, 0
                    yield chunk, evaluations

    def close(self) -> None:
        self.crew.dismiss(reuse=not self._running)
