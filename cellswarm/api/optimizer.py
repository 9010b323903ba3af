"""Ask and tell."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from cellswarm.api.jobs import prepare
from cellswarm.api.statement import Statement
from cellswarm.arrays import Array
from cellswarm.calling.answers import Answer, Failure, shown
from cellswarm.engine import outcome
from cellswarm.engine.batch import Batch
from cellswarm.errors import BadInput
from cellswarm.job import Stop
from cellswarm.native.stopwatch import now
from cellswarm.objectives.returned import evaluations_of, read_told
from cellswarm.result import Result


class Optimizer:
    """A search whose loop is yours. Its arguments are those of `minimize`, and so is its result.

    >>> optimizer = Optimizer([(-1, 1)] * 2, seed=1, target=1e-12)
    >>> while not optimizer.done:
    ...     points = optimizer.ask()
    ...     optimizer.tell(((points - 0.3) ** 2).sum(axis=1))
    >>> optimizer.result.x.round(4).tolist()
    [0.3, 0.3]
    """

    def __init__(
        self,
        bounds: Any,
        *,
        sense: Literal["minimize", "maximize"] = "minimize",
        method: str | dict[str, Any] = "auto",
        evaluations: int | None = None,
        generations: int | None = None,
        seconds: float | None = None,
        target: float | None = None,
        seed: int | None = None,
        x0: Any = None,
        constraints: Any = (),
        integrality: Any = None,
        noisy: bool = False,
        tolerance: float = 1e-6,
    ) -> None:
        stop = {"evaluations": evaluations, "generations": generations, "seconds": seconds, "target": target}
        settings = {"sense": sense, "method": method, "stop": stop, "noisy": noisy, "tolerance": tolerance}
        self._statement = Statement(
            bounds, integrality, x0, constraints, seed, objective={"external": True}, **settings
        )
        self._run = prepare(self._statement.job, None)
        self._open_ended = not self._run.budget.stated
        self._asked: Array | None = None
        self._began: float | None = None

    @property
    def done(self) -> bool:
        """Whether a stop has been reached; if none was given, the method's default budget."""
        return self._run.stopped() is not None

    @property
    def result(self) -> Result:
        """The best so far."""
        return self._statement.in_form(outcome.result(self._run))

    def ask(self) -> Any:
        """The points to evaluate next, as an array with a row for each or a list of dicts; the same until told.

        There are none once a stop is reached. Without `evaluations`, `generations` or `seconds`, asking goes on
        past the default budget.
        """
        run = self._run
        if self._open_ended and run.stopped() in ("evaluations", "converged"):
            run.set_stop(Stop(evaluations=2 * max(run.tally.nfev, run.plan.evaluations), target=run.stop.target))
        self._began = self._began or now()
        self._asked = np.empty((0, run.problem.space.size)) if self.done else run.ask()
        return self._statement.form.each(self._asked)

    def tell(self, values: Iterable[Any]) -> None:
        """A value for each point that was asked, in order: what an objective would return, or None for a failure."""
        run, points = self._run, self._asked
        if points is None or self._began is None:
            raise BadInput("there are no points to tell about; call ask() first")
        if not isinstance(values, Iterable) or isinstance(values, str | Mapping):
            raise BadInput(f"expected a value for each of {len(points)} points, but got {shown(values)}")
        answers = read_told(values)
        if len(answers) != len(points):
            raise BadInput(f"expected a value for each of {len(points)} points, but got {len(answers)}")
        if len(points):
            batch = Batch(points, tuple(run.tally.labels))
            batch.add(np.arange(len(points)), evaluations_of(self._constrained(answers, points)))
            run.tell(points, batch.evaluations())
            run.tally.seconds = now() - self._began
        self._asked = None

    def _constrained(self, answers: list[Answer], points: Array) -> list[Answer]:
        for constraint in self._statement.constraints:
            answers = [
                answer if isinstance(answer, Failure) else constraint.added_to(answer, constraint.function(x))
                for answer, x in zip(answers, self._statement.form.each(points), strict=True)
            ]
        return answers
