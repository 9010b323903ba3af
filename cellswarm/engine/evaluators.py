"""Who evaluates a batch that is not in the fused loop: this process, or a pool of Ray actors."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.batch import Batch
from cellswarm.engine.crew import MOST_LOSSES, Crew, WorkerLost, gather
from cellswarm.engine.run import evaluate_compiled
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.returned import Interrupted
from cellswarm.objectives.user_code import UserCode
from cellswarm.problem import Problem
from cellswarm.scores import CAUSES, cause_of

CHUNK_SECONDS = 0.02  # work is done in chunks of about this length, between which a run can stop
_POOL_CHUNK_SECONDS = 0.25  # each trip through Ray costs a few ms of CPU
_LOOKS_PER_CHUNK = 4  # at the clock
Finished = Iterator[tuple[Ints, Evaluations]]


def _takes_whole_batches(problem: Problem) -> bool:
    return not isinstance(problem.objective, Called) or problem.objective.vectorized


class Local:
    def __init__(self, problem: Problem, *, isolated: bool = False) -> None:
        self.problem, self._open = problem, ExitStack()
        objective = problem.objective
        self._call = (
            self._open.enter_context(objective.open(isolated=isolated)) if isinstance(objective, Called) else None
        )
        self.vectorized = _takes_whole_batches(problem)
        self.cost = CHUNK_SECONDS
        """Seconds per evaluation. It falls slowly, since one quick failure says little about the next call."""

    def evaluate(self, points: Array, generation: int, first: int = 0) -> Evaluations:
        began = time.perf_counter()
        evaluations = self._call(points) if self._call else evaluate_compiled(self.problem, points, generation, first)
        self.cost = max((time.perf_counter() - began) / len(points), 0.5 * self.cost, 1e-9)
        if generation == 0:
            self._refuse_malformed(points, evaluations)
        return evaluations

    def _refuse_malformed(self, points: Array, evaluations: Evaluations) -> None:
        """Only at the start: later it counts as a failure, so that a rare slip does not cost a long run."""
        objective = self.problem.objective
        if isinstance(objective, UserCode) and objective.is_function:
            for row, message in evaluations.messages.items():
                if CAUSES[cause_of(evaluations.outputs, row)] == "no number":
                    raise BadInput(f"{message}, at {self.problem.space.named(points[row])!s:.200}", "objective")

    def timed(self, points: Array, generation: int, first: int, seconds: float) -> tuple[Evaluations, float]:
        """Evaluate the first points, until about `seconds` have passed. Also returns the time for each."""
        began = time.perf_counter()
        if self.vectorized or len(points) == 1:
            evaluations = self.evaluate(points, generation, first)
        else:
            batch = Batch(points)
            for rows in np.array_split(np.arange(len(points)), min(len(points), _LOOKS_PER_CHUNK)):
                batch.add(rows, self.evaluate(points[rows], generation))
                if time.perf_counter() - began > seconds:
                    break
            evaluations = batch.finished_part()[1]
        return evaluations, (time.perf_counter() - began) / len(evaluations.outputs)

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        """`singly`: report each evaluation as it ends, for a journal."""
        while len(rows) and not halted():
            size = len(rows) if self.vectorized else 1 if singly else max(1, int(CHUNK_SECONDS / self.cost))
            chunk, rows = rows[:size], rows[size:]
            try:
                evaluations = self.evaluate(points[chunk], generation, int(chunk[0]))
            except Interrupted as interruption:
                if count := len(interruption.finished.outputs):
                    yield chunk[:count], interruption.finished
                raise
            yield chunk, evaluations

    def close(self) -> None:
        self._open.close()


class Pool:
    """Hands chunks to whichever worker is free, so that uneven evaluations keep all of them busy."""

    def __init__(self, problem: Problem, workers: int, halted: Callable[[], bool] = bool) -> None:
        self.crew = Crew(partial(Local, problem, isolated=True), [()] * workers, halted)
        self.vectorized = _takes_whole_batches(problem)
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
                    done = len(evaluations.outputs)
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
