"""From any numbers to the nearest permutation, or the nearest shares. Each leaves a valid value as it is."""

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.space import ORDERING, Slots, Space

Groups = Ints
"""A row per permutation or set of shares: its first slot, the slot past its last, and how many may be above 0."""

# Shares are whole multiples of 1 / _UNITS. Floats hold every sum of such numbers, so they add up to 1 in any order.
_UNITS = 2**52
_DUST = 2**12  # units; a share below this is only rounding
_REACHES_ONE = 1 - 1e-13


def groups_of(space: Space) -> Groups:
    places = [*space.orderings, *space.shares]
    rows = [(place.first, place.first + place.size, place.variable.most or place.size) for place in places]
    return np.array(rows, np.int64).reshape(-1, 3)


@kernel(allocates=True)
def settle_groups(point: Floats, groups: Groups, slots: Slots) -> None:
    for group in range(len(groups)):
        first, end, most = groups[group, 0], groups[group, 1], groups[group, 2]
        if slots.kind[first] == ORDERING:
            rank(point[first:end])
        else:
            _settle_shares(point[first:end], slots.low[first:end], slots.high[first:end], most)


@kernel(allocates=True)
def _settle_shares(shares: Floats, low: Floats, high: Floats, most: int) -> None:
    allowed = np.ones(len(shares), np.bool_)
    if most < len(shares):
        keys = np.empty(len(shares))
        for index in range(len(shares)):
            keys[index] = -np.inf if low[index] > 0 else -shares[index]
        _choose_support(_ascending(keys), low, high, most, allowed)
    _project(shares, low, high, allowed, np.empty((3, len(shares)), np.int64))


def settle_each(points: Floats, space: Space) -> None:
    """`settle_groups` for each point, by NumPy and the small kernels that compile quickly."""
    for place in space.orderings:
        points[:, place.span] = points[:, place.span].argsort(kind="stable").argsort()
    for place in space.shares:
        low, high, most = space.slots.low[place.span], space.slots.high[place.span], place.variable.most
        allowed, scratch = np.ones(place.size, np.bool_), np.empty((3, place.size), np.int64)
        for shares in points[:, place.span]:
            if most:
                _choose_support(np.where(low > 0, -np.inf, -shares).argsort(kind="stable"), low, high, most, allowed)
            _project(shares, low, high, allowed, scratch)


@kernel(allocates=True)
def rank(keys: Floats) -> None:
    """Replace each key by its rank. Of equal keys, the earlier is the lower."""
    if not _is_permutation(keys):
        for place, index in enumerate(_ascending(keys)):
            keys[index] = place


@kernel(allocates=True)
def _is_permutation(keys: Floats) -> bool:
    seen = np.zeros(len(keys), np.bool_)
    for key in keys:
        if not (0 <= key < len(keys) and key == int(key)) or seen[int(key)]:
            return False
        seen[int(key)] = True
    return True


@kernel(allocates=True)
def _ascending(keys: Floats) -> Ints:
    """The indices that sort the keys, by a stable merge sort. NumPy's own takes numba many seconds to compile."""
    order, merged, width = np.arange(len(keys)), np.arange(len(keys)), 1
    while width < len(keys):
        for start in range(0, len(keys), 2 * width):
            middle, end = min(start + width, len(keys)), min(start + 2 * width, len(keys))
            left, right = start, middle
            for place in range(start, end):
                if left == middle or (right < end and keys[order[right]] < keys[order[left]]):
                    merged[place], right = order[right], right + 1
                else:
                    merged[place], left = order[left], left + 1
        order, merged, width = merged, order, 2 * width
    return order


@kernel
def _project(shares: Floats, low: Floats, high: Floats, allowed: Array, scratch: Ints) -> None:
    """Shift the shares that are `allowed` above 0 by one amount, each within its bounds, until they sum to 1."""
    size, units, least, greatest = len(shares), scratch[0], scratch[1], scratch[2]
    for index in range(size):
        units[index] = least[index] = greatest[index] = 0
        if allowed[index]:
            least[index] = np.ceil(low[index] * _UNITS)
            greatest[index] = max(np.floor(high[index] * _UNITS), least[index])
            units[index] = np.rint(min(max(shares[index], 0.0), 1.0) * _UNITS)
    shift, missing = _shift(units, least, greatest), _UNITS
    for index in range(size):
        shifted = units[index] + shift
        units[index] = min(max(shifted if shifted > _DUST else 0, least[index]), greatest[index])
        missing -= units[index]
    for smallest in (1, 0):  # what rounding left over goes to shares that are above 0 already, if they have room
        for index in range(size):
            if missing > 0 and units[index] >= smallest:
                added = min(missing, greatest[index] - units[index])
                units[index], missing = units[index] + added, missing - added
    for index in range(size):
        if missing and allowed[index]:  # the bounds leave no room, as three shares of at most a third do
            shares[index] = high[index] if missing > 0 else low[index]
        else:
            shares[index] = min(units[index] / _UNITS, high[index])


@kernel
def _shift(units: Ints, least: Ints, greatest: Ints) -> int:
    """The largest shift at which the sum is not above 1, by bisection; or 0 if that gives exactly 1."""
    fitting, too_large, shift = -_UNITS, _UNITS + 1, 0
    while too_large - fitting > 1:
        total = 0
        for index in range(len(units)):
            total = min(total + min(max(units[index] + shift, least[index]), greatest[index]), 2 * _UNITS)
        if total == _UNITS:
            return shift
        fitting, too_large = (shift, too_large) if total < _UNITS else (fitting, shift)
        shift = (fitting + too_large) // 2
    return fitting


@kernel
def _choose_support(order: Ints, low: Floats, high: Floats, most: int, allowed: Array) -> None:
    """Mark the shares that may be above 0. `order` has those that must be, and then the others from the largest down.

    The first `most` are chosen. While their high bounds cannot reach 1, a later share replaces one with less room.
    """
    reach = 0.0
    for place in range(len(order)):
        share, weakest = order[place], -1
        allowed[share] = place < most
        if place < most:
            reach += high[share]
        elif reach < _REACHES_ONE:
            for member in order[:place]:
                is_weaker = weakest < 0 or high[member] < high[weakest]
                is_weaker = is_weaker or (high[member] == high[weakest] and member < weakest)
                if allowed[member] and low[member] == 0 and is_weaker:
                    weakest = member
            if weakest >= 0 and high[share] > high[weakest]:
                allowed[share], allowed[weakest] = True, False
                reach += high[share] - high[weakest]
