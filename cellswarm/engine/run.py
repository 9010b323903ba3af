"""A run's state from generation to generation, whoever evaluates and wherever its cells live."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Arrays, Genomes
from cellswarm.coding import real_coding
from cellswarm.engine.tally import Tally
from cellswarm.job import Stop
from cellswarm.method import Budget, Cells, Plan, Procedure, Told
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.plans.fused_loop import Window
from cellswarm.plans.procedure import ProcedureRunner
from cellswarm.plans.shard import Shard
from cellswarm.problem import Problem
from cellswarm.registry import load_method, plan_method
from cellswarm.scores import CAUSES, CELL, FAILURES, SUMMARY_WIDTH, VALUE, VIOLATION, cause_of, judge

# After this many evaluations that all broke, the objective is at fault, not the points. NaN and inf do not count.
GIVE_UP_AFTER = 100
_ENDLESS = 2**62


class Run:
    """Raises BadInput if the method cannot solve the problem. Holds no cells until `search` is used or set."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.plan = _plan(problem)
        self.tally = Tally(point=np.zeros(problem.space.size))
        self.budget = Budget(None)
        self._search: Any = None
        self.set_stop(problem.job.stop)

    def set_stop(self, stop: Stop) -> None:
        self.problem.job = self.problem.job.model_copy(update={"stop": stop})
        self.stop = stop
        self.target = max(self.problem.least, -math.inf if stop.target is None else self.problem.sign * stop.target)
        self.budget.stated = bool(stop.evaluations or stop.generations or stop.seconds)
        self.budget.evaluations = stop.evaluations if self.budget.stated else self.plan.evaluations
        if isinstance(self._search, ProcedureRunner):
            self._search.extend()

    @property
    def search(self) -> Any:
        """A Shard, a ProcedureRunner, or the shards on Ray."""
        if self._search is None:
            plan = self.plan
            assert isinstance(plan, Cells | Procedure)
            self._search = Shard(self.problem, plan) if isinstance(plan, Cells) else ProcedureRunner(plan, self.budget)
        return self._search

    @search.setter
    def search(self, search: Any) -> None:
        self._search = search

    @property
    def begun(self) -> bool:
        return self._search is not None

    @property
    def evaluations_left(self) -> int:
        return _ENDLESS if self.budget.evaluations is None else self.budget.evaluations - self.tally.nfev

    def stopped(self) -> str | None:
        """The stop that has been reached, if any."""
        tally, stop = self.tally, self.stop
        if tally.score[0, VALUE] <= self.target and tally.score[0, VIOLATION] == 0:
            if not (isinstance(self.plan, Procedure) and self.plan.remeasures):
                return "target"
            recommended = self.search.stepper.recommendation()
            if recommended and recommended[1][VALUE] <= self.target and recommended[1][VIOLATION] == 0:
                return "target"
        if tally.nfev >= GIVE_UP_AFTER and not tally.found and not tally.failures[:2].any():
            return "failures"
        if self.evaluations_left <= 0:
            return "evaluations"
        if stop.generations and tally.nit >= stop.generations:
            return "generations"
        if stop.seconds and tally.seconds >= stop.seconds:
            return "seconds"
        return "converged" if isinstance(self.plan, Procedure) and self.search.ended else None

    def generations_left(self) -> int:
        by_budget = -(-self.evaluations_left // self.plan.count)
        return min(by_budget, (self.stop.generations or _ENDLESS) - self.tally.nit)

    def horizon(self) -> int:
        """How many generations the run is expected to last. It follows the clock only if nothing else ends it."""
        if self.budget.evaluations or self.stop.generations:
            return self.tally.nit + self.generations_left()
        tally = self.tally
        return (
            int(tally.nit * (self.stop.seconds or 0) / tally.seconds) + 1 if tally.seconds and tally.nit else _ENDLESS
        )

    def ask(self) -> Array:
        """The points of this generation, as far as the budget goes; the same until they are told."""
        search = self.search
        if isinstance(search, Shard):
            search.block.horizon[0] = self.horizon()
        return self.plan.coding.points(search.ask()[: self.evaluations_left])

    def tell(self, points: Array, evaluations: Evaluations) -> None:
        told = self.count(self.tally, points, evaluations, len(self.search.ask()))
        self.budget.spent = self.tally.nfev
        self.search.tell(told)

    def count(self, tally: Tally, points: Array, evaluations: Evaluations, asked: int) -> Told:
        """Score a generation of `asked` trials, of which `points` were evaluated, into a tally."""
        responses, problem = evaluations.responses, self.problem
        if evaluations.labels:
            tally.labels = list(evaluations.labels)
        margins = len(tally.labels) + len(problem.constraints.labels)
        if margins:
            responses = np.full((asked, 1 + margins), np.nan)
            responses[: len(points), : evaluations.responses.shape[1]] = evaluations.responses
            problem.constraints.kernel(points, responses[: len(points)], problem.constraints.data, 0, 0, 0)
        scores, summaries = np.empty((asked, 2)), np.empty((1, SUMMARY_WIDTH))
        judge(responses[: len(points)], problem.sign, 0, scores, summaries[0])
        if tally.absorb(summaries):
            best = int(summaries[0, CELL])
            tally.point, tally.margins = points[best].astype(float), responses[best, 1 : 1 + len(tally.labels)].copy()
        if any(summaries[0, FAILURES:].tolist()):
            for row in np.flatnonzero(scores[: len(points), VALUE] == np.inf).tolist():
                tally.keep_sample(CAUSES[cause_of(responses, row)], points[row], evaluations.messages.get(row, ""))
        return Told(scores, responses[:, 1:] if margins else np.empty((asked, 0)))

    def advance(self, generations: int) -> None:
        """Run up to that many generations of a compiled objective, in the fused loop."""
        tally, cells, coding = self.tally, self.plan.count, self.plan.coding
        generations = min(generations, self.generations_left())
        if not tally.found and tally.nfev < GIVE_UP_AFTER:
            generations = min(generations, -((tally.nfev - GIVE_UP_AFTER) // cells))
        trace = self.search.advance(
            Window(tally.nit, generations, self.evaluations_left, cells, self.target, self.horizon())
        )
        before = tally.failures.copy()
        if tally.absorb(trace.summaries):
            tally.point = coding.points(trace.best)[0].astype(float)
        self.budget.spent = tally.nfev
        for cause in sorted(np.flatnonzero(tally.failures > before), key=lambda cause: trace.failed_at[cause]):
            tally.keep_sample(CAUSES[cause], coding.points(trace.failed[cause : cause + 1])[0], "")


def evaluate_compiled(problem: Problem, points: Array, generation: int, first: int = 0) -> Evaluations:
    objective = problem.objective
    assert isinstance(objective, Compiled)
    responses = np.empty((len(points), 1 + len(objective.labels)))
    objective.kernel(points, responses, objective.data, problem.seed, generation, first)
    return Evaluations(responses, objective.labels)


def _plan(problem: Problem) -> Plan:
    method = problem.job.method
    if problem.space.genes:
        return plan_method(problem, method.name, method.model_extra or {})
    load_method(method.name).options.parse(method.model_extra, "method")
    coding = real_coding(problem.space, problem.starts)
    return Procedure(create=lambda budget: _OnlyPoint(), count=1, coding=coding, evaluations=2)


class _OnlyPoint:
    def step(self) -> Generator[Genomes, Told, str]:
        yield np.empty((1, 0))
        return "every variable is fixed"

    def snapshot(self) -> Arrays:
        return {}

    def restore(self, arrays: Arrays) -> None:
        pass

    def recommendation(self) -> None:
        return None
