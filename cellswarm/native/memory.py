"""Arrays laid out for vector instructions, and copies of their rows."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cellswarm.arrays import Array


def aligned(shape: tuple[int, ...], dtype: Any = float, fill: Any = None) -> Array:
    """Zeros, or copies of `fill`, that begin on a cache line: a vector that straddles two costs twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    array = room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
    if fill is not None:
        array[...] = fill
    return array


@intrinsic
def copy_row(_: Any, source: Any, source_row: Any, target: Any, target_row: Any) -> Any:
    """Between contiguous arrays of one type and width. A loop would run no faster, and take far longer to compile."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        arrays = [context.make_array(kind)(context, builder, values[at]) for kind, at in ((target, 2), (source, 0))]
        width = builder.extract_value(arrays[0].shape, 1)
        rows = [
            builder.gep(array.data, [builder.mul(values[at], width)]) for array, at in zip(arrays, (3, 1), strict=True)
        ]
        cgutils.raw_memmove(builder, *rows, width, arrays[0].itemsize)
        return context.get_dummy_value()

    alike = source.dtype == target.dtype and {(array.ndim, array.layout) for array in (source, target)} == {(2, "C")}
    return (types.none(source, types.intp, target, types.intp), generate) if alike else None
