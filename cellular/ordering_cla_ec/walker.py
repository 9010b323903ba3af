"""What a cell knows: which actions pay, what each feature is worth, how warm its walk is, and where it has been."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.space import ORDERING, STEPPED, UNORDERED, Space
from cellular.ordering_cla_ec.moves import KINDS, RELATIONS

# The actions are the kinds of move, and two more: several recent moves at once, and a change outside the orderings.
RECOMBINE, OTHERS = KINDS, KINDS + 1
ACTIONS, NO_ACTION = KINDS + 2, -1

# A *lesson* is a row that tells how a trial was made and how it fared. First come the action, the ordering or the gene
# that it changed, and the move.
ACTION, WHERE, START, MIDDLE, END, FLIPPED = range(6)
IS_LEAP = FLIPPED  # for a gene: its step was not of its usual length
ALLOWANCE = 6  # how much worse than its parent the trial may be
SWEEPS = 7  # the moves that were drawn to find it, over the square of the ordering's size
CLIMBS = 8  # the worse genomes that were accepted on the way, and at its end
DIGEST, NEW_VIOLATION, NEW_VALUE = 9, 10, 11  # of the trial; a row of `Walkers.seen` has these three
VERDICT, CHANGE = 12, 13
CLAIM = 14  # the value with which the cell's genome competes to be its neighbours' next parent
PARENT = 15  # from here on, the genome that the trial was made from
COMPARED, LESS_VIOLATION, REJECTED = range(3)
"""The verdicts: the value changed by CHANGE; the violation fell; the violation rose, or the trial failed."""

FIRST_ITEM, LAST_ITEM = FLIPPED + 1, FLIPPED + 2  # in a row of `Walkers.waiting`
_WAITING = 32
_MOST_ENTRIES, _ENTRIES_IN_ALL = 2**18, 2**22  # of a cell's weights, and of all cells' weights


class Constants(NamedTuple):
    orderings: Ints
    """A row for each: its first gene, the gene past its last, and its first feature."""
    items: int
    features: int
    others: Ints
    """The genes outside the orderings."""
    unordered: Array
    whole: Array
    levels: Ints


class Walkers(NamedTuple):
    """Each array has a row per cell."""

    lesson: Floats
    """That of the trial under way."""
    parent_score: Floats
    gains: Floats
    """By action: the mean gain of its latest trials. The automaton's probabilities follow from these."""
    uses: Floats
    weights: Array
    """By feature: what it adds to the value."""
    certainties: Array
    """By feature: 1 less the variance of its weight, as a share of that before any trial."""
    errors: Floats
    """By kind of move: the mean square by which the weights missed its latest trials, per unit of variance."""
    temperature: Floats
    steps: Floats
    """By gene: the logarithm of its usual step, as a share of its range."""
    seen: Floats
    """The latest genomes and their scores, each at a place that follows from its digest."""
    waiting: Floats
    """Moves that did no harm, with the items at their ends, for the next recombination."""


class Scratch(NamedTuple):
    features: Ints
    probabilities: Floats


def constants_for(space: Space) -> Constants:
    rows, features = [], 0
    for place in space.orderings:
        if place.size > 1:
            first = int(np.searchsorted(space.free, place.first))
            rows.append((first, first + place.size, features))
            features += RELATIONS * place.size**2
    others = np.flatnonzero(space.kinds != ORDERING)
    return Constants(
        orderings=np.array(rows, np.int64).reshape(-1, 3),
        items=space.genes - len(others),
        features=features,
        others=others,
        unordered=np.isin(space.kinds, UNORDERED),
        whole=np.isin(space.kinds, (STEPPED, *UNORDERED)),
        levels=space.levels,
    )


def first_walkers(constants: Constants, ring: int, cells: int) -> Walkers:
    """For that many cells of a ring of `ring` cells."""
    genes, room = len(constants.levels), 2 ** int(np.log2(np.clip(_ENTRIES_IN_ALL // ring, 64, _MOST_ENTRIES)))
    entries = min(2 ** constants.features.bit_length(), room)
    lesson = np.zeros((cells, PARENT + genes))
    lesson[:, ACTION] = NO_ACTION
    return Walkers(
        lesson=lesson,
        parent_score=np.full((cells, 2), np.inf),
        gains=np.zeros((cells, ACTIONS)),
        uses=np.zeros((cells, ACTIONS)),
        weights=np.zeros((cells, entries), np.float32),
        certainties=np.zeros((cells, entries), np.float32),
        errors=np.zeros((cells, KINDS)),
        temperature=np.zeros(cells),
        steps=np.full((cells, genes), -1.5),
        seen=np.zeros((cells, room // 8, 3)),
        waiting=np.full((cells, _WAITING, LAST_ITEM + 1), NO_ACTION, float),
    )


def working_arrays(constants: Constants, cells: int) -> Scratch:
    return Scratch(np.zeros(2 * constants.items + 6, np.int64), np.zeros(ACTIONS))
