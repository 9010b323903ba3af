"""Tries a job before it is run: one evaluation, and an estimate of the whole."""

import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.calling.command.call_folder import AS_OUTPUT
from cellswarm.engine import outcome, placement
from cellswarm.engine.driver import Driver
from cellswarm.engine.evaluators import Local
from cellswarm.engine.state.run import NO_FEASIBLE_POINT, Run
from cellswarm.engine.trials import queue_in_memory
from cellswarm.engine.trials.logs import Chunk
from cellswarm.errors import BadInput
from cellswarm.files.atomic import storage_errors
from cellswarm.files.settings_file import read_settings
from cellswarm.job import Job
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import Called, Compiled
from cellswarm.problem import Problem
from cellswarm.record.rows import Event
from cellswarm.result import Result
from cellswarm.space import Space

_REHEARSAL_SECONDS = 0.3


class Checked(NamedTuple):
    result: Result | None = None
    """Of the one evaluation; None where a client evaluates."""
    seconds_each: float = 0.0
    seconds: float | None = None
    basis: str = ""


def keeping(job: Job, folder: Path) -> Job:
    """The job, such that its call's folder comes back, to be written to `folder`."""
    if job.objective.command is None:
        raise BadInput("only a command has a folder to keep", "--keep")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists; name a new or an empty folder", "--keep")
    return job.model_copy(update={"objective": job.objective.model_copy(update={"keep": "all"})})


def point_in(path: Path, space: Space) -> Floats:
    """The x of a result or of a run's folder, or a file with just the variables."""
    given = read_settings(path / "result.json" if path.is_dir() else path)
    named = given["x"] if isinstance(given, dict) and {"x", "fun"} <= given.keys() else given
    if isinstance(named, dict) and list(named) == ["x"] and isinstance(named["x"], dict):
        named = named["x"]
    if not isinstance(named, dict):
        raise BadInput(f"{path} holds no point", "--at")
    return space.point_of(named, "--at")


def check_run(run: Run, at: Floats | None = None, keep: Path | None = None) -> Checked:
    """A user's function or command is called exactly once. A compiled objective also gets a short rehearsal."""
    problem, stop = run.problem, run.stop
    if not isinstance(problem.objective, Called | Compiled):
        return Checked()
    if run.repair and not run.repair.possible:
        raise BadInput(NO_FEASIBLE_POINT, "keep_feasible")
    if run.repair and at is not None and not run.repair.holds(at[None])[0]:
        raise BadInput("this point breaks a constraint on the variables, and the job has `keep_feasible`", "--at")
    queue = queue_in_memory(Run(problem.without_known()))
    ids, points = queue.take(1) if at is None else (np.zeros(1, np.int64), at[None])
    with closing(Local(problem)) as evaluator:
        began = now()
        evaluations = evaluator.evaluate(points, 0)
        each = now() - began
    folder = evaluations.outputs.get(0, {}).pop(AS_OUTPUT, None)
    if keep and folder:
        with storage_errors(keep):
            folder.write(keep)
    queue.tell(Chunk(ids, points, evaluations), Event.TOLD if at is None else Event.ADDED)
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
    while True:
        modules = len(sys.modules)
        measured = _rehearse_once(problem)
        if len(sys.modules) == modules:  # otherwise it has mostly timed an import, which a run makes only once
            return measured


def _rehearse_once(problem: Problem) -> tuple[float, float]:
    problem = problem.without_known()
    problem.job = problem.job.model_copy(update={"shards": 0})
    run = Run(problem)

    def end_soon(driver: Driver) -> None:
        if run.tally.seconds > _REHEARSAL_SECONDS:
            driver.halt("cancelled")

    Driver(run, watch=end_soon).execute()
    return run.tally.seconds / run.tally.nfev, run.tally.nfev / max(1, run.tally.nit)
