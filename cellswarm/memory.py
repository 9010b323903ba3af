"""Arrays laid out for vector instructions."""

import numpy as np

from cellswarm.arrays import Array


def aligned(shape: tuple[int, int], dtype: np.dtype) -> Array:
    """Zeros that begin on a cache line: a vector that straddles two costs twice."""
    size = shape[0] * shape[1] * dtype.itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
