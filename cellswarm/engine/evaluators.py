"""Evaluates, in this process, a batch that is not in the fused loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.batch import Batch
from cellswarm.engine.run import evaluate_compiled
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.returned import Interrupted
from cellswarm.objectives.user_code import UserCode
from cellswarm.problem import Problem
from cellswarm.scores import CAUSES, cause_of

CHUNK_SECONDS = 0.02  # work is done in chunks of about this length, between which a run can stop
_LOOKS_PER_CHUNK = 4  # at the clock
Finished = Iterator[tuple[Ints, Evaluations]]


def takes_whole_batches(problem: Problem) -> bool:
    return not isinstance(problem.objective, Called) or problem.objective.vectorized


class Local:
    def __init__(self, problem: Problem, *, isolated: bool = False) -> None:
        self.problem, self._open = problem, ExitStack()
        objective = problem.objective
        self._call = (
            self._open.enter_context(objective.open(isolated=isolated)) if isinstance(objective, Called) else None
        )
        self.vectorized = takes_whole_batches(problem)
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
                if CAUSES[cause_of(evaluations.responses, row)] == "no number":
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
        return evaluations, (time.perf_counter() - began) / len(evaluations.responses)

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        """`singly`: report each evaluation as it ends, for a journal."""
        while len(rows) and not halted():
            size = len(rows) if self.vectorized else 1 if singly else max(1, int(CHUNK_SECONDS / self.cost))
            chunk, rows = rows[:size], rows[size:]
            try:
                evaluations = self.evaluate(points[chunk], generation, int(chunk[0]))
            except Interrupted as interruption:
                if count := len(interruption.finished.responses):
                    yield chunk[:count], interruption.finished
                raise
            yield chunk, evaluations

    def close(self) -> None:
        self._open.close()
