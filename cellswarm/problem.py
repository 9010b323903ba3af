"""A job, checked and made ready to run."""

import secrets
from pathlib import Path

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives import build_objective
from cellswarm.objectives.base import NO_CONSTRAINTS, Compiled, Objective
from cellswarm.record.known import Known
from cellswarm.space import Space


class Problem:
    """`folder` is where the job's paths lead, None if it may open none. `objective` replaces the job's own."""

    def __init__(self, job: Job, folder: Path | None, objective: Objective | None = None) -> None:
        self.seed = secrets.randbits(31) if job.seed is None else job.seed
        self.job = job.model_copy(update={"seed": self.seed})
        self.files = Files(job.files, folder and folder.absolute())
        self.objective = objective or build_objective(self.job, self.files)
        self.space = _space(job, self.objective)
        self.sign = -1.0 if (job.sense or self.objective.sense) == "maximize" else 1.0
        bound = self.objective.bound if job.sense in (None, self.objective.sense or "minimize") else None
        self.least = -np.inf if bound is None else self.sign * bound
        """No score's value is below this."""
        self.constraints: Compiled = NO_CONSTRAINTS
        """The job's formulas. Their kernel writes the *last* columns of the responses."""
        if job.constraints:
            from cellswarm.objectives.formula.constraints import build_constraints

            self.constraints = build_constraints(job, self.space)
        starts = [self.space.point_of(start, f"start.{index}") for index, start in enumerate(job.start)]
        self.starts: Floats = np.array(starts).reshape(len(starts), self.space.size)
        self.known = Known.empty(self.space.size)


def _space(job: Job, objective: Objective) -> Space:
    if objective.variables is None:
        return Space(job.variables)
    brought = Space(objective.variables)
    if not job.variables:
        return brought
    # A job may restate a benchmark's real `x`, to move its box or to change its bits.
    if job.objective.benchmark and not brought.all_bits and list(job.variables) == ["x"]:
        x = job.variables["x"]
        space = Space({"x": x.model_copy(update={"size": x.size or brought.size})})
        if space.size == brought.size and x.type in ("real", "int"):
            return space
    raise BadInput(f"this objective brings its own variable 'x', of size {brought.size}", "variables")
