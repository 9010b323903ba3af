"""The moves on an ordering, and the features that each adds and removes.

A move is four numbers, (start, middle, end, flipped). A swap exchanges the items at `start` and `end - 1`. Every other
move exchanges the blocks [start, middle) and [middle, end), after reversing the one that `flipped` names.
"""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel

SWAP, INSERT, REVERSE, BLOCK, FLIPPED_BLOCK = range(5)
KINDS = 5
NEITHER, FIRST, SECOND = range(3)
Move = tuple[int, int, int, int]

# What a feature says: that an item is at a position, before another, right before another, or next to another.
_AT, _BEFORE, _RIGHT_BEFORE, _NEXT_TO = range(4)
RELATIONS = 4
_SHORT_BLOCK = 3


@kernel(inline=True)
def drawn(kind: int, size: int, key: np.uint64, draw: int) -> Move:
    """A move between two random positions. It uses the draws from `draw` to `draw + 2`."""
    one, other = rng.below(key, draw, size), rng.below(key, draw + 1, size - 1)
    moves_first = other >= one
    start, end = (one, other + 2) if moves_first else (other, one + 1)
    if kind in (SWAP, REVERSE):
        return start, end, end, FIRST
    length, flipped = 1, NEITHER
    if kind != INSERT:
        choices = rng.below(key, draw + 2, 2**40)
        is_long, flips, number = choices % 4 == 0, choices // 4 % 2 == 0, choices // 8
        length += number % (end - start - 1 if is_long else min(_SHORT_BLOCK, end - start - 1))
        if kind == FLIPPED_BLOCK and flips:
            flipped = FIRST if moves_first else SECOND
    return start, start + length if moves_first else end - length, end, flipped


@kernel(inline=True)
def apply(kind: int, move: Move, order: Floats) -> None:
    start, middle, end, flipped = move
    if kind == SWAP:
        order[start], order[end - 1] = order[end - 1], order[start]
        return
    if flipped != FIRST:
        _reverse(order, start, middle)
    if flipped != SECOND:
        _reverse(order, middle, end)
    _reverse(order, start, end)


@kernel(inline=True)
def _reverse(order: Floats, start: int, end: int) -> None:
    for offset in range((end - start) // 2):
        order[start + offset], order[end - 1 - offset] = order[end - 1 - offset], order[start + offset]


@kernel(inline=True)
def features(kind: int, move: Move, order: Floats, found: Ints) -> int:
    """Write pairs into `found`, of a feature that the move adds and one that it removes. Returns how many numbers."""
    start, middle, end, flipped = move
    size, first, last = len(order), int(order[start]), int(order[end - 1])
    if kind == SWAP:
        found[0], found[1] = _feature(_AT, first, end - 1, size), _feature(_AT, first, start, size)
        found[2], found[3] = _feature(_AT, last, start, size), _feature(_AT, last, end - 1, size)
        return 4
    if kind == INSERT:
        for passed in range(end - start - 1):
            left, right = (
                (first, int(order[middle + passed])) if middle == start + 1 else (int(order[start + passed]), last)
            )
            found[2 * passed] = _feature(_BEFORE, right, left, size)
            found[2 * passed + 1] = _feature(_BEFORE, left, right, size)
        return 2 * (end - start - 1)
    relation = _RIGHT_BEFORE if kind == BLOCK else _NEXT_TO
    before, after = int(order[start - 1 if start else size - 1]), int(order[end if end < size else 0])
    # The ends of the two blocks, as they will stand.
    inner_left, inner_right = int(order[middle - 1]), int(order[middle if middle < size else 0])
    tail_from, tail_to = (inner_left, first) if flipped == FIRST else (first, inner_left)
    head_from, head_to = (last, inner_right) if flipped == SECOND else (inner_right, last)
    if kind == REVERSE:
        head_from = last
    found[1], found[2] = _feature(relation, before, first, size), _feature(relation, tail_to, after, size)
    found[0], found[3] = _feature(relation, before, head_from, size), _feature(relation, last, after, size)
    count = 4
    if kind != REVERSE:
        found[4], found[5] = (
            _feature(relation, head_to, tail_from, size),
            _feature(relation, inner_left, inner_right, size),
        )
        count = 6
    if end - start == size:  # there is no item before or after, and the ends are neighbours
        found[2], found[3] = _feature(relation, tail_to, head_from, size), _feature(relation, last, first, size)
        found[0] = found[1]
    return count


@kernel(inline=True)
def _feature(relation: int, item: int, other: int, size: int) -> int:
    if relation == _NEXT_TO:
        item, other = min(item, other), max(item, other)
    return (relation * size + item) * size + other
