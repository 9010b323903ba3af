"""The finished runs of a study, kept so that none is paid for twice."""

import hashlib
import inspect
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cellswarm.errors import BadInput, RunError
from cellswarm.problem import Problem
from cellswarm.registry import load_method
from cellswarm.study.runs import Record


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def records(self, fingerprint: str) -> dict[int, Record]:
        """By seed."""
        rows = self._database.execute("SELECT seed, record FROM runs WHERE job = ?", (fingerprint,))
        return {int(seed): json.loads(record) for seed, record in rows}

    def add(self, runs: Iterable[tuple[str, Record]]) -> None:
        rows = [(fingerprint, str(record["seed"]), json.dumps(record)) for fingerprint, record in runs]
        with self._database:
            self._database.executemany("REPLACE INTO runs VALUES (?, ?, ?)", rows)


@contextmanager
def open_ledger(out: Path) -> Iterator[Ledger]:
    """One study at a time has a folder."""
    path = out / "runs.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("""
                PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS runs (job TEXT, seed TEXT, record TEXT, PRIMARY KEY (job, seed));
            """)
            yield Ledger(database)
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise BadInput(f"another study is using {out}") from None
        raise RunError(f"cannot use {path}: {error}") from error


def fingerprint(problem: Problem) -> str:
    """A run is reused only for the same job, the same files and the same code of its method."""
    job = problem.job
    parts = job.model_dump_json(exclude={"name", "seed"}), problem.files.digests, _code(job.method.name)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _code(method: str) -> str:
    return (
        version("cellswarm") + hashlib.sha256(Path(inspect.getfile(load_method(method).plan)).read_bytes()).hexdigest()
    )
