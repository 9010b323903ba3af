"""Strips, and the loads and stores that indexing a contiguous array with one makes."""

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cellswarm.lanes.lane_type import Lanes, as_lanes, call_llvm

STRIP = 16
_BYTE_ALIGNED = cgutils.int32_t(1)  # the alignment that a load or a store may count on


class _Strip(types.Type):
    """An index, and which lanes from there on are *live*. The others read as 0, and are not written."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Strip({count})")


class _Strips(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Strips", _Strip(STRIP))


@register_model(_Strip)
class _StripModel(models.StructModel):
    def __init__(self, manager: Any, strip: _Strip) -> None:
        super().__init__(manager, strip, [("first", types.intp), ("live", Lanes(types.boolean, strip.count))])


@register_model(_Strips)
class _StripsModel(models.StructModel):
    def __init__(self, manager: Any, loop: _Strips) -> None:
        super().__init__(manager, loop, [("next", types.EphemeralPointer(types.intp)), ("end", types.intp)])


@intrinsic
def strips(_: Any, length: Any) -> Any:
    """Loop over the strips that cover so many elements."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(
            builder, [cgutils.alloca_once_value(builder, values[0].type(0)), values[0]]
        )

    return _Strips()(types.intp), generate


@lower_builtin("iternext", _Strips)
@iternext_impl(RefType.UNTRACKED)
def _next_strip(context: Any, builder: Any, _: Any, values: Any, result: Any) -> None:
    counter, end = cgutils.unpack_tuple(builder, values[0], 2)
    first = builder.load(counter)
    result.set_valid(builder.icmp_signed("<", first, end))
    following, mask = builder.add(first, first.type(STRIP), flags=["nsw"]), ir.IntType(STRIP)
    last = builder.sub(builder.shl(mask(1), builder.trunc(builder.urem(end, end.type(STRIP)), mask)), mask(1))
    flags = builder.select(builder.icmp_signed(">", following, end), last, mask(-1))
    result.yield_(_strip(builder, first, flags))
    builder.store(following, counter)


def _strip(builder: Any, first: Any, mask: Any) -> Any:
    return cgutils.make_anonymous_struct(
        builder, [first, builder.bitcast(mask, ir.VectorType(cgutils.bool_t, mask.type.width))]
    )


@intrinsic(prefer_literal=True)
def strip_at(_: Any, first: Any, count: Any) -> Any:
    """A whole strip of a constant `count` of lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _strip(builder, values[0], ir.IntType(count.literal_value)(-1))

    return _Strip(count.literal_value)(types.intp, count), generate


@type_callable(operator.add)
def _type_moved(_: Any) -> Any:
    return lambda strip, offset: strip if isinstance(strip, _Strip) and isinstance(offset, types.Integer) else None


@lower_builtin(operator.add, _Strip, types.Integer)
def _moved(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.insert_value(values[0], builder.add(builder.extract_value(values[0], 0), offset), 0)


@intrinsic
def all_of(_: Any, number: Any) -> Any:
    """Float64 lanes of a strip's length, which all hold that number."""
    lanes = Lanes(types.float64, STRIP)
    return lanes(number), lambda context, builder, _, values: as_lanes(context, builder, values[0], number, lanes)


@intrinsic
def live(_: Any, strip: _Strip) -> Any:
    """Which lanes stand for elements. Only the last strip of a loop can have others."""
    return Lanes(types.boolean, strip.count)(strip), lambda _, builder, __, values: builder.extract_value(*values, 1)


@intrinsic
def positions(_: Any, strip: _Strip) -> Any:
    """Each lane's index."""
    lanes = Lanes(types.int32, strip.count)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = as_lanes(context, builder, builder.extract_value(*values, 0), types.intp, lanes)
        return builder.add(first, first.type(list(range(strip.count))))

    return lanes(strip), generate


def _lanes_at(array: Any, strip: Any) -> Lanes | None:
    is_row = isinstance(array, types.Array) and array.ndim == 1 and array.layout == "C"
    return Lanes(array.dtype, strip.count) if is_row and isinstance(strip, _Strip) else None


@type_callable(operator.getitem)
def _type_load(_: Any) -> Any:
    return _lanes_at


@type_callable(operator.setitem)
def _type_store(_: Any) -> Any:
    return lambda array, strip, value: types.none if _lanes_at(array, strip) else None


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, strip = signature.args[:2]
    element = builder.gep(
        context.make_array(array)(context, builder, values[0]).data, [builder.extract_value(values[1], 0)]
    )
    return builder.bitcast(element, context.get_value_type(Lanes(array.dtype, strip.count)).as_pointer())


@lower_builtin(operator.getitem, types.Array, _Strip)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector, address = context.get_value_type(signature.return_type), _address(context, builder, signature, values)
    loaded = cgutils.alloca_once(builder, vector)
    for flags in _branches(builder, values[1]):
        builder.store(
            call_llvm(builder, "masked.load", vector, vector, [address, _BYTE_ALIGNED, flags, vector(None)]), loaded
        )
    return builder.load(loaded)


@lower_builtin(operator.setitem, types.Array, _Strip, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, strip, given = signature.args
    lanes = as_lanes(context, builder, values[2], given, Lanes(array.dtype, strip.count))
    address = _address(context, builder, signature, values)
    for flags in _branches(builder, values[1]):
        call_llvm(builder, "masked.store", lanes.type, ir.VoidType(), [lanes, address, _BYTE_ALIGNED, flags])
    return context.get_dummy_value()


def _branches(builder: Any, strip: Any) -> Iterator[Any]:
    """A whole strip gets a branch of its own, where LLVM drops the mask. Masked loads are slow, and not prefetched."""
    flags = builder.extract_value(strip, 1)
    mask = builder.bitcast(flags, ir.IntType(flags.type.count))
    with builder.if_else(builder.icmp_unsigned("==", mask, mask.type(-1)), likely=True) as (whole, last):
        with whole:
            yield flags.type([1] * flags.type.count)
        with last:
            yield flags
