"""The finished runs of a study, kept so that none is paid for twice."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path

from cellswarm.errors import BadInput, RunError
from cellswarm.files.inputs import Files
from cellswarm.files.source_hash import digest, is_unchanged, source_hash
from cellswarm.problem import Problem
from cellswarm.study import format_1
from cellswarm.study.runs import Record

_DATA_FILES = "data files"


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def records(self, key: str, files: Files) -> dict[int, Record]:
        """By seed, for a job with this fingerprint. A run is left out if a data file that it read has changed since."""
        records = {}
        for seed, text in self._database.execute("SELECT seed, record FROM runs WHERE job = ?", (key,)):
            record = json.loads(text)
            if record.pop(_DATA_FILES, {}).items() <= files.data_digests.items():
                records[int(seed)] = record
        return records

    def adopt(self, key: str, problem: Problem) -> None:
        """Take the runs that format 1 made of this job as the present code's. A column, `format`, marks them."""
        query = "UPDATE OR IGNORE runs SET job = ?, record = ? WHERE job = ? AND seed = ?"
        with self._database:
            for old in format_1.keys_of(problem):
                for seed, record in self.records(old, problem.files).items():
                    self._database.execute(query, (key, json.dumps(record | {"format": 1}), old, str(seed)))

    def add(self, runs: Iterable[tuple[str, Files, Record]]) -> None:
        rows = []
        for key, files, record in runs:
            # A file that changed while the study ran is one that the command writes, such as a log.
            read = {name: old for name, old in files.data_digests.items() if is_unchanged(name, old)}
            rows.append((key, str(record["seed"]), json.dumps(record | {_DATA_FILES: read})))
        with self._database:
            self._database.executemany("REPLACE INTO runs VALUES (?, ?, ?)", rows)


@contextmanager
def open_ledger(out: Path) -> Iterator[Ledger]:
    """One study at a time has a folder."""
    path = out / "runs.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            # With the file to itself, SQLite shares no memory, so its write-ahead log is safe on NFS too.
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
    return digest(repr(parts).encode())


@cache
def _code(method: str) -> str:
    """`auto` runs our other methods by name, so their code counts as its own."""
    methods = entry_points(group="cellswarm.methods")
    ours = [entry.module for entry in methods if entry.dist and entry.dist.name == "cellswarm"]
    return version("cellswarm") + source_hash(methods[method].module, *(ours if method == "auto" else ()))
