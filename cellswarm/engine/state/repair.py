"""For `keep_feasible`: moves a point to where the constraints on the variables alone hold.

The result depends on nothing but the point, so a replay and any shards repair alike.
"""

import zlib
from typing import Protocol

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.coding import real_coding
from cellswarm.engine.state.scoring import with_formulas
from cellswarm.method import Told
from cellswarm.objectives.base import NO_CONSTRAINTS, Compiled
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.space import Space


class Functions(Protocol):
    """A caller's constraint functions."""

    labels: tuple[str, ...]

    def __call__(self, points: Floats) -> Floats:
        """A row of margins for each point."""


_DIFFERENCE, _INSIDE, _SETTLED = 1e-5, 1e-11, 1e-13  # as shares of the box
_NEWTON_STEPS, _WALK_STEPS, _HALVINGS = 30, 50, 30
# A repaired point goes on past the boundary by a share of the way that it came. Otherwise many points would land on
# the same corner, and each of them would be paid for.
_REBOUNDS = np.array([0.25, 0.03, 0.0])
_SAMPLES, _ATTEMPTS, _ANCHORS = 4096, 64, 32
_MOST_NUMBERS = 4_000_000  # in one array of trial points


class Repair:
    """It keeps the formulas and the functions. Inside, a point is its genes, each as a share of its range."""

    def __init__(self, space: Space, formulas: Compiled, functions: Functions | None, starts: Floats) -> None:
        self._space, self._formulas, self._functions = space, formulas, functions
        self._coding, self._width = real_coding(space, np.empty((0, space.size))), space.high - space.low
        self._reals, self._discrete = np.flatnonzero(space.levels == 0), np.flatnonzero(space.levels)
        self._most_rows = max(2, _MOST_NUMBERS // space.size)
        samples = np.random.default_rng(0).random((min(_SAMPLES, self._most_rows), space.genes))
        sizes = np.abs(np.nan_to_num(self._margins(samples[:_ATTEMPTS]), posinf=0, neginf=0)).mean(axis=0)
        self._sizes = np.where(sizes > 0, sizes, 1.0)
        self._anchors = np.vstack([starts[self.holds(starts)][:_ANCHORS], self._feasible_points(samples)])
        """Feasible points, which are the last resort."""

    @property
    def possible(self) -> bool:
        return len(self._anchors) > 0

    def holds(self, points: Array) -> Array:
        return np.array((self._margins_of(points.astype(float)) <= 0).all(axis=1) if len(points) else [], bool)

    def repaired(self, points: Array) -> Array:
        if not self.possible:
            return points
        broken = np.flatnonzero(~self.holds(points))
        points = points.copy()
        for row in broken.tolist():
            points[row] = self._repaired(points[row].astype(float))
        return points

    def as_asked(self, asked: Array, told: Told, labels: list[str], weights: Floats) -> Told:
        """What a method learns of the points that it asked for, from the results of the repaired ones.

        With real variables a point shows its own breach, which leads the search back inside. Otherwise it
        stands for its repair, since a method may seldom hit a feasible point by itself.
        """
        rows = np.flatnonzero(told.scores[:, VALUE] < np.inf)
        if not (len(self._reals) and len(rows)):
            return told
        scores, margins = told.scores.copy(), told.margins.copy()
        own, kept = self._margins_of(asked[rows].astype(float)), self._kept_among(labels)
        if own.shape[1] == kept.sum():
            own = np.where(np.isnan(own), np.inf, own)
            margins[np.ix_(rows, kept)] = own
            scores[rows, VIOLATION] += (own.clip(min=0) * weights[kept]).clip(max=1e300).sum(axis=1)
        return Told(scores, margins)

    def rescored(self, point: Floats, score: Floats, labels: list[str]) -> Floats | None:
        """A recommendation's score and margins, for the repair of its point. None if they do not tell enough."""
        score, own, kept = score.copy(), self._margins_of(self.repaired(point[None]))[0], self._kept_among(labels)
        margins = score[2:]
        if len(margins) != len(labels) or len(own) != kept.sum():
            return None
        margins[kept] = own
        score[VIOLATION] = margins.clip(min=0).sum()
        return score

    def _kept_among(self, labels: list[str]) -> Array:
        return np.isin(labels, [*(self._functions.labels if self._functions else ()), *self._formulas.labels])

    def _margins_of(self, points: Floats) -> Floats:
        of_functions = self._functions(points) if self._functions else np.empty((len(points), 0))
        return with_formulas(self._formulas, np.ascontiguousarray(points), of_functions)

    def _repaired(self, point: Floats) -> Floats:
        shares, rng = self._shares(point), np.random.default_rng(zlib.crc32(point.tobytes()))
        nearby = self._nearby(shares, rng)
        return self._toward_anchor(shares, rng) if nearby is None else nearby

    def _feasible_points(self, samples: Floats) -> Floats:
        """Some of the samples, or if none is feasible, what the best of them and some others can be repaired to."""
        breaches = self._breaches(samples[:_ATTEMPTS])
        if breaches.all():
            breaches = self._breaches(samples)
        if (breaches == 0).any():
            return self._points(samples[np.flatnonzero(breaches == 0)[:_ANCHORS]])
        rng = np.random.default_rng(0)
        found: list[Floats] = []
        for shares in [*samples[breaches.argsort(kind="stable")[: _ATTEMPTS // 2]], *samples[: _ATTEMPTS // 2]]:
            if len(found) < _ANCHORS // 4 and (point := self._nearby(shares, rng)) is not None:
                found.append(point)
        return np.array(found).reshape(-1, self._space.size)

    def _nearby(self, shares: Floats, rng: np.random.Generator) -> Floats | None:
        """A feasible point: by moving the real genes, or else all genes as if they were real, or the discrete ones."""
        moved = self._projected(shares)
        if len(self._discrete) and self._breaches(moved[None])[0]:
            moved = self._projected(self._walked(shares, rng))
        ends = np.tile(moved, (len(_REBOUNDS), 1))
        ends[:, self._reals] += _REBOUNDS[:, None] * (moved - shares)[self._reals]
        points = self._points(ends)
        return next(iter(points[self.holds(points)]), None)

    def _projected(self, shares: Floats) -> Floats:
        """Newton's shortest steps in the real genes, onto every constraint that has been broken on the way."""
        shares, genes = shares.copy(), self._reals[: self._most_rows // 2]
        active, pinned = np.zeros(len(self._sizes), bool), np.zeros(len(genes), bool)
        for _ in range(_NEWTON_STEPS if len(genes) else 0):
            margins = self._margins(shares[None])[0]
            active |= margins > 0
            if not active.any():
                break
            slopes = self._slopes(shares, genes)[active]
            lengths = np.linalg.norm(slopes, axis=1)
            if not (np.isfinite(margins[active]).all() and np.isfinite(lengths).all() and lengths.all()):
                break
            normals, distances = np.where(pinned, 0.0, slopes / lengths[:, None]), margins[active] / lengths + _INSIDE
            step = np.linalg.lstsq(normals, -distances, rcond=1e-7)[0]
            end = shares[genes] + step
            shares[genes], pinned = end.clip(0, 1), pinned | (end < 0) | (end > 1)
            if np.abs(step).max() < _SETTLED:
                break
        return shares

    def _slopes(self, shares: Floats, genes: Array) -> Floats:
        """A row per margin. Central differences keep the repair smooth enough for a method's own differences."""
        ends = (shares[genes] + _DIFFERENCE).clip(0, 1), (shares[genes] - _DIFFERENCE).clip(0, 1)
        above, below = (self._margins(_moved_singly(shares, genes, end)) for end in ends)
        with np.errstate(invalid="ignore"):
            slopes: Floats = (above - below).T / (ends[0] - ends[1])
        return slopes

    def _walked(self, shares: Floats, rng: np.random.Generator) -> Floats:
        """Try changes of single discrete genes, and make as many of the helpful ones, best first, as help together."""
        breach = self._breaches(shares[None])[0]
        for _ in range(_WALK_STEPS):
            if not breach:
                break
            genes, ends = self._changes(shares, rng)
            singly = self._breaches(_moved_singly(shares, genes, ends))
            order = singly.argsort(kind="stable")[: max(1, int((singly < breach).sum()))]
            order = order[np.sort(np.unique(genes[order], return_index=True)[1])]
            if singly[order[0]] >= breach:  # no change helps, so a random one leads on
                order = rng.integers(len(genes), size=1)
            together = np.tile(shares, (len(order), 1))
            together[:, genes[order]] = np.where(np.tri(len(order), dtype=bool), ends[order], shares[genes[order]])
            breaches = self._breaches(together)
            shares, breach = together[breaches.argmin()], breaches.min()
        return shares

    def _changes(self, shares: Floats, rng: np.random.Generator) -> tuple[Array, Floats]:
        """Genes and new shares for them, in random order: up and down by 1, 2, 4 and so on of their values."""
        levels = self._space.levels[self._discrete]
        strides = 2.0 ** np.arange(int(levels.max() - 1).bit_length())
        ends = shares[self._discrete, None] + np.append(strides, -strides) / levels[:, None]
        rows, columns = np.nonzero((ends >= 0) & (ends <= 1))
        chosen = rng.permutation(len(rows))[: self._most_rows]
        return self._discrete[rows[chosen]], ends[rows, columns][chosen]

    def _toward_anchor(self, shares: Floats, rng: np.random.Generator) -> Floats:
        """A feasible point on the way from a random anchor to these shares, by bisection."""
        point: Floats = self._anchors[rng.integers(len(self._anchors))]
        inside, outside = self._shares(point), shares
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            candidate = self._points(middle[None])
            if self.holds(candidate)[0]:
                inside, point = middle, candidate[0]
            else:
                outside = middle
        return point

    def _shares(self, point: Floats) -> Floats:
        return ((self._space.genes_of(point) - self._space.low) / self._width).clip(0, 1)

    def _points(self, shares: Floats) -> Floats:
        return self._coding.points((self._space.low + shares * self._width).clip(self._space.low, self._space.high))

    def _margins(self, shares: Floats) -> Floats:
        return self._margins_of(self._points(shares))

    def _breaches(self, shares: Floats) -> Floats:
        """The sum of the margins above 0, each in its usual size. It is 0 only where all hold."""
        margins = np.nan_to_num(self._margins(shares), nan=np.inf, posinf=np.inf)
        breaches: Floats = np.where(margins > 0, np.maximum(margins / self._sizes, 1e-12), 0.0).sum(axis=1)
        return breaches


def repair_for(problem: Problem, functions: Functions | None) -> Repair | None:
    formulas = problem.constraints if problem.job.keep_feasible else NO_CONSTRAINTS
    return Repair(problem.space, formulas, functions, problem.starts) if formulas.labels or functions else None


def _moved_singly(shares: Floats, genes: Array, ends: Floats) -> Floats:
    moved = np.tile(shares, (len(genes), 1))
    moved[np.arange(len(genes)), genes] = ends
    return moved
