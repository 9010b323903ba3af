"""Vector instructions for numba, on rows of 32 numbers: one per lane. LLVM fits them to whatever the CPU has.

A *mask* is a uint32 with a bit per lane. Left to itself, numba does not vectorise loops this short.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32
_WORD = ir.IntType(LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class Lanes(types.Type):
    """The type of a row that is held in registers."""

    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.number).get_value_type(), LANES))


def _operation(builder: Any, name: str, lanes: Lanes) -> Any:
    return getattr(builder, "f" + name if isinstance(lanes.number, types.Float) else name)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), row.as_pointer())


@intrinsic
def load(_: Any, array: Any, first: Any) -> Any:
    """32 numbers of a contiguous array, from its `first` one on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, first: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def filled(_: Any, like: Any, number: Any) -> Any:
    """One number in every lane, in the type of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first_lane = ir.Constant(ir.VectorType(_WORD, LANES), None)
        return builder.shuffle_vector(builder.insert_element(empty, arguments[1], _WORD(0)), empty, first_lane)

    return Lanes(like.dtype)(like, like.dtype), generate


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, rows: _operation(builder, "add", left)(*rows)


@intrinsic
def multiply(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, rows: _operation(builder, "mul", left)(*rows)


@intrinsic
def at_most(_: Any, left: Any, right: Any) -> Any:
    """The mask of the lanes where left <= right."""

    def generate(context: Any, builder: Any, signature: Any, rows: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(left.number, types.Float) else builder.icmp_signed
        return builder.bitcast(compare("<=", *rows), _WORD)

    return types.uint32(left, left), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.bitcast(arguments[0], _FLAGS), *arguments[1:])

    return chosen(types.uint32, chosen, chosen), generate
