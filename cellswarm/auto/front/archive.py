"""The evaluated points of a search for a front, and which of them are on it."""

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.auto.front.gain import gains
from cellswarm.record.front import nondominated
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.state import Stateful

_MOST_POINTS, _MOST_NUMBERS = 6_000, 2_000_000
_LARGEST = 1e150  # values are cut here, so that their squares stay finite
_LEAST_TRADE = 1e-3  # a point that pays more than 1 / this for its lead does not widen the scale
_CANCELLED = 1e-3
_BEYOND = 0.15  # how far the anchors reach past the ends of the front


class FrontArchive(Stateful):
    """Points are those of the box. When it is full, it keeps the front and the latest points."""

    saved = ("_points", "_scores", "_margins", "front", "count", "seen", "best", "extent", "_scaled_at")

    def __init__(self, genes: int, objectives: int) -> None:
        self.objectives, self._capacity = objectives, min(_MOST_POINTS, max(500, _MOST_NUMBERS // genes))
        self._points, self._scores = np.zeros((self._capacity, genes)), np.zeros((self._capacity, 1 + objectives))
        self._margins = np.zeros((self._capacity, 0))
        self.front: Ints = np.empty(0, np.int64)
        """Its rows, in the order of the first objective."""
        self.count = self.seen = self._scaled_at = 0
        self.best, self.extent = np.zeros(objectives), np.ones(objectives)
        """The scale of the objectives."""

    @property
    def points(self) -> Floats:
        return self._points[: self.count]

    @property
    def scores(self) -> Floats:
        return self._scores[: self.count]

    @property
    def margins(self) -> Floats:
        return self._margins[: self.count]

    def scaled(self, rows: Ints) -> Floats:
        return (self._scores[rows, VALUE:] - self.best) / self.extent

    def add(self, point: Floats, score: Floats, margins: Floats) -> float:
        """Return what the point gains, in the scale of the front."""
        if self.count == self._capacity:
            self._make_room()
        row, valid = self.count, score[VALUE] < np.inf
        if valid and len(margins) != self._margins.shape[1]:  # only failures came before
            self._margins = np.zeros((self._capacity, len(margins)))
        self._points[row], self._scores[row] = point, score.clip(-_LARGEST, _LARGEST) if valid else np.inf
        self._margins[row] = margins.clip(-_LARGEST, _LARGEST) if valid else 0.0
        self.count, self.seen = row + 1, self.seen + 1
        if len(self.front):
            return self._offer(row) if score[VIOLATION] == 0 else 0.0
        if score[VIOLATION] == 0:
            self.front = np.array([row])
        least = self._scores[:row, VIOLATION].min(initial=np.inf)
        return 1 - float(score[VIOLATION] / least) if score[VIOLATION] < least < np.inf else 0.0

    def _offer(self, row: int) -> float:
        front, values = self._scores[self.front, VALUE:], self._scores[row, VALUE:]
        if (front <= values).all(axis=1).any():
            return 0.0
        gain = gains(self.scaled(np.array([row])), self.scaled(self.front))[0]
        kept = self.front[(front < values).any(axis=1)]
        place = np.searchsorted(self._scores[kept, VALUE], values[0])
        self.front = np.concatenate([kept[:place], [row], kept[place:]])
        return min(max(float(gain), 0.0), 1.0)

    def rescale(self) -> None:
        """A front that has next to no extent in an objective takes that from the points nearest to it."""
        if self.seen <= self._scaled_at + len(self.front) // 20:
            return
        self._scaled_at, valid = self.seen, self.scores[self.scores[:, VALUE] < np.inf, VALUE:]
        front = self._scores[self.front, VALUE:] if len(self.front) else valid
        if not len(front):
            return
        self.best = front.min(axis=0)
        extent = np.ptp(front, axis=0)
        if len(front) > self.objectives and extent.all():
            shares = (front - self.best) / extent
            proper = front[nondominated(shares + _LEAST_TRADE * shares.sum(axis=1, keepdims=True))]
            extent = np.maximum(proper.max(axis=0) - self.best, _LEAST_TRADE * extent)
        if len(front) <= 2 * self.objectives or not extent.all():
            distances = np.sort(np.where(valid != self.best, np.abs(valid - self.best), np.inf), axis=0)
            nearby = distances[np.isfinite(distances).sum(axis=0) // 5, np.arange(self.objectives)]
            extent = np.maximum(extent, np.where(np.isfinite(nearby), nearby, 1.0))
        self.extent = np.maximum(extent, 1 / _LARGEST)

    def equalities(self) -> Array:
        """A mask of the margins that are the two sides of an equality: neighbours that cancel at every point."""
        margins = self.margins
        cancel = np.abs(margins[:, :-1] + margins[:, 1:]).max(axis=0) < _CANCELLED * np.abs(margins[:, 1:]).max(axis=0)
        return np.asarray(np.append(cancel, False) | np.append(False, cancel))[: margins.shape[1]]

    def near_miss(self) -> int | None:
        """The latest row, if it breaks a constraint and would otherwise be on the front."""
        row = self.count - 1
        if not (len(self.front) and 0 < self._scores[row, VIOLATION] < np.inf):
            return None
        return row if gains(self.scaled(np.array([row])), self.scaled(self.front))[0] >= 0 else None

    def anchor(self, rng: np.random.Generator) -> Floats:
        """A random place beside the scaled front."""
        return rng.dirichlet(np.ones(self.objectives)) * (1 + self.objectives * _BEYOND) - _BEYOND

    def row_at(self, anchor: Floats, rng: np.random.Generator) -> int:
        """The front's point that is best from there. While none is feasible, one of those that come closest."""
        if len(self.front):
            return int(self.front[(self.scaled(self.front) - anchor).max(axis=1).argmin()])
        order = np.argsort(self.scores[:, VIOLATION], kind="stable")
        return int(order[min(rng.geometric(0.5), (self.scores[:, VALUE] < np.inf).sum()) - 1])

    def _make_room(self) -> None:
        front = self.front[np.linspace(0, len(self.front) - 1, min(len(self.front), self.count // 2)).astype(int)]
        latest = np.arange(self.count - self.count // 4, self.count)
        kept = np.union1d(np.append(front, self.scores[:, VIOLATION].argmin()), latest)
        self.front = np.searchsorted(kept, self.front[np.isin(self.front, kept)])
        for array in (self._points, self._scores, self._margins):
            array[: len(kept)] = array[kept]
        self.count = len(kept)
