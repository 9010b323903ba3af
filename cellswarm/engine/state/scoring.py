"""From evaluations to scores, in the forms that a tally counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.calling.answers import NO_RESIDUALS
from cellswarm.coding import Coding
from cellswarm.engine.state.tally import NO_TRIAL, Best
from cellswarm.method import Plan
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.plans.fused_loop import Trace
from cellswarm.plans.search import Search
from cellswarm.problem import Problem
from cellswarm.record.front import Front
from cellswarm.scores import CAUSES, CELL, FAILURES, SUMMARY_WIDTH, VALUE, VIOLATION, cause_of, judge, take_values

_MOST_CELLS, _MOST_NUMBERS = 2_000, 1_000_000  # that join a front at once


class Scored:
    """Points that were evaluated outside the fused loop. The job's formulas add their margins here."""

    __slots__ = "evaluations", "ids", "points", "responses", "scores", "summaries", "weights"

    def __init__(self, problem: Problem, points: Array, evaluations: Evaluations, ids: Ints | None = None) -> None:
        self.points, self.evaluations, self.ids = points, evaluations, ids
        self.responses = with_formulas(problem.constraints, points, evaluations.responses)
        self.scores, self.summaries = np.empty((len(points), 1 + len(problem.signs))), np.zeros((1, SUMMARY_WIDTH))
        self.weights = problem.weights
        """As these evaluations settle them. Whoever counts the evaluations makes them the problem's."""
        if evaluations.labels and not isinstance(problem.objective, Compiled):
            sizes = problem.output_formulas.limit_sizes if problem.output_formulas else {}
            limit_sizes = [sizes.get(label, 0.0) for label in evaluations.labels]
            self.weights = self.weights.settled_by(evaluations.responses, limit_sizes)
        if len(points):
            weights = self.weights.of_margins(evaluations.responses.shape[1] - 1)
            judge(self.responses, problem.sign, weights, 0, self.scores, self.summaries[0])
            if len(problem.signs) > 1:
                self._score_the_other_objectives(problem.signs)
        else:
            self.summaries[0, :CELL] = np.inf

    def _score_the_other_objectives(self, signs: Floats) -> None:
        self.scores[:, VALUE + 1 :] = np.inf
        if rows := np.flatnonzero(self.scores[:, VALUE] < np.inf).tolist():
            self.scores[rows, VALUE:] = signs * [self.evaluations.values[row] for row in rows]

    def feasible(self) -> Front:
        rows, outputs = np.flatnonzero(self.scores[:, VIOLATION] == 0), self.evaluations.outputs
        ids = rows if self.ids is None else self.ids[rows]
        by_id = {trial: outputs[row] for row, trial in zip(rows.tolist(), ids.tolist(), strict=True) if row in outputs}
        return Front(ids, self.points[rows].astype(float), self.scores[rows, VALUE:], self.responses[rows, 1:], by_id)

    def best(self) -> Best:
        row, evaluations = int(self.summaries[0, CELL]), self.evaluations
        trial = NO_TRIAL if self.ids is None else int(self.ids[row])
        outputs, residuals = evaluations.outputs.get(row, {}), evaluations.residuals.get(row, NO_RESIDUALS)
        values = evaluations.values.get(row, ())
        return Best(self.points[row], evaluations.responses[row, 1:], outputs, trial, residuals, values)

    def failed(self) -> Iterator[tuple[str, Array, str]]:
        for row in np.flatnonzero(self.scores[:, VALUE] == np.inf).tolist():
            yield CAUSES[cause_of(self.responses, row)], self.points[row], self.evaluations.messages.get(row, "")


class ByGeneration(NamedTuple):
    """Several generations of one objective, scored together, with the summary of each."""

    scored: Scored
    summaries: Floats

    def feasible(self) -> None:
        return None

    def best(self) -> Best:
        return self.scored.best()

    def failed(self) -> Iterator[tuple[str, Array, str]]:
        return self.scored.failed()


class Traced(NamedTuple):
    """A window of the fused loop."""

    trace: Trace
    coding: Coding

    @property
    def summaries(self) -> Floats:
        return self.trace.summaries

    def feasible(self) -> None:
        return None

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
    values = np.empty((len(points), len(objective.names))) if objective.names else responses
    objective.kernel(points, values, objective.data, problem.seed, generation, first)
    if not objective.names:
        return Evaluations(responses, objective.labels)
    take_values(values, problem.signs, responses, np.empty((len(points), 1 + len(objective.names))))
    return Evaluations(responses, values=dict(enumerate(map(tuple, values.tolist()))))


def feasible_cells(problem: Problem, plan: Plan, search: Search) -> Front:
    """Of a large ring, an even sample. The fused loop keeps no trials, so these have no ids."""
    most = max(2, min(_MOST_CELLS, _MOST_NUMBERS // problem.space.size))
    portrait = search.portrait(np.arange(0, plan.count, -(-plan.count // most)))
    rows = portrait["scores"][:, VIOLATION] == 0
    points = plan.coding.points(portrait["genomes"][rows])
    margins = with_formulas(problem.constraints, points, np.zeros((len(points), 1)))[:, 1:]
    return Front(np.zeros(len(points), np.int64), points.astype(float), portrait["scores"][rows, VALUE:], margins)
