"""One stage at a time on a job that may turn out to be a fit."""

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.fit.fitter import Fitter
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.state import Stateful
from cellswarm.search.stepper import Strategy


class FitFirst(Stateful):
    """A `Strategy`. On a fit, the general one gets a share of the budget, in case the residuals are not smooth."""

    saved = ("general", "fitter")
    stored_as = {"general": ""}

    def __init__(self, context: SearchContext, general: Strategy, starts: Genomes) -> None:
        self._context, self.general, self.fitter = context, general, Fitter(context, starts)

    @property
    def first_points(self) -> int:
        return self.general.first_points

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return self.general.recommendation()

    def _until_residuals_come(self) -> Asking[bool]:
        """A step of the general strategy. After known trials, its first evaluations are the first of the run."""
        steps, told = self.general.step(), None
        while True:
            try:
                batch = steps.send(told)
            except StopIteration as end:
                return bool(end.value)
            if self._context.calibration.present:
                return False
            told = yield batch

    def step(self) -> Asking[bool]:
        context, fitter = self._context, self.fitter
        if not context.calibration.present:
            return (yield from self._until_residuals_come())
        if fitter.is_closing():
            if context.calibration.wants_slopes:
                return (yield from fitter.measure())
            yield from context.explore(context.left)  # a descent might end where no slopes are known
            return False
        if fitter.unfinished:
            return (yield from fitter.finish())
        if not fitter.lends:
            return (yield from fitter.explore())
        before = context.spent
        yield from self.general.step()
        fitter.lent += max(1, context.spent - before)
        return False
