"""A run's folder: its checkpoint, its trials, its history and its result. One run at a time has it."""

import csv
import io
import weakref
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from cellswarm.engine.saving import checkpoint, format_1, sameness
from cellswarm.engine.saving.checkpoint import Checkpoint
from cellswarm.engine.saving.saver import Saver
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials import keeps_trials, queue_for
from cellswarm.engine.trials.kept_folders import KeptFolders
from cellswarm.engine.trials.logs import FolderLog, Log
from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.method import Stream
from cellswarm.plans.search import Diverged
from cellswarm.record import sqlite_log
from cellswarm.record.front_file import write_front
from cellswarm.record.result_data import ResultData
from cellswarm.record.sqlite_log import SqliteLog
from cellswarm.record.trial import KEPT, OK

_LOG_SUFFIXES = "", "-wal", "-shm", "-journal"
_MOST_NEW_RESIDUALS = 2_000_000  # in the log, which a checkpoint lets forget them


class Folder(Saver):
    """It opens with the run's tally. `restore` then brings the search, and the trials that were logged since."""

    def __init__(self, path: Path, run: Run, *, retry: bool = True) -> None:
        """`retry`: a run that gave up, because all its evaluations failed, goes on."""
        super().__init__(run)
        self.path, self._checkpoint, self._retry = path, path / checkpoint.NAME, retry
        self.log: SqliteLog | None = None
        self._lock = FileLock(path / "lock", thread_local=False)
        with storage_errors(path):
            try:
                path.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise BadInput(f"{path} is not a folder", "out") from None
        self.lock()
        try:
            self.continued = self._checkpoint.exists()
            if self.continued:
                self._open_stored()
            else:
                self._open_new()
        except BaseException:
            self.close()
            raise
        self._written = self._last_written()

    def lock(self, patience: float = 0.0) -> None:
        with storage_errors(self.path):
            try:
                self._lock.acquire(timeout=patience)
            except Timeout:
                raise BadInput(f"another run is using {self.path}") from None

    def unlock(self) -> None:
        self._lock.release()

    def changed_by_another(self) -> bool:
        """While it was unlocked."""
        return self._last_written() != self._written or bool(self.log and self.log.last_position() != self.log.position)

    def _last_written(self) -> tuple[int, int]:
        with storage_errors(self._checkpoint):
            status = self._checkpoint.stat()
        return status.st_mtime_ns, status.st_ino

    def _open_new(self) -> None:
        """Trials without a checkpoint may be of any job, so they are set aside."""
        if (self.path / sqlite_log.NAME).exists():
            names = (f"trials-{number}.sqlite" for number in count(1))
            name = next(name for name in names if not (self.path / name).exists())
            self._move_log(name)
            if (self.path / KEPT).is_dir():
                with storage_errors(self.path):
                    (self.path / KEPT).rename(self.path / f"{Path(name).stem}-{KEPT}")
            self.run.notes.append(f"{self.path} had trials but no checkpoint. They are now in {name}, for `known`")
        self._write()
        self._open_log()

    def _open_stored(self) -> None:
        run = self.run
        with closing(Checkpoint(self._checkpoint)) as stored:
            sameness.require_same_job(stored, run, self.path)
            stored.verify()
            stored.restore_tally(run)
            if stored.format == 1:
                sameness.require_same_files(stored, run, self.path)
                self._upgrade(stored)
                return
            self._open_log()
            # Where all has failed there is nothing to go stale, and the edit is most likely the repair.
            if run.tally.found or (self.log and any(row.status == OK for row in self.log.rows())):
                sameness.require_same_files(stored, run, self.path)

    def _upgrade(self, stored: Checkpoint) -> None:
        """The old checkpoint stays until the new log is whole, so a crash only repeats this."""
        run, stop = self.run, self.run.stop
        format_1.take_up_ending(run, self.path)
        self._move_log(None)
        self._open_log()
        if self.log:
            run.set_stop(stored.job.stop)
            format_1.recover_trials(stored, self.queue, self.path)
            self._write()
            for name in format_1.OWN_FILES:
                (self.path / name).unlink(missing_ok=True)
            run.search = None
            run.set_stop(stop)
            self._open_log()

    def _move_log(self, name: str | None) -> None:
        """With None it is removed."""
        with storage_errors(self.path):
            for suffix in _LOG_SUFFIXES:
                file = self.path / f"{sqlite_log.NAME}{suffix}"
                if name is None:
                    file.unlink(missing_ok=True)
                elif file.exists():
                    file.replace(self.path / f"{name}{suffix}")

    def _open_log(self) -> None:
        run, problem = self.run, self.run.problem
        if self.log is None and keeps_trials(run):
            variables = {
                name: place.variable.model_dump(exclude_unset=True) for name, place in problem.space.places.items()
            }
            header: dict[str, object] = {"variables": variables, "formulas": problem.constraints.labels, "labels": None}
            header["objectives"] = problem.objective.names
            self.log = SqliteLog(self.path / sqlite_log.NAME, header)
        self.queue = queue_for(run, FolderLog(self.log, problem.constraints) if self.log else Log())
        if problem.job.objective.keep:
            self.queue.kept = KeptFolders(run, self.path)

    def restore(self) -> None:
        run, stop, seconds = self.run, self.run.stop, self.run.tally.seconds
        if not (self.continued or run.tally.nit):
            self.queue.save = self._save_weakly()
            return
        with closing(Checkpoint(self._checkpoint)) as stored:
            search = run.search  # shards on Ray, which wait to be filled
            stored.restore_tally(run)
            if stored.format == 1:
                format_1.take_up_ending(run, self.path)
            run.set_stop(stored.job.stop)  # the log's trials were proposed under it
            run.search = None if run.mark.stale else search
            try:
                stored.restore_search(run)
            except Diverged:
                self.queue.discard_search()
        run.tally.seconds = seconds
        if self.log:
            self._replay(self.log)
        if self._retry and run.stopped() == "failures":
            run.mark.retry_nfev = run.tally.nfev
        if stop != run.stop:
            self.queue.change_stop(stop)
        self.queue.save = self._save_weakly()
        if stop != stored.job.stop or run.mark.stale:
            self.save()

    def _save_weakly(self) -> Callable[[], None]:
        """A circle of references would keep a finished run's cells until the garbage collector comes."""
        return partial(Folder.save, weakref.proxy(self))

    def _replay(self, log: SqliteLog) -> None:
        run, mark = self.run, self.run.mark
        is_stream = isinstance(run.plan, Stream)
        if log.position < mark.position:
            run.notes.append(f"{log.path} has lost some of its trials; the counts and the best point still hold")
            mark.position = log.position
            if is_stream:
                self.queue.discard_search()
        if mark.stale or is_stream:
            run.open = {row.id: row.point for row in log.open_at(mark.position)}
        if damaged := self.queue.replay(log.events(self._replay_start())):
            run.notes.append(f"{damaged:,} damaged rows of {log.path} were not used")

    def save_if_due(self) -> None:
        if self.log and self.log.new_residuals > _MOST_NEW_RESIDUALS:
            self.save()
        else:
            super().save_if_due()

    def _replay_start(self) -> int:
        mark = self.run.mark
        return mark.search_position if isinstance(self.run.plan, Stream) and not mark.stale else mark.position

    def _write(self) -> None:
        if self.log:
            self.log.sync()
        with replacing(self._checkpoint) as file:
            checkpoint.write(self.run, file)
        if self.log and self.run.tally.observations:
            self.log.forget_residuals(self._replay_start())
        self._written = self._last_written()

    def keep(self, result: ResultData) -> None:
        with replacing(self.path / "result.json") as file:
            file.write(result.model_dump_json(indent=2).encode())
        self.keep_history(result.history)
        write_front(self.path, result, with_table=True)

    def keep_history(self, history: list[dict[str, object]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, ["nfev", "nit", "fun", "feasible"])
        writer.writeheader()
        writer.writerows(history)
        with replacing(self.path / "history.csv", durable=False) as file:
            file.write(text.getvalue().encode())

    def close(self) -> None:
        if self.log:
            self.log.close()
        self.unlock()
