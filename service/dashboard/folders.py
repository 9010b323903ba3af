"""What the dashboard's routes read in a job's folder."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Header, Response
from pydantic_core import to_json

from cellswarm.errors import BadInput
from cellswarm.job import read_job
from cellswarm.pictures import reading, scene, statement
from cellswarm.pictures.tables import Table
from cellswarm.record import sqlite_log
from service.config import JOB_FILE

Seen = Annotated[str, Header(alias="If-None-Match")]
_WATCHED = scene.NAME, JOB_FILE, sqlite_log.NAME, f"{sqlite_log.NAME}-wal"
_HOW_IT_IS_SEARCHED = {"name", "seed", "method", "stop", "shards", "workers", "start", "known"}


class Stated(NamedTuple):
    """What the pages show of a job. The job itself may carry many megabytes."""

    tables: dict[float | None, Table]
    """By the run's sign, which is None until it has begun."""
    method: str
    seed: int | None
    stop: dict[str, float | None]
    value: object
    """The formula that gives the value from the outputs, if there is one."""
    constraints: list[str]
    problem: str
    """A digest, which jobs share if they differ only in how they search."""


def stated_in(folder: Path) -> Stated | None:
    with suppress(OSError, BadInput):
        return _stated(folder / JOB_FILE, (folder / JOB_FILE).stat().st_mtime_ns)
    return None


@lru_cache(maxsize=128)
def _stated(path: Path, modified: int) -> Stated:
    job = read_job(path)
    tables = {sign: statement.job_table(job, sign) for sign in (None, 1.0, -1.0)}
    problem = hashlib.sha256(to_json(job.model_dump(exclude=_HOW_IT_IS_SEARCHED | {"sense"}))).hexdigest()
    return Stated(
        tables,
        statement.method_in_words(job),
        job.seed,
        job.stop.model_dump(),
        job.objective.value,
        job.constraints,
        problem,
    )


def scene_in(folder: Path) -> scene.Scene | None:
    with suppress(BadInput):
        return reading.scene_in(folder)
    return None


def tables_of(folder: Path, shown: scene.Scene | None, *, has_ended: bool) -> list[Table]:
    """The recording's tables, with the job as it was sent. The outcome of an earlier turn no longer holds."""
    tables = [table for table in shown.tables if table["key"] != "job"] if shown else []
    for table in tables:
        if table["key"] == "run":
            outdated = ("Method",) if has_ended else ("Method", "Outcome")
            table["rows"] = [row for row in table["rows"] if row[0] not in outdated]
    if stated := stated_in(folder):
        place = next((index for index, table in enumerate(tables) if table["key"] == "run"), len(tables))
        tables.insert(place, stated.tables[shown.sign if shown else None])
    return tables


def unless_seen(folders: Iterable[Path], states: object, seen: str, content: Callable[[], str | bytes]) -> Response:
    """Nothing is drawn or sent while the jobs' files and `states` stay as they were."""
    stamps = [_stamp(folder / name) for folder in folders for name in _WATCHED]
    headers = {"ETag": f'"{hashlib.sha256(repr([stamps, states]).encode()).hexdigest()[:16]}"'}
    if seen == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content(), headers=headers, media_type="application/json")


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
