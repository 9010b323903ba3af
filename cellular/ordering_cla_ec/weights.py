"""A linear model of the value: a weight for each feature, such as "a is next to b". It foretells a move's change."""

from cellswarm.arrays import Floats
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellular.ordering_cla_ec import moves
from cellular.ordering_cla_ec.moves import Move
from cellular.ordering_cla_ec.walker import ACTION, CHANGE, END, FLIPPED, MIDDLE, PARENT, START, WHERE

_NOISE = 0.5  # the variance that the features cannot explain, beside 1 for a weight of which nothing is known
_LEAST_VARIANCE = 0.15  # unless the value is linear, the weights drift as the walk goes on
_ERROR_RATE = 0.02


@kernel(inline=True)
def move_in(lesson: Floats) -> Move:
    return int(lesson[START]), int(lesson[MIDDLE]), int(lesson[END]), int(lesson[FLIPPED])


@kernel(inline=True)
def predicted(block: Block, cell: int, where: int, count: int) -> tuple[float, float]:
    """For that many features in the scratch array: the change of the value, and its variance."""
    found, weights, certainties = block.scratch.features, block.model.weights, block.model.certainties
    change, variance = 0.0, _NOISE
    for index in range(0, count, 2):
        added, removed = _entry(block, where, found[index]), _entry(block, where, found[index + 1])
        change += weights[cell, added] - weights[cell, removed]
        variance += 2 - certainties[cell, added] - certainties[cell, removed]
    return change, variance


@kernel
def fit_weights(block: Block, cell: int, lesson: Floats) -> None:
    """A step of a Kalman filter that keeps only each weight's own variance."""
    walkers, kind, where = block.model, int(lesson[ACTION]), int(lesson[WHERE])
    first, end = block.settings.orderings[where, 0], block.settings.orderings[where, 1]
    count = moves.features(kind, move_in(lesson), lesson[PARENT + first : PARENT + end], block.scratch.features)
    change, variance = predicted(block, cell, where, count)
    error, rate = lesson[CHANGE] - change, max(1 / walkers.uses[cell, kind], _ERROR_RATE)
    walkers.errors[cell, kind] += rate * (error**2 / variance - walkers.errors[cell, kind])
    for index in range(count):
        entry = _entry(block, where, block.scratch.features[index])
        own_variance = 1 - walkers.certainties[cell, entry]
        share = own_variance / variance
        walkers.weights[cell, entry] += share * (-error if index % 2 else error)
        walkers.certainties[cell, entry] = 1 - max(own_variance * (1 - share), _LEAST_VARIANCE)


@kernel(inline=True)
def _entry(block: Block, where: int, feature: int) -> int:
    """The table's size is a power of two, so the mask gives a remainder. In a full table, features share entries."""
    return (block.settings.orderings[where, 2] + feature) & (block.model.weights.shape[1] - 1)
