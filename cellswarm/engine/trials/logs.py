"""Where a queue notes its trials: nowhere, in memory, or in the run's folder."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.calling.answers import Constrained, Failure
from cellswarm.engine.state.scoring import with_formulas
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.objectives.returned import answer_at, evaluations_of, reordered
from cellswarm.record.rows import Event, Row, forgotten_residuals
from cellswarm.record.sqlite_log import SqliteLog
from cellswarm.record.trial import OK

MOST_TRIALS, MOST_NUMBERS = 100_000, 5_000_000  # that a result holds in memory


class Chunk(NamedTuple):
    """Trials that ended together."""

    ids: Ints
    points: Array
    evaluations: Evaluations


def _part_of(chunk: Chunk, chosen: Array) -> Chunk:
    """The trials of a mask, each with its share of the chunk's time."""
    if chosen.all():
        return chunk
    (ids, points, whole), rows = chunk, np.flatnonzero(chosen)
    each = whole.seconds / len(ids)
    when = {"started": whole.started + rows[0] * each, "seconds": len(rows) * each}
    return Chunk(ids[rows], points[rows], reordered(whole, rows)._replace(worker=whole.worker, **when))


def rows_of(chunk: Chunk, formulas: Compiled) -> Iterator[Row]:
    """Quick evaluations are timed together, and each is given its share."""
    ids, points, evaluations = chunk
    points, each = np.asarray(points, float), evaluations.seconds / len(ids)
    added = with_formulas(formulas, points, np.empty((len(ids), 1)))[:, 1:].tolist()
    for index, trial in enumerate(ids.tolist()):
        answer = answer_at(evaluations, index)
        where = evaluations.worker, evaluations.started + index * each, each
        if isinstance(answer, Failure):
            yield Row(trial, points[index], answer.cause, None, (), (), answer.message, answer.outputs, *where)
            continue
        margins = answer.margins + added[index]
        if any(margin != margin for margin in margins):
            yield Row(trial, points[index], "nan", None, (), (), "", answer.outputs, *where)
        else:
            yield Row(
                trial,
                points[index],
                OK,
                list(answer.values) or answer.value,
                margins,
                answer.labels,
                "",
                answer.outputs,
                *where,
                answer.residuals,
            )


def evaluations_in(rows: Sequence[Row]) -> Evaluations:
    """What `rows_of` was given for these rows, without where and when."""
    return evaluations_of(list(map(_answer_in, rows)))


def _answer_in(row: Row) -> Constrained | Failure:
    if row.value is None:
        return Failure(row.status, row.message, row.outputs)
    margins, values = list(row.margins[: len(row.labels)]), tuple(row.value) if isinstance(row.value, list) else ()
    return Constrained(row.values[0], margins, tuple(row.labels), row.outputs, row.residuals, values)


class Log:
    """It keeps nothing, as suits a compiled objective, whose evaluation is quicker than its entry would be."""

    keeps = False
    position = 0
    thinned = False
    """Whether it has dropped some trials."""

    def proposed(self, first: int, call: dict[str, int], ids: Ints, points: Array) -> None:
        """A search without a barrier was called with these arguments, and gave these trials."""

    def handed_out(self, ids: Ints, points: Array) -> None:
        pass

    def ended(self, event: Event, chunk: Chunk) -> None:
        pass

    def holds_best(self, chunk: Chunk, trial: int) -> None:
        pass

    def set_labels(self, labels: list[str]) -> None:
        pass

    def set_observations(self, count: int) -> None:
        pass

    def rows(self, *, lasting: bool = False) -> Sequence[Row]:
        """The trials by id, as they now stand. `lasting`: without the need for a file, if they are few enough."""
        return ()

    def row(self, trial: int) -> Row | None:
        return None


class MemoryLog(Log):
    """Past its limits it keeps every other trial, then every fourth and so on, and the best one."""

    keeps = True

    def __init__(self, formulas: Compiled, size: int) -> None:
        self._formulas, self._most = formulas, max(100, min(MOST_TRIALS, MOST_NUMBERS // size))
        self._chunks: list[Chunk] = []
        self._best: tuple[Chunk, int] | None = None
        self._trials, self._stride = 0, 1

    def ended(self, event: Event, chunk: Chunk) -> None:
        chunks = [_without_residuals(chunk)]
        for kept in self._sample_of(chunks) if self.thinned and event is not Event.AMENDED else chunks:
            self._chunks.append(kept)
            self._trials += len(kept.ids)
        while self._trials > self._most and self._stride <= chunk.ids.max():
            self._stride, self.thinned = 2 * self._stride, True
            self._chunks = self._sample_of(self._chunks)  # a new list: `rows` may hold the old
            self._trials = sum(len(kept.ids) for kept in self._chunks)

    def _sample_of(self, chunks: list[Chunk]) -> list[Chunk]:
        """It goes by the ids, since the clock decides which trials end together."""
        return [_part_of(chunk, chosen) for chunk in chunks if (chosen := chunk.ids % self._stride == 0).any()]

    def holds_best(self, chunk: Chunk, trial: int) -> None:
        self._best = _without_residuals(chunk), trial

    def rows(self, *, lasting: bool = False) -> Sequence[Row]:
        best = [_part_of(self._best[0], self._best[0].ids == self._best[1])] if self._best and self.thinned else []
        return _ChunkedRows(best, self._chunks, self._formulas)

    def row(self, trial: int) -> Row | None:
        holding = (chunk for chunk in reversed(self._chunks) if trial in chunk.ids)
        return next((row for chunk in holding for row in rows_of(chunk, self._formulas) if row.id == trial), None)


def _without_residuals(chunk: Chunk) -> Chunk:
    evaluations = chunk.evaluations
    if not evaluations.residuals:
        return chunk
    counted = {row: forgotten_residuals(len(residuals)) for row, residuals in evaluations.residuals.items()}
    odd = {row: answer._replace(residuals=counted[row]) for row, answer in evaluations.odd.items() if row in counted}
    return chunk._replace(evaluations=evaluations._replace(residuals=counted, odd=evaluations.odd | odd))


class _ChunkedRows(Sequence[Row]):
    """Made only when they are read, since a callback gets a result after each generation."""

    def __init__(self, best: list[Chunk], chunks: list[Chunk], formulas: Compiled) -> None:
        self._best, self._chunks, self._count, self._formulas = best, chunks, len(chunks), formulas

    @cached_property
    def _rows(self) -> list[Row]:
        chunks = [*self._best, *islice(self._chunks, self._count)]
        latest = {row.id: row for chunk in chunks for row in rows_of(chunk, self._formulas)}
        return [latest[trial] for trial in sorted(latest)]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]


class FolderLog(Log):
    keeps = True

    def __init__(self, file: SqliteLog, formulas: Compiled) -> None:
        self.file, self._formulas = file, formulas

    @property
    def position(self) -> int:  # type: ignore[override]
        return self.file.position

    def proposed(self, first: int, call: dict[str, int], ids: Ints, points: Array) -> None:
        self.file.append([(Event.PROPOSED, Row(first, np.empty(0), outputs=call)), *_handed_out(ids, points)])

    def handed_out(self, ids: Ints, points: Array) -> None:
        self.file.append(_handed_out(ids, points))

    def ended(self, event: Event, chunk: Chunk) -> None:
        self.file.append((event, row) for row in rows_of(chunk, self._formulas))

    def set_labels(self, labels: list[str]) -> None:
        self.file.describe(labels=labels)

    def set_observations(self, count: int) -> None:
        self.file.describe(observations=count)

    def rows(self, *, lasting: bool = False) -> Sequence[Row]:
        return self.file.copied_rows(2 * MOST_TRIALS) if lasting else self.file.rows()

    def row(self, trial: int) -> Row | None:
        return self.file.row(trial)


def _handed_out(ids: Ints, points: Array) -> Iterator[tuple[Event, Row]]:
    now = time.time()
    for trial, point in zip(ids.tolist(), np.asarray(points, float), strict=True):
        yield Event.HANDED_OUT, Row(trial, point, started=now)
