"""The loads and stores that indexing a contiguous array with a strip makes."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from cellswarm.lanes.lane_type import Lanes, as_lanes, call_llvm, some_lanes
from cellswarm.lanes.strip_type import Strip, live_flags

_ALIGNMENT = 1  # in bytes: all that a load or a store may count on


def _lanes_at(array: Any, strip: Any) -> Lanes | None:
    is_row = isinstance(array, types.Array) and array.ndim == 1 and array.layout == "C"
    return Lanes(array.dtype, strip.count) if is_row and isinstance(strip, Strip) else None


@type_callable(operator.getitem)
def _type_load(_: Any) -> Any:
    return _lanes_at


@type_callable(operator.setitem)
def _type_store(_: Any) -> Any:
    return lambda array, strip, value: types.none if _lanes_at(array, strip) else None


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(array.data, [builder.extract_value(values[1], 0)])


@lower_builtin(operator.getitem, types.Array, Strip)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    strip, vector = signature.args[1], context.get_value_type(signature.return_type)
    address = builder.bitcast(_address(context, builder, signature, values), vector.as_pointer())
    if strip.whole:
        return builder.load(address, align=_ALIGNMENT)
    arguments = [address, cgutils.int32_t(_ALIGNMENT), live_flags(context, builder, strip, values[1]), vector(None)]
    return call_llvm(builder, "masked.load", vector, vector, arguments)


@lower_builtin(operator.setitem, types.Array, Strip, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, strip, given = signature.args
    lanes = as_lanes(context, builder, values[2], given, Lanes(array.dtype, strip.count))
    address = _address(context, builder, signature, values)
    if strip.whole:
        _store_all(builder, lanes, address)
    else:
        _store_first(builder, lanes, address, builder.extract_value(values[1], 1))
    return context.get_dummy_value()


def _store_all(builder: Any, lanes: Any, address: Any) -> None:
    builder.store(lanes, builder.bitcast(address, lanes.type.as_pointer()), align=_ALIGNMENT)


def _store_first(builder: Any, lanes: Any, address: Any, count: Any) -> None:
    """Store `count` lanes, in a piece for each of its binary digits. A masked store crawls on many of AMD's CPUs."""
    size = lanes.type.count
    while size:
        piece, stored = some_lanes(builder, lanes, 0, size), builder.and_(count, count.type(size))
        is_stored = builder.icmp_unsigned("!=", stored, count.type(0))
        with builder.if_then(is_stored):
            _store_all(builder, piece, address)
        if size < lanes.type.count:  # smaller pieces follow this one, or take its place
            lanes = builder.select(is_stored, some_lanes(builder, lanes, size, size), piece)
            address = builder.gep(address, [stored])
        size //= 2
