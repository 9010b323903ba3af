"""Arrays laid out for vector instructions, and copies of their rows."""

import math
import sys
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cellswarm.arrays import Array

CACHE_LINE_BYTES = 64


def aligned(shape: tuple[int, ...], dtype: Any = float, fill: Any = None) -> Array:
    """Zeros, or copies of `fill`, that begin on a cache line: a vector that straddles two costs twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    array = room[-room.ctypes.data % CACHE_LINE_BYTES :][:size].view(dtype).reshape(shape)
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


@intrinsic
def floats_at(_: Any, addresses: Any, index: Any) -> Any:
    """The float64 array that begins at `addresses[index]`. It has no end: the caller knows how far it may go."""
    row, length = types.float64[::1], cgutils.intp_t(sys.maxsize)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        table = context.make_array(addresses)(context, builder, values[0])
        array = context.make_array(row)(context, builder)
        data = builder.inttoptr(builder.load(builder.gep(table.data, [values[1]])), array.data.type)
        size = cgutils.intp_t(np.dtype(float).itemsize)
        context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return (row(addresses, types.intp), generate) if addresses == types.int64[::1] else None
