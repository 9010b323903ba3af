"""Jobs, their changes of state and their results, in SQLite."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from cellswarm.errors import RunError
from cellswarm.files.atomic import storage_errors
from cellswarm.record.result_data import Progress
from service import logs
from service.errors import NotFound
from service.models import State

FORMAT = 1
_PROGRESS_SECONDS = 2.0  # between two writes of a running job's progress
_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    state TEXT NOT NULL,
    objective TEXT NOT NULL,
    method TEXT NOT NULL,
    shards INTEGER,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    progress TEXT NOT NULL,
    error TEXT,
    idempotency_key TEXT UNIQUE,
    body_digest TEXT
);
CREATE INDEX jobs_by_state ON jobs (state, number);
CREATE TABLE changes (
    number INTEGER PRIMARY KEY,
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    state TEXT NOT NULL,
    time REAL NOT NULL,
    progress TEXT NOT NULL,
    error TEXT
);
CREATE INDEX changes_by_job ON changes (job, number);
CREATE TABLE results (job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE, result TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Record(NamedTuple):
    number: int
    id: str
    name: str | None
    state: State
    objective: str
    method: str
    shards: int | None
    created: float
    updated: float
    progress: Progress
    error: str | None
    idempotency_key: str | None
    body_digest: str | None


class Change(NamedTuple):
    number: int
    state: State
    time: float
    progress: Progress
    error: str | None


class Outline(NamedTuple):
    """What the server itself knows of a job."""

    name: str | None
    objective: str
    method: str
    shards: int | None
    """None: it starts in its runner, and may take spare CPUs later."""


class Store:
    """For the event loop's thread alone. A write outlives a crash at once, and a power cut after `flush`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._live: dict[str, tuple[Progress, float]] = {}
        """The latest progress of running jobs, and when one was last written."""
        self._watched: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        try:
            self._database = database = sqlite3.connect(path)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise RunError(f"{path} has format {version}, from a newer cellswarm; this one reads {FORMAT}")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            if not version:
                database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise RunError(f"cannot open the job store {path}: {error}") from error

    def close(self) -> None:
        self._database.close()

    async def flush(self) -> None:
        """SQLite would wait for the disk inside each commit, and every other request with it."""
        with storage_errors(self.path), Path(f"{self.path}-wal").open("rb") as log:
            await asyncio.to_thread(os.fsync, log.fileno())

    def get(self, job_id: str) -> Record:
        for record in self._select("id = ?", job_id):
            return record
        raise NotFound(f"there is no job {job_id[:100]!r}")

    def with_key(self, idempotency_key: str | None) -> Record | None:
        return next(iter(self._select("idempotency_key = ?", idempotency_key)), None)

    def page(self, state: State | None, before: int, limit: int, search: str = "") -> list[Record]:
        """`search` is words, each of which a job's name, method or id must hold."""
        conditions: list[tuple[str, object]] = [("number < ?", before), *([("state = ?", state)] if state else [])]
        if words := search.casefold().split():
            self._database.create_function("casefold", 1, str.casefold)  # SQLite's own knows only ASCII
            holds = "instr(casefold(coalesce(name, '') || ' ' || method || ' ' || id), ?)"
            conditions += [(holds, word) for word in words]
        clauses, values = zip(*conditions, strict=True)
        return self._select(f"{' AND '.join(clauses)} ORDER BY number DESC LIMIT ?", *values, limit)

    def unfinished(self) -> list[Record]:
        return self._select("state IN ('queued', 'running') ORDER BY number")

    def counts(self) -> dict[State, int]:
        return dict(self._database.execute("SELECT state, count(*) FROM jobs GROUP BY state"))

    def result(self, job_id: str) -> str | None:
        row = self._database.execute("SELECT result FROM results WHERE job = ?", [job_id]).fetchone()
        return row[0] if row else None

    def changes(self, job_id: str, after: int) -> list[Change]:
        query = "SELECT number, state, time, progress, error FROM changes WHERE job = ? AND number > ? ORDER BY number"
        return [
            Change(number, state, when, Progress.model_validate_json(progress), error)
            for number, state, when, progress, error in self._database.execute(query, [job_id, after])
        ]

    def add(self, job_id: str, outline: Outline, idempotency_key: str | None, body_digest: str | None) -> None:
        now = time.time()
        with self._changing(job_id):
            self._database.execute(
                "INSERT INTO jobs (id, name, objective, method, shards, state, created, updated, progress,"
                " idempotency_key, body_digest) VALUES (?, ?, ?, ?, ?, 'queued', ?, ?, '{}', ?, ?)",
                [job_id, *outline, now, now, idempotency_key, body_digest],
            )
            self._note_change(job_id)
        logs.info("job accepted", job=job_id, **outline._asdict())

    def set_state(self, job_id: str, state: State, *, error: str | None = None, result: str | None = None) -> None:
        """A result replaces the one before it; without one, that stays."""
        record = self.get(job_id)
        with self._changing(job_id):
            self._database.execute(
                "UPDATE jobs SET state = ?, error = ?, updated = ?, progress = ? WHERE id = ?",
                [state, error, time.time(), record.progress.model_dump_json(), job_id],
            )
            if result:
                self._database.execute("REPLACE INTO results VALUES (?, ?)", [job_id, result])
            if state != record.state:
                self._note_change(job_id)
        self._live.pop(job_id, None)
        if state != record.state:
            logs.info(f"job {state}", job=job_id, **({"error": error} if error else {}))

    def set_shards(self, job_id: str, shards: int | None) -> None:
        with self._changing(job_id):
            self._database.execute("UPDATE jobs SET shards = ? WHERE id = ?", [shards, job_id])

    def set_progress(self, job_id: str, progress: Progress, *, write: bool = False) -> None:
        now = time.monotonic()
        written = self._live[job_id][1] if job_id in self._live else now
        write = write or now - written > _PROGRESS_SECONDS
        self._live[job_id] = progress, now if write else written
        with self._changing(job_id):
            if write:
                query = "UPDATE jobs SET progress = ? WHERE id = ?"
                self._database.execute(query, [progress.model_dump_json(), job_id])

    def delete(self, job_id: str) -> None:
        with self._changing(job_id):
            self._database.execute("DELETE FROM jobs WHERE id = ?", [job_id])
        logs.info("job deleted", job=job_id)

    def next_change(self, job_id: str) -> asyncio.Event:
        """An event that is set when the job's state or progress next changes."""
        return self._watched.setdefault(job_id, asyncio.Event())

    def wake_watchers(self) -> None:
        while self._watched:
            self._watched.popitem()[1].set()

    def _select(self, condition: str, *values: object) -> list[Record]:
        records = [Record(*row) for row in self._database.execute(f"SELECT * FROM jobs WHERE {condition}", values)]
        return [record._replace(progress=self._progress(record.id, record.progress)) for record in records]

    def _progress(self, job_id: str, stored: Any) -> Progress:
        return self._live[job_id][0] if job_id in self._live else Progress.model_validate_json(stored)

    def _note_change(self, job_id: str) -> None:
        self._database.execute(
            "INSERT INTO changes (job, state, time, progress, error)"
            " SELECT id, state, updated, progress, error FROM jobs WHERE id = ?",
            [job_id],
        )

    @contextmanager
    def _changing(self, job_id: str) -> Iterator[None]:
        try:
            with self._database:
                yield
        except sqlite3.OperationalError as error:
            raise RunError(f"cannot write {self.path}: {error}") from error
        if watched := self._watched.pop(job_id, None):
            watched.set()
