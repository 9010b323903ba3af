"""Tries a job before it is run: one evaluation, and an estimate of the whole."""

from contextlib import closing
from typing import NamedTuple

from cellswarm.engine import outcome, placement
from cellswarm.engine.driver import Driver
from cellswarm.engine.evaluators import Local
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials import queue_in_memory
from cellswarm.engine.trials.logs import Chunk
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Called, Compiled
from cellswarm.problem import Problem
from cellswarm.result import Result

_REHEARSAL_SECONDS = 0.3


class Checked(NamedTuple):
    result: Result | None = None
    """Of the one evaluation; None where a client evaluates."""
    seconds_each: float = 0.0
    seconds: float | None = None
    basis: str = ""


def check_run(run: Run) -> Checked:
    """A user's function or command is called exactly once. A compiled objective also gets a short rehearsal."""
    problem, stop = run.problem, run.stop
    if not isinstance(problem.objective, Called | Compiled):
        return Checked()
    queue = queue_in_memory(Run(problem.without_known()))
    ids, points = queue.take(1)
    with closing(Local(problem)) as evaluator:
        began = now()
        evaluations = evaluator.evaluate(points, 0)
        each = now() - began
    queue.tell(Chunk(ids, points, evaluations))
    result, per_generation = outcome.result(queue), float(run.plan.count)
    if isinstance(problem.objective, Compiled):
        each, per_generation = _rehearse(problem)
    kind = "workers" if problem.job.workers and isinstance(problem.objective, Called) else "shards"
    at_once = min(getattr(problem.job, kind) or 1, placement.most_shards(run))
    count = min(run.limit or float("inf"), (stop.generations or float("inf")) * per_generation)
    seconds = min(each * count / at_once, stop.seconds or float("inf"))
    basis = f" for {count:,.0f} evaluations" if seconds != stop.seconds else ""
    return Checked(result, each, seconds, basis + (f" on {at_once} {kind}" if at_once > 1 else ""))


def _rehearse(problem: Problem) -> tuple[float, float]:
    """Seconds per evaluation with the method's own work, and evaluations per generation."""
    problem = problem.without_known()
    problem.job = problem.job.model_copy(update={"shards": 0})
    run = Run(problem)

    def end_soon(driver: Driver) -> None:
        if run.tally.seconds > _REHEARSAL_SECONDS:
            driver.halt("cancelled")

    Driver(run, watch=end_soon).execute()
    return run.tally.seconds / run.tally.nfev, run.tally.nfev / max(1, run.tally.nit)
