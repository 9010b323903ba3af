"""The type of numbers that are held side by side in registers, and its conversions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

STRIP = 16  # lanes, unless a loop asks for another count


class Lanes(types.Type):
    def __init__(self, number: Any, count: int) -> None:
        self.number, self.count = number, count
        super().__init__(f"Lanes({number}, {count})")

    @property
    def real(self) -> bool:
        return isinstance(self.number, types.Float)

    @property
    def signed(self) -> bool:
        return isinstance(self.number, types.Integer) and self.number.signed


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.number).get_value_type(), lanes.count))


def call_llvm(builder: Any, name: str, vector: Any, returned: Any, arguments: list[Any]) -> Any:
    """One of LLVM's own functions, in its form for that type of vector."""
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    if name.startswith("masked"):
        full_name += ".p0"  # the type of its pointer
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), arguments)


def some_lanes(builder: Any, vector: Any, first: int, count: int) -> Any:
    picks = ir.VectorType(cgutils.int32_t, count)(list(range(first, first + count)))
    return builder.shuffle_vector(vector, vector, picks)


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """A number goes into every lane. Lanes of another type are converted."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, Lanes):
        first = builder.insert_element(
            vector(None), context.cast(builder, value, given, wanted.number), cgutils.int32_t(0)
        )
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, wanted.count)(None))
    if given == wanted:
        return value
    if given.real:
        return (builder.fpext if given.number < wanted.number else builder.fptrunc)(value, vector)
    return (builder.sitofp if given.signed else builder.uitofp)(value, vector)


@intrinsic
def all_of(_: Any, number: Any) -> Any:
    """`STRIP` float64 lanes, which all hold that number."""
    lanes = Lanes(types.float64, STRIP)
    return lanes(number), lambda context, builder, _, values: as_lanes(context, builder, values[0], number, lanes)


@intrinsic(prefer_literal=True)
def repeated(_: Any, number: Any, count: Any) -> Any:
    """A constant `count` of float64 lanes, which all hold that number."""
    lanes = Lanes(types.float64, count.literal_value)
    signature = lanes(types.float64, count)
    return signature, lambda context, builder, _, values: as_lanes(context, builder, values[0], types.float64, lanes)


@intrinsic
def filled(_: Any, like: Lanes, number: Any) -> Any:
    """Lanes of the same type as `like`, with one number in all."""
    return like(like, number), lambda context, builder, _, values: as_lanes(context, builder, values[1], number, like)


@intrinsic
def mask_of(_: Any, flags: Lanes) -> Any:
    """An unsigned number with a bit for each lane, the first lane's lowest."""
    mask = types.Integer.from_bitwidth(max(flags.count, 8), signed=False)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(flags.count)), ir.IntType(mask.bitwidth))

    return mask(flags), generate


@intrinsic
def flags_of(_: Any, mask: Any) -> Any:
    """The inverse of `mask_of`."""
    flags = Lanes(types.boolean, mask.bitwidth)
    return flags(mask), lambda context, builder, _, values: builder.bitcast(values[0], context.get_value_type(flags))
