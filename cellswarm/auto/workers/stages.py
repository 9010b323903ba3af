"""Which stages run side by side, on how many tracks, and with which shares of the workers."""

import math
from functools import partial

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.descents import Descents
from cellswarm.auto.local.model_descent import ModelDescent
from cellswarm.auto.opening import first_points
from cellswarm.auto.ring import Ring
from cellswarm.auto.runs import favourite, nearby_run, wide_run
from cellswarm.auto.schedule import Schedule
from cellswarm.auto.workers.axes import Axes
from cellswarm.auto.workers.bayesian import Bayesian
from cellswarm.auto.workers.sampler import FlowingSampler
from cellswarm.auto.workers.track import Track
from cellswarm.auto.workers.trials import Trials
from cellswarm.problem import Problem
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.correlated import Correlated
from cellswarm.search.state import Stateful

WIDE, DESCENTS, NEARBY, RING, MODEL, POLISH, AXES, BAYESIAN = range(8)
# The first four stages never end, and the automaton moves shares among them. The others work only now and then.
_LASTING = RING + 1
_SHARES = {
    "real": [0.7, 0.14, 0.1, 0.06, 14, 1, 60, 0.7],
    "many reals": [0.7, 0.14, 0.1, 0.06, 14, 14, 60, 0.7],
    "mixed": [0.25, 0.3, 0.1, 0.35, 4, 2, 30, 2],
    "noisy": [0.7, 0, 0, 0, 0, 0, 0, 2],
    "noisy choices": [0.7, 0, 0, 0.3, 0, 0, 0, 2],
}
_CONSTRAINED_COSTS = {WIDE: 2.3, DESCENTS: 0.3, RING: 0.6, POLISH: 0.07}  # only the first result shows constraints
_MANY_REALS = 16  # from here on, a model needs so many points that finite differences keep up with it
_DELAYS = [0, 60, 60, 300]  # of the lasting stages, in evaluations per real gene
_WIDE_CELLS, _NEARBY_CELLS, _MOST_NEARBY_CELLS = 0.5, 0.2, 32  # at least, per worker
_LEAST_TRUST, _DISTRUST = 0.15, 2.5  # the model's share is multiplied by its trust to this power
_OPEN_GENERATIONS = 2.0  # beyond this, a run's results come too late to teach it much
_WORKERS_PER_DESCENT, _MOST_DESCENTS = 6, 64


class Stages(Stateful):
    saved = ("wide", "nearby", "ring", "descents", "model", "axes", "bayesian", "schedule", "opened")

    def __init__(self, problem: Problem, context: SearchContext, trials: Trials) -> None:
        self._context, workers = context, context.workers
        self._kind, self.first_points = _kind_of_job(context), first_points(context)
        wide_cells, nearby_cells = round(_WIDE_CELLS * workers), min(round(_NEARBY_CELLS * workers), _MOST_NEARBY_CELLS)
        self.wide = Correlated(context, partial(wide_run, least=wide_cells), FlowingSampler(context))
        self.nearby = Correlated(context, partial(nearby_run, least=nearby_cells), FlowingSampler(context))
        self.ring, self.descents = Ring(problem, context), Descents(context, self.nearby)
        self.model, self.axes, self.bayesian = ModelDescent(context), Axes(context), Bayesian(context, trials)
        self.schedule = Schedule(np.array(_SHARES[self._kind], float))
        if self._kind in ("real", "many reals"):
            self.schedule.debts[:_LASTING] += np.array(_DELAYS) * context.box.size
        self.opened = self._kind != "many reals"
        """False while the first descent is due, which gives up at once on a rugged function."""
        self.sum_test = Track(context, self.axes.test, lambda: not self.axes.tested)
        descents = min(math.ceil(workers / _WORKERS_PER_DESCENT), _MOST_DESCENTS)
        self.tracks = [
            [Track(context, self.wide.step, breadth=partial(_breadth, self.wide))],
            [Track(context, self.descents.step) for _ in range(descents)],
            [Track(context, self.nearby.step, breadth=partial(_breadth, self.nearby))],
            [Track(context, self.ring.step)],
            [Track(context, self.model.step, lambda: self.model.wanted, lambda: self.model.breadth)],
            [Track(context, self._polish, self._wants_polish)],
            [Track(context, self.axes.step, lambda: self.axes.wanted, lambda: self.axes.breadth)],
            [Track(context, self.bayesian.step, lambda: self.bayesian.wanted)],
        ]

    def cost(self, stage: int) -> float:
        """What an evaluation counts for in the schedule. The dearer they are, the fewer a stage gets."""
        if stage == MODEL:
            return max(self.model.trust, _LEAST_TRUST) ** -_DISTRUST
        return _CONSTRAINED_COSTS.get(stage, 1.0) if self._context.constrained and self._kind == "real" else 1.0

    def judge(self, stage: int, track: Track) -> None:
        """At the end of a spell, reward a lasting stage if it has moved the best point elsewhere."""
        if stage in (MODEL, POLISH):  # where there are many minima, polishing each new one is worth less and less
            self.schedule.note(stage, futile=True)
        elif stage < _LASTING and track.moved_best:
            self.schedule.reward(stage, among=_LASTING)
        elif stage in (DESCENTS, NEARBY):
            self.schedule.note(stage, futile=(self.descents if stage == DESCENTS else self.nearby).futile)

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return favourite(self.wide)

    def _wants_polish(self) -> bool:
        """Where the model serves, a descent by finite differences waits until the model has no more to add."""
        beside_model = self._kind != "real" or self._context.constrained
        return self.descents.unpolished and (beside_model or not self.model.wanted)

    def _polish(self) -> Asking[bool]:
        yield from self.descents.polish() if self.opened else self.descents.open()
        self.opened = True
        return True


def _kind_of_job(context: SearchContext) -> str:
    if context.noisy:
        return "noisy choices" if context.box.unordered.any() else "noisy"
    if len(context.box.discrete) or context.box.has_sparse_shares:
        return "mixed"
    return "real" if context.box.size < _MANY_REALS else "many reals"


def _breadth(runs: Correlated) -> float:
    return _OPEN_GENERATIONS * max(runs.cells, 1)
