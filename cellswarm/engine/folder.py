"""The folder in which a run keeps its checkpoint, journal, history and result."""

import csv
import io
import time
from pathlib import Path

from filelock import FileLock, Timeout

from cellswarm.engine import checkpoint
from cellswarm.engine.journal import Journal
from cellswarm.engine.run import Run
from cellswarm.engine.storage import replacing, storage_errors
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Compiled
from cellswarm.result import Result

CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02  # of the run's time, at most


class Folder:
    """One run at a time holds a folder."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path, self.run = path, run
        self._lock = FileLock(path / "lock", thread_local=False)
        with storage_errors(path):
            path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise BadInput(f"another run is using {path}") from None
        self.journal = None if isinstance(run.problem.objective, Compiled) else Journal(path / "journal.jsonl")
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def restore(self) -> None:
        """Take up the checkpoint, if there is one."""
        if (self.path / checkpoint.NAME).exists():
            checkpoint.restore(self.run, self.path)

    def save(self) -> None:
        began = time.monotonic()
        checkpoint.save(self.run, self.path)
        if self.journal:
            self.journal.drop_before(self.run.tally.nit)
        self._due = began + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def keep(self, result: Result) -> None:
        with replacing(self.path / "result.json") as file:
            file.write(result.model_dump_json(indent=2).encode())
        with replacing(self.path / "history.csv", durable=False) as file:
            file.write(history_csv(result.history).encode())

    def close(self) -> None:
        self._lock.release()


def history_csv(history: list[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, ["nfev", "nit", "fun", "feasible"])
    writer.writeheader()
    writer.writerows(history)
    return text.getvalue()
