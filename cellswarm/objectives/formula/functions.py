"""The operators and functions of the formula language, in the machine's instructions."""

import ast
import math
from collections.abc import Callable
from typing import NamedTuple

from cellswarm.objectives.formula.assembler import Number, Stage, known
from cellswarm.objectives.formula.instructions import Op

CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
REDUCTIONS = {"sum": Op.ADD, "prod": Op.MULTIPLY, "min": Op.MIN, "max": Op.MAX}
Recipe = Callable[..., Number]


class Function(NamedTuple):
    arguments: tuple[int, ...]
    recipe: Recipe


def _plain(op: Op) -> Recipe:
    return lambda stage, *operands: stage.apply(op, *operands)


def _swapped(recipe: Recipe) -> Recipe:
    return lambda stage, a, b: recipe(stage, b, a)


def _negated(recipe: Recipe) -> Recipe:
    return lambda stage, *operands: stage.apply(Op.EQUAL, recipe(stage, *operands), known(0))


def _minus(stage: Stage, a: Number) -> Number:
    return stage.apply(Op.MULTIPLY, a, known(-1))


def _floor_divide(stage: Stage, a: Number, b: Number) -> Number:
    """As Python does it: 1 // 0.1 is 9."""
    return stage.apply(Op.ROUND, stage.apply(Op.DIVIDE, stage.apply(Op.SUBTRACT, a, stage.apply(Op.MODULO, a, b)), b))


def _log(stage: Stage, a: Number, base: Number | None = None) -> Number:
    natural = stage.apply(Op.LOG, a)
    return natural if base is None else stage.apply(Op.DIVIDE, natural, stage.apply(Op.LOG, base))


def _sign(stage: Stage, a: Number) -> Number:
    return stage.apply(Op.SUBTRACT, stage.apply(Op.LESS, known(0), a), stage.apply(Op.LESS, a, known(0)))


def _truncate(stage: Stage, a: Number) -> Number:
    return stage.apply(Op.MULTIPLY, _sign(stage, a), stage.apply(Op.FLOOR, stage.apply(Op.ABS, a)))


OPERATORS: dict[type, Recipe] = {
    ast.Add: _plain(Op.ADD),
    ast.Sub: _plain(Op.SUBTRACT),
    ast.Mult: _plain(Op.MULTIPLY),
    ast.Div: _plain(Op.DIVIDE),
    ast.Pow: _plain(Op.POWER),
    ast.Mod: _plain(Op.MODULO),
    ast.FloorDiv: _floor_divide,
    ast.USub: _minus,
    ast.UAdd: lambda stage, a: a,
    ast.Not: _negated(lambda stage, a: a),
    ast.Lt: _plain(Op.LESS),
    ast.Gt: _swapped(_plain(Op.LESS)),
    ast.GtE: _negated(_plain(Op.LESS)),
    ast.LtE: _negated(_swapped(_plain(Op.LESS))),
    ast.Eq: _plain(Op.EQUAL),
    ast.NotEq: _negated(_plain(Op.EQUAL)),
}

_OWN_INSTRUCTION = (
    "abs sqrt exp expm1 log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc gamma lgamma floor round"
)
FUNCTIONS = {name: Function((1,), _plain(Op[name.upper()])) for name in _OWN_INSTRUCTION.split()} | {
    "atan2": Function((2,), _plain(Op.ATAN2)),
    "hypot": Function((2,), _plain(Op.HYPOT)),
    "pow": Function((2,), _plain(Op.POWER)),
    "log": Function((1, 2), _log),
    "ln": Function((1,), _log),
    "ceil": Function((1,), lambda stage, a: _minus(stage, stage.apply(Op.FLOOR, _minus(stage, a)))),
    "sign": Function((1,), _sign),
    "int": Function((1,), _truncate),
}
FUNCTIONS |= {
    f"arc{name[1:]}": FUNCTIONS[name] for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
}
