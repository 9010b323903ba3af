"""A log's trials as columns in memory, to sort and filter them. It reads each event once."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.errors import BadInput
from cellswarm.record.sqlite_log import LogReader
from cellswarm.record.trial_csv import OUTPUTS, OWN_COLUMNS, SLACK, row_of
from cellswarm.record.trials import Naming

MOST_TRIALS, _MOST_OF_A_KIND, _MOST_CHARACTERS = 500_000, 30, 200
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "=": operator.eq}


class Condition(NamedTuple):
    column: str
    relation: Literal["<=", ">=", "=", "!="]
    value: str


def leading(columns: Sequence[str]) -> list[str]:
    """The columns that can be sorted: the first variables, slacks and outputs, and those that every trial has."""
    counts: dict[str, int] = defaultdict(int)
    kept = []
    for name in columns:
        kind = name if name in OWN_COLUMNS else next((kind for kind in (SLACK, OUTPUTS) if name.startswith(kind)), "")
        counts[kind] += 1
        if counts[kind] <= _MOST_OF_A_KIND and name != "message":
            kept.append(name)
    return kept


class _Column:
    """By trial id. A cell is a number, or the code of a text, or neither; NaN stands for none."""

    def __init__(self) -> None:
        self.numbers: Floats = np.empty(0)
        self.codes: Array = np.empty(0, np.float32)
        self.texts: dict[str, int] = {}

    def resize(self, size: int) -> None:
        missing = (0, size - len(self.numbers))
        self.numbers = np.pad(self.numbers, missing, constant_values=np.nan)
        self.codes = np.pad(self.codes, missing, constant_values=np.nan)

    def put(self, ids: Ints, cells: list[Any]) -> None:
        if all(type(cell) is float for cell in cells):
            self.numbers[ids], self.codes[ids] = cells, np.nan
        else:
            self.numbers[ids], self.codes[ids] = np.array([self._number_and_code(cell) for cell in cells]).T

    def _number_and_code(self, cell: Any) -> tuple[float, float]:
        if cell is None:
            return np.nan, np.nan
        if isinstance(cell, datetime):
            return cell.timestamp(), np.nan
        if type(cell) is float or (type(cell) is int and abs(cell) < 1e308):
            return float(cell), np.nan
        return np.nan, self.texts.setdefault(str(cell)[:_MOST_CHARACTERS].casefold(), len(self.texts))

    def meets(self, relation: str, value: str) -> Array:
        if relation == "!=":
            return ~self.meets("=", value)
        same_text = self.codes == self.texts.get(value.casefold(), -1)
        try:
            return _COMPARISONS[relation](self.numbers, float(value)) | same_text
        except ValueError:
            if relation != "=":
                raise BadInput(f"{value!r:.60} is not a number", "where") from None
            return same_text

    def alphabetical_ranks(self) -> Floats:
        ranks = np.append(np.argsort(np.argsort(np.array(list(self.texts), object))), np.nan)
        return ranks[np.nan_to_num(self.codes, nan=-1).astype(int)]


class TrialIndex:
    """The columns have the names of the CSV file's. It is for one thread at a time."""

    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}
        self._header: dict[str, Any] = {}
        self._position = 0

    def catch_up(self, log: LogReader) -> None:
        header, position, size = log.header(), log.last_position(), log.last_id() + 1
        if size > MOST_TRIALS:
            raise BadInput(f"up to {MOST_TRIALS:,} trials can be sorted and filtered here; download them as CSV")
        if header != self._header or position < self._position:
            self._columns, self._header, self._position = {}, header, 0
        naming = Naming.of(header)
        for column in self._columns.values():
            column.resize(size)
        for batch in log.changed(self._position, position):
            rows = [row_of(naming.trial(row), naming.objectives) for row in batch if 0 <= row.id < size]
            layouts = dict.fromkeys(map(tuple, rows))  # most rows have the same columns
            names = dict.fromkeys(chain(*layouts))
            for name in leading([*(self._columns | names)]):
                if name not in self._columns:
                    self._columns[name] = _Column()
                    self._columns[name].resize(size)
            ids = np.array([row["id"] for row in rows], np.int64)
            for name, column in self._columns.items():
                column.put(ids, [row.get(name) for row in rows])
        self._position = position

    def select(self, conditions: Sequence[Condition], sort: str, *, descending: bool) -> Ints:
        """The ids of the trials that meet all conditions, in order. Those without a value to sort by come last."""
        chosen = np.isfinite(self._column("id").numbers)
        for name, relation, value in conditions:
            chosen &= self._column(name).meets(relation, value)
        ids, column, sign = np.flatnonzero(chosen), self._column(sort), -1 if descending else 1
        return ids[np.lexsort((sign * column.alphabetical_ranks()[ids], sign * column.numbers[ids]))]

    def _column(self, name: str) -> _Column:
        """It is empty if no trial has it yet."""
        if name in self._columns:
            return self._columns[name]
        empty = _Column()
        empty.resize(len(self._columns["id"].numbers) if self._columns else 0)
        return empty
