"""A fit on many workers: descents side by side, each with its Jacobian's columns under way at once."""

from cellswarm.arrays import Floats
from cellswarm.auto.fit.fitter import Fitter
from cellswarm.auto.workers.track import Track
from cellswarm.auto.workers.trials import Trials, Waiter
from cellswarm.search.context import Asking, SearchContext

_MOST_DESCENTS = 128


class FitTracks:
    """Earlier tracks are served first, so later ones only use workers that would be idle."""

    def __init__(self, context: SearchContext, trials: Trials, fitter: Fitter) -> None:
        self._memory, self._trials, self._fitter = context.calibration, trials, fitter
        self.closing = self._drained = False
        self._finishing = Track(context, self._finish, self._wants_finish)
        descents = [Track(context, fitter.explore) for _ in range(min(context.workers, _MOST_DESCENTS))]
        self.tracks = [self._finishing, *descents]

    def is_closing(self, proposed: int) -> bool:
        """Whether the rest of the run belongs to the slopes. The budget does not yet show the points just proposed."""
        self.closing = self._fitter.is_closing(proposed)
        return self.closing

    def is_done(self) -> bool:
        """Whether the slopes are known, and no trial of a descent is left that could move the best point."""
        self._drained = self._drained or not self._trials.open
        return self._drained and not self._memory.wants_slopes

    def next_point(self) -> tuple[Floats, Waiter] | None:
        tracks = self.tracks[:1] if self.closing else self.tracks
        return next(filter(None, (track.next_point(self._trials) for track in tracks)), None)

    def _wants_finish(self) -> bool:
        """The last measurement waits for the open trials, since any of them may move the best point."""
        return self._memory.wants_slopes and not self._trials.open if self.closing else self._fitter.unfinished

    def _finish(self) -> Asking[bool]:
        return self._fitter.measure() if self.closing else self._fitter.finish()
