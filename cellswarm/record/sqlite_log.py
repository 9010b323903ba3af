"""A run's trials on disk: a SQLite table of events, to which rows are only ever added.

A row holds the point itself and a checksum, so a value is never paired with another point, and damage is seen.
A fit's residuals are large, so they stand in a second table, and only until a checkpoint has passed them.
"""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.errors import RunError
from cellswarm.files.disks import is_local
from cellswarm.record.rows import DAMAGED, Event, Row, forgotten_residuals

NAME = "trials.sqlite"
FORMAT = 1
_SYNC_SECONDS = 0.5  # at most this much work waits for the disk, which only a power cut can lose
_LOCAL_JOURNAL = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
# On a shared disk each commit waits for the disk, and the run and its readers take turns.
_SHARED_JOURNAL = "PRAGMA busy_timeout = 600000; PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL"
_READER_SECONDS = 30.0  # the longest wait for a commit
_ROWS_AT_ONCE = 1000
_NO_TRIAL = -1
_SCHEMA = """
CREATE TABLE header (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE events (position INTEGER PRIMARY KEY, trial INTEGER, point BLOB, rest TEXT, checksum INTEGER);
CREATE TABLE residuals (position INTEGER PRIMARY KEY, numbers BLOB, checksum INTEGER);
CREATE INDEX events_by_trial ON events (trial);
"""
_Stored = tuple[int, int, bytes, str, int]
_encode = json.JSONEncoder(separators=(",", ":")).encode


@contextmanager
def _errors(path: Path, deed: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise RunError(f"cannot {deed} {path}: {error}") from error
    except (sqlite3.DatabaseError, ValueError) as error:
        raise RunError(f"{path} is damaged: {error}") from error


def _checksum(trial: int, point: bytes, rest: str) -> int:
    return zlib.crc32(rest.encode(), zlib.crc32(point, trial & 0xFFFFFFFF))


def _decoded(stored: _Stored) -> tuple[Event | None, Row]:
    """The event is None where the row is damaged."""
    _, trial, point, rest, checksum = stored
    with suppress(TypeError, AttributeError):  # damage can change a column's type
        if _checksum(trial, point, rest) == checksum:
            event, *fields = json.loads(rest)
            if event == Event.PROPOSED:
                return Event.PROPOSED, Row(fields[0], np.empty(0), outputs=fields[1])
            row = Row(trial, np.frombuffer(point), *fields)
            return Event(event), row._replace(residuals=forgotten_residuals(fields[Row._fields.index("residuals") - 2]))
    return None, Row(trial, np.empty(0), DAMAGED)


class LogReader:
    """It may be used while a run writes."""

    def __init__(self, path: Path, mode: str = "ro") -> None:
        self.path = path
        if mode == "ro" and Path(f"{path}-journal").exists():
            mode = "rw"  # a run on a shared disk may have been killed within a commit, which must be undone first
        with _errors(path, "open"):
            address = f"{path.absolute().as_uri()}?mode={mode}"
            self._database = sqlite3.connect(
                address, timeout=_READER_SECONDS, uri=True, isolation_level=None, check_same_thread=False
            )
            self._database.text_factory = lambda text: text.decode(errors="replace")
            [(self._format,)] = self._database.execute("PRAGMA user_version")
        if self._format > FORMAT:
            raise RunError(f"{path} has format {self._format}, from a newer cellswarm; this one reads {FORMAT}")

    def header(self) -> dict[str, Any]:
        """Empty until the run that creates the file has written it."""
        with _errors(self.path, "read"):
            rows = self._select("SELECT * FROM header") if self._format else []
            return {name: json.loads(value) for name, value in rows}

    def last_position(self) -> int:
        return int(self._select("SELECT coalesce(max(position), 0) FROM events")[0][0])

    def page(self, first: int, most: int) -> list[Row]:
        """The trials from the id `first` on, each as it now stands."""
        return [_decoded(stored)[1] for stored in self._latest(first, most, self.last_position())]

    def row(self, trial: int) -> Row | None:
        return next((row for row in self.page(trial, 1) if row.id == trial), None)

    def last_id(self) -> int:
        """-1 if it holds no trial."""
        return int(self._select("SELECT coalesce(max(trial), -1) FROM events")[0][0])

    def count(self) -> int:
        return int(self._select("SELECT count(DISTINCT trial) FROM events WHERE trial >= 0")[0][0])

    def ids(self, skip: int, most: int, *, descending: bool) -> list[int]:
        order = "DESC" if descending else "ASC"
        query = f"SELECT DISTINCT trial FROM events WHERE trial >= 0 ORDER BY trial {order} LIMIT ? OFFSET ?"
        return [trial for (trial,) in self._select(query, most, skip)]

    def changed(self, after: int, until: int) -> Iterator[list[Row]]:
        """In batches, the trials that have an event between these positions, as they stood at the second."""
        query = "SELECT max(position) FROM events WHERE trial >= 0 AND position > ? AND position <= ? GROUP BY +trial"
        query = f"SELECT * FROM events WHERE position IN ({query})"
        with _errors(self.path, "read"), closing(self._database.execute(query, (after, until))) as found:
            while batch := found.fetchmany(_ROWS_AT_ONCE):
                yield [_decoded(stored)[1] for stored in batch]

    def spread(self, count: int) -> list[Row]:
        """Up to that many trials, from the first to the last. Most are early ones, which lie furthest apart."""
        last = max(0, self.last_id())
        ids = range(last + 1) if count > last else (np.geomspace(1, last + 2 - count, count) + range(-1, count - 1))
        return list({row.id: row for first in ids for row in self.page(int(first), 1)}.values())

    def events(self, after: int) -> Iterator[tuple[int, Event | None, Row]]:
        """Each with its position, in the order in which they happened."""
        query = "SELECT * FROM events WHERE position > ? ORDER BY position LIMIT ?"
        while found := self._select(query, after, _ROWS_AT_ONCE):
            for stored in found:
                after, (event, row) = stored[0], _decoded(stored)
                yield after, event, self._with_residuals(row, after) if len(row.residuals) else row

    def _with_residuals(self, row: Row, position: int) -> Row:
        found = self._select("SELECT CAST(numbers AS BLOB), checksum FROM residuals WHERE position = ?", position)
        intact = found and _checksum(position, found[0][0] or b"", "") == found[0][1]
        return row._replace(residuals=np.frombuffer(found[0][0])) if intact else row

    def open_at(self, position: int) -> list[Row]:
        """The trials that had been handed out, and not yet told."""
        query = """
            SELECT * FROM events AS asked WHERE position <= ?1 AND rest LIKE ?2 AND NOT EXISTS (
                SELECT 1 FROM events WHERE trial = asked.trial AND position > asked.position AND position <= ?1)
        """
        found = map(_decoded, self._select(query, position, f"[{Event.HANDED_OUT:d},%"))
        return [row for event, row in found if event]

    def rows(self) -> "LoggedRows":
        return LoggedRows(self.path, self.last_position())

    def copied_rows(self, most: int) -> Sequence[Row]:
        """Rows that no longer need the file, unless it has more than `most` events."""
        position = self.last_position()
        return _CopiedRows(self._latest(0, most, position)) if position <= most else self.rows()

    def close(self) -> None:
        self._database.close()

    def __del__(self) -> None:
        """Users need not close an Optimizer or a result, and Python warns of a connection that was left open."""
        if hasattr(self, "_database"):
            self._database.close()

    def _latest(self, first: int, most: int, position: int) -> list[_Stored]:
        query = "SELECT * FROM events WHERE trial >= ? AND +position <= ? ORDER BY trial, position"
        with _errors(self.path, "read"), closing(self._database.execute(query, (first, position))) as found:
            return [list(events)[-1] for _, events in islice(groupby(found, itemgetter(1)), most)]

    def _select(self, query: str, *values: Any) -> list[Any]:
        with _errors(self.path, "read"):
            return self._database.execute(query, values).fetchall()


class SqliteLog(LogReader):
    """For the run that holds the folder. What `append` wrote outlives a kill at once."""

    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        super().__init__(path, "rwc")
        with _errors(path, "write"):
            self._database.executescript(_LOCAL_JOURNAL if is_local(path) else _SHARED_JOURNAL)
            if not self._format:
                self._database.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT};")
                self._format = FORMAT
                self.describe(**header)
                self._database.execute("COMMIT")
        self.position = self.last_position()
        self._synced = time.monotonic()
        self.new_residuals = 0
        """How many were written since some were last forgotten."""

    def describe(self, **entries: Any) -> None:
        """Set entries of the header."""
        with _errors(self.path, "write"):
            rows = [(name, json.dumps(value)) for name, value in entries.items()]
            self._database.executemany("REPLACE INTO header VALUES (?, ?)", rows)

    def append(self, events: Iterable[tuple[Event, Row]]) -> None:
        """All of them, or none."""
        stored, residuals, slow = [], [], False
        for position, (event, row) in enumerate(events, self.position + 1):
            if event is Event.PROPOSED:
                trial, point, rest = _NO_TRIAL, b"", _encode([event, row.id, row.outputs])
            else:
                counted = row._replace(residuals=len(row.residuals))  # type: ignore[arg-type]
                trial, point, rest = row.id, row.point.tobytes(), _encode([event, *counted[2:]])
            if numbers := row.residuals.tobytes():
                self.new_residuals += len(row.residuals)
                residuals.append((position, numbers, _checksum(position, numbers, "")))
            stored.append((position, trial, point, rest, _checksum(trial, point, rest)))
            slow = slow or event is Event.ADDED or (row.seconds or 0) > _SYNC_SECONDS
        with _errors(self.path, "write"), self._database:
            self._database.execute("BEGIN")
            self._database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", stored)
            if residuals:
                self._database.executemany("REPLACE INTO residuals VALUES (?, ?, ?)", residuals)
        self.position += len(stored)
        if slow or time.monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def forget_residuals(self, position: int) -> None:
        """Those up to this position. Later rows reuse their room."""
        with _errors(self.path, "write"):
            self._database.execute("DELETE FROM residuals WHERE position <= ?", [position])
        self.new_residuals = 0

    def sync(self) -> None:
        """Make all that was appended outlive a power cut. SQLite itself would wait for the disk at each commit."""
        # SQLite makes that file at the first write, and never on a shared disk.
        with _errors(self.path, "write"), suppress(FileNotFoundError), Path(f"{self.path}-wal").open("rb") as file:
            os.fsync(file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        with suppress(sqlite3.Error):  # this leaves a single file, which opens on a read-only disk too
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        super().close()


class _CopiedRows(Sequence[Row]):
    def __init__(self, stored: list[_Stored]) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: Any) -> Any:
        return _decoded(self._stored[index])[1]


class LoggedRows(Sequence[Row]):
    """The trials as they stood at a position. They are read from the file when they are needed."""

    def __init__(self, path: Path, position: int) -> None:
        self._path, self._position = path, position
        self._ids: Any = None

    def __len__(self) -> int:
        if self._ids is None:
            query = "SELECT DISTINCT trial FROM events WHERE trial >= 0 AND +position <= ? ORDER BY trial"
            with closing(LogReader(self._path)) as log, _errors(self._path, "read"):
                self._ids = np.fromiter(map(itemgetter(0), log._database.execute(query, [self._position])), np.int64)
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        return self.at([index])[0]

    def at(self, indices: Sequence[int]) -> list[Row]:
        """Several rows, for which the file is opened once."""
        places = [range(len(self))[index] for index in indices]
        with closing(LogReader(self._path)) as log:
            return [_decoded(log._latest(int(self._ids[place]), 1, self._position)[0])[1] for place in places]

    def __iter__(self) -> Iterator[Row]:
        first = 0
        with closing(LogReader(self._path)) as log:
            while found := log._latest(first, _ROWS_AT_ONCE, self._position):
                yield from (_decoded(stored)[1] for stored in found)
                first = found[-1][1] + 1
