"""A job, checked and made ready to run."""

import secrets
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.files.source_hash import digest
from cellswarm.files.working_folder import absolute
from cellswarm.job import Job
from cellswarm.objectives import build_objective
from cellswarm.objectives.base import NO_CONSTRAINTS, Compiled, Objective
from cellswarm.objectives.several import check_objectives
from cellswarm.objectives.weights import Weights
from cellswarm.record.earlier import Earlier, read_earlier
from cellswarm.record.known import Known
from cellswarm.space import Space

if TYPE_CHECKING:
    from cellswarm.objectives.formula.outputs import OutputFormulas


class Problem:
    """`folder` is where the job's paths lead, None if it may open none.

    `objective` replaces the job's own, and `read_known` the reading of its `known`.
    """

    def __init__(
        self,
        job: Job,
        folder: Path | None,
        objective: Objective | None = None,
        read_known: Callable[[Space], Earlier] | None = None,
    ) -> None:
        self.seed = secrets.randbits(31) if job.seed is None else job.seed
        self.job = job.model_copy(update={"seed": self.seed})
        self.files = Files(job.files, folder and absolute(folder))
        check_objectives(job)
        self.objective = objective or build_objective(self.job, self.files)
        self.space = _space(job, self.objective)
        self.objective.names = tuple(job.objectives)
        senses = job.objectives.values() or [job.sense or self.objective.sense]
        self.signs = np.array([-1.0 if sense == "maximize" else 1.0 for sense in senses])
        """For each objective, what turns its value into one to be minimized."""
        self.sign = float(self.signs[0])
        bound = self.objective.bound if job.sense in (None, self.objective.sense or "minimize") else None
        self.least = -np.inf if bound is None else self.sign * bound
        """No score's value is below this."""
        self.constraints: Compiled = NO_CONSTRAINTS
        """The job's constraints on the variables alone. Their kernel writes the *last* columns of the responses."""
        self.output_formulas: OutputFormulas | None = None
        if job.constraints or job.objective.value is not None:
            self._compile_formulas()
        self.weights = Weights.of_formulas(self.constraints, self.space)
        """The engine settles those of the objective's own constraints."""
        self.repairs = False
        """Whether a point that breaks a constraint on the variables alone is moved first. The engine sets it."""
        starts = [self.space.point_of(start, f"start.{index}") for index, start in enumerate(job.start)]
        self.starts: Floats = np.array(starts).reshape(len(starts), self.space.size)
        self.earlier = self._read_earlier(read_known)
        """The known trials as the user gave them."""
        self.known = self.no_known()
        """Those that the search starts from, scored. The engine sets them."""

    def no_known(self) -> Known:
        return Known.empty(self.space.size, len(self.signs))

    def _compile_formulas(self) -> None:
        from cellswarm.objectives.formula.constraints import build_constraints
        from cellswarm.objectives.formula.outputs import OutputFormulas

        formulas = None if isinstance(self.objective, Compiled) else OutputFormulas(self.job, self.space)
        if formulas:
            self.output_formulas, self.objective.completion = formulas, formulas.applied
        self.constraints = build_constraints(self.job, self.space, without=formulas.constraints if formulas else ())
        if self.job.keep_feasible and not isinstance(self.objective, Compiled):
            # The first point is repaired before it is evaluated, and must then be judged with the same roundings.
            self.constraints = self.constraints.stand_in or self.constraints

    def _read_earlier(self, read_known: Callable[[Space], Earlier] | None) -> Earlier | None:
        if read_known:
            earlier = read_known(self.space)
        elif self.job.known:
            # Its digest is that of the numbers, so the table may be saved again.
            files = Files(self.files.carried, self.files.folder)
            earlier = read_earlier(self.job.known, self.space, files, self.objective.names)
        else:
            return None
        if not len(earlier.values):
            return None
        self.files.digests["known"] = digest(earlier.points.tobytes() + np.nan_to_num(earlier.values).tobytes())
        return self.output_formulas.rejudged(earlier) if self.output_formulas else earlier

    def without_known(self) -> "Problem":
        problem = copy(self)
        problem.earlier, problem.known = None, self.no_known()
        return problem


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
