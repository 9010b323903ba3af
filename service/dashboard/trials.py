"""The table of a job's trials, sorted and filtered here, since a browser cannot hold them all."""

import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import BackgroundTasks, Query, Response
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from cellswarm.errors import BadInput, RunError
from cellswarm.record import sqlite_log
from cellswarm.record.sqlite_log import LogReader
from cellswarm.record.trial import Trial
from cellswarm.record.trial_csv import columns_of, row_of
from cellswarm.record.trial_index import Condition, TrialIndex, leading
from cellswarm.record.trials import Naming
from cellswarm.settings import bad_input
from service.auth import guarded_router
from service.dashboard.folders import Seen, stated_in, unless_seen
from service.errors import NotFound
from service.models import NUMBER_LIMIT
from service.routes import JobFolder

router = guarded_router(prefix="/dashboard/jobs/{id}", include_in_schema=False)
PAGE = 50
_CONDITIONS = TypeAdapter(list[Condition])
_TRIALS_FOR_COLUMNS, _NUMBERS_PER_PAGE = 20, 200_000


@lru_cache(maxsize=3)
def _index_of(path: Path) -> tuple[TrialIndex, threading.Lock]:
    return TrialIndex(), threading.Lock()


@router.get("/trials")
def table(
    folder: JobFolder,
    later: BackgroundTasks,
    sort: str = "id",
    descending: bool = True,
    where: Annotated[str, Query(description="JSON: a list of [column, relation, value]")] = "[]",
    skip: Annotated[int, Query(ge=0, lt=NUMBER_LIMIT)] = 0,
    seen: Seen = "",
) -> Response:
    path = folder / sqlite_log.NAME
    try:
        conditions = _CONDITIONS.validate_json(where)
    except ValidationError as error:
        raise bad_input(error.errors(), "where") from None

    def content() -> bytes:
        if not path.is_file():
            return _page([], [], 0, 0)
        with closing(LogReader(path)) as log:
            if not (header := log.header()):
                return _page([], [], 0, 0)
            ids: Sequence[Any]
            if conditions or sort != "id":
                index, lock = _index_of(path)
                with lock:
                    index.catch_up(log)
                    chosen = index.select(conditions, sort, descending=descending)
                ids, matching = chosen[skip : skip + PAGE].tolist(), len(chosen)
            else:
                ids, matching = log.ids(skip, PAGE, descending=descending), log.count()
                later.add_task(_prepare_index, path)
            naming = replace(Naming.of(header), out=folder)
            trials = [naming.trial(row) for trial in ids if (row := log.row(trial))]
            others = map(naming.trial, log.spread(_TRIALS_FOR_COLUMNS))
            columns = leading(columns_of([*others, *trials], naming.objectives))
            return _page(trials, columns, matching, log.count(), naming.objectives)

    return unless_seen([folder], [sort, descending, where, skip], seen, content)


def _page(trials: list[Trial], columns: list[str], matching: int, total: int, objectives: Sequence[str] = ()) -> bytes:
    rows = [[row.get(name) for name in columns] for row in (row_of(trial, objectives) for trial in trials)]
    page = {"columns": columns, "rows": rows, "matching": matching, "total": total, "size": PAGE}
    page["with_files"] = [trial.id for trial in trials if trial.files]
    return to_json(page, inf_nan_mode="strings")


def _prepare_index(path: Path) -> None:
    """The first sort is then as quick as the later ones."""
    index, lock = _index_of(path)
    if not lock.locked():
        with lock, suppress(BadInput, RunError), closing(LogReader(path)) as log:
            index.catch_up(log)


@router.get("/trials/{number}")
def one_trial(folder: JobFolder, number: int) -> Response:
    if (folder / sqlite_log.NAME).is_file() and 0 <= number < NUMBER_LIMIT:
        with closing(LogReader(folder / sqlite_log.NAME)) as log:
            if row := log.row(number):
                trial = Naming.of(log.header()).trial(row)
                return Response(to_json(vars(trial), inf_nan_mode="strings"), media_type="application/json")
    raise NotFound(f"there is no trial {number}")


@router.get("/open")
def open_trials(folder: JobFolder, seen: Seen = "") -> Response:
    """The first trials that wait for a value, and what a value is told with."""

    def content() -> bytes:
        stated = stated_in(folder)
        answer = {"trials": [], "count": 0, "constraints": [], "outputs": [], "formula": stated and stated.value}
        if not (folder / sqlite_log.NAME).is_file():
            return to_json(answer)
        with closing(LogReader(folder / sqlite_log.NAME)) as log:
            if not (header := log.header()):
                return to_json(answer)
            naming, rows = Naming.of(header), log.open_at(log.last_position())
            outputs = {name: None for row in log.spread(_TRIALS_FOR_COLUMNS) for name in row.outputs}
        shown = rows[: max(1, min(PAGE, _NUMBERS_PER_PAGE // naming.space.size))]
        answer |= {"trials": [{"id": row.id, "x": naming.trial(row).x} for row in shown], "count": len(rows)}
        own = [label for label in naming.labels or () if not (stated and label in stated.constraints)]
        return to_json(answer | {"constraints": own, "outputs": list(outputs), "objectives": naming.objectives})

    return unless_seen([folder], None, seen, content)
