"""Trials from before a run, as points of its space."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.files.inputs import Files
from cellswarm.files.table.header import folded
from cellswarm.files.table.numbers import is_missing
from cellswarm.record.earlier_columns import ABSENT, FIELD, Columns, check_size, columns_from
from cellswarm.record.earlier_layout import Layout, layout_of
from cellswarm.record.trial import OK, OPEN
from cellswarm.record.trials import Trials, by_objective, holds_trials, known_in
from cellswarm.space import DISCRETE, LOGARITHMIC, Space, broken_rule, rule_of

_WENT_WELL = {OK, "", "done", "good", "success", "succeeded", "complete", "completed", "finished"}
_STILL_OPEN = {OPEN, "pending", "planned", "running", "waiting", "todo"}
_PRINTED = 1e-14  # a spreadsheet keeps 15 digits
_NAMES_IN_A_NOTE = 5
_NOT_OFFERED = -1.0


class Earlier(NamedTuple):
    """A row for each trial that has ended."""

    points: Floats
    """Where the trial does not fit, the nearest values. They may still be no permutation, or no shares."""
    exact: Array
    """Whether the trial is that very point, so that its result holds."""
    values: Floats
    """In the user's sign; NaN where it failed. With several objectives it has a column for each."""
    slack: list[dict[str, Any]]
    """By label: a number, None, or for a constraint with two sides a number for each."""
    outputs: list[dict[str, Any]]
    notes: list[str]

    @property
    def valid(self) -> Array:
        return _valid(self.values)


def _valid(values: Floats) -> Array:
    return np.asarray(np.isfinite(values) if values.ndim == 1 else np.isfinite(values).all(axis=1))


def read_earlier(
    source: str | os.PathLike[str] | Iterable[Any], space: Space, files: Files, objectives: Sequence[str] = ()
) -> Earlier:
    """`source` names a table or a run's folder, or is a DataFrame, or trials, which may be nested or flat mappings."""
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    if isinstance(source, str) and source not in files.carried and files.folder and holds_trials(files.folder / source):
        source = known_in(files.folder / source)
    if objectives and isinstance(source, Trials) and source.objectives:
        names = source.objectives
        source = (replace(trial, fun=by_objective(trial.fun, names)) for trial in source)
    columns = columns_from(source, space, files, objectives)
    if not columns.names:
        return Earlier(np.empty((0, space.size)), np.empty(0, bool), np.empty(0), [], [], [])
    layout = layout_of(columns, space, objectives)
    check_size(columns.count, space.size)
    values, is_open, notes = _results(columns, layout)
    given = _given_points(columns, layout, space)
    without_variables = np.isnan(given).all(axis=1)
    kept = np.flatnonzero(~is_open & ~without_variables)
    misfits = _Misfits(len(kept))
    points = _fitted(given[kept], space, misfits, fixed_may_lack=not columns.recorded)
    slack = _slack(columns, layout, kept)
    if "feasible" in layout.own and not columns.recorded:
        misfits.add(
            "marked infeasible without a slack that says why", _unexplained(columns, layout, kept, slack, values)
        )
    outputs = _dicts({name: columns.values(at) for name, at in layout.outputs.items()}, kept)
    notes = columns.notes(without_variables & ~is_open) + notes + misfits.notes()
    return Earlier(points, ~misfits.any, values[kept], slack, outputs, notes)


def _results(columns: Columns, layout: Layout) -> tuple[Floats, Array, list[str]]:
    """The values, which trials are still open, and notes."""
    by_column = [columns.numbers(position) for position in layout.values]
    values = by_column[0] if len(by_column) == 1 else np.column_stack(by_column)
    values[np.isinf(values)] = np.nan
    if "status" not in layout.own:
        return values, np.zeros(columns.count, bool), []
    statuses = [status.lower() for status in columns.texts(layout.own["status"])]
    # "nan" is the cause of a failure, and not a status that is missing.
    well = {status for status in set(statuses) if status in _WENT_WELL or (status != "nan" and is_missing(status))}
    is_open = np.array([status in _STILL_OPEN for status in statuses], bool)
    failed = ~is_open & ~np.array([status in well for status in statuses], bool)
    overruled = np.flatnonzero(failed & _valid(values))
    values[failed] = np.nan
    if not len(overruled):
        return values, is_open, []
    example = statuses[overruled[0]]
    note = f"{FIELD}: {len(overruled):,} trial(s) with a value count as failed, by a status such as {example!r:.40}"
    return values, is_open, [note]


def _given_points(columns: Columns, layout: Layout, space: Space) -> Floats:
    """NaN where a trial lacks a variable. A choice is its index, or _NOT_OFFERED."""
    given = np.full((columns.count, space.size), np.nan, order="F")
    choices_by_slot = {
        slot: place.variable.offered
        for place in space.places.values()
        if place.variable.offered is not None
        for slot in range(place.first, place.first + place.size)
    }
    for slot, position in layout.slots.items():
        choices = choices_by_slot.get(slot)
        given[:, slot] = columns.numbers(position) if choices is None else _indices(columns, position, choices)
    return given


def _indices(columns: Columns, position: int, choices: list[Any]) -> list[float]:
    """What was typed by hand may differ from a choice in letter case, or be 304 for the text "304"."""
    by_value = {key: index for index, choice in reversed(list(enumerate(choices))) for key in _keys(choice)}
    by_text: dict[str, list[int]] = {}
    if not columns.recorded:
        for index, choice in enumerate(choices):
            by_text.setdefault(folded(str(choice)), []).append(index)

    def index_of(value: Any, text: str) -> float:
        for key in _keys(value):
            if key in by_value:
                return by_value[key]
        if value is ABSENT:  # pandas and people leave the choice None empty
            return math.nan if columns.recorded else by_value.get((type(None), None), math.nan)
        alike = by_text.get(folded(text), [])
        return alike[0] if len(alike) == 1 else _NOT_OFFERED

    return list(map(index_of, columns.values(position), columns.texts(position)))


def _keys(value: Any) -> list[tuple[Any, Any]]:
    """What a value is looked up by, the most exact first: 1.0 may mean 1, but True never does."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (int, float):
        return [(type(value), value), ("number", value)]
    return [(type(value), value if value is None or isinstance(value, bool | str) else repr(value))]


class _Misfits:
    """Which trials are not points of the space, and why."""

    def __init__(self, count: int) -> None:
        self.any = np.zeros(count, bool)
        self._reasons: list[str] = []

    def add(self, reason: str, rows: Array) -> None:
        if rows.any():
            self.any |= rows
            self._reasons.append(f"{rows.sum():,} {reason}")

    def notes(self) -> list[str]:
        if not self._reasons:
            return []
        counted = f"{self.any.sum():,} of {len(self.any):,} trials"
        return [f"{FIELD}: {counted} can guide the search, but cannot be the answer: {'; '.join(self._reasons)}"]


def _fitted(given: Floats, space: Space, misfits: _Misfits, *, fixed_may_lack: bool) -> Floats:
    """The nearest points of the space. What a trial lacks is filled with the middle of its range."""
    slots = space.slots
    is_fixed, is_discrete = slots.low == slots.high, np.isin(slots.kind, DISCRETE)
    is_choice = np.zeros(space.size, bool)
    for place in space.places.values():
        is_choice[place.span] = place.variable.offered is not None
    geometric_middle = np.sqrt(np.abs(slots.low)) * np.sqrt(np.abs(slots.high))
    middle = np.where(np.isin(slots.kind, LOGARITHMIC), geometric_middle, (slots.low + slots.high) / 2)
    lacking, not_offered = np.isnan(given), is_choice & (given == _NOT_OFFERED)
    points = np.where(lacking | not_offered, middle, given).clip(slots.low, slots.high)
    origin, step, scale = slots.origin[is_discrete], slots.step[is_discrete], slots.scale[is_discrete]
    points[:, is_discrete] = (origin + np.rint((points[:, is_discrete] * scale - origin) / step) * step) / scale
    points.clip(slots.low, slots.high, out=points)
    step_size = slots.step / slots.scale
    allowed = _PRINTED * np.abs(points) + np.where(is_discrete, 1e-9 * step_size, 0)
    moved = (np.abs(given - points) > np.minimum(allowed, np.where(is_discrete, step_size / 4, np.inf))) & ~not_offered
    outside = moved & ((given < slots.low) | (given > slots.high))
    present = ~space.absent_slots(points)
    space.blank_absent(points)
    for name, place in space.places.items():
        broken = broken_rule(place.variable, points[:, place.span]) & present[:, place.first]
        misfits.add(f"where {name} does not {rule_of(place.variable)}", broken)
    for reason, faulty in {
        "without a value for a variable": lacking & ~is_fixed if fixed_may_lack else lacking,
        "with a choice that is not offered": not_offered,
        "with another value of a fixed variable": moved & is_fixed,
        "outside the bounds": outside & ~is_fixed,
        "between steps": moved & ~outside,
    }.items():
        cells = faulty & present
        at_fault = np.flatnonzero(cells.any(axis=0)).tolist()
        names = [space.name_of(slot) for slot in at_fault[:_NAMES_IN_A_NOTE]]
        if len(at_fault) > len(names):
            names.append("...")
        misfits.add(f"{reason} ({', '.join(names)})", cells.any(axis=1))
    return np.ascontiguousarray(points)


def _slack(columns: Columns, layout: Layout, kept: Array) -> list[dict[str, float | None]]:
    amounts = {}
    for label, position in layout.slack.items():
        numbers = columns.numbers(position)
        column: list[Any] = numbers.tolist()
        not_finite = np.flatnonzero(~np.isfinite(numbers)).tolist()
        written = columns.values(position) if not_finite else []
        for row in not_finite:
            column[row] = ABSENT if written[row] is ABSENT else None
        amounts[label] = column
    return _dicts(amounts, kept)


def _unexplained(columns: Columns, layout: Layout, kept: Array, slack: list[dict[str, Any]], values: Floats) -> Array:
    """The trials whose value would pass for a feasible one, although the user says that it is not."""
    marks = columns.texts(layout.own["feasible"])
    unexplained = np.array([marks[row].lower() in ("false", "no", "n", "0", "0.0") for row in kept.tolist()], bool)
    for index in np.flatnonzero(unexplained).tolist():
        unexplained[index] = all(amount is not None and amount >= 0 for amount in slack[index].values())
    return unexplained & _valid(values[kept])


def _dicts(columns: dict[str, list[Any]], rows: Array) -> list[dict[str, Any]]:
    dicts: list[dict[str, Any]] = [{} for _ in range(len(rows))]
    for name, column in columns.items():
        for entries, row in zip(dicts, rows.tolist(), strict=True):
            if column[row] is not ABSENT:
                entries[name] = column[row]
    return dicts
