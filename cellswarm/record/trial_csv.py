"""Trials as flat rows, and as a CSV file that `known` reads back exactly."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np

from cellswarm.files.spreadsheet import cell_of, quoted
from cellswarm.record.trial import Trial

_RESULTS, CIRCUMSTANCES = ("fun", "feasible", "status"), ("message", "seconds", "worker", "started")
OWN_COLUMNS = ("id", *_RESULTS, *CIRCUMSTANCES)
VARIABLES, VALUES, SLACK, OUTPUTS = "variables.", "fun.", "slack.", "outputs."
"""What begins a column's name. A variable needs it only if its name would otherwise mean something else."""


def column_of(variable: str) -> str:
    is_taken = variable in OWN_COLUMNS or variable.startswith((VARIABLES, VALUES, SLACK, OUTPUTS))
    return VARIABLES + variable if is_taken else variable


def flat_variables(x: Any) -> dict[str, Any]:
    """A column for each scalar of a trial's x. A bare array is the vector `x`."""
    if x is None:
        return {}
    flat: dict[str, Any] = {}
    for name, value in x.items() if isinstance(x, (dict, Mapping)) else [("x", x)]:
        if isinstance(value, (np.ndarray, np.generic)):
            value = value.tolist()
        if isinstance(value, (list, tuple)):
            flat.update(zip(_element_columns(name, len(value)), value, strict=True))
        else:
            flat[column_of(str(name))] = value
    return flat


@lru_cache(maxsize=64)
def _element_columns(name: str, size: int) -> list[str]:
    return [column_of(f"{name}[{index}]") for index in range(size)]


def returned_columns(slack: Mapping[Any, Any], outputs: Mapping[Any, Any]) -> dict[str, Any]:
    columns = {f"{SLACK}{label}": amount for label, amount in slack.items()}
    for name, output in outputs.items():
        columns[f"{OUTPUTS}{name}"] = output
    return columns


def value_columns(fun: Any, objectives: Sequence[str]) -> dict[str, Any]:
    """`fun`, or with several objectives a column for each."""
    if not objectives:
        return {"fun": fun}
    if isinstance(fun, Mapping):
        return {VALUES + name: fun[name] for name in objectives}
    return {VALUES + name: value for name, value in zip(objectives, fun or [None] * len(objectives), strict=True)}


def row_of(trial: Trial, objectives: Sequence[str] = ()) -> dict[str, Any]:
    return {
        "id": trial.id,
        **flat_variables(trial.x),
        **value_columns(trial.fun, objectives),
        "feasible": trial.feasible,
        "status": trial.status,
        **returned_columns(trial.slack, trial.outputs),
        "message": trial.message,
        "seconds": trial.seconds,
        "worker": trial.worker,
        "started": trial.started,
    }


def columns_of(trials: Iterable[Trial], objectives: Sequence[str] = ()) -> list[str]:
    """The columns that any of the trials has. Of each kind, they are in the order in which they first appear."""
    variables: dict[str, Any] = {}
    slack: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    for trial in trials:
        variables |= flat_variables(trial.x)
        slack |= trial.slack
        outputs |= trial.outputs
    results = [*value_columns(None, objectives), *_RESULTS[1:]]
    return ["id", *variables, *results, *returned_columns(slack, outputs), *CIRCUMSTANCES]


def csv_lines(trials: Iterable[Trial], columns: Sequence[str], objectives: Sequence[str] = ()) -> Iterator[str]:
    """The header, then a record per trial, each with its line end. What a trial does not have is an empty cell."""
    yield ",".join(map(_text_cell, columns)) + "\n"
    may_be_empty = *value_columns(None, objectives), *CIRCUMSTANCES
    for trial in trials:
        row = row_of(trial, objectives)
        for name in may_be_empty:
            if row[name] is None or row[name] == "":
                del row[name]
        yield ",".join([_cell(row[name]) if name in row else "" for name in columns]) + "\n"


def _cell(value: Any) -> str:
    if type(value) in (float, int, bool):
        return repr(value)
    if isinstance(value, str):
        return _text_cell(value)
    return value.isoformat() if isinstance(value, datetime) else quoted(cell_of(value))


@lru_cache(maxsize=256)  # statuses, workers and choices repeat
def _text_cell(text: str) -> str:
    return quoted(cell_of(text))
