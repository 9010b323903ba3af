"""Local searches as a stage of `auto`: which kind, and from where."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.constrained import Constrained
from cellswarm.auto.local.curvature import Curvature
from cellswarm.auto.local.descent import Descent, End
from cellswarm.auto.local.least_squares import LeastSquares, Residuals
from cellswarm.auto.local.quasi_newton import QuasiNewton
from cellswarm.auto.local.section import Section
from cellswarm.auto.modelled import Nearby
from cellswarm.search.arena import Arena, Asking, ranking, score_of
from cellswarm.search.state import Stateful

MOST_CONSTRAINED = 200  # real genes; a step of the constrained descent costs their cube
_LONG, _SHORT = 0.3, 0.01  # first steps
_NEIGHBOURS = 200
_CHOICE = 3


class Descents(Stateful):
    def __init__(self, arena: Arena, residuals: Residuals | None, nearby: Nearby) -> None:
        self._arena, self._residuals, self._nearby = arena, residuals, nearby
        self.polished = np.full(2, np.inf)
        """The best score, as it was when a descent last had no more to add to it."""

    @property
    def unpolished(self) -> bool:
        return score_of(self._arena.best_score) < score_of(self.polished)

    def step(self) -> Asking[bool]:
        """A descent from anywhere, or from a hop away from the best point."""
        arena = self._arena
        box, rng = arena.box, arena.rng
        if rng.random() < 0.5:
            starts = box.around(rng, arena.best, 1, 0.05)
        else:
            starts = box.uniform(rng, arena.in_whole_batches(_CHOICE))
            if self._residuals:
                starts = _of_any_magnitude(starts, box.clipped(np.zeros(box.size)), rng)
        outcomes = yield from arena.evaluate(starts)
        yield from self.descend(starts[ranking(outcomes)[0]], _LONG, wary=True)
        return True

    def open(self) -> Asking[None]:
        return self.descend(self._arena.best, _LONG, wary=True)

    def polish(self) -> Asking[None]:
        yield from self.descend(self._arena.best, _SHORT, wary=False)
        while len(self._arena.box.discrete):
            before = score_of(self._arena.best_score)
            yield from self._try_neighbours()
            if not score_of(self._arena.best_score) < before:
                break
        self.polished = self._arena.best_score

    def descend(self, start: Floats, reach: float, *, wary: bool) -> Asking[None]:
        arena = self._arena
        if not len(arena.box.reals) or (arena.constrained and len(arena.box.reals) > MOST_CONSTRAINED):
            return
        descent = self._descent(Section(arena, start), reach, wary)
        before = score_of(arena.best_score)
        end = yield from descent.run()
        if not score_of(arena.best_score) < before or len(arena.box.discrete):
            return
        self.polished = arena.best_score
        if end is End.STALLED and isinstance(descent, QuasiNewton) and isinstance(descent.curvature, Curvature):
            self._hand_over(descent, descent.curvature.root)

    def _hand_over(self, descent, root):
        if len(descent.values) < 4:
            return
        gain = descent.values[-min(len(descent.values), _BACK)] - descent.values[-1]
        axes, singular, _ = np.linalg.svd(root)
        singular = np.maximum(singular, 1e-7 * singular[0])
        spread = min(_SPREAD * np.sqrt(gain * (singular**2).mean()), 0.1)
        lower = np.linalg.qr((axes * singular**_POWER).T, "r").T
        self._nearby.continue_from(self._arena.best, lower, spread)

    def _descent(self, section: Section, reach: float, wary: bool) -> Descent:
        if self._arena.constrained:
            return Constrained(section)
        return LeastSquares(section, self._residuals) if self._residuals else QuasiNewton(section, reach, wary=wary)

    def _try_neighbours(self) -> Asking[None]:
        """Each discrete gene of the best point, one value up and one down."""
        arena, box = self._arena, self._arena.box
        count = len(box.discrete)
        moves = arena.rng.permutation(2 * count)[:_NEIGHBOURS]
        genomes = box.genomes(arena.best[None]).repeat(len(moves), axis=0)
        levels = box.levels_of(genomes)
        levels[np.arange(len(moves)), moves % count] += np.where(moves < count, 1, -1)
        yield from arena.evaluate_genomes(box.at_levels(genomes, levels))


_BACK, _SPREAD, _POWER = 10, 1.0, 1.0


def _of_any_magnitude(points: Floats, origin: Floats, rng: np.random.Generator) -> Floats:
    """A fit's bounds are often generous by powers of ten, so some starts are drawn on that scale."""
    decades = 3 * rng.random() ** 2
    return origin + (points - origin) * 10 ** (-decades * rng.random(points.shape))
