"""Arrays laid out for vector instructions."""

import math
from typing import Any

import numpy as np

from cellswarm.arrays import Array


def aligned(shape: tuple[int, ...], dtype: Any = float, fill: Any = None) -> Array:
    """Zeros, or copies of `fill`, that begin on a cache line: a vector that straddles two costs twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    array = room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
    if fill is not None:
        array[...] = fill
    return array
