"""Ask and tell, as `Optimizer` and the server offer it: someone else evaluates, at any time and in any order."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import OUTPUT_FAULT, Answer, Constrained, Failure
from cellswarm.engine import outcome
from cellswarm.engine.recording import Recording, illustrate
from cellswarm.engine.saving.folder import Folder
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials import queue_in_memory
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Chunk, rows_of
from cellswarm.engine.trials.queue import Points
from cellswarm.errors import BadInput, Contradiction
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.returned import completed, evaluations_of
from cellswarm.record.rows import DAMAGED, Event, Row, other_constraints
from cellswarm.record.trial import OPEN
from cellswarm.result import Result

ALL = 2**62
_LOCK_SECONDS = 10.0
_SPARE_SAVES = 100  # of the recording: a program that tells a few results and leaves has each of them pictured


class Report(NamedTuple):
    """What a client says about one trial."""

    id: int | None
    """None for one that was measured unasked."""
    answer: Answer
    x: dict[str, Any] | None = None
    """The settings that were really run. Those left out are as asked."""
    amend: bool = False


class AskTell:
    """Each use is inside `held`. In between the folder is unlocked, so another program may carry on with it.

    `constrain` adds the margins of constraints that are computed here. `retry` is the folder's.
    """

    def __init__(
        self,
        prepare: Callable[[], Run],
        out: Path | None,
        *,
        constrain: Callable[[Answer, Floats], Answer] = lambda answer, point: answer,
        retry: bool = True,
    ) -> None:
        self._prepare, self._out, self._constrain, self._retry = prepare, out, constrain, retry
        self._open()
        if self.folder:
            self.folder.unlock()

    def _open(self) -> None:
        self.run = run = self._prepare()
        self.folder = Folder(self._out, run, retry=self._retry) if self._out else None
        self.queue = self.folder.queue if self.folder else queue_in_memory(run)
        self._recording = Recording(self.queue, self._out, _SPARE_SAVES) if self._out else None
        self._zero: float | None = None
        self._leases: dict[int, float] = {}
        self._handed_at: dict[int, float] = {}
        self._spoiled = False
        self._pictured_best: list[float] = []
        try:
            if self.folder:
                self.folder.restore()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def held(self) -> Iterator[None]:
        if self.folder:
            self.folder.lock(_LOCK_SECONDS)
        try:
            if self.folder and (self._spoiled or self.folder.changed_by_another()):
                self.folder.close()
                self._open()
            yield
        except BadInput:
            raise
        except BaseException:
            self._spoiled = True  # it may now know more than its log does, or less
            raise
        finally:
            if self.folder:
                self.folder.unlock()

    def close(self) -> None:
        if self.folder:
            self.folder.close()

    def start_clock(self) -> float:
        """Unless it runs already. Returns the time at which it showed 0."""
        if self._zero is None:
            self._zero = now() - self.run.tally.seconds
        return self._zero

    def read_clock(self) -> None:
        zero = self.start_clock()
        self.run.tally.seconds = now() - zero

    def ask_new(self, count: int) -> Points:
        """Trials that nobody has been given. A method with generations has none while it waits for one to end."""
        ids, points = self.queue.take(count) if not self.run.stopped() else self._none()
        if self._out or self.run.problem.job.workers or count != ALL:
            self._handed_at |= dict.fromkeys(ids.tolist(), time.time())
        return Points(ids, points)

    def ask_open(self, count: int = ALL, lease: float = 0.0, *, again: bool = True) -> Points:
        """New trials up to what the method can have open, and those not yet told, the longest unclaimed first.

        For `lease` seconds they are not given again. Without `again`, only a trial whose lease has run out is.
        """
        if self.run.stopped():
            return self._none()
        clock, (ids, points) = time.monotonic(), self.queue.handed_out()
        until = np.array([self._leases.get(trial, 0.0 if again else np.inf) for trial in ids.tolist()])
        free = np.flatnonzero(until <= clock)[np.argsort(until[until <= clock], kind="stable")]
        if isinstance(self.queue, GenerationQueue):
            new = self.ask_new(count)
        else:
            new = self.ask_new(min(count, self.run.plan.count - len(ids)) if again else count - len(free))
        if len(free):
            free = free[: count - len(new.ids)]
            new = Points(np.append(new.ids, ids[free]), np.vstack([new.points, points[free]]))
        if lease or (again and count != ALL):
            self._leases |= dict.fromkeys(new.ids.tolist(), clock + lease)
        return new

    def _none(self) -> Points:
        return Points(np.empty(0, np.int64), np.empty((0, self.run.problem.space.size)))

    def tell_generation(self, answers: Sequence[Answer]) -> None:
        """`tell` for all of a batch that no one has told about, in its order, at a fraction of the cost."""
        queue = self.queue
        assert isinstance(queue, GenerationQueue) and queue.batch
        answers = self._completed(answers, queue.batch.points)
        evaluations = evaluations_of(answers)
        self._require_same_constraints(answers if evaluations.labels or self._labels() else ())
        queue.tell_whole(queue.batch, evaluations._replace(started=time.time()))
        self._after_telling()

    def tell(self, reports: Sequence[Report]) -> list[int]:
        """Take all of them or none, and return the ids of those that were news. The same may be told again."""
        news: list[tuple[Event, int | None, Floats, Answer]] = []
        told: dict[int, Row] = {}
        for index, report in enumerate(reports):
            try:
                event, point = self._event_of(report, told)
                [answer] = self._completed([self._constrain(report.answer, point)], point[None])
                [row] = rows_of(self._chunk(report.id or 0, point, answer), self.run.problem.constraints)
                if event is Event.AMENDED and not self._differs(row, told, amend=report.amend):
                    continue
            except BadInput as error:
                raise type(error)(error.reason, f"trials.{index}.{error.field}".rstrip(".")) from None
            news.append((event, report.id, point, answer))
            if report.id is not None:
                told[report.id] = row
        amending = any(event is Event.AMENDED for event, *_ in news)
        self._require_same_constraints([answer for *_, answer in news], amending=amending)
        ids = []
        for event, trial, point, answer in news:
            ids.append(self.queue.free_id() if trial is None else trial)
            self.queue.tell(self._chunk(ids[-1], point, answer), event)
            self._leases.pop(ids[-1], None)
            self._handed_at.pop(ids[-1], None)
        if ids:
            self._after_telling(amended=amending)
        return ids

    def _completed(self, answers: Sequence[Answer], points: Array) -> Sequence[Answer]:
        """A client can correct its slip, so a lack of "fun", or of all outputs, is refused."""
        whole = completed(self.run.problem.objective, answers, points)
        if whole is answers:
            return whole
        for failure in (answer for answer in whole if isinstance(answer, Failure)):
            if failure.cause == "no number" and not failure.message.startswith(OUTPUT_FAULT):
                raise BadInput(failure.message)
        return whole

    def _event_of(self, report: Report, told: dict[int, Row]) -> tuple[Event, Floats]:
        """What the report means for the log, and the point that it is about."""
        space, trial = self.run.problem.space, report.id
        if trial is None:
            if report.x is None:
                raise BadInput("a trial needs its 'id', or if it was not asked for, its 'x'")
            return Event.ADDED, space.point_of(report.x, "x")
        asked = None if trial in told else self.queue.point_of(trial)
        if asked is not None:
            point = self._moved(asked, report.x)
            return Event.TOLD if np.array_equal(point, asked) else Event.TOLD_ELSEWHERE, point
        row = told.get(trial) or self.queue.log.row(trial)
        if report.amend and self.queue.log.thinned and self.run.tally.growth:
            raise BadInput("the trials that this one may have beaten are no longer in memory; give the run `out`", "id")
        if row and row.status != DAMAGED:
            return Event.AMENDED, self._moved(row.point, report.x)
        if trial not in range(*self.run.mark.unmatched_ids):
            if trial < self.run.mark.next_id:
                raise Contradiction(f"the record does not hold trial {trial}; tell it with its 'x' and no 'id'", "id")
            raise BadInput(f"trial {trial} has not been handed out", "id")
        if report.x is None:
            raise Contradiction(f"trial {trial} was handed out before an upgrade; tell it again with its 'x'", "id")
        return Event.ADDED, space.point_of(report.x, "x")

    def _moved(self, point: Floats, x: dict[str, Any] | None) -> Floats:
        space = self.run.problem.space
        return space.point_of(space.named(point) | x, "x") if x else point

    def _differs(self, row: Row, told: dict[int, Row], *, amend: bool) -> bool:
        """Whether it corrects what was told before. That is refused unless it is meant."""
        before = told.get(row.id) or self.queue.log.row(row.id)
        assert before and before.status != OPEN
        if np.array_equal(before.point, row.point) and (before.value, *before.margins) == (row.value, *row.margins):
            return amend and before.outputs != row.outputs
        if not amend:
            was = "a failure" if before.value is None else repr(before.value)
            raise Contradiction(f"trial {row.id} was told otherwise before, as {was}; to correct that, amend it", "fun")
        return True

    def _chunk(self, trial: int, point: Floats, answer: Answer) -> Chunk:
        started = self._handed_at.get(trial)
        if started is None and self.folder and (row := self.queue.log.row(trial)):
            started = row.started
        started = started or time.time()
        evaluations: Evaluations = evaluations_of([answer])._replace(started=started, seconds=time.time() - started)
        return Chunk(np.array([trial]), point[None], evaluations)

    def _labels(self) -> tuple[str, ...] | None:
        """The constraints that values have come with so far."""
        if self.run.tally.labelled:
            return tuple(self.run.tally.labels)
        batch = self.queue.batch if isinstance(self.queue, GenerationQueue) else None
        parts = (part.evaluations for part in batch.parts) if batch else ()
        return next((part.labels for part in parts if np.isfinite(part.responses[:, 0]).any()), None)

    def _require_same_constraints(self, answers: Sequence[Answer], *, amending: bool = False) -> None:
        """A client can correct its slip, so the value is refused instead of being counted as a failure."""
        expected = (self._labels() or None) if amending else self._labels()
        for answer in answers:
            valued = Constrained(answer, [], ()) if not isinstance(answer, tuple) else answer
            if isinstance(valued, Constrained) and np.isfinite(valued.value):
                expected = valued.labels if expected is None else expected
                if valued.labels != expected:
                    raise BadInput(other_constraints(valued.value, valued.labels, expected), "constraints")

    def _after_telling(self, *, amended: bool = False) -> None:
        """The caller may not come back for days, so whatever may have changed the answer is pictured at once."""
        if self.folder and self._recording:
            before, tally = self._pictured_best, self.queue.standing()
            self._pictured_best = tally.score[0].tolist()
            may_differ = amended or self._pictured_best != before or tally.growth or self.run.problem.job.noisy
            self._recording.take(list, at_once=bool(may_differ))
            self.folder.save_if_due()

    def finish(self, stopped: str | None = None, *, lasting: bool = False) -> Result:
        """The result so far, which the folder then keeps. `lasting`: its trials do not need the folder."""
        result = outcome.result(self.queue, stopped, lasting=lasting)
        if self.folder and self._recording:
            self._recording.take(list, last=True)
            illustrate(result, self.run, self._recording)
            self.folder.save()
            self.folder.keep(result)
        return result
