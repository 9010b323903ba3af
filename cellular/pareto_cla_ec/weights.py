"""The weights of the cells, laid out so that neighbours on the ring have neighbouring weights."""

import math

import numpy as np

from cellswarm.arrays import Floats, Ints

_MOST_DIRECTIONS = 100_000  # past this, neighbours share one
_LEAST_SHARE = 1e-4


def ring_weights(cells: int, objectives: int) -> Floats:
    """A row per cell. The ring takes every second direction of a path on its way out, and the others on its way back.

    A cell seeks the point of the front that lies in its direction from the ideal point.
    """
    if objectives == 1:
        return np.ones((cells, 1))
    parts, wanted = 1, min(cells, _MOST_DIRECTIONS)
    while math.comb(parts + objectives, objectives - 1) <= wanted:
        parts += 1
    path = _snake(parts, objectives) / parts
    there_and_back = np.append(np.arange(0, cells, 2), np.arange(1, cells, 2)[::-1])
    return 1 / np.maximum(path[there_and_back * len(path) // cells], _LEAST_SHARE)


def _snake(parts: int, objectives: int) -> Ints:
    """All ways to share out that many parts, each next to the one before."""
    if objectives == 2:
        return np.column_stack([np.arange(parts + 1), np.arange(parts + 1)[::-1]])
    rows = []
    for first in range(parts + 1):
        rest = _snake(parts - first, objectives - 1)[:: -1 if first % 2 else 1]
        rows.append(np.column_stack([np.full(len(rest), first), rest]))
    return np.vstack(rows)
