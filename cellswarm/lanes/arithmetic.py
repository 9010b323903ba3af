"""Operators on lanes. As in NumPy, a plain number takes the lanes' type, and of two types the wider wins."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, lower_builtin, type_callable

from cellswarm.lanes.lane_type import Lanes, as_lanes, call_llvm, some_lanes

Emit = Callable[..., Any]


def _common(*operands: Any) -> Lanes | None:
    """The type in which an operation is done. None tells numba that it is not an operation on lanes."""
    lanes = [operand for operand in operands if isinstance(operand, Lanes)]
    return max(lanes, key=lambda each: (each.real, getattr(each.number, "bitwidth", 1))) if lanes else None


def _widest(*operands: Any) -> Lanes:
    common = _common(*operands)
    if common is None:
        raise TypingError("one of the operands must be lanes")
    return common


def _converted(context: Any, builder: Any, given: Any, values: Any) -> list[Any]:
    common = _widest(*given)
    return [as_lanes(context, builder, value, own_type, common) for own_type, value in zip(given, values, strict=True)]


def _binary(functions: tuple[Any, ...], emit: Emit, *, compares: bool = False) -> None:
    """`emit(builder, lanes, left, right)`, where both operands have the type `lanes`."""

    def returned(left: Any, right: Any) -> Lanes | None:
        common = _common(left, right)
        return Lanes(types.boolean, common.count) if common and compares else common

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, _common(*signature.args), *_converted(context, builder, signature.args, values))

    for function in functions:
        type_callable(function)(lambda _: returned)
        for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
            lower_builtin(function, *operands)(generate)


def _instruction(on_integers: str, on_reals: str = "") -> Emit:
    return lambda builder, lanes, left, right: getattr(builder, on_reals if lanes.real else on_integers)(left, right)


def _shift_right(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
    return builder.ashr(left, right) if lanes.signed else builder.lshr(left, right)


def _comparison(sign: str) -> Emit:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        on_reals = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        on_integers = builder.icmp_signed if lanes.signed else builder.icmp_unsigned
        return (on_reals if lanes.real else on_integers)(sign, left, right)

    return emit


def _extreme(sign: str) -> Emit:
    """As Python's min and max do, it gives the first operand unless the second compares beyond it."""
    return lambda builder, lanes, a, b: builder.select(_comparison(sign)(builder, lanes, b, a), b, a)


_binary((operator.add, operator.iadd), _instruction("add", "fadd"))
_binary((operator.sub, operator.isub), _instruction("sub", "fsub"))
_binary((operator.mul, operator.imul), _instruction("mul", "fmul"))
_binary((operator.truediv,), _instruction("", "fdiv"))
_binary((operator.and_,), _instruction("and_"))
_binary((operator.or_, operator.ior), _instruction("or_"))
_binary((operator.xor,), _instruction("xor"))
_binary((operator.lshift,), _instruction("shl"))
_binary((operator.rshift,), _shift_right)
_binary((min,), _extreme("<"))
_binary((max,), _extreme(">"))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary((getattr(operator, _name),), _comparison(_sign), compares=True)


def _unary(function: Any, name: str) -> None:
    type_callable(function)(lambda _: lambda lanes: _common(lanes))

    @lower_builtin(function, Lanes)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, name, values[0].type, values[0].type, values) if name else builder.fneg(values[0])


for _function, _name in {abs: "fabs", np.sqrt: "sqrt", np.floor: "floor", np.rint: "rint", operator.neg: ""}.items():
    _unary(_function, _name)


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once on any CPU since 2013."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return call_llvm(builder, "fmuladd", vector, vector, _converted(context, builder, signature.args, values))

    return _widest(a, b, c)(a, b, c), generate


@intrinsic
def where(_: Any, flags: Lanes, chosen: Any, otherwise: Any) -> Any:
    """As np.where."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_converted(context, builder, signature.args[1:], values[1:]))

    return _widest(chosen, otherwise)(flags, chosen, otherwise), generate


@intrinsic
def either(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise` for plain numbers, without a branch for the CPU to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choice = builder.select(*values)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    number = types.unliteral(chosen)
    return number(types.boolean, number, number), generate


@intrinsic
def reinterpret(_: Any, lanes: Lanes) -> Any:
    """Read the bits of float64 lanes as int64, or those of int64 lanes as float64."""
    other = Lanes(types.int64 if lanes.real else types.float64, lanes.count)
    return other(lanes), lambda context, builder, _, values: builder.bitcast(values[0], context.get_value_type(other))


def _reduction(name: str) -> Any:
    """Halves are combined until one number is left. The order is fixed, so every CPU gives the same bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [lanes] = values
        while half := lanes.type.count // 2:
            lanes = getattr(builder, name)(some_lanes(builder, lanes, 0, half), some_lanes(builder, lanes, half, half))
        return builder.extract_element(lanes, cgutils.int32_t(0))

    return intrinsic(lambda _, lanes: (lanes.number(lanes), generate))


total, product = _reduction("fadd"), _reduction("fmul")
