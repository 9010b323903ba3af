"""Drives a procedure's steps, and saves it as its last snapshot with what it was told since."""

import zlib
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes, Ints
from cellswarm.method import Budget, Calibration, Procedure, Told
from cellswarm.native.one_thread import OneThread
from cellswarm.plans.search import Diverged, Piece, Stepwise
from cellswarm.scores import VALUE, VIOLATION

# A snapshot is taken between two steps once the replay has grown this long.
_REPLAY_BATCHES, _REPLAY_ROWS, _REPLAY_RESIDUALS = 256, 20_000, 500_000


class Answered(NamedTuple):
    """One batch of a replay."""

    told: Told
    budget: Budget
    checksum: int
    """Of the genomes that were asked for. A replay that asks for others must not be given these scores."""
    residuals: dict[int, Floats] = {}
    """By row: those that the search read."""


class ProcedureRunner(Stepwise):
    ended: str | None = None

    def __init__(self, plan: Procedure, budget: Budget) -> None:
        self.plan, self._run_budget = plan, budget
        self.generation, self.proposed = 0, True
        self._on_one_thread = OneThread().call
        self.begin({}, budget)

    def begin(self, snapshot: Arrays, budget: Budget) -> None:
        self._budget = replace(budget)
        self._stepper = self._on_one_thread(self.plan.create, self._budget)
        if snapshot:
            self._on_one_thread(self._stepper.restore, snapshot)
        self._snapshot, self._snapshot_budget = snapshot, replace(budget)
        self._replay: list[tuple[Floats, Floats, tuple[int, int, bool], int, dict[int, Floats]]] = []
        """The parts of each `Answered`, as plain tuples, which take a fraction of the time to make."""
        self._replay_rows = self._replay_residuals = 0
        self._step: Generator[Genomes, Told, str | None] | None = None
        self._scores = np.full((1, 2), np.inf)
        self.ended = None
        self._on_one_thread(self._run_to_next_batch, None, budget)

    @property
    def calibration(self) -> Calibration | None:
        return getattr(self._stepper, "calibration", None)

    @property
    def noise(self) -> float:
        return getattr(self._stepper, "noise", 0.0)

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return self._stepper.recommendation()

    def _run_to_next_batch(self, told: Told | None, budget: Budget) -> None:
        own = self._budget  # the stepper holds this very object
        own.evaluations, own.spent, own.stated = budget.evaluations, budget.spent, budget.stated
        while not self.ended:
            try:
                self._step = self._step or self._next_step()
                self._batch = np.ascontiguousarray(self._step.send(told))  # type: ignore[arg-type]
                return
            except StopIteration as end:
                self._step, told, self.ended = None, None, end.value

    def _next_step(self) -> Generator[Genomes, Told, str | None]:
        long = len(self._replay) > _REPLAY_BATCHES or self._replay_rows > _REPLAY_ROWS
        if long or self._replay_residuals > _REPLAY_RESIDUALS:
            self._take_snapshot()
        return self._stepper.step()

    def _take_snapshot(self) -> None:
        self._snapshot, self._snapshot_budget = self._stepper.snapshot(), replace(self._budget)
        self._replay, self._replay_rows, self._replay_residuals = [], 0, 0

    def extend(self) -> None:
        """Give a search that has ended the chance to use a new budget."""
        if self.ended:
            self.ended = None
            vars(self._budget).update(vars(self._run_budget))
            self._take_snapshot()
            self._on_one_thread(self._run_to_next_batch, None, self._run_budget)

    def ask(self, horizon: int = 0) -> Genomes:
        return self._batch

    def tell(self, told: Told, budget: Budget | None = None, residuals: dict[int, Floats] | None = None) -> None:
        budget = budget or self._run_budget
        read: dict[int, Floats] = {}
        if residuals and (calibration := self.calibration):
            for row in sorted(residuals):
                if calibration.receive(self._batch[row], told.scores[row], residuals[row]):
                    read[row] = residuals[row]
                    self._replay_residuals += len(residuals[row])
        scores, margins = told
        self._replay.append((scores, margins, _numbers_of(budget), zlib.crc32(self._batch.tobytes()), read))
        self._replay_rows += len(scores)
        self._scores = scores
        self.generation += 1
        self._on_one_thread(self._run_to_next_batch, Told(scores.copy(), margins.copy()), budget)

    def pieces(self) -> Iterator[Piece]:
        scores, margins, budgets, checksums, read = zip(*self._replay, strict=True) if self._replay else [()] * 5
        tables = [np.hstack(told) for told in zip(scores, margins, strict=True)]
        yield "budgets", 0, np.array([_numbers_of(self._snapshot_budget), *budgets], np.int64)
        yield "shapes", 0, np.array([table.shape for table in tables], np.int64)
        yield "checksums", 0, np.array(checksums, np.int64)
        yield "told", 0, np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
        if (width := self._scores.shape[1]) > 2:
            yield "score_width", 0, np.array(width)
        if places := [(batch, row) for batch, residuals in enumerate(read) for row in residuals]:
            yield "residual_places", 0, np.array(places, np.int64)
            yield "residuals", 0, np.array([read[batch][row] for batch, row in places])
        for name, array in self._snapshot.items():
            yield f"state.{name}", 0, array

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        try:
            snapshot, budget, replay = unpacked(pieces)
            self.begin(snapshot, budget)
        except (LookupError, ValueError, TypeError) as error:
            raise Diverged from error
        for told, budget, checksum, residuals in replay:
            if self.ended or zlib.crc32(self._batch.tobytes()) != checksum:
                raise Diverged
            self.tell(told, budget, residuals)
        self.generation = generation

    def portrait(self, cells: Ints) -> Arrays:
        if portrait := getattr(self._stepper, "portrait", None):
            return dict(portrait(cells))
        return stretched(self._scores, cells, self.plan.count)


def _numbers_of(budget: Budget) -> tuple[int, int, bool]:
    return budget.evaluations or 0, budget.spent, budget.stated


def unpacked(pieces: Iterator[Piece]) -> tuple[Arrays, Budget, list[Answered]]:
    """A saved procedure: its snapshot, the budget at that time, and the batches since. Format 1 has no checksums."""
    arrays = {name: array for name, _, array in pieces}
    budgets = [Budget(limit or None, spent, bool(stated)) for limit, spent, stated in arrays.pop("budgets").tolist()]
    shapes, numbers, replay = arrays.pop("shapes"), arrays.pop("told"), []
    checksums = arrays.pop("checksums", np.full(len(shapes), -1)).tolist()
    width = int(arrays.pop("score_width", 2))
    for (rows, columns), budget, checksum in zip(shapes, budgets[1:], checksums, strict=True):
        table, numbers = numbers[: rows * columns].reshape(rows, columns), numbers[rows * columns :]
        replay.append(Answered(Told(table[:, :width].copy(), table[:, width:].copy()), budget, checksum, {}))
    for (batch, row), residuals in zip(arrays.pop("residual_places", []), arrays.pop("residuals", []), strict=True):
        replay[batch].residuals[int(row)] = residuals
    return {name.removeprefix("state."): array for name, array in arrays.items()}, budgets[0], replay


def stretched(scores: Floats, cells: Ints, count: int) -> Arrays:
    """The portrait of a search that has no cells: its latest scores, spread over `count` places."""
    shown = scores[cells * len(scores) // count]
    return {"violation": shown[:, VIOLATION], "value": shown[:, VALUE]}
