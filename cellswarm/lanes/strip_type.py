"""Strips of neighbouring elements, and loops over them."""

import operator
from typing import Any, Literal

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cellswarm.lanes.lane_type import STRIP, Lanes, as_lanes
from cellswarm.native.loop_peeling import PEELINGS, Peeling

_, _, _CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()
HAS_AVX512 = "+avx512f" in _CPU_FEATURES
# The lanes of float64, and of float32, that one of this CPU's registers holds.
REGISTER_OF_DOUBLES, REGISTER_OF_SINGLES = (8, 16) if HAS_AVX512 else (4, 8)


class Strip(types.Type):
    """An index, and how many lanes from there on are *live*. The others read as 0, and are not written."""

    def __init__(self, count: int, *, whole: bool) -> None:
        self.count, self.whole = count, whole
        super().__init__(f"Strip({count}, whole={whole})")


class _Strips(types.SimpleIteratorType):
    """A loop over all the strips of an array, over its whole ones, or over what those leave."""

    def __init__(self, count: int, turns: Literal["all", "whole", "rest"]) -> None:
        self.count, self.turns = count, turns
        super().__init__(f"Strips({count}, {turns})", Strip(count, whole=turns == "whole"))


@register_model(Strip)
class _StripModel(models.StructModel):
    def __init__(self, manager: Any, strip: Strip) -> None:
        super().__init__(manager, strip, [("first", types.intp), ("live", types.intp)])


@register_model(_Strips)
class _StripsModel(models.StructModel):
    def __init__(self, manager: Any, loop: _Strips) -> None:
        super().__init__(manager, loop, [("next", types.EphemeralPointer(types.intp)), ("end", types.intp)])


def strips(length: int, count: int = STRIP) -> Any:
    """In a kernel, loop over the strips that cover so many elements. `count` is a constant power of 2."""
    raise NotImplementedError("only a kernel can loop over strips")


@type_callable(strips)
def _type_strips(_: Any) -> Any:
    def loop(length: Any, count: Any = None) -> _Strips | None:
        if count is None:
            return _Strips(STRIP, "all")
        return _Strips(count.literal_value, "all") if isinstance(count, types.IntegerLiteral) else None

    return loop


@lower_builtin(strips, types.Integer)
@lower_builtin(strips, types.Integer, types.IntegerLiteral)
def _begin_loop(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    end = context.cast(builder, values[0], signature.args[0], types.intp)
    return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, end.type(0)), end])


def _only(turns: Literal["whole", "rest"]) -> Any:
    return intrinsic(lambda _, loop: (_Strips(loop.count, turns)(loop), lambda _, __, ___, values: values[0]))


PEELINGS[strips] = Peeling(leading_turns=_only("whole"), last_turn=_only("rest"))


@lower_builtin("iternext", _Strips)
@iternext_impl(RefType.UNTRACKED)
def _next_strip(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    [loop], (counter, end) = signature.args, cgutils.unpack_tuple(builder, values[0], 2)
    first, count = builder.load(counter), end.type(loop.count)
    rest = builder.urem(end, count)
    whole_end = builder.sub(end, rest)
    if loop.turns == "rest":
        first, live = whole_end, rest
        result.set_valid(builder.and_(*(builder.icmp_signed(">", length, end.type(0)) for length in (end, rest))))
    else:
        is_whole = builder.icmp_signed("<", first, whole_end)
        live = builder.select(is_whole, count, rest)
        result.set_valid(is_whole if loop.turns == "whole" else builder.icmp_signed("<", first, end))
    result.yield_(cgutils.make_anonymous_struct(builder, [first, live]))
    builder.store(builder.add(first, count, flags=["nsw"]), counter)


@intrinsic(prefer_literal=True)
def strip_at(_: Any, first: Any, count: Any) -> Any:
    """A whole strip of a constant `count` of lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, [values[0], values[0].type(count.literal_value)])

    return Strip(count.literal_value, whole=True)(types.intp, count), generate


@intrinsic
def whole(_: Any, strip: Strip) -> Any:
    """The strip with all its lanes live, for an array that has room past the loop's end. It needs no mask."""
    return Strip(strip.count, whole=True)(strip), lambda _, __, ___, values: values[0]


@type_callable(operator.add)
def _type_moved(_: Any) -> Any:
    return lambda strip, offset: strip if isinstance(strip, Strip) and isinstance(offset, types.Integer) else None


@lower_builtin(operator.add, Strip, types.Integer)
def _moved(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.insert_value(values[0], builder.add(builder.extract_value(values[0], 0), offset), 0)


@intrinsic
def live(_: Any, strip: Strip) -> Any:
    """Which lanes stand for elements. Only the last strip of a loop can have others."""
    flags = Lanes(types.boolean, strip.count)
    return flags(strip), lambda context, builder, _, values: live_flags(context, builder, strip, values[0])


def live_flags(context: Any, builder: Any, strip: Strip, value: Any) -> Any:
    count = cgutils.intp_t(strip.count) if strip.whole else builder.extract_value(value, 1)
    counts = as_lanes(context, builder, count, types.intp, Lanes(types.int64, strip.count))
    return builder.icmp_signed("<", counts.type(list(range(strip.count))), counts)


@intrinsic
def positions(_: Any, strip: Strip) -> Any:
    """Each lane's index."""
    lanes = Lanes(types.int32, strip.count)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = as_lanes(context, builder, builder.extract_value(*values, 0), types.intp, lanes)
        return builder.add(first, first.type(list(range(strip.count))))

    return lanes(strip), generate
