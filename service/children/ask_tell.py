"""Hands out the trials of external jobs, and takes their values."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cellswarm.calling.answers import Failure, read_answer
from cellswarm.engine import outcome
from cellswarm.engine.ask_tell import ALL, AskTell, Report
from cellswarm.engine.trials.stream import StreamQueue
from cellswarm.job import read_job
from cellswarm.record.front_file import write_front
from service.children.preparing import prepare_served, standing_with
from service.config import JOB_FILE, Config
from service.limits import disk
from service.messages import Standing
from service.models import Ask, Measurement

_MOST_OPEN = 64
_MOST_TRIALS, _MOST_NUMBERS = 10_000, 1_000_000  # in one answer


class ExternalJobs:
    """Keeps the jobs last used in memory. Any other is taken up from its folder."""

    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.config = config
        self._sessions: dict[Path, AskTell] = {}

    def ask(self, folder: Path, request: Ask) -> tuple[list[dict[str, Any]], Standing]:
        disk.require_room(folder, self.config.max_disk)
        with self._session(folder) as session:
            space = session.run.problem.space
            count = min(request.count or ALL, _MOST_TRIALS, max(1, _MOST_NUMBERS // space.size))
            only_new = bool(request.count) and isinstance(session.queue, StreamQueue)
            ids, points = session.ask_open(count, request.lease, again=not only_new)
            trials = [{"id": trial, "x": space.named(point)} for trial, point in zip(ids.tolist(), points, strict=True)]
            return trials, self._standing(folder)

    def tell(self, folder: Path, measurements: list[Measurement], has_ended: bool) -> tuple[list[int], Standing]:
        """Values that come after the job's end are kept too, and may change its result."""
        if any(told.id is None or told.amend for told in measurements):  # what was asked for is always taken
            disk.require_room(folder, self.config.max_disk)
        with self._session(folder, has_ended=has_ended) as session:
            before = session.queue.standing().score.tolist()
            ids = session.tell([_report(told) for told in measurements])
            tally = session.queue.standing()
            if session.folder and tally.growth and ids:
                result = outcome.result(session.queue)
                session.folder.keep_history(result.history)
                write_front(folder, result)
            elif session.folder and tally.score.tolist() != before:
                session.folder.keep_history(outcome.history(session.run, tally))
            return ids, self._standing(folder)

    def look(self, folder: Path) -> tuple[None, Standing]:
        with self._session(folder):
            return None, self._standing(folder)

    def cancel(self, folder: Path) -> tuple[None, Standing]:
        with self._session(folder):
            return None, self._standing(folder, "cancelled")

    def _standing(self, folder: Path, halted: str | None = None) -> Standing:
        session = self._sessions[folder]
        stopped = session.run.stopped() or halted
        if not stopped:
            return Standing(outcome.progress(session.queue))
        result = session.finish(stopped)
        self._sessions.pop(folder).close()
        return standing_with(result, outcome.progress(session.queue))

    @contextmanager
    def _session(self, folder: Path, *, has_ended: bool = False) -> Iterator[AskTell]:
        session = self._sessions.pop(folder, None) or AskTell(
            lambda: prepare_served(read_job(folder / JOB_FILE), self.config), folder, retry=not has_ended
        )
        self._sessions[folder] = session
        if len(self._sessions) > _MOST_OPEN:
            self._sessions.pop(next(iter(self._sessions))).close()
        with session.held():
            session.read_clock()
            yield session


def _report(told: Measurement) -> Report:
    value: dict[str, Any] = {"fun": told.fun} if "fun" in told.model_fields_set else {}
    if told.residuals is not None:
        value["residuals"] = told.residuals
    answer = read_answer(value | {"constraints": told.constraints or None, "outputs": told.outputs})
    if isinstance(answer, Failure):
        answer = answer._replace(message=told.message)
    return Report(told.id, answer, told.x, told.amend)


ROLE = ExternalJobs
