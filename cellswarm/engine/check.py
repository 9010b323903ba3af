"""Tries a job before it is run: one evaluation, and an estimate of the whole."""

from contextlib import closing
from typing import NamedTuple

from cellswarm.engine import outcome, placement
from cellswarm.engine.driver import Driver
from cellswarm.engine.evaluators import Local
from cellswarm.engine.run import Run
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Called, Compiled
from cellswarm.result import Result

_TRIAL_SECONDS = 0.3


class Checked(NamedTuple):
    result: Result | None = None
    """Of the one evaluation; None where a client evaluates."""
    seconds_each: float = 0.0
    seconds: float | None = None
    basis: str = ""


def check_run(run: Run) -> Checked:
    """A user's function or command is called exactly once. A compiled objective also gets a short trial run."""
    problem = run.problem
    if not isinstance(problem.objective, Called | Compiled):
        return Checked()
    point = run.ask()[:1]
    with closing(Local(problem)) as evaluator:
        began = now()
        evaluations = evaluator.evaluate(point, 0)
        each = now() - began
    run.count(run.tally, point, evaluations, 1)
    result, stop = outcome.result(run), run.stop
    workers = min(problem.job.shards or 1, placement.most_shards(run))
    if isinstance(problem.objective, Compiled):
        each, per_generation = _trial(run)
    else:
        per_generation = run.plan.count
    count = min(run.budget.evaluations or float("inf"), (stop.generations or float("inf")) * per_generation)
    seconds = min(each * count / workers, stop.seconds or float("inf"))
    basis = f" for {count:,.0f} evaluations" * (seconds != stop.seconds) + f" on {workers} shards" * (workers > 1)
    return Checked(result, each, seconds, basis)


def _trial(run: Run) -> tuple[float, float]:
    """Seconds per evaluation with the method's own work, and evaluations per generation."""
    run.problem.job = run.problem.job.model_copy(update={"shards": 0})
    trial = Run(run.problem)
    Driver(
        trial, watch=lambda driver: driver.halt("cancelled") if trial.tally.seconds > _TRIAL_SECONDS else None
    ).execute()
    return trial.tally.seconds / trial.tally.nfev, trial.tally.nfev / trial.tally.nit
