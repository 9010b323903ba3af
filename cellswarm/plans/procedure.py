"""Drives a procedure's steps, and saves it as its last snapshot with what it was told since."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cellswarm.arrays import Arrays, Genomes, Ints
from cellswarm.method import Budget, Procedure, Told
from cellswarm.plans.shard import Piece
from cellswarm.scores import VALUE, VIOLATION

# A snapshot is taken between two steps once the replay has grown this long.
_REPLAY_BATCHES, _REPLAY_ROWS = 256, 20_000


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class ProcedureRunner:
    def __init__(self, plan: Procedure, budget: Budget) -> None:
        self.plan, self._run_budget = plan, budget
        self._begin({}, budget)

    def _begin(self, snapshot: Arrays, budget: Budget) -> None:
        self._budget = replace(budget)
        self.stepper = self.plan.create(self._budget)
        if snapshot:
            self.stepper.restore(snapshot)
        self._snapshot, self._snapshot_budget = snapshot, replace(budget)
        self._replay: list[tuple[Told, Budget]] = []
        self._replay_rows = 0
        self._step: Generator[Genomes, Told, str | None] | None = None
        self._scores = np.full((1, 2), np.inf)
        self.ended: str | None = None
        """Why the search is over."""
        self._continue(None, budget)

    def _continue(self, told: Told | None, budget: Budget) -> None:
        """Run the stepper up to its next batch, on one BLAS thread: with more, sums would change order."""
        vars(self._budget).update(vars(budget))
        threads = [(library, count) for library in _blas_libraries() if (count := library.num_threads) > 1]
        for library, _ in threads:
            library.set_num_threads(1)
        try:
            while not self.ended:
                try:
                    self._step = self._step or self._next_step()
                    with np.errstate(all="ignore"):  # failures score infinity, and steppers compute with scores
                        self._batch = np.ascontiguousarray(self._step.send(told))  # type: ignore[arg-type]
                    return
                except StopIteration as end:
                    self._step, told, self.ended = None, None, end.value
        finally:
            for library, count in threads:
                library.set_num_threads(count)

    def _next_step(self) -> Generator[Genomes, Told, str | None]:
        if len(self._replay) > _REPLAY_BATCHES or self._replay_rows > _REPLAY_ROWS:
            self._take_snapshot()
        return self.stepper.step()

    def _take_snapshot(self) -> None:
        self._snapshot, self._snapshot_budget = self.stepper.snapshot(), replace(self._budget)
        self._replay, self._replay_rows = [], 0

    def extend(self) -> None:
        """Give a search that has ended the chance to use a new budget."""
        if self.ended:
            self.ended = None
            vars(self._budget).update(vars(self._run_budget))
            self._take_snapshot()
            self._continue(None, self._run_budget)

    def ask(self) -> Genomes:
        return self._batch

    def tell(self, told: Told, budget: Budget | None = None) -> None:
        budget = budget or self._run_budget
        self._replay.append((told, Budget(budget.evaluations, budget.spent, budget.stated)))
        self._replay_rows += len(told.scores)
        self._scores = told.scores
        self._continue(Told(told.scores.copy(), told.margins.copy()), budget)

    def pieces(self) -> Iterator[Piece]:
        budgets = [self._snapshot_budget, *(budget for _, budget in self._replay)]
        tables = [np.hstack(told) for told, _ in self._replay]
        yield "budgets", 0, np.array([(b.evaluations or 0, b.spent, b.stated) for b in budgets], np.int64)
        yield "shapes", 0, np.array([table.shape for table in tables], np.int64)
        yield "told", 0, np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
        for name, array in self._snapshot.items():
            yield f"state.{name}", 0, array

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        arrays = {name: array for name, _, array in pieces}
        budgets = [
            Budget(limit or None, spent, bool(stated)) for limit, spent, stated in arrays.pop("budgets").tolist()
        ]
        shapes, told = arrays.pop("shapes"), arrays.pop("told")
        self._begin({name.removeprefix("state."): array for name, array in arrays.items()}, budgets[0])
        for (rows, columns), budget in zip(shapes, budgets[1:], strict=True):
            table, told = told[: rows * columns].reshape(rows, columns), told[rows * columns :]
            self.tell(Told(table[:, :2].copy(), table[:, 2:].copy()), budget)

    def portrait(self, cells: Ints) -> Arrays:
        """The last batch, stretched over the cells."""
        scores = self._scores[cells * len(self._scores) // self.plan.count]
        return {"violation": scores[:, VIOLATION], "value": scores[:, VALUE]}
