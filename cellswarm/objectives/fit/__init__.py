"""Least squares: a formula for each side of an equation, over the columns of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.native.one_thread import on_one_thread
from cellswarm.objectives.base import NO_CONSTRAINTS, Compiled
from cellswarm.objectives.fit.derivatives import jacobian_of
from cellswarm.objectives.fit.details import details_of, limits_of, real_slots, uncertainty_at
from cellswarm.objectives.fit.equation import Equation, responses_of
from cellswarm.objectives.fit.observations import read_observations
from cellswarm.objectives.fit.standard_errors import Limits
from cellswarm.objectives.formula.assembler import Known
from cellswarm.objectives.formula.constraints import build_constraints
from cellswarm.objectives.formula.machine import Program, execute
from cellswarm.space import Space


@dataclass(kw_only=True)
class Fit(Compiled):
    equation: Equation
    columns: dict[str, Floats]
    predictors: list[str]
    """The columns on the right side."""
    left: str
    residual_program: Program
    constraints: Compiled
    """The job's formulas, which may pin parameters."""

    def residuals(self, points: Array) -> Floats:
        """A row per point, of left minus right for each observation, over its uncertainty if the job names one."""
        return responses_of(self.residual_program, points)

    def sides(self, point: Array, columns: dict[str, Floats] | None = None) -> tuple[Floats, Floats]:
        """Observed and fitted values, on the data or on other columns. A column that is not given is NaN."""
        given = columns or self.columns
        missing = np.full(len(next(iter(given.values()))), np.nan)
        table = {name: np.asarray(given.get(name, missing), float) for name in self.columns}
        for_left, for_right = self.equation.compile(table), self.equation.compile(table)
        observed = responses_of(for_left.per_row(for_left.left), point[None])[0]
        return observed, responses_of(for_right.per_row(for_right.right), point[None])[0]

    def details(self, point: Array) -> dict[str, Any]:
        return on_one_thread(self._details, point)

    def _details(self, point: Array) -> dict[str, Any]:
        space, point = self.equation.space, point.astype(float)
        slots, residuals = real_slots(space), self.residuals(point[None])[0]
        widths = (space.slots.high - space.slots.low)[slots]
        jacobian, limits = jacobian_of(self.residuals, point, slots, widths), self._limits(point, slots, widths)
        absolute = self.equation.sigma is not None
        uncertainty = uncertainty_at(point, space, residuals, jacobian, limits, absolute=absolute)
        return details_of(uncertainty, space, point, len(residuals))

    def _limits(self, point: Floats, slots: Array, widths: Floats) -> Limits | None:
        labels = self.constraints.labels
        if not labels:
            return None

        def margins(points: Floats) -> Floats:
            responses = np.empty((len(points), 1 + len(labels)))
            self.constraints.kernel(points, responses, self.constraints.data, 0, 0, 0)
            return responses[:, 1:]

        gradients = jacobian_of(margins, point, slots, widths).matrix
        return limits_of(labels, margins(point[None])[0], gradients, widths)


def build(job: Job, files: Files) -> Fit:
    space = Space(job.variables)
    equation = Equation(str(job.objective.fit), space, job.objective.sigma)
    observations = read_observations(equation, job.objective, files)
    sides = equation.compile(observations.columns)
    for side in sides.left, sides.right:
        if isinstance(side, Known) and not np.isfinite(side.values).all():
            line = observations.lines[np.argmin(np.isfinite(side.values))]
            reason = f"{job.objective.data}, line {line}: one side of the fit has no value there"
            raise BadInput(reason, "objective.data")
    for_residuals = equation.compile(observations.columns)
    return Fit(
        kernel=execute,
        data=sides.sum_of_squares(),
        notes=observations.notes,
        equation=equation,
        columns=observations.columns,
        predictors=[name for name in observations.columns if name in equation.free_names(equation.right)],
        left=equation.source.written(equation.left),
        residual_program=for_residuals.per_row(for_residuals.residual()),
        constraints=build_constraints(job, space) if job.constraints else NO_CONSTRAINTS,
    )
