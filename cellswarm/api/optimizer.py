"""Ask and tell."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from cellswarm.api.bounds import plain
from cellswarm.api.jobs import PathLike
from cellswarm.api.statement import Statement
from cellswarm.arrays import Floats
from cellswarm.calling.answers import Answer, Failure, shown
from cellswarm.engine import outcome
from cellswarm.engine.ask_tell import AskTell, Report
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.queue import Points
from cellswarm.errors import BadInput
from cellswarm.job import Stop
from cellswarm.objectives.returned import read_told
from cellswarm.record.rows import Row
from cellswarm.record.trial import Trial
from cellswarm.result import Result


class Optimizer:
    """A search whose loop is yours. Its arguments are those of `minimize`, and so is its result.

    >>> optimizer = Optimizer([(-1, 1)] * 2, seed=1, target=1e-12)
    >>> while not optimizer.done:
    ...     points = optimizer.ask()
    ...     optimizer.tell(((points - 0.3) ** 2).sum(axis=1))
    >>> optimizer.result.x.round(4).tolist()
    [0.3, 0.3]

    With a `sense` for each of several objectives, it finds their front, as `pareto` does.
    With `workers`, there are new trials while others are open. With `out`, the same call carries on days later.
    """

    def __init__(
        self,
        bounds: Any,
        *,
        sense: str | Sequence[str] | Mapping[str, str] = "minimize",
        method: str | dict[str, Any] = "auto",
        evaluations: int | None = None,
        generations: int | None = None,
        seconds: float | None = None,
        target: float | None = None,
        patience: int | None = None,
        seed: int | None = None,
        workers: int | None = None,
        x0: Any = None,
        known: Any = None,
        value: str | dict[str, str] | None = None,
        constraints: Any = (),
        keep_feasible: bool = False,
        integrality: Any = None,
        noisy: bool | None = None,
        out: PathLike | None = None,
        tolerance: float = 1e-6,
    ) -> None:
        stop = {"evaluations": evaluations, "generations": generations, "seconds": seconds, "target": target}
        settings: dict[str, Any] = {
            "sense": sense,
            "method": method,
            "stop": stop | {"patience": patience},
            "keep_feasible": keep_feasible,
            "noisy": noisy,
            "tolerance": tolerance,
        }
        self._statement = statement = Statement(
            bounds,
            integrality,
            x0,
            constraints,
            seed,
            known,
            out,
            objective={"external": True} | ({} if value is None else {"value": value}),
            workers=workers,
            **settings,
        )
        self._session = AskTell(statement.prepare, statement.out, constrain=partial(_constrained, statement))
        self._open_ended = not (evaluations or generations or seconds)
        self._asked: Points | None = None
        if self._session.folder and (nfev := self._session.queue.standing().nfev):
            self._session.run.notes.append(outcome.resumed_note(self._session.folder.path, nfev))

    @property
    def done(self) -> bool:
        """Whether a stop has been reached; if none was given, the method's default budget."""
        return self._session.run.stopped() is not None

    @property
    def result(self) -> Result:
        """The best so far."""
        with self._session.held():
            return self._statement.in_form(self._session.finish(lasting=self.done))

    @property
    def open_trials(self) -> list[Trial]:
        """Those that were asked for, and are not yet told."""
        with self._session.held():
            return self._as_trials(self._session.queue.handed_out())

    def ask(self) -> Any:
        """The points to evaluate next, as an array with a row for each or a list of dicts; the same until told.

        There are none once a stop is reached. Without `evaluations`, `generations` or `seconds`, asking goes on
        past the default budget.
        """
        session = self._session
        with session.held():
            self._extend_if_open_ended(1)
            session.start_clock()
            ids, points = session.ask_open()
        order = ids.argsort()
        self._asked = Points(ids[order], points[order])
        return self._statement.form.each(self._asked.points)

    def tell(self, values: Iterable[Any]) -> None:
        """A value for each point that was asked, in order: what an objective would return, or None for a failure."""
        if self._asked is None:
            raise BadInput("there are no points to tell about; call ask() first")
        session, (ids, points) = self._session, self._asked
        if not isinstance(values, Iterable) or isinstance(values, str | Mapping):
            raise BadInput(f"expected a value for each of {len(ids)} points, but got {shown(values)}")
        answers = read_told(values)
        if len(answers) != len(ids):
            raise BadInput(f"expected a value for each of {len(ids)} points, but got {len(answers)}")
        queue = session.queue
        if not session.folder and isinstance(queue, GenerationQueue) and queue.is_whole_batch(ids):
            session.read_clock()
            constrain = partial(_constrained, self._statement)
            session.tell_generation(list(map(constrain, answers, points)) if self._statement.constraints else answers)
        else:
            self._report(*map(Report, ids.tolist(), answers))
        self._asked = None

    def ask_trials(self, count: int = 1) -> list[Trial]:
        """New trials, whatever is still open. There are fewer at the budget's end, or without `workers`."""
        if not isinstance(count, Integral) or not 0 <= count <= 1_000_000:
            raise BadInput(f"expected a whole number up to a million, but got {shown(count)}", "count")
        with self._session.held():
            self._extend_if_open_ended(int(count))
            self._session.read_clock()
            return self._as_trials(self._session.ask_new(int(count)))

    def tell_trial(self, id: int, value: Any, *, x: Any = None) -> None:
        """`value` is what an objective would return, or None for a failure. `x` is what was really run."""
        self._report(Report(_id_of(id), read_told([value])[0], self._named(x)))

    def add_trial(self, x: Any, value: Any) -> int:
        """Tell a trial that was not asked for, and return its id."""
        return self._report(Report(None, read_told([value])[0], self._named(x)))[0]

    def amend_trial(self, id: int, value: Any, *, x: Any = None) -> None:
        """Correct what was told about a trial."""
        self._report(Report(_id_of(id), read_told([value])[0], self._named(x), amend=True))

    def _report(self, *reports: Report) -> list[int]:
        session = self._session
        with session.held():
            session.read_clock()
            try:
                ids = session.tell(reports)
            except BadInput as error:
                raise type(error)(error.reason) from None
            if session.folder and session.run.stopped():
                session.finish()
            return ids

    def _named(self, x: Any) -> dict[str, Any] | None:
        if x is None or isinstance(x, Mapping):
            return x if x is None else plain(self._statement.labeller.point(x))
        if list(self._statement.job.variables) != ["x"]:
            raise BadInput(f"expected a dict of the variables, but got {shown(x)}", "x")
        return {"x": plain(x)}

    def _as_trials(self, trials: Points) -> list[Trial]:
        run = self._session.run
        naming = self._statement.naming(outcome.naming(run, run.tally))
        return [
            naming.trial(Row(trial, point)) for trial, point in zip(trials.ids.tolist(), trials.points, strict=True)
        ]

    def _extend_if_open_ended(self, count: int) -> None:
        session, run = self._session, self._session.run
        if not self._open_ended:
            return
        if run.stopped() in ("evaluations", "converged") or run.evaluations_left - len(run.open) < count:
            budget = 2 * max(run.tally.nfev + len(run.open) + count - 1, run.plan.evaluations)
            session.queue.change_stop(Stop(evaluations=budget, target=run.stop.target, patience=run.stop.patience))
            session.queue.save()


def _id_of(given: Any) -> int:
    given = given.id if isinstance(given, Trial) else given
    if not isinstance(given, Integral) or isinstance(given, bool) or not 0 <= int(given) < 2**62:
        raise BadInput(f"expected a trial's id, but got {shown(given)}", "id")
    return int(given)


def _constrained(statement: Statement, answer: Answer, point: Floats) -> Answer:
    for constraint in statement.constraints:
        if not isinstance(answer, Failure):
            answer = constraint.added_to(answer, constraint.function(statement.form.each(np.array([point]))[0]))
    return answer
