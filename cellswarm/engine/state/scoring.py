"""From evaluations to scores, in the two forms that a tally counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.calling.answers import NO_RESIDUALS
from cellswarm.coding import Coding
from cellswarm.engine.state.tally import NO_TRIAL, Best
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.plans.fused_loop import Trace
from cellswarm.problem import Problem
from cellswarm.scores import CAUSES, CELL, FAILURES, SUMMARY_WIDTH, VALUE, cause_of, judge


class Scored:
    """Points that were evaluated outside the fused loop. The job's formulas add their margins here."""

    __slots__ = "evaluations", "ids", "points", "responses", "scores", "summaries", "weights"

    def __init__(self, problem: Problem, points: Array, evaluations: Evaluations, ids: Ints | None = None) -> None:
        self.points, self.evaluations, self.ids = points, evaluations, ids
        self.responses = with_formulas(problem.constraints, points, evaluations.responses)
        self.scores, self.summaries = np.empty((len(points), 2)), np.zeros((1, SUMMARY_WIDTH))
        self.weights = problem.weights
        """As these evaluations settle them. Whoever counts the evaluations makes them the problem's."""
        if evaluations.labels and not isinstance(problem.objective, Compiled):
            sizes = problem.output_formulas.limit_sizes if problem.output_formulas else {}
            limit_sizes = [sizes.get(label, 0.0) for label in evaluations.labels]
            self.weights = self.weights.settled_by(evaluations.responses, limit_sizes)
        if len(points):
            weights = self.weights.of_margins(evaluations.responses.shape[1] - 1)
            judge(self.responses, problem.sign, weights, 0, self.scores, self.summaries[0])
        else:
            self.summaries[0, :CELL] = np.inf

    def best(self) -> Best:
        row, evaluations = int(self.summaries[0, CELL]), self.evaluations
        trial = NO_TRIAL if self.ids is None else int(self.ids[row])
        outputs, residuals = evaluations.outputs.get(row, {}), evaluations.residuals.get(row, NO_RESIDUALS)
        return Best(self.points[row], evaluations.responses[row, 1:], outputs, trial, residuals)

    def failed(self) -> Iterator[tuple[str, Array, str]]:
        for row in np.flatnonzero(self.scores[:, VALUE] == np.inf).tolist():
            yield CAUSES[cause_of(self.responses, row)], self.points[row], self.evaluations.messages.get(row, "")


class Traced(NamedTuple):
    """A window of the fused loop."""

    trace: Trace
    coding: Coding

    @property
    def summaries(self) -> Floats:
        return self.trace.summaries

    def best(self) -> Best:
        return Best(self.coding.points(self.trace.best)[0])

    def failed(self) -> Iterator[tuple[str, Array, str]]:
        causes = np.flatnonzero(self.summaries[:, FAILURES:].any(axis=0)).tolist()
        for cause in sorted(causes, key=lambda cause: self.trace.failed_at[cause]):
            yield CAUSES[cause], self.coding.points(self.trace.failed[cause : cause + 1])[0], ""


def with_formulas(formulas: Compiled, points: Array, responses: Floats) -> Floats:
    """The objective's responses, followed by the margins of the job's formulas."""
    if not formulas.labels:
        return responses
    whole = np.empty((len(points), responses.shape[1] + len(formulas.labels)))
    whole[:, : responses.shape[1]] = responses
    formulas.kernel(points, whole, formulas.data, 0, 0, 0)
    return whole


def evaluate_compiled(problem: Problem, points: Array, generation: int, first: int = 0) -> Evaluations:
    objective = problem.objective
    assert isinstance(objective, Compiled)
    responses = np.empty((len(points), 1 + len(objective.labels)))
    objective.kernel(points, responses, objective.data, problem.seed, generation, first)
    return Evaluations(responses, objective.labels)
