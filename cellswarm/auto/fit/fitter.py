"""Descents on the residuals from many starts, and when there have been enough of them."""

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.auto.fit.slopes import measure_slopes, usual_cost
from cellswarm.auto.local.constrained import Constrained
from cellswarm.auto.local.descent import End
from cellswarm.auto.local.least_squares import SETTLED, LeastSquares
from cellswarm.auto.local.section import Section
from cellswarm.auto.starts import draw_starts
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.context import Asking, SearchContext, ranking
from cellswarm.search.state import Stateful

_HEAD_START = 200  # evaluations per gene
_SAME_VALUE = 1e-6
_PATIENCE = 500  # evaluations per gene, without a better fit


class Fitter(Stateful):
    saved = ("begun", "polished", "record", "record_at", "lent")

    def __init__(self, context: SearchContext, starts: Genomes) -> None:
        self._context, self._memory, self._starts = context, context.calibration, starts
        self._under_way: list[LeastSquares] = []
        self.begun = 0
        """How many descents have begun."""
        self.polished = np.inf
        """The best value, as it was when a descent last had no more to add to it."""
        self.record, self.record_at = np.inf, 0
        """The best value when it last fell notably, and the evaluations made by then."""
        self.lent = 0
        """The evaluations that stages which read no residuals have made."""

    @property
    def reserve(self) -> int:
        """The end of the budget is kept for the slopes, unless it is too small for that."""
        context, cost = self._context, usual_cost(self._context)
        return 0 if self._memory.formula or context.spent + context.left < 3 * cost else cost

    def is_closing(self, proposed: int = 0) -> bool:
        """Whether the run is about to end, after that many more points, so that only the slopes matter."""
        memory, context = self._memory, self._context
        out_of_budget = self.reserve and 0 < context.left - proposed <= self.reserve + len(context.box.reals)
        return bool(out_of_budget or (memory.at_target and memory.wants_slopes))

    @property
    def lends(self) -> bool:
        """Whether it is the turn of the stages that read no residuals. They help where those are not smooth."""
        context, genes = self._context, self._context.box.size
        if context.constrained or len(context.box.discrete):  # descents on residuals see neither
            share, head_start = 0.5, 0
        else:
            share, head_start = 0.1, _HEAD_START * genes
        leaves_the_reserve = context.left > 20 * self.reserve
        return leaves_the_reserve and self.begun > 0 and self.lent < share * (context.spent - head_start)

    @property
    def unfinished(self) -> bool:
        """Whether the best point wants a descent or its slopes."""
        if self.begun <= len(self._starts) or any(descent.retraced() for descent in self._under_way):
            return False
        return self._unpolished or self._memory.wants_slopes

    @property
    def _unpolished(self) -> bool:
        return bool(self._context.best_score[VALUE] < (1 - 1e-9) * self.polished)

    def finish(self) -> Asking[bool]:
        if not self._unpolished:
            return (yield from self.measure())
        yield from self._descend(self._context.best)
        return self._take_stock()

    def measure(self) -> Asking[bool]:
        yield from measure_slopes(self._context)
        return self._take_stock()

    def explore(self) -> Asking[bool]:
        """A descent from each of the job's starts, then from the best point, and then from anywhere."""
        context, number = self._context, self.begun
        self.begun += 1
        if number < len(self._starts):
            start = self._starts[number] / context.box.width
        elif number == len(self._starts):
            start = context.best
        else:
            starts = draw_starts(context, fit=True)
            self._memory.announce(context.box.genomes(starts))
            start = starts[ranking((yield from context.evaluate(starts)))[0]]
            self._memory.take(context.box.genomes(starts))
        yield from self._descend(start)
        return self._take_stock()

    def _descend(self, start: Floats) -> Asking[None]:
        context, before = self._context, self._context.best_score[VALUE]
        from_best = np.array_equal(start, context.best)
        descent = LeastSquares(Section(context, start), SETTLED, self.reserve)
        self._under_way.append(descent)
        end = yield from descent.run()
        self._under_way.remove(descent)
        if context.constrained and descent.retraced() and not self.is_closing():
            yield from Constrained(Section(context, descent.section.whole(descent.point[None])[0])).run()
        value = context.best_score[VALUE]
        if (descent.retraced() and end is not End.STALLED) or (value == before and from_best):
            self.polished = value

    def _take_stock(self) -> bool:
        context = self._context
        if context.best_score[VALUE] < (1 - _SAME_VALUE) * self.record or context.best_score[VIOLATION] > 0:
            self.record, self.record_at = context.best_score[VALUE], context.spent
        patience = max(_PATIENCE * (context.box.size + 1), self.record_at)
        self._memory.converged = not self.unfinished and context.spent - self.record_at >= patience
        return True

    def snapshot(self) -> Arrays:
        return super().snapshot() if self._memory.present else {}

    def restore(self, arrays: Arrays) -> None:
        if arrays:
            super().restore(arrays)
