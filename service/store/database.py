"""The store's file: its tables, opening it, and setting it aside when it is damaged."""

import sqlite3
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from cellswarm.errors import RunError
from cellswarm.files.atomic import storage_errors
from cellswarm.files.disks import is_local

FORMAT = 1
_DAMAGE_NAMES = "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ"
# For these, SQLite and Python have no code of their own.
_DAMAGE_WORDS = "no such table", "no such column", "unsupported file format", "Could not decode"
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


class Damaged(Exception):
    """The file no longer holds what was written to it."""


def is_damage(error: Exception) -> bool:
    """A full or failing disk is not: a new file would fare no better there."""
    return (
        isinstance(error, Damaged | ValidationError)
        or getattr(error, "sqlite_errorname", "").startswith(_DAMAGE_NAMES)
        or str(error).startswith(_DAMAGE_WORDS)
    )


def connect(path: Path) -> sqlite3.Connection:
    """It makes the tables of a new file, and checks the whole of an old one."""
    database = sqlite3.connect(path)
    with ExitStack() as on_failure:
        on_failure.callback(database.close)
        if not is_local(path):  # with the file to itself, SQLite keeps the log's index in its own memory
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
        [(version,)] = database.execute("PRAGMA user_version")
        if version > FORMAT:
            raise RunError(f"{path} has format {version}, from a newer cellswarm; this one reads {FORMAT}")
        [(verdict,)] = database.execute("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise Damaged(verdict)
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        if not version:
            database.executescript(_SCHEMA)
        database.create_function("casefold", 1, str.casefold)  # SQLite's own knows only ASCII
        on_failure.pop_all()
    return database


def set_aside(path: Path) -> Path:
    """Return the file's new name."""
    names = (path.with_name(f"{path.stem}-damaged-{number}{path.suffix}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    with storage_errors(path):
        for suffix in "", "-wal", "-shm":
            if (file := Path(f"{path}{suffix}")).exists():
                file.rename(f"{aside}{suffix}")
    return aside
