"""A variable's `when`: from its text to a term, which NumPy here and the formula compiler work out alike.

A comparison that needs an absent variable is neither true nor false. `and`, `or` and `not` then follow Kleene's
logic, and a variable is present only where its whole condition is true.
"""

import ast
import re
import warnings
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cellswarm.arrays import Array
from cellswarm.errors import BadInput, unknown
from cellswarm.space.layout import Place

_UNDECIDED = 0.5  # between false and true, so that `and` is the minimum and `or` the maximum
_DECIMALS = 1e9  # sums of stepped values are compared as decimals, to nine places
_DEEPEST = 100
_CONSTANTS = {"true": True, "false": False, "null": None}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Mod: "modulo"}
_TEXT_OR_AWKWARD_NAME = re.compile(r"""(["']).*?\1|`(?P<quoted>[^`]+)`|\blambda\b""")
_NUMPY: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "modulo": np.mod,
    "abs": np.abs,
    "round": np.rint,
    "min": np.minimum,
    "max": np.maximum,
    "less": lambda a, b: np.less(a, b).astype(float),
    "equal": lambda a, b: np.equal(a, b).astype(float),
    "select": np.where,
}


class Operation(NamedTuple):
    name: str
    """That of an instruction of the formula machine, in lower case."""
    operands: "tuple[Term, ...]"


class Slot(NamedTuple):
    """A slot's value, or with `table` the entry at that value."""

    slot: int
    table: tuple[float, ...] | None = None


class Presence(NamedTuple):
    """1 where that conditional variable is present, and 0 where it is absent."""

    variable: str


Term = Operation | Slot | Presence | float


def conditions_of(places: dict[str, Place]) -> tuple[dict[str, Term], set[str]]:
    """The conditions by variable, each after those that it depends on; and the variables that any of them names."""
    terms, named = {}, {}
    for name, place in places.items():
        if place.variable.when is not None:
            parser = _Parser(place.variable.when, places, f"variables.{name}.when")
            terms[name], named[name] = parser.term(), parser.named
    try:
        order = list(TopologicalSorter(named).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        reason = f"the conditions form a circle: {' needs '.join(map(repr, circle))}"
        raise BadInput(reason, f"variables.{circle[0]}.when") from None
    return {name: terms[name] for name in order if name in terms}, set().union(*named.values())


def value_at(term: Term, points: Array, present: dict[str, Array]) -> Any:
    """`present` has a mask of the points for each variable that the term may depend on."""
    match term:
        case Operation(name, operands):
            return _NUMPY[name](*(value_at(operand, points, present) for operand in operands))
        case Slot(slot, table):
            return points[..., slot] if table is None else np.array(table)[points[..., slot].astype(np.int64)]
        case Presence(variable):
            return present[variable].astype(float)
    return term


def _apply(name: str, *operands: Term) -> Operation:
    return Operation(name, operands)


def _combined(name: str, terms: list[Term]) -> Term:
    """As a balanced tree, so that a long list does not make a deep term."""
    half = len(terms) // 2
    return _apply(name, _combined(name, terms[:half]), _combined(name, terms[half:])) if half else terms[0]


def _negated(truth: Term) -> Term:
    return _apply("subtract", 1.0, truth)


class _Parser:
    def __init__(self, text: str, places: dict[str, Place], field: str) -> None:
        self._text, self._places, self._field = text, places, field
        self._stand_ins: dict[str, str] = {}
        self.named: list[str] = []

    def term(self) -> Term:
        text = _TEXT_OR_AWKWARD_NAME.sub(self._as_python, self._text).strip()
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(f"({text}\n)", mode="eval").body
            if _depth(tree) > _DEEPEST:
                raise RecursionError
        except (SyntaxError, ValueError):
            self._refuse('expected a condition such as "model == \'svc\'" or "layers >= 2"')
        except (RecursionError, MemoryError):
            self._refuse("it is nested too deeply")
        truth = self._truth(tree)
        if not self.named:
            self._refuse("it names no variable")
        return _apply("equal", truth, 1.0)

    def _as_python(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[0]
        stand_in = f"_name_{len(self._stand_ins)}_"
        self._stand_ins[stand_in] = match["quoted"] or match[0]
        return stand_in

    def _refuse(self, reason: str) -> NoReturn:
        raise BadInput(f"{reason} (in {self._text!r:.100})", self._field) from None

    def _truth(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(op, parts):
                return _combined("min" if isinstance(op, ast.And) else "max", list(map(self._truth, parts)))
            case ast.UnaryOp(ast.Not(), operand):
                return _negated(self._truth(operand))
            case ast.Compare(left, ops, others):
                links = zip(ops, pairwise([left, *others]), strict=True)
                return _combined("min", [self._if_present(self._comparison(op, *sides), *sides) for op, sides in links])
        return self._if_present(_negated(_apply("equal", self._number(node), 0.0)), node)

    def _if_present(self, truth: Term, *nodes: ast.expr) -> Term:
        needed: list[Term] = [Presence(name) for name in self._variables_in(*nodes) if self._places[name].variable.when]
        return _apply("select", _combined("min", needed), truth, _UNDECIDED) if needed else truth

    def _variables_in(self, *nodes: ast.expr) -> list[str]:
        names = [self._name(part) for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)]
        return [name for name in dict.fromkeys(names) if name in self._places]

    def _name(self, node: ast.Name) -> str:
        return self._stand_ins.get(node.id, node.id)

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Term:
        match op:
            case ast.Eq() | ast.Is():
                return self._equal(left, right)
            case ast.In() if isinstance(right, ast.List | ast.Tuple | ast.Set) and right.elts:
                return _combined("max", [self._equal(left, item) for item in right.elts])
            case ast.Lt():
                return _apply("less", self._compared(left), self._compared(right))
            case ast.In():
                self._refuse("`in` needs a list, as in model in ['svc', 'tree']")
            case ast.Gt():
                return self._comparison(ast.Lt(), right, left)
        opposites = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In, ast.GtE: ast.Lt, ast.LtE: ast.Gt}
        return _negated(self._comparison(opposites[type(op)](), left, right))

    def _equal(self, left: ast.expr, right: ast.expr) -> Term:
        for variable, constant in ((left, right), (right, left)):
            if (element := self._element(variable)) and not self._variables_in(constant):
                slot, choices = element
                if choices:
                    return self._is_chosen(slot, choices, constant)
        return _apply("equal", self._compared(left), self._compared(right))

    def _is_chosen(self, slot: int, choices: list[Any], node: ast.expr) -> Term:
        """A choice that is an object goes by its label, which is a class's name or a tuple as Python writes it."""
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            written = ast.unparse(node)
            value = _CONSTANTS.get(written, written)
        if isinstance(value, tuple | list | dict):
            value = repr(value)
        if value not in choices:
            self._refuse(unknown("choice", str(value), map(str, choices)))
        return Slot(slot, tuple(float(choice == value) for choice in choices))

    def _element(self, node: ast.expr) -> tuple[int, list[Any] | None] | None:
        """The slot and the choices of a variable, or of an element such as x[2]."""
        variable = node.value if isinstance(node, ast.Subscript) else node
        if not isinstance(variable, ast.Name) or (name := self._name(variable)) not in self._places:
            return None
        place, index = self._places[name], 0
        if place.vector or isinstance(node, ast.Subscript):
            given = self._number(node.slice) if isinstance(node, ast.Subscript) else None
            if not (place.vector and isinstance(given, float) and given in range(-place.size, place.size)):
                self._refuse(
                    f"expected {name}[0] to {name}[{place.size - 1}]" if place.vector else f"{name} is no list"
                )
            index = int(given) % place.size
        self.named.append(name)
        return place.first + index, place.variable.offered

    def _compared(self, node: ast.expr) -> Term:
        number, variables = self._number(node), [self._places[name].variable for name in self._variables_in(node)]
        is_stepped = all(variable.step or variable.type not in ("real", "shares") for variable in variables)
        if isinstance(number, Operation) and is_stepped:
            return _apply("divide", _apply("round", _apply("multiply", number, _DECIMALS)), _DECIMALS)
        return number

    def _number(self, node: ast.expr) -> Term:
        if element := self._element(node):
            slot, choices = element
            if choices and not all(isinstance(choice, int | float) and abs(choice) < 1e308 for choice in choices):
                self._refuse("choices that are not numbers are compared with ==, != or in, as in model == 'svc'")
            return Slot(slot, tuple(map(float, choices)) if choices else None)
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e308:
                return float(number)
            case ast.Name(id="true" | "false" as word):
                return float(word == "true")
            case (ast.Name() as name) | ast.Subscript(ast.Name() as name):
                self._refuse(unknown("variable", self._name(name), self._places))
            case ast.UnaryOp(ast.USub(), operand):
                positive = self._number(operand)
                return -positive if isinstance(positive, float) else _apply("subtract", 0.0, positive)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                operands = self._number(left), self._number(right)
                if isinstance(op, ast.Div | ast.Mod) and not (isinstance(operands[1], float) and operands[1]):
                    self._refuse("a condition divides only by a number other than 0")
                return _apply(_ARITHMETIC[type(op)], *operands)
            case ast.Call(ast.Name(id="abs"), [argument], []):
                return _apply("abs", self._number(argument))
            case ast.Call(ast.Name(id="min" | "max" as function), [_, _, *_] as arguments, []):
                return _combined(function, list(map(self._number, arguments)))
        self._refuse(f"{ast.unparse(node)!r:.60} is not a number that a condition can compare")


def _depth(node: ast.AST) -> int:
    return 1 + max(map(_depth, ast.iter_child_nodes(node)), default=0)
