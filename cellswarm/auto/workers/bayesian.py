"""The Gaussian process as a stage beside others. It keeps away from the points that are still open."""

from cellswarm.auto.bayesian import Models, promising_genomes
from cellswarm.auto.opening import modelled_evaluations
from cellswarm.auto.workers.trials import Trials
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.offer import Drawn, Offer
from cellswarm.search.state import Stateful

_MOST_AT_ONCE = 16


class Bayesian(Stateful):
    saved = ("spent",)

    def __init__(self, context: SearchContext, trials: Trials) -> None:
        self._context, self._trials, self._offer = context, trials, Offer(self._draw)
        self._model = Models(context)
        self._at_once = min(1 + context.workers // 3, _MOST_AT_ONCE)
        self.spent = 0

    @property
    def wanted(self) -> bool:
        return self.spent < modelled_evaluations(self._context)

    def step(self) -> Asking[bool]:
        self.spent += max(1, len((yield from self._context.collect(self._offer, self._at_once))))
        return False

    def _draw(self) -> Drawn:
        if self.spent + self._offer.open >= modelled_evaluations(self._context):
            return []
        genomes = promising_genomes(self._context, self._model, self._at_once, self._trials.open_genomes())
        return [(genome, None) for genome in genomes]
