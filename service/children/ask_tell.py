"""Hands out the trials of external jobs, and takes their values."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.calling.answers import Answer, Failure, read_answer
from cellswarm.engine import outcome
from cellswarm.engine.batch import Batch
from cellswarm.engine.recording import Recording, illustrate
from cellswarm.engine.saving.folder import Folder
from cellswarm.errors import BadInput
from cellswarm.job import read_job
from cellswarm.objectives.returned import evaluations_of
from service.children.preparing import prepare_served, publish_history, standing_with
from service.config import JOB_FILE, Config
from service.messages import Standing
from service.models import Ask, Measurement

_MOST_OPEN = 64
_MOST_TRIALS, _MOST_NUMBERS = 10_000, 1_000_000  # in one answer


class Session:
    """An external job in memory. A trial's id is the number of evaluations before it."""

    def __init__(self, path: Path, config: Config) -> None:
        self.run = run = prepare_served(read_job(path / JOB_FILE), config)
        self.folder = Folder(path, run)
        try:
            self.folder.restore()
            self.recording = Recording(run, path)
            self._zero = time.monotonic() - run.tally.seconds
            self._open_generation()
            self._advance()
        except BaseException:
            self.folder.close()
            raise

    def ask(self, request: Ask) -> list[dict[str, Any]]:
        """The open trials, those longest unclaimed first."""
        if self.run.stopped():
            return []
        now, space = time.monotonic(), self.run.problem.space
        rows = np.flatnonzero(~self._batch.done & (self._leased_until <= now))
        rows = rows[np.argsort(self._leased_until[rows], kind="stable")]
        rows = rows[: request.count][: min(_MOST_TRIALS, max(1, _MOST_NUMBERS // space.size))]
        self._leased_until[rows] = now + request.lease
        return [{"id": self._first + row, "x": space.named(self._batch.points[row])} for row in rows.tolist()]

    def tell(self, measurements: list[Measurement]) -> int:
        """Take all of them or none, and return how many were new. The first value told for a trial stands."""
        batch = self._batch
        new: dict[int, Measurement] = {}
        for index, measurement in enumerate(measurements):
            row = measurement.id - self._first
            if row >= len(batch.points):
                raise BadInput(f"trial {measurement.id} has not been handed out", f"trials.{index}.id")
            if row >= 0 and not batch.done[row]:
                new.setdefault(row, measurement)
        if not new:
            return 0
        rows, evaluations = np.array(list(new)), evaluations_of([_answer(told) for told in new.values()])
        batch.add(rows, evaluations)
        assert self.folder.journal
        self.folder.journal.record(self.run.tally.nit, rows, batch.points[rows], evaluations)
        self._advance()
        return len(new)

    def standing(self, halted: str | None = None) -> Standing:
        run = self.run
        stopped = run.stopped() or halted
        if not stopped:
            told = run.tally.nfev + int(self._batch.done.sum())
            return Standing(outcome.progress(run).model_copy(update={"nfev": told}))
        result = outcome.result(run, stopped, unfinished=self._batch)
        self.recording.take(list, last=True)
        illustrate(result, run, self.recording)
        self.folder.save()
        self.folder.keep(result)
        return standing_with(result, run)

    def read_clock(self) -> None:
        self.run.tally.seconds = time.monotonic() - self._zero

    def _open_generation(self) -> None:
        run = self.run
        points = np.empty((0, run.problem.space.size)) if run.stopped() else run.ask()
        self._batch, self._first = Batch(points, tuple(run.tally.labels)), run.tally.nfev
        self._leased_until = np.zeros(len(points))
        assert self.folder.journal
        self.folder.journal.recall(self._batch, run.tally.nit)

    def _advance(self) -> None:
        """Go on past every generation that is wholly told."""
        run = self.run
        while len(self._batch.points) and self._batch.done.all():
            best = run.tally.score.copy()
            run.tell(self._batch.points, self._batch.evaluations())
            self.recording.take(list)
            self._open_generation()
            if (run.tally.score != best).any():
                publish_history(run, self.folder.path)
            if run.stop.seconds:  # trials that follow the clock would not come back in a replay
                self.folder.save()
            self.folder.save_if_due()


def _answer(told: Measurement) -> Answer:
    if told.fun is None:
        return Failure("reported", told.message)
    return read_answer({"fun": told.fun, "constraints": told.constraints} if told.constraints else told.fun)


class AskTell:
    """Keeps the jobs last used in memory. Any other is taken up from its checkpoint and journal."""

    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.config = config
        self._sessions: dict[Path, Session] = {}

    def ask(self, folder: Path, request: Ask) -> tuple[list[dict[str, Any]], Standing]:
        with self._session(folder) as session:
            return session.ask(request), self._standing(session)

    def tell(self, folder: Path, measurements: list[Measurement]) -> tuple[int, Standing]:
        with self._session(folder) as session:
            return session.tell(measurements), self._standing(session)

    def cancel(self, folder: Path) -> tuple[None, Standing]:
        with self._session(folder) as session:
            return None, self._standing(session, "cancelled")

    def _standing(self, session: Session, halted: str | None = None) -> Standing:
        standing = session.standing(halted)
        if standing.result:
            self._close(session.folder.path)
        return standing

    @contextmanager
    def _session(self, folder: Path) -> Iterator[Session]:
        self._sessions[folder] = session = self._sessions.pop(folder, None) or Session(folder, self.config)
        if len(self._sessions) > _MOST_OPEN:
            self._close(next(iter(self._sessions)))
        session.read_clock()
        try:
            yield session
        except BadInput:
            raise
        except Exception:
            self._close(folder)  # it may now know more than its journal does
            raise

    def _close(self, folder: Path) -> None:
        if session := self._sessions.pop(folder, None):
            session.folder.close()


ROLE = AskTell
