"""Local searches as a stage of `auto`: which kind, and from where."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.fit.least_squares import LeastSquares
from cellswarm.auto.local import mixtures
from cellswarm.auto.local.cliffs import fence_off_cliffs
from cellswarm.auto.local.constrained import Constrained
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.quasi_newton import QuasiNewton
from cellswarm.auto.local.section import Section
from cellswarm.auto.local.trust.allowance import Allowance
from cellswarm.auto.local.trust.descent import TrustRegion
from cellswarm.auto.starts import draw_starts, spans_decades
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import ranking
from cellswarm.search.context import Asking, SearchContext, score_of
from cellswarm.search.correlated import Beginning, Correlated
from cellswarm.search.gaussian import default_cells
from cellswarm.search.state import Stateful

_MOST_CONSTRAINED = 200  # real genes; a step of the constrained descent costs their cube
_LONG, _SHORT = 0.3, 0.01  # first steps
_FALLEN = 0.03  # a value that has fallen to this share of itself may have a smaller error
_OPENING_PER_GENE, _FRUITLESS = 300, 8  # evaluations; descents in a row
_FRUITLESS_ON_MODELS = 30
_ABOVE_ERRORS = 10  # steps of a finite difference
_NEIGHBOURS, _DESCENDED_NEIGHBOURS = 200, 6


class Descents(Stateful):
    """A descent follows models while their allowance lasts, and finite differences after that.

    Where it stalls at the best point, `nearby` takes over.
    """

    saved = ("futile", "polished", "settled", "allowance")

    def __init__(self, context: SearchContext, nearby: Correlated) -> None:
        self._context, self._nearby, self.allowance = context, nearby, Allowance(context)
        self.futile = False
        self.polished = np.full(2, np.inf)
        """The best score, as it was when a descent last had no more to add to it."""
        self.settled = np.full(len(context.box.pattern(context.best)), np.nan)
        """The last pattern whose neighbours were all found worse."""

    @property
    def unpolished(self) -> bool:
        return score_of(self._context.best_score) < score_of(self.polished)

    def step(self) -> Asking[bool]:
        """A descent from anywhere, or from a hop away from the best point."""
        context = self._context
        on_models = context.constrained and self.allowance.for_one_descent()
        starts = context.box.uniform(context.rng, 1) if on_models else draw_starts(context)
        outcomes = yield from context.evaluate(starts)
        self.futile = not (yield from self._descend(starts[ranking(outcomes)[0]], _LONG))
        return True

    def scout(self) -> Asking[None]:
        """The probes along the axes and a few steps on models, which settle a plane or a round bowl."""
        context = self._context
        yield from TrustRegion(Section(context, context.best), _LONG, context.box.size + 4).run()

    def open(self) -> Asking[None]:
        yield from self._descend(self._context.best, _LONG)

    def open_widely(self) -> Asking[None]:
        """Fresh descents find a feasible region's corners, or a narrow basin, sooner than any sampler does."""
        context, fruitless = self._context, 0
        end = context.spent + min(_OPENING_PER_GENE * context.box.size, context.left // 2)
        while context.spent < end and 0 < len(context.box.reals) <= _MOST_CONSTRAINED:
            if fruitless >= (_FRUITLESS_ON_MODELS if self.allowance.for_one_descent() else _FRUITLESS):
                return
            before = context.best
            yield from self.step()
            fruitless = fruitless + 1 if context.is_at_best(before) else 0

    def polish(self) -> Asking[None]:
        """Descend from the best point, and from its discrete neighbours for as long as that gains."""
        context, box = self._context, self._context.box
        begun_at = context.best_score
        if np.isnan(self.settled).all() and mixtures.is_worth_surveying(context):
            for genome in (yield from mixtures.survey(context, _DESCENDED_NEIGHBOURS)):
                yield from self._descend(genome / box.width, _SHORT)
        yield from self._descend(context.best, _SHORT)
        while (box.pattern(context.best) != self.settled).any():
            self.settled = box.pattern(context.best)
            yield from self._try_neighbours()
        self.polished = context.best_score if context.holds_best else begun_at

    def _descend(self, start: Floats, reach: float) -> Asking[bool]:
        """Returns whether it was worth making: it got going, and did not just lead back to the best."""
        context, reals = self._context, len(self._context.box.reals)
        if not reals or (context.constrained and reals > _MOST_CONSTRAINED):
            return False
        section, led = Section(context, start), False
        if allowed := self.allowance.for_one_descent():
            trust_region, before = TrustRegion(section, reach, allowed), context.spent
            end = yield from trust_region.run()
            self.allowance.spent += context.spent - before
            led, section.start = trust_region.leads(), trust_region.point
            if not _needs_differences(trust_region, end, reach):
                return led or not trust_region.retraced()
            reach = reach if end is End.UNFINISHED else _SHORT
        descent = self._descent(section, reach)
        end = yield from descent.run()
        while (yield from self._finds_hindrance(descent, end)):
            end = yield from descent.again()
        if not (led or descent.leads()):
            return not (descent.retraced() or end is End.RUGGED)
        if not (len(context.box.discrete) or context.box.has_sparse_shares):
            self.polished = context.best_score
            if end is End.STALLED and descent.stride > 1e-9:
                self._nearby.begin(Beginning(default_cells(reals), context.best, _spread_after(descent)))
        return True

    def _finds_hindrance(self, descent: Descent, end: End) -> Asking[bool]:
        """Whether errors in the responses, or a cliff, have stopped the descent. It can then go on."""
        context, section, point, outcome = self._context, descent.section, descent.point, descent.outcome
        if self._doubts_errors(descent, end) and (yield from section.measure_errors(point, outcome)):
            return True
        # Without constraints, the nearby runs find their way along a cliff.
        stuck = end is End.STALLED and context.constrained and not context.repairs and _may_lead(descent)
        return stuck and (yield from fence_off_cliffs(section, point, outcome[VALUE]))

    def _doubts_errors(self, descent: Descent, end: End) -> bool:
        """Whether the descent may have ended only because its steps do not suit the responses' errors."""
        exactness = self._context.exactness
        if isinstance(descent, LeastSquares) or end is End.HOPELESS:  # a fit measures its residuals' errors itself
            return False
        if not len(exactness.measured):
            return end is not End.CONVERGED
        moved = np.abs(descent.section.whole(descent.point[None]) - exactness.measured_at).max() > _SHORT
        fallen = abs(descent.outcome[VALUE]) < _FALLEN * abs(exactness.measured_value)
        return bool(exactness.measured.any() and descent.leads() and (moved or fallen))

    def _descent(self, section: Section, reach: float) -> Descent:
        if self._context.constrained:
            return Constrained(section)
        if self._context.calibration.present:
            return LeastSquares(section)
        # Across decades, a long first step looks rugged even on a smooth function.
        return QuasiNewton(section, reach, wary=reach == _LONG and not spans_decades(self._context))

    def _try_neighbours(self) -> Asking[None]:
        """Each discrete gene one value up and down, and each exchange of shares. The real genes may have to follow."""
        context, box = self._context, self._context.box
        count, centre = len(box.discrete), box.genomes(context.best[None])
        moves = context.rng.permutation(2 * count)[:_NEIGHBOURS]
        genomes = centre.repeat(len(moves), axis=0)
        levels = box.levels_of(genomes)
        levels[np.arange(len(moves)), moves % count] += np.where(moves < count, 1, -1)
        genomes = np.vstack([box.at_levels(genomes, levels), box.exchanges(context.rng, centre[0], _NEIGHBOURS)])
        genomes = genomes[(genomes != centre).any(axis=1)]
        outcomes = yield from context.evaluate_genomes(genomes)
        for genome in genomes[ranking(outcomes)[:_DESCENDED_NEIGHBOURS]]:
            yield from self._descend(genome / box.width, _SHORT)
            if (box.pattern(context.best) != self.settled).any():
                return


def _spread_after(descent: Descent) -> float:
    """For a run that takes over. Where values are inexact, it must be wide enough for their differences to show."""
    section, spread = descent.section, descent.stride / len(descent.point) ** 0.5
    if not section.context.exactness.errors(descent.outcome).any():
        return spread
    return max(spread, _ABOVE_ERRORS * float(np.abs(section.axis_steps(descent.point, descent.outcome)).max()))


def _may_lead(descent: Descent) -> bool:
    """Whether it has found the best point, or only a broken constraint keeps its point from being that."""
    best, outcome = descent.section.context.best_score, descent.outcome
    return descent.leads() or bool(outcome[VIOLATION] > 0 and (outcome[VALUE] < best[VALUE] or best[VIOLATION] > 0))


def _needs_differences(descent: TrustRegion, end: End, reach: float) -> bool:
    """Under constraints the last digits wait for a polish, since another descent may well find a better place."""
    if not descent.section.context.constrained:
        return end is End.UNFINISHED or (end is not End.HOPELESS and descent.leads())
    if end is End.HOPELESS or (end is End.CONVERGED and reach == _LONG):
        return False
    return _may_lead(descent) or (reach == _SHORT and descent.retraced())
