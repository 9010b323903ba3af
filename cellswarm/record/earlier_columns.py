"""Earlier trials as named columns, whether they come from a table, a DataFrame or Python objects."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import Constrained, read_answer, read_number, shown
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.files.spreadsheet import cell_of, value_of
from cellswarm.files.table import read_table
from cellswarm.files.table.numbers import holds_numbers, is_missing, read_numbers
from cellswarm.files.table.request import Request
from cellswarm.record.trial import Trial
from cellswarm.record.trial_csv import (
    OUTPUTS,
    OWN_COLUMNS,
    SLACK,
    VALUES,
    VARIABLES,
    column_of,
    flat_variables,
    returned_columns,
    value_columns,
)
from cellswarm.space import Space

MAX_TRIALS, MAX_VALUES = 2_000_000, 50_000_000
FIELD = "known"
ABSENT: Any = object()
"""Stands where a trial has nothing in a column. None would not do: it may be a choice."""
_ELEMENTS_IN_A_HEADER = 100  # of each vector; enough to recognise the header and its rows
_TRIALS_AT_ONCE = 4096
_OWN_KEYS = frozenset(OWN_COLUMNS)
_NESTED = frozenset({"slack", "outputs", "constraints"})
_IGNORED = _OWN_KEYS - {"fun", "status"} | {"x", "files"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_FAILED = {"fail", "failed", "failure", "error", "crash", "crashed", "timeout", "diverged"}


class Columns(Protocol):
    """A column is known by its position among the `names`."""

    names: list[str]
    count: int
    recorded: bool
    """Whether a run wrote them. Then they name every variable, and each choice has its own type."""
    has_own_columns: bool
    """Whether a name such as `seconds` is ours, even if a variable has it too."""

    def numbers(self, position: int) -> Floats:
        """NaN where there is none."""

    def values(self, position: int) -> list[Any]: ...

    def texts(self, position: int) -> list[str]:
        """As they were typed."""

    def holds_numbers(self, position: int) -> bool: ...

    def fault(self, reason: str) -> BadInput: ...

    def notes(self, left_out: Array) -> list[str]: ...


def check_size(trials: int, values_each: int) -> None:
    if trials > MAX_TRIALS or trials * values_each > MAX_VALUES:
        raise BadInput(f"it may hold at most {MAX_TRIALS:,} trials, with {MAX_VALUES:,} values in all", FIELD)


def columns_from(source: Any, space: Space, files: Files, objectives: Sequence[str] = ()) -> Columns:
    if isinstance(source, str):
        return TableColumns(source, space, files, objectives)
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        return _of_frame(source)
    if isinstance(source, Mapping | Trial | bytes) or not isinstance(source, Iterable):
        raise BadInput(f"expected a table's name or a list of trials, but got {shown(source)}", FIELD)
    return _of_objects(source, space, objectives)


def _are_ours(names: list[str]) -> bool:
    """Whether they include all the columns that a run writes."""
    return {"fun" if name.startswith(VALUES) else name for name in names} >= _OWN_KEYS


class TableColumns:
    def __init__(self, file: str, space: Space, files: Files, objectives: Sequence[str]) -> None:
        names, texts = [], set()
        for name, place in space.places.items():
            elements = [f"{name}[{index}]" for index in range(min(place.size, _ELEMENTS_IN_A_HEADER))]
            spellings = [
                form for bare in (elements if place.vector else [name]) for form in (bare, cell_of(column_of(bare)))
            ]
            names += spellings
            if place.variable.offered is not None:
                texts.update(spellings)
        names += [prefix + name for name in objectives for prefix in (VALUES, "")]
        self._objectives, required = objectives, [] if objectives else ["fun"]
        self._table = table = read_table(
            files, Request(file=file, setting=FIELD, required=required, optional=names, texts=texts)
        )
        self.names = [name.removeprefix("'") for name in table.names]
        self.count = len(table.lines)
        check_size(self.count, space.size)
        self.recorded = self.has_own_columns = _are_ours(self.names)
        self._sign = table.decimal_sign(
            table.numeric_positions + [at for at, name in enumerate(self.names) if name.startswith(SLACK)]
        )

    def numbers(self, position: int) -> Floats:
        cells = self._table.cells(position)
        values, unreadable = read_numbers(cells, self._sign)
        name = self.names[position]
        holds_values = name.lower() == "fun" or name.removeprefix(VALUES) in self._objectives
        words = dict.fromkeys(_FAILED, math.nan) if holds_values else _TRUTHS
        for row in np.flatnonzero(unreadable).tolist():
            word = cells[row].strip().lower()
            if word in words:
                values[row], unreadable[row] = words[word], False
        self._table.refuse_unreadable(position, unreadable)
        return values

    def values(self, position: int) -> list[Any]:
        cells = self._table.cells(position)
        distinct = list(dict.fromkeys(cells))
        numbers = read_numbers(distinct, self._sign).values.tolist()
        values = {
            cell: value_of(cell, number) if cell.strip() else ABSENT
            for cell, number in zip(distinct, numbers, strict=True)
        }
        return [values[cell] for cell in cells]

    def texts(self, position: int) -> list[str]:
        return [cell.strip().removeprefix("'") for cell in self._table.cells(position)]

    def holds_numbers(self, position: int) -> bool:
        return holds_numbers(self._table.cells(position))

    def fault(self, reason: str) -> BadInput:
        return BadInput(f"{self._table.header_place}: {reason}", FIELD)

    def notes(self, left_out: Array) -> list[str]:
        return self._table.notes(left_out)


class ValueColumns:
    def __init__(self, names: list[str], columns: list[list[Any]], *, recorded: bool, has_own_columns: bool) -> None:
        self.names, self._columns = names, columns
        self.count = len(columns[0]) if columns else 0
        self.recorded, self.has_own_columns = recorded, has_own_columns

    def numbers(self, position: int) -> Floats:
        values = self._columns[position]
        if set(map(type, values)) <= {float, bool, type(None)}:
            return np.array(values, float)
        return np.array([self._number(value, position, row) for row, value in enumerate(values)], float)

    def _number(self, value: Any, position: int, row: int) -> float:
        if value is None or value is ABSENT or (isinstance(value, str) and is_missing(value)):
            return math.nan
        try:  # csv.DictReader gives numbers as text
            return float(value) if isinstance(value, int | float | str) else read_number(value)
        except (ValueError, OverflowError):
            raise BadInput(f"{shown(value)} for {self.names[position]!r} is not a number", f"{FIELD}.{row}") from None

    def values(self, position: int) -> list[Any]:
        return self._columns[position]

    def texts(self, position: int) -> list[str]:
        return ["" if value is ABSENT else str(value).strip().removeprefix("'") for value in self._columns[position]]

    def holds_numbers(self, position: int) -> bool:
        return any(isinstance(value, int | float) for value in self._columns[position])

    def fault(self, reason: str) -> BadInput:
        return BadInput(reason, FIELD)

    def notes(self, left_out: Array) -> list[str]:
        return [f"{FIELD}: left out {left_out.sum():,} trial(s) without any variable"] if left_out.any() else []


def _of_frame(frame: Any) -> ValueColumns:
    """pandas may have changed the types of choices, so they do not count as recorded."""
    check_size(*frame.shape)
    names, columns = [str(name).removeprefix("'") for name in frame.columns], []
    for position in range(len(names)):
        series = frame.iloc[:, position]
        pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
        columns.append([ABSENT if is_empty and value is not None else value for value, is_empty in pairs])
    return ValueColumns(names, columns, recorded=False, has_own_columns=_are_ours(names))


def _of_objects(trials: Iterable[Any], space: Space, objectives: Sequence[str]) -> ValueColumns:
    columns: dict[str, list[Any]] = {}
    count, recorded, remaining = 0, True, iter(trials)
    while chunk := list(islice(remaining, _TRIALS_AT_ONCE)):
        rows = [_flat(trial, space, f"{FIELD}.{index}") for index, trial in enumerate(chunk, count)]
        for index, row in enumerate(rows if objectives else (), count):
            fun = row.pop("fun")
            if isinstance(fun, int | float) and all(OUTPUTS + name in row for name in objectives):
                fun = [row[OUTPUTS + name] for name in objectives]  # that run had one objective, and these as outputs
            row |= _values_by_column(fun, objectives, f"{FIELD}.{index}")
        recorded = recorded and all(isinstance(trial, Trial) or trial.keys() >= _OWN_KEYS for trial in chunk)
        names = dict.fromkeys(chain(columns, *rows))
        check_size(count + len(rows), max(len(names), space.size))
        for name in names:
            if name not in columns:
                columns[name] = [ABSENT] * count
            columns[name] += [row.get(name, ABSENT) for row in rows]
        count += len(rows)
    return ValueColumns(list(columns), list(columns.values()), recorded=recorded, has_own_columns=True)


def _values_by_column(fun: Any, objectives: Sequence[str], field: str) -> dict[str, Any]:
    """A dict must name the objectives, unless the run that gave it, or this one, has no names for them."""
    if isinstance(fun, Mapping) and fun.keys() >= set(objectives):
        return value_columns(fun, objectives)
    numbered = [f"f{number + 1}" for number in range(len(objectives))]
    values = list(fun.values()) if isinstance(fun, Mapping) and numbered in (list(fun), list(objectives)) else fun
    values = values.tolist() if hasattr(values, "tolist") else values
    if values is None or (isinstance(values, list | tuple) and len(values) == len(objectives)):
        return value_columns(values, objectives)
    raise BadInput(f"'fun' needs a value for each of {', '.join(objectives)}, but is {shown(fun)}", field)


def _flat(trial: Any, space: Space, field: str) -> dict[str, Any]:
    """A trial in the layout of an export, without the columns that say nothing about its result."""
    if isinstance(trial, Trial):
        row = {_marked(name): value for name, value in flat_variables(trial.x).items()}
        return row | returned_columns(trial.slack, trial.outputs) | {"fun": trial.fun, "status": trial.status}
    if not isinstance(trial, Mapping):
        raise BadInput(f'expected a trial, such as {{"x": ..., "fun": ...}}, but got {shown(trial)}', field)
    if "fun" not in trial:
        raise BadInput(f"a trial needs 'fun', which is None if it failed, but got {shown(trial)}", field)
    x, nested = trial.get("x"), _NESTED
    has_lost_its_point = "x" in trial and x is None and trial.get("slack") == {}  # as a damaged record has
    if isinstance(x, Mapping | list | tuple | np.ndarray) or has_lost_its_point:
        row = {_marked(name): value for name, value in flat_variables(x).items()}
        row |= {str(key): value for key, value in trial.items() if key not in nested and key not in _IGNORED}
    else:
        nested = _NESTED.difference(space.places)
        flat = {str(key): value for key, value in trial.items() if key not in nested}
        named = [] if trial.keys() >= _OWN_KEYS else [name for name in space.places if name in flat and name != "fun"]
        row = flat_variables({name: flat.pop(name) for name in named}) | flat
    parts = [(trial.get(key) or {}) if key in nested else {} for key in ("slack", "outputs")]
    if not all(isinstance(part, Mapping) for part in parts):
        raise BadInput(f"'slack' and 'outputs' are dicts, but got {shown(parts)}", field)
    row |= returned_columns(*parts)
    if "constraints" in nested and trial.get("constraints") is not None:
        row |= _slack_of_margins(trial["constraints"], field)
    return row


@lru_cache(maxsize=4096)
def _marked(column: str) -> str:
    """With the prefix, a variable that the job no longer has cannot pass for a remark."""
    return column if column.startswith(VARIABLES) else VARIABLES + column


def _slack_of_margins(constraints: Any, field: str) -> dict[str, float]:
    try:
        answer = read_answer({"fun": 0.0, "constraints": constraints})
    except BadInput as error:
        raise BadInput(error.reason, field) from None
    assert isinstance(answer, Constrained)
    return {SLACK + label: 0.0 - margin for label, margin in zip(answer.labels, answer.margins, strict=True)}
