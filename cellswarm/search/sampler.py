"""One generation of the correlated automata: drawn, evaluated and ranked."""

from typing import NamedTuple, Protocol

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.search.archive import MARGINS, ranking
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.gaussian import Gaussian
from cellswarm.search.state import Stateful


class Generation(NamedTuple):
    draws: Floats
    """Best first."""
    leader: Floats
    """The best point."""
    scores: Floats
    """Those that were measured, best first."""


class Sampler(Protocol):
    """It is Stateful."""

    def generation(self, gaussian: Gaussian, cells: int) -> Asking[Generation]: ...

    def forget(self) -> None:
        """Called when a new run begins."""

    def foresees_no_gain(self, scores: Floats, *, futile: bool) -> bool:
        """Whether a run with these latest scores may end at once. It is `futile` if it is back at the best point."""


class PlainSampler(Stateful):
    """Evaluates every trial."""

    def __init__(self, context: SearchContext) -> None:
        self._context = context

    def generation(self, gaussian: Gaussian, cells: int) -> Asking[Generation]:
        context = self._context
        draws = context.rng.standard_normal((cells, context.box.size))
        points = gaussian.points(draws)
        inside = context.box.clipped(points)
        order, scores = yield from measure(context, inside)
        return Generation(draws.take(drawn_inward(order, points - inside), axis=0), inside[order[0]], scores)

    def forget(self) -> None:
        pass

    def foresees_no_gain(self, scores: Floats, *, futile: bool) -> bool:
        return False


def measure(context: SearchContext, points: Floats) -> Asking[tuple[Ints, Floats]]:
    """The points' order and their scores, both best first."""
    outcomes = yield from context.evaluate(points)
    order = ranking(outcomes)
    return order, outcomes.take(order, axis=0)[:, :MARGINS]


def drawn_inward(order: Ints, excess: Floats) -> Ints:
    """A trial outside the box is evaluated on its side, and set back in the order by how far out it was."""
    if not np.count_nonzero(excess):
        return order
    distances = np.vecdot(excess, excess)[order]
    setback = np.sort(distances).searchsorted(distances) + (1 - len(order) + np.count_nonzero(distances))
    return order[(np.arange(len(order)) + np.where(distances, 0.6 * setback, 0.0)).argsort(kind="stable")]
