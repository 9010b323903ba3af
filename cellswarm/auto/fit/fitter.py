"""Descents on the residuals from many starts, and when there have been enough of them."""

import numpy as np

from cellswarm.arrays import Arrays, Genomes
from cellswarm.auto.fit.differences import norm, row_norms
from cellswarm.auto.fit.judging import is_noise, pattern_in
from cellswarm.auto.fit.least_squares import LeastSquares
from cellswarm.auto.fit.restarts import Lead, Restart, restart
from cellswarm.auto.fit.slopes import measure_slopes, usual_cost
from cellswarm.auto.local.constrained import Constrained
from cellswarm.auto.local.descent import End
from cellswarm.auto.local.section import Section
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.state import Stateful

_HEAD_START = 200  # evaluations per gene
_POOR_FIT_WAITS = 6  # descents, times the squared pattern in its residuals, before a poor fit is polished
_LAST_CALL = 20  # evaluations per gene
_SAME_VALUE, _SAME_POOR_VALUE, _EXACT = 1e-4, 0.01, 1e-10
# The evaluations per gene without a better fit, and the rounds that found it again, which together end a run.
_PROOF_IF_NOISE, _PROOF_IF_PATTERN = (80, 3), (200, 6)
_PATIENCE = 120  # evaluations per square of the genes, if too few found it again


class Fitter(Stateful):
    """Descents come in *rounds*. A round begins anywhere, and builds on its own best fit until that stops gaining."""

    saved = (
        *("begun", "polished", "polish_after", "lent"),
        *("round", "lead", "misses"),
        *("record", "record_at", "confirmations", "noise_like"),
    )

    def __init__(self, context: SearchContext, starts: Genomes) -> None:
        self._context, self._memory, self._starts = context, context.calibration, starts
        self._under_way: list[LeastSquares] = []
        self.begun = 0
        """How many descents have begun."""
        self.polished = np.inf
        """The best value, as it was when a descent last had no more to add to it."""
        self.polish_after = len(starts)
        """The best point is left as it is until more descents than this have begun."""
        self.round, self.lead, self.misses = 0, Lead(), 0
        """`misses` counts the round's descents since its lead last gained."""
        self.record, self.record_at, self.confirmations = np.inf, 0, 0
        """The best value when it last fell notably, the evaluations by then, and the rounds that came to it since."""
        self.noise_like = False
        """Whether the best fit uses all its parameters, and its residuals show no pattern."""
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
        context = self._context
        last_call = self.begun > 0 and context.left < self.reserve + _LAST_CALL * context.box.size
        if (self.begun <= self.polish_after and not last_call) or any(each.retraced() for each in self._under_way):
            return False
        return self._unpolished or self._memory.wants_slopes

    @property
    def _unpolished(self) -> bool:
        return bool(self._context.best_score[VALUE] < (1 - 1e-9) * self.polished)

    def finish(self) -> Asking[bool]:
        context, before = self._context, self._context.best_score[VALUE]
        if not self._unpolished:
            return (yield from self.measure())
        descent = LeastSquares(Section(context, context.best), self.reserve)
        end = yield from self._run(descent)
        if context.best_score[VALUE] == before or (descent.retraced() and end is not End.STALLED):
            self.polished = context.best_score[VALUE]
        return self._take_stock()

    def measure(self) -> Asking[bool]:
        yield from measure_slopes(self._context)
        return self._take_stock()

    def explore(self) -> Asking[bool]:
        """A descent from each of the job's starts, then from the best point, and then from restarts."""
        context, number, in_round = self._context, self.begun, self.round
        self.begun += 1
        if number < len(self._starts):
            start = Restart(self._starts[number] / context.box.width)
        elif number == len(self._starts):
            start = Restart(context.best)
        else:
            start = yield from restart(context, self.lead)
        before, section = context.best_score[VALUE], Section(context, start.point)
        descent = LeastSquares(
            section,
            self.reserve,
            final=False,
            horizons=start.horizons,
            residuals=start.residuals,
            rival=self.lead.value,
        )
        end = yield from self._run(descent)
        if descent.jacobian.size:
            if descent.retraced() and (
                descent.values[-1] < (1 - _SAME_POOR_VALUE) * before or self.begun > self.polish_after
            ):
                waits = round(_POOR_FIT_WAITS * pattern_in(descent.residuals) ** 2)
                self.polish_after = self.begun + waits if descent.poor and end is not End.STALLED else len(self._starts)
            if in_round == self.round:
                self._follow(descent)
        return self._take_stock()

    def _follow(self, descent: LeastSquares) -> None:
        """Take the descent's end as the round's lead if it is better, and end a round that has no more to find."""
        context, lead, value = self._context, self.lead, descent.values[-1]
        same = _SAME_POOR_VALUE if descent.poor else _SAME_VALUE
        self.misses = 0 if value + self._rounding() < (1 - same) * lead.value else self.misses + 1
        if value < lead.value:
            lead.point = descent.section.whole(descent.point[None])[0]
            lead.residuals, lead.jacobian, lead.value = descent.residuals, descent.jacobian, value
            if descent.retraced():
                self.noise_like = is_noise(lead.residuals) and not lead.idle_genes(context).any()
        at_best = lead.value <= (1 + same) * context.best_score[VALUE] + self._rounding()
        patience = 2 if at_best and self.noise_like else 2 * context.box.size + 4 + context.workers
        if self.misses >= patience:
            self.round, self.lead, self.misses = self.round + 1, Lead(), 0
            self.confirmations += int(at_best)

    def _run(self, descent: LeastSquares) -> Asking[End]:
        """It knows no constraints, so a descent that does takes over where it ends."""
        context = self._context
        self._under_way.append(descent)
        end = yield from descent.run()
        if context.constrained and descent.retraced() and not self.is_closing():
            yield from Constrained(Section(context, descent.section.whole(descent.point[None])[0])).run()
        self._under_way.remove(descent)
        return end

    def _rounding(self) -> float:
        """Sums of squares below this are those of an exact fit."""
        context = self._context
        return (_EXACT * norm(row_norms(self._memory.jacobian) * context.best[context.box.reals])) ** 2

    def _take_stock(self) -> bool:
        context, genes = self._context, self._context.box.size + 1
        value = context.best_score[VALUE]
        if value + self._rounding() < (1 - _SAME_VALUE) * self.record or context.best_score[VIOLATION] > 0:
            self.record, self.record_at, self.confirmations = value, context.spent, 0
        per_gene, confirmations = _PROOF_IF_NOISE if self.noise_like else _PROOF_IF_PATTERN
        patience = per_gene * genes
        if self.confirmations < confirmations:
            patience = max(patience, (_PATIENCE // 3 if self.noise_like else _PATIENCE) * genes * min(genes, 10))
        waited = context.spent - self.record_at >= max(patience, self.record_at)
        self._memory.converged = waited and not (self._unpolished or self._memory.wants_slopes)
        return True

    def snapshot(self) -> Arrays:
        return super().snapshot() if self._memory.present else {}

    def restore(self, arrays: Arrays) -> None:
        if arrays:
            super().restore(arrays)
