"""Where a run is kept: the user's folder, or for blocks on Ray without one, a nameless file."""

import csv
import io
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from cellswarm.engine.run import Run
from cellswarm.engine.saving import checkpoint
from cellswarm.engine.saving.checkpoint import Checkpoint
from cellswarm.engine.saving.journal import Journal
from cellswarm.engine.tally import Tally
from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.objectives.base import Compiled
from cellswarm.result import Result

CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02  # of the run's time, at most
_SECONDS_PER_GENE = 5e-8  # a guess, until a checkpoint has been timed


class _Keeper:
    """Saves a run as often as it can afford."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._schedule(run.plan.count * run.plan.coding.width * _SECONDS_PER_GENE)

    def _schedule(self, cost: float) -> None:
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)

    def save(self) -> None:
        run, began = self.run, time.monotonic()
        # Blocks that ran past the target are not the state that the tally counts. The last checkpoint leads there.
        if getattr(run.search, "generation", 0) <= run.tally.nit:
            self._write()
        self._schedule(time.monotonic() - began)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def _write(self) -> None:
        raise NotImplementedError


class Scratch(_Keeper):
    """Lets a run replace a lost block. It leaves nothing behind, even if the process is killed."""

    _file: IO[bytes] | None = None

    def _write(self) -> None:
        with suppress(OSError):  # on a full disk, a loss only costs a longer replay
            file = tempfile.TemporaryFile()  # noqa: SIM115
            checkpoint.write(self.run, file)
            file.flush()
            self.close()
            self._file = file

    def restore(self) -> None:
        run, seconds = self.run, self.run.tally.seconds
        if self._file:
            Checkpoint(self._file).restore(run)
        else:
            run.tally = Tally(point=run.tally.point)
        run.tally.seconds = seconds

    def close(self) -> None:
        if self._file:
            self._file.close()


class Folder(_Keeper):
    """Holds a run's checkpoint, journal, history and result. One run at a time has it."""

    def __init__(self, path: Path, run: Run) -> None:
        super().__init__(run)
        self.path, self._checkpoint = path, path / checkpoint.NAME
        self._lock = FileLock(path / "lock", thread_local=False)
        with storage_errors(path):
            try:
                path.mkdir(parents=True, exist_ok=True)
                self._lock.acquire(blocking=False)
            except (FileExistsError, NotADirectoryError):
                raise BadInput(f"{path} is not a folder", "out") from None
            except Timeout:
                raise BadInput(f"another run is using {path}") from None
        self.journal = None if isinstance(run.problem.objective, Compiled) else Journal(path / "journal.jsonl")
        self._verified = False

    def begin(self) -> None:
        """Before any work: check the checkpoint and take up its counts, or note the job and its seed in a first one."""
        if self._checkpoint.exists():
            with closing(Checkpoint(self._checkpoint)) as stored:
                stored.verify(self.run)
                stored.restore_tally(self.run)
        else:
            self._write()
        self._verified = True

    def restore(self) -> None:
        """Take up the checkpoint, if there is one."""
        if not self._verified:
            self.begin()
        run, seconds = self.run, self.run.tally.seconds
        if not run.tally.nit:
            return
        with closing(Checkpoint(self._checkpoint)) as stored:
            stored.restore(run)
        run.tally.seconds = seconds
        if stored.job.stop != run.stop:
            self.save()

    def _write(self) -> None:
        with replacing(self._checkpoint) as file:
            checkpoint.write(self.run, file)
        if self.journal and self.run.tally.nit:
            self.journal.drop_before(self.run.tally.nit)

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
