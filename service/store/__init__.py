"""Jobs, their changes of state and their results, in SQLite."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic import ValidationError

from cellswarm.errors import RunError
from cellswarm.files.atomic import storage_errors
from cellswarm.record.result_data import Progress
from service import logs
from service.errors import NotFound
from service.models import State
from service.store import database, folders
from service.store.records import Change, Outline, Record

_PROGRESS_SECONDS = 2.0  # between two writes of a running job's progress
_NOTE_CHANGE = (
    "INSERT INTO changes (number, job, state, time, progress, error)"
    " SELECT ?, id, state, updated, progress, error FROM jobs WHERE id = ?"
)
_SET_RESULT = "REPLACE INTO results VALUES (?, ?)"
_FAULTS = sqlite3.Error, database.Damaged, ValidationError
_Statement = tuple[str, Sequence[object]]
_Answer = TypeVar("_Answer")


class Store:
    """For the event loop's thread alone. A write outlives a crash at once, and a power cut after `flush`.

    A file that is found damaged, at the start or later, is set aside and made again from the folders in `jobs`.
    """

    def __init__(self, path: Path, jobs: Path) -> None:
        self.path, self._jobs = path, jobs
        self.recovered: set[str] = set()
        """The jobs that were taken from their folders."""
        self._live: dict[str, tuple[Progress, float]] = {}
        """The latest progress of running jobs, and when one was last written."""
        self._watched: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._connection: sqlite3.Connection | None = None
        self._is_open = self._owes_recovery = False
        self._repairing(self._match_folders, "open")
        self._is_open = True

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def check(self) -> None:
        """SQLite would go on with a file that was removed or emptied, as long as its cache lasts."""

        def look() -> None:
            if not (self.path.exists() and self.path.stat().st_size):
                raise database.Damaged("the file was removed or emptied")
            self._database.execute("SELECT max(number) FROM jobs").fetchall()

        self._repairing(look, "read")

    async def flush(self) -> None:
        """SQLite would wait for the disk inside each commit, and every other request with it."""
        self.check()
        with storage_errors(self.path), Path(f"{self.path}-wal").open("rb") as log:
            await asyncio.to_thread(os.fsync, log.fileno())

    def get(self, job_id: str) -> Record:
        records = self._select("id = ?", job_id)
        if not records:
            raise NotFound(f"there is no job {job_id[:100]!r}")
        return records[0]

    def with_key(self, idempotency_key: str | None) -> Record | None:
        return next(iter(self._select("idempotency_key = ?", idempotency_key)), None)

    def page(self, state: State | None, before: int, limit: int, search: str = "") -> list[Record]:
        """`search` is words, each of which a job's name, method or id must hold."""
        holds = "instr(casefold(coalesce(name, '') || ' ' || method || ' ' || id), ?)"
        conditions: list[tuple[str, object]] = [("number < ?", before)]
        if state:
            conditions.append(("state = ?", state))
        conditions += [(holds, word) for word in search.casefold().split()]
        clauses, values = zip(*conditions, strict=True)
        return self._select(f"{' AND '.join(clauses)} ORDER BY number DESC LIMIT ?", *values, limit)

    def unfinished(self) -> list[Record]:
        return self._select("state IN ('queued', 'running') ORDER BY number")

    def counts(self) -> dict[State, int]:
        return dict(self._read("SELECT state, count(*) FROM jobs GROUP BY state", [], tuple))

    def result(self, job_id: str) -> str | None:
        rows = self._read("SELECT result FROM results WHERE job = ?", [job_id], tuple)
        return rows[0][0] if rows else None

    def changes(self, job_id: str, after: int) -> list[Change]:
        query = "SELECT number, state, time, progress, error FROM changes WHERE job = ? AND number > ? ORDER BY number"
        return self._read(query, [job_id, after], _change)

    def add(self, job_id: str, outline: Outline, idempotency_key: str | None, body_digest: str | None) -> None:
        now = time.time()
        insert = (
            "INSERT INTO jobs (id, name, objective, method, shards, state, created, updated, progress,"
            " idempotency_key, body_digest) VALUES (?, ?, ?, ?, ?, 'queued', ?, ?, '{}', ?, ?)"
        )
        values = [job_id, *outline, now, now, idempotency_key, body_digest]
        self._write(job_id, (insert, values), (_NOTE_CHANGE, [None, job_id]))
        folders.keep_copy(self._jobs / job_id, self.get(job_id))
        logs.info("job accepted", job=job_id, **outline._asdict())

    def set_state(self, job_id: str, state: State, *, error: str | None = None, result: str | None = None) -> None:
        """A result replaces the one before it; without one, that stays."""
        record, now = self.get(job_id), time.time()
        update = "UPDATE jobs SET state = ?, error = ?, updated = ?, progress = ? WHERE id = ?"
        statements: list[_Statement] = [(update, [state, error, now, record.progress.model_dump_json(), job_id])]
        if result:
            statements.append((_SET_RESULT, [job_id, result]))
        if state != record.state:
            statements.append((_NOTE_CHANGE, [None, job_id]))
        self._write(job_id, *statements)
        self._live.pop(job_id, None)
        folders.keep_copy(self._jobs / job_id, record._replace(state=state, error=error, updated=now))
        if state != record.state:
            logs.info(f"job {state}", job=job_id, **({"error": error} if error else {}))

    def set_shards(self, job_id: str, shards: int | None) -> None:
        self._write(job_id, ("UPDATE jobs SET shards = ? WHERE id = ?", [shards, job_id]))

    def set_progress(self, job_id: str, progress: Progress, *, write: bool = False) -> None:
        now = time.monotonic()
        written = self._live[job_id][1] if job_id in self._live else now
        write = write or now - written > _PROGRESS_SECONDS
        self._live[job_id] = progress, now if write else written
        if write:
            self._write(job_id, ("UPDATE jobs SET progress = ? WHERE id = ?", [progress.model_dump_json(), job_id]))
        else:
            self._wake(job_id)

    def delete(self, job_id: str) -> None:
        self._write(job_id, ("DELETE FROM jobs WHERE id = ?", [job_id]))
        logs.info("job deleted", job=job_id)

    def next_change(self, job_id: str) -> asyncio.Event:
        """An event that is set when the job's state or progress next changes."""
        return self._watched.setdefault(job_id, asyncio.Event())

    def wake_watchers(self) -> None:
        while self._watched:
            self._watched.popitem()[1].set()

    def _wake(self, job_id: str) -> None:
        if watched := self._watched.pop(job_id, None):
            watched.set()

    def _select(self, condition: str, *values: object) -> list[Record]:
        return self._read(f"SELECT * FROM jobs WHERE {condition}", values, self._record)

    def _record(self, row: Any) -> Record:
        record = Record(*row)
        if record.id in self._live:
            return record._replace(progress=self._live[record.id][0])
        return record._replace(progress=_progress(record.progress))

    def _read(self, query: str, values: Sequence[object], convert: Callable[[Any], Any]) -> list[Any]:
        return self._repairing(lambda: [convert(row) for row in self._database.execute(query, values)], "read")

    def _write(self, job_id: str, *statements: _Statement) -> None:
        self._repairing(lambda: self._commit(statements), "write")
        self._wake(job_id)

    def _commit(self, statements: Sequence[_Statement]) -> None:
        with self._database as connection:
            for statement in statements:
                connection.execute(*statement)

    @property
    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = database.connect(self.path)
        return self._connection

    def _repairing(self, step: Callable[[], _Answer], deed: str) -> _Answer:
        """A step that meets damage is repeated on a new file."""
        try:
            try:
                return self._after_recovery(step)
            except _FAULTS as error:
                if not database.is_damage(error):
                    raise
                self.close()
                aside = database.set_aside(self.path)
                logs.warning("job store damaged", path=self.path, cause=str(error), moved_to=aside)
                self._owes_recovery = self._is_open  # at the start, the step itself recovers the jobs
                return self._after_recovery(step)
        except _FAULTS as error:
            raise RunError(f"cannot {deed} {self.path}: {error}") from error

    def _after_recovery(self, step: Callable[[], _Answer]) -> _Answer:
        """On a full disk the new file stays empty for a while, and must not pass for a store without jobs."""
        if self._owes_recovery:
            self._recover(set(), without_copy=False)  # a folder without a copy may be arriving now
            self._owes_recovery = False
        return step()

    def _match_folders(self) -> None:
        """At the start, give each job's folder a copy of its record, and each folder's job a record."""
        records = [self._record(row) for row in self._database.execute("SELECT * FROM jobs")]
        for record in records:
            if not (self._jobs / record.id / folders.RECORD_FILE).exists():
                folders.keep_copy(self._jobs / record.id, record)
        self._recover({record.id for record in records}, without_copy=True)

    def _recover(self, listed: set[str], *, without_copy: bool) -> None:
        records = sorted(folders.unlisted(self._jobs, listed, without_copy=without_copy), key=lambda job: job.created)
        insert = f"INSERT INTO jobs VALUES (NULL{', ?' * (len(Record._fields) - 1)})"
        first_change = time.time_ns() // 1000  # above every Last-Event-ID that a client may hold
        with self._database as connection:
            for change, record in enumerate(records, first_change):
                if connection.execute(
                    "SELECT 1 FROM jobs WHERE idempotency_key = ?", [record.idempotency_key]
                ).fetchone():
                    record = record._replace(idempotency_key=None)  # as in a folder that was copied by hand
                stored = record._asdict() | {"progress": record.progress.model_dump_json()}
                connection.execute(insert, list(stored.values())[1:])
                connection.execute(_NOTE_CHANGE, [change, record.id])
                if result := folders.result_in(self._jobs / record.id):
                    connection.execute(_SET_RESULT, [record.id, result])
                folders.keep_copy(self._jobs / record.id, record)
        if records:
            self.recovered.update(record.id for record in records)
            logs.warning("job store rebuilt from the jobs' folders", path=self.path, jobs=len(records))


def _progress(stored: Any) -> Progress:
    return Progress.model_validate_json(stored)


def _change(row: Any) -> Change:
    change = Change(*row)
    return change._replace(progress=_progress(change.progress))
