"""The box cut along its real genes, and the slopes measured there."""

from functools import cached_property

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE
from cellswarm.search.context import Asking, SearchContext

EPSILON = float(np.finfo(float).eps)
_EXACT_STEP, _LONGEST_STEP = 3e-8, 0.02
_STEP = 0.5
_MOVES = (1e-12, 1e-7, 3e-6, 1e-4)  # as shares of the box
_SMOOTH = 1e-9  # of a response's spread: the most by which the first move may change an exact one
_ROUNDED = 0.15  # the typical error, as a share of the first change that shows
_OTHER_STEP = 3.0  # a ratio


class Section:
    """The discrete genes stay as they are in `base`."""

    def __init__(self, context: SearchContext, base: Floats) -> None:
        self.context, self._base, self._reals = context, base, context.box.reals
        self.start, self.low, self.high = (whole[self._reals] for whole in (base, context.box.low, context.box.high))
        self._steepness: Floats | float = 0.0
        """Of each response, where its slopes were last measured."""

    @cached_property
    def _spreads(self) -> Floats:
        return self.context.exactness.spreads()

    def whole(self, points: Floats) -> Floats:
        if len(self._reals) == len(self._base):
            return points
        whole = np.tile(self._base, (len(points), 1))
        whole[:, self._reals] = points
        return whole

    def evaluate(self, points: Floats) -> Asking[Floats]:
        return self.context.evaluate(self.whole(points))

    def clipped(self, points: Floats) -> Floats:
        return np.fmin(np.fmax(points, self.low), self.high)

    def axis_steps(self, point: Floats, outcome: Floats) -> Floats:
        """A step along each axis that stays in the box, as short as the errors of this outcome allow."""
        size = np.abs(point)
        steps = np.maximum(_EXACT_STEP * size.clip(0.1, 1.0), np.where(size > 1, np.sqrt(EPSILON * size), 0.0))
        if (errors := self.context.exactness.errors(outcome)).any():
            # Over this step, a response's error and its bend spoil its slope about equally.
            variations = np.fmax(self._spreads, self._steepness)[: len(errors)]
            shares = errors[variations > 0] / variations[variations > 0]
            steps = np.maximum(steps, min(_STEP * np.sqrt(shares.max(initial=0.0)), _LONGEST_STEP))
        return np.where(point + steps > self.high, -steps, steps)

    def slopes(self, point: Floats, outcome: Floats) -> Asking[Floats]:
        """A row per axis: how each column of the outcome changes along it."""
        exactness = self.context.exactness
        if not len(exactness.measured) and self.context.constrained and exactness.printing_error(outcome[VALUE]):
            yield from self.measure_errors(point, outcome)  # the margins are likely to be printed too
        slopes = yield from self._differences(point, outcome)
        mostly_flat = 2 * np.count_nonzero(slopes[:, VALUE:], axis=0) <= len(point)
        if mostly_flat.any() and not len(exactness.measured) and (yield from self.measure_errors(point, outcome)):
            return (yield from self._differences(point, outcome))
        return slopes

    def _differences(self, point: Floats, outcome: Floats) -> Asking[Floats]:
        moved = point + self.axis_steps(point, outcome)
        outcomes = yield from self.context.evaluate_singly(self.whole(point[None])[0], self._reals, moved)
        slopes = (outcomes - outcome) / (moved - point)[:, None]
        self._steepness = _finite_or_zero(np.abs(slopes[:, VALUE:]).max(axis=0))
        return slopes

    def measure_errors(self, point: Floats, outcome: Floats) -> Asking[bool]:
        """Returns whether they call for other steps than before. An exact objective pays one evaluation.

        A response that a hair's move changes by much jitters. One that it does not change is rounded, and ever
        longer moves show how coarsely.
        """
        exactness, before = self.context.exactness, self.axis_steps(point, outcome)
        spreads, errors = self._spreads[: len(outcome) - VALUE], np.zeros(len(outcome) - VALUE)
        unknown = (spreads > 0) & np.isfinite(outcome[VALUE:])
        unknown[0] &= not exactness.printing_error(outcome[VALUE])
        for length in _MOVES:
            if not unknown.any():
                break
            changes = yield from self._changes(point, outcome, length)
            seen = unknown & (changes > 0)
            if length > _MOVES[0]:
                errors[seen] = _ROUNDED * changes[seen]
            elif (jitters := seen & (changes > _SMOOTH * spreads)).any():
                errors[jitters] = np.maximum(changes, (yield from self._changes(point, outcome, 2 * length)))[jitters]
            unknown &= ~seen
        exactness.note(errors, self.whole(point[None])[0], float(outcome[VALUE]))
        return bool(np.abs(np.log(np.abs(self.axis_steps(point, outcome) / before))).max() > np.log(_OTHER_STEP))

    def _changes(self, point: Floats, outcome: Floats, length: float) -> Asking[Floats]:
        """The size of each response's change over a move of that length. A failure changes nothing."""
        move = np.maximum(length * np.linspace(0.5, 1.0, len(point)), np.spacing(np.abs(point)))
        reached = (yield from self.evaluate(np.where(point + move > self.high, point - move, point + move)[None]))[0]
        return _finite_or_zero(np.abs(reached[VALUE : len(outcome)] - outcome[VALUE:]))


def _finite_or_zero(sizes: Floats) -> Floats:
    return np.where(sizes < np.inf, sizes, 0.0)


@kernel
def is_lost_in_rounding(step: Floats, point: Floats) -> bool:
    shows = False
    for gene in range(len(step)):
        shows |= abs(step[gene]) > 4 * EPSILON * abs(point[gene]) + 1e-25
    return not shows
