"""A run's state from generation to generation, whoever evaluates and wherever its cells live."""

import math
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from cellswarm.arrays import Array, Floats, Genomes, Ints
from cellswarm.engine.state import planning
from cellswarm.engine.state.growth import next_settling
from cellswarm.engine.state.known import KnownPoints, assumed_labels, first_growth, known_of, merged
from cellswarm.engine.state.repair import Functions, repair_for
from cellswarm.engine.state.scoring import Scored, Traced, feasible_cells
from cellswarm.engine.state.tally import Tally
from cellswarm.job import Stop
from cellswarm.method import Budget, Cells, Procedure, Stream, Told
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.objectives.several import check_stop
from cellswarm.plans.fused_loop import Window
from cellswarm.plans.procedure import ProcedureRunner
from cellswarm.plans.search import Fused, Search, Stepwise
from cellswarm.plans.shard import Shard
from cellswarm.plans.stream import StreamRunner
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.scores import VALUE, VIOLATION, reaches

# After this many evaluations that all broke, the objective is at fault, not the points. NaN and inf do not count.
GIVE_UP_AFTER = 100
_MOST_FREE_GENERATIONS = 1000  # in a row, all of whose points were known
NO_FEASIBLE_POINT = "found no feasible point to try: the constraints on the variables may contradict each other"
_ENDLESS = 2**62
_reaches = reaches.py_func


@dataclass
class Bookmark:
    """How a run's search and tally line up with its log of trials. A checkpoint keeps it."""

    position: int = 0
    """The tally has counted the log up to here."""
    search_position: int = 0
    """Where a search without a barrier took its snapshot."""
    next_id: int = 0
    free: int = 0
    """How many points were asked for again, and answered from the known trials."""
    stale: bool = False
    """The search no longer fits the trials. It starts afresh, with them as known trials."""
    restart_nit: int = 0
    restart_nfev: int = 0
    retry_nfev: int = 0
    """Where a run that had given up was resumed."""
    ended: str | None = None
    """Why the run is over, where its search cannot say so."""
    recommended: list[list[float]] = field(default_factory=list)
    """The point and the score that a search recommended before it went stale."""
    noise: float = 0.0
    """By how much two results at one point differed. If they did, the run goes on as a `noisy` job."""
    unmatched_ids: list[int] = field(default_factory=lambda: [0, 0])
    """A range of ids that format 1 may have handed out, and whose points are not known."""


class Run:
    """Raises BadInput if the method cannot solve the problem. Holds no cells until it has begun."""

    def __init__(self, problem: Problem, kept_constraints: Functions | None = None) -> None:
        """`kept_constraints` are a caller's functions that no evaluated point may break."""
        self.repair = repair_for(problem, kept_constraints)
        problem.repairs = self.repair is not None
        self.problem, self.mark, self.budget, self.stop = problem, Bookmark(), Budget(None), problem.job.stop
        self.search: Search | None = None
        self.open: dict[int, Floats] = {}
        """The trials that were handed out, are not yet told, and belong to no generation."""
        self.notes: list[str] = []
        self.recovered = problem.no_known()
        """The run's own trials, as they were when its search last started afresh."""
        self.tally = self.first_tally(assumed_labels(problem), labelled=isinstance(problem.objective, Compiled))
        self.replan()

    def first_tally(self, labels: list[str], *, labelled: bool) -> Tally:
        """The tally before any evaluation. Its best point is that of the known trials."""
        tally = Tally(point=np.zeros(self.problem.space.size), labels=labels, labelled=labelled)
        known, best = known_of(self.problem, labels)
        if best:
            tally.score[0] = known.scores[0, :2]
            tally.set_best(best)
        if self.problem.objective.names:
            tally.growth = first_growth(self.problem, labels)
        return tally

    def replan(self) -> None:
        """Plan the search as it last started: from the user's known trials, and from those recovered."""
        problem = self.problem
        if self.mark.noise:
            problem.job = problem.job.model_copy(update={"noisy": True})
        if problem.earlier or self.mark.restart_nfev:
            problem.known = merged(known_of(problem, self.tally.labels)[0], self.recovered, problem.job.noisy)
        # With the first seed, a search that starts afresh would retrace its steps.
        problem.seed = ((problem.job.seed or 0) + self.mark.restart_nfev) % 2**63
        self.plan, self.known_points, self.search = planning.plan_for(problem), KnownPoints(problem), None
        self.set_stop(self.stop)

    def restart(self, recovered: Known) -> None:
        mark, self.recovered = self.mark, recovered
        mark.restart_nit, mark.restart_nfev = self.tally.nit, self.tally.nfev
        mark.stale, mark.ended, mark.recommended, mark.search_position = False, None, [], mark.position
        self.replan()

    def set_stop(self, stop: Stop) -> None:
        check_stop(self.problem.job, stop)
        self.problem.job = self.problem.job.model_copy(update={"stop": stop})
        self.stop = stop
        self.target = max(self.problem.least, -math.inf if stop.target is None else self.problem.sign * stop.target)
        self.budget.stated = bool(stop.evaluations or stop.generations or stop.seconds)
        self.limit = stop.evaluations if self.budget.stated else self.plan.evaluations
        """The most evaluations of the run."""
        if isinstance(self.plan, Stream) and stop.generations:
            self.limit = min(self.limit or _ENDLESS, stop.generations * self.plan.count)
        self._update_budget()
        if self.search:
            self.search.extend()

    def _update_budget(self) -> None:
        """A search counts the points that it asked for, whether they were paid for or known."""
        self.budget.spent = self.tally.nfev + self.mark.free
        self.budget.evaluations = self.limit and self.limit + self.mark.free

    def begin(self) -> Search:
        """The search. Unless shards hold it already, it is made here, in this process."""
        if self.search is None:
            plan = self.plan
            self._update_budget()
            if isinstance(plan, Cells):
                self.search = Shard(self.problem, plan)
            elif isinstance(plan, Procedure):
                self.search = ProcedureRunner(plan, self.budget)
            else:
                self.search = StreamRunner(plan, self.budget, self.problem.known.margins.shape[1])
        return self.search

    @property
    def generation(self) -> int:
        """The search's own count, from where it last started."""
        return self.tally.nit - self.mark.restart_nit

    @property
    def evaluations_left(self) -> int:
        return _ENDLESS if self.limit is None else self.limit - self.tally.nfev

    @property
    def ended(self) -> str | None:
        if self.repair and not self.repair.possible:
            return NO_FEASIBLE_POINT
        return self.mark.ended or (self.search.ended if self.search else None)

    def recommendation(self) -> tuple[Floats, Floats] | None:
        """A point to report instead of the best one seen, and its score, which its margins may follow."""
        if self.mark.recommended:
            return np.array(self.mark.recommended[0]), np.array(self.mark.recommended[1])
        if not (self.search and (recommended := self.search.recommendation())):
            return None
        points = self.plan.coding.points(recommended[0][None].copy()).astype(float)
        if not self.repair or self.repair.holds(points)[0]:
            return points[0], recommended[1]
        score = self.repair.rescored(points[0], recommended[1], self._all_labels)
        return None if score is None else (self.repaired(points)[0], score)

    @property
    def _all_labels(self) -> list[str]:
        return [*self.tally.labels, *self.problem.constraints.labels]

    def _points(self, genomes: Genomes) -> Array:
        return self.repaired(self.plan.coding.points(genomes))

    def repaired(self, points: Array) -> Array:
        """What is evaluated when the search asks for these points."""
        return self.repair.repaired(points) if self.repair else points

    def as_asked(self, asked: Array, told: Told) -> Told:
        """What the search is told of these points, given the results of their repairs."""
        if not self.repair:
            return told
        return self.repair.as_asked(
            asked, told, self._all_labels, self.problem.weights.of_margins(len(self.tally.labels))
        )

    def stopped(self) -> str | None:
        """The stop that has been reached, if any."""
        tally, stop = self.tally, self.stop
        if tally.score[0, VALUE] <= self.target and self._on_target() and not self._measuring():
            return "target"
        if tally.nfev >= self.mark.retry_nfev + GIVE_UP_AFTER and not tally.found and not tally.failures[:2].any():
            return "failures"
        if self.evaluations_left <= 0:
            by_generations = isinstance(self.plan, Stream) and stop.generations and self.limit != stop.evaluations
            return "generations" if by_generations else "evaluations"
        if stop.generations and tally.nit >= stop.generations:
            return "generations"
        if stop.seconds and tally.seconds >= stop.seconds:
            return "seconds"
        if stop.patience and self.patience_left() <= 0:
            return "patience"
        return "converged" if self.ended and not self.open else None

    def patience_left(self) -> int:
        """In evaluations. The history ends with the evaluation that last improved the best point."""
        tally = self.tally
        if not self.stop.patience:
            return _ENDLESS
        if tally.growth and tally.score[0, VIOLATION] == 0:
            return tally.growth.grown_at + self.stop.patience - tally.growth.sifted
        return int(tally.history[:, 0].max()) + self.stop.patience - tally.nfev

    def _measuring(self) -> bool:
        """A fit goes past its target for the few evaluations that its standard errors need, if its stops allow."""
        tally, stop, calibration = self.tally, self.stop, self.search and self.search.calibration
        out_of_time = stop.seconds and tally.seconds >= stop.seconds
        return bool(
            calibration and calibration.wants_slopes and self.generations_left() > 0 and not (out_of_time or self.ended)
        )

    def _on_target(self) -> bool:
        score = self.tally.score[0]
        if self.mark.noise or (not isinstance(self.plan, Cells) and self.plan.remeasures):
            recommended = self.recommendation()
            score = recommended[1] if recommended else np.full(2, np.inf)
        # Until the objective has answered, a known trial may break a constraint that it does not list.
        return self.tally.labelled and bool(_reaches(score[VIOLATION], score[VALUE], self.target))

    def generations_left(self) -> int:
        return min(-(-self.evaluations_left // self.plan.count), self.generations_allowed())

    def generations_allowed(self) -> int:
        return (self.stop.generations or _ENDLESS) - self.tally.nit

    def horizon(self) -> int:
        """How many generations the search is expected to last. It follows the clock only if nothing else ends it."""
        if self.limit or self.stop.generations:
            return self.generation + self.generations_left()
        tally = self.tally
        if not (tally.seconds and self.generation):
            return _ENDLESS
        return int(self.generation * (self.stop.seconds or 0) / tally.seconds) + 1

    def ask(self) -> Array:
        """The points of this generation that must be paid for, as far as the budget goes; the same until told."""
        search = cast(Stepwise, self.search or self.begin())
        for _ in range(_MOST_FREE_GENERATIONS):
            if self.ended or self.generations_left() <= 0:
                break
            genomes = search.ask(self.horizon())
            self._asked = genomes
            if not self.known_points:
                return self._points(genomes[: self.evaluations_left])
            points = self.known_points.unknown_among(self._points(genomes), self.evaluations_left)
            if len(points):
                return points
            self.tell(points, Evaluations(np.empty((0, 1 + len(self.tally.labels))), tuple(self.tally.labels)))
        else:
            self.mark.ended = "the method proposes only points that are already known"
        return np.empty((0, self.problem.space.size))

    def tell(self, points: Array, evaluations: Evaluations, ids: Ints | None = None) -> bool:
        """Finish the generation that was asked for. Returns whether it improved the best."""
        scored = Scored(self.problem, points, evaluations, ids)
        self.problem.weights, improved = scored.weights, self.tally.add(scored)
        told, residuals = Told(scored.scores, scored.responses[:, 1:]), evaluations.residuals
        if self.known_points:
            residuals = self.known_points.by_asked_row(residuals)
            told = self.known_points.completed(points, told)
            self.mark.free += len(told.scores) - len(points)
        if self.repair:
            told = self.as_asked(self.plan.coding.points(self._asked[: len(told.scores)]), told)
        if cut := len(self._asked) - len(told.scores):
            scores = np.full((cut, told.scores.shape[1]), np.inf)
            margins = np.full((cut, told.margins.shape[1]), np.nan)
            told = Told(np.vstack([told.scores, scores]), np.vstack([told.margins, margins]))
        self._update_budget()
        if residuals and isinstance(self.search, ProcedureRunner):
            self.search.tell(told, residuals=residuals)
        else:
            cast(Stepwise, self.search).tell(told)
        return improved

    def advance(self, generations: int) -> None:
        """Run up to that many generations of a compiled objective, in the fused loop."""
        tally, cells = self.tally, self.plan.count
        generations = min(generations, self.generations_left(), -(-self.patience_left() // cells))
        before_giving_up = self.mark.retry_nfev + GIVE_UP_AFTER - tally.nfev
        if not tally.found and before_giving_up > 0:
            generations = min(generations, math.ceil(before_giving_up / cells))
        if tally.growth:
            generations = min(generations, next_settling(self.generation) - self.generation)
        window = Window(self.generation, generations, self.evaluations_left, cells, self.target, self.horizon())
        tally.add(Traced(cast(Fused, self.begin()).advance(window), self.plan.coding))
        if tally.growth:
            cells_now = feasible_cells(self.problem, self.plan, self.begin())
            tally.growth = tally.growth.with_cells(cells_now, self.generation, tally.nfev, tally.nit)
