"""From a formula's syntax tree to stages. What is not handled here is refused."""

import ast
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.errors import unknown, unknown_choice
from cellswarm.objectives.formula.assembler import Known, Number, Stored, known
from cellswarm.objectives.formula.decimals import DecimalAssembler, DecimalStage
from cellswarm.objectives.formula.functions import CONSTANTS, FUNCTIONS, OPERATORS, REDUCTIONS
from cellswarm.objectives.formula.instructions import Op
from cellswarm.objectives.formula.lists import Table, table_of
from cellswarm.objectives.formula.scope import Scope, Sequence, in_lanes, narrowed
from cellswarm.objectives.formula.source import Source
from cellswarm.objectives.formula.variables import Absences, Chosen, element
from cellswarm.space import Space

MAX_OPERATIONS = 10_000_000  # with every range expanded


class Compiler:
    def __init__(self, space: Space, limit: int = MAX_OPERATIONS, *, in_constraints: bool = False) -> None:
        self.space, self.assembler = space, DecimalAssembler(space, in_constraints=in_constraints)
        self.absences = Absences(self.assembler)
        self.source: Source
        self._limit, self._operations = limit, 0

    def restart(self, source: Source) -> None:
        """Begin another program, which shares the limit on operations with the earlier ones."""
        self.source = source
        self.assembler = DecimalAssembler(self.space, in_constraints=self.assembler.in_constraints)
        self.absences = Absences(self.assembler)

    def scope(self, lanes: int = 1, names: dict[str, Any] | None = None) -> Scope:
        return Scope(DecimalStage(self.assembler, lanes), names or {})

    def total(self, scope: Scope, number: Number) -> Ints:
        """End a scope with the sum over its lanes, and return the cell that holds it."""
        if scope.stage.lanes == 1 and isinstance(number, Stored) and number.where == Op.MEMORY:
            return np.reshape(number.indices, 1)
        return self.assembler.finish(scope.stage, number, Op.ADD, np.zeros(0, np.int64), 1).indices

    def number(self, node: ast.expr, scope: Scope) -> Number:
        try:
            return self._as_number(self._value(node, scope), node, scope)
        except RecursionError:
            raise self.source.too_deep() from None

    def _as_number(self, value: Any, node: ast.expr, scope: Scope) -> Number:
        if isinstance(value, Chosen):
            if not all(isinstance(choice, int | float) and abs(choice) < 1e308 for choice in value.choices):
                self.source.refuse(node, "its choices are not numbers; compare it with one, as in solver == 'cg'")
            chosen = scope.stage.look_up(np.array(value.choices, float), Stored(Op.POINT, value.indices))
            return self.absences.read(scope.stage, chosen, value.indices)
        if isinstance(value, Stored) and value.where == Op.POINT:
            return self.absences.read(scope.stage, value, value.indices)
        if isinstance(value, Sequence | Table | list):
            self.source.refuse(node, "a number is needed here; take one element, as in x[0], or use sum(...)")
        if isinstance(value, str):
            self.source.refuse(node, "text can only be compared with a choice variable")
        number: Number = value
        return number

    def _charge(self, operations: float, node: ast.expr) -> None:
        self._operations += int(operations)
        if self._operations > self._limit:
            self.source.refuse(node, f"with its ranges expanded it has more than {self._limit:,} operations")

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        self._charge(scope.stage.lanes, node)
        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1.7e308:
                return known(float(number))
            case ast.Constant(value=str()):
                return self.source.written(node)[1:-1]
            case ast.Name():
                return self._name(node, scope)
            case ast.BinOp():
                return self._chain(node, scope)
            case ast.UnaryOp() if type(node.op) in OPERATORS:
                return OPERATORS[type(node.op)](scope.stage, self.number(node.operand, scope))
            case ast.Compare():
                sides = [node.left, *node.comparators]
                tests = [partial(self._comparison, op, sides[i], sides[i + 1]) for i, op in enumerate(node.ops)]
                return self._short_circuit(tests, scope, on=0)
            case ast.BoolOp():
                parts = [partial(self.number, part) for part in node.values]
                return self._short_circuit(parts, scope, on=isinstance(node.op, ast.Or))
            case ast.IfExp():
                test = self.absences.zero_if_absent(scope.stage, self.number(node.test, scope), self.source, node.test)
                branches = (
                    self.number(node.body, narrowed(scope, test, 1)),
                    self.number(node.orelse, narrowed(scope, test, 0)),
                )
                return scope.stage.apply(Op.SELECT, test, *branches)
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.List() | ast.Tuple():
                return table_of(node, self.source, lambda item: self._known(item, self.scope()).item())
            case ast.Call(func=ast.Name() as function, keywords=[]):
                return self._call(self.source.name(function), node, scope)
        self.source.refuse(node, "this is not part of the formula language")

    def _name(self, node: ast.Name, scope: Scope) -> Any:
        name = self.source.name(node)
        if name in scope.names:
            return scope.names[name]
        if name in self.space.places:
            place = self.space.places[name]
            item = partial(element, place)
            return Sequence(np.array(place.size), item) if place.vector else item(None, np.array(0))
        if name not in CONSTANTS:
            self.source.refuse(node, unknown("name", name, [*scope.names, *self.space.places, *CONSTANTS]))
        return known(CONSTANTS[name])

    def _chain(self, node: ast.expr, scope: Scope) -> Number:
        """A loop, since a sum that is spelled out is as deep as it is long."""
        links = []
        while isinstance(node, ast.BinOp):
            links.append(node)
            node = node.left
        number = self.number(node, scope)
        for link in reversed(links):
            if type(link.op) not in OPERATORS:
                reason = "write a power with **, not ^" if isinstance(link.op, ast.BitXor) else "unknown operator"
                self.source.refuse_at(link.left.end_col_offset or 0, reason)
            number = OPERATORS[type(link.op)](scope.stage, number, self.number(link.right, scope))
        return number

    def _short_circuit(self, parts: list[partial[Number]], scope: Scope, on: int) -> Number:
        """`or`, which stops on a true part, or `and`, which stops on a false one."""
        number = parts[0](scope)
        for part in parts[1:]:
            scope = narrowed(scope, number, not on)
            number = scope.stage.apply(Op.SELECT, number, *((number, part(scope)) if on else (part(scope), number)))
        return number

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr, scope: Scope) -> Number:
        if type(op) not in OPERATORS:
            self.source.refuse(left, "compare with <, <=, ==, !=, >= or >")
        values = [self._value(left, scope), self._value(right, scope)]
        for chosen, text in (values, values[::-1]):
            if isinstance(chosen, Chosen) and isinstance(text, str) and isinstance(op, ast.Eq | ast.NotEq):
                if text not in chosen.choices:
                    self.source.refuse(left, unknown_choice(text, chosen.choices))
                values = [Stored(Op.POINT, chosen.indices), known(chosen.choices.index(text))]
        numbers = [self._as_number(value, side, scope) for value, side in zip(values, (left, right), strict=True)]
        truth = OPERATORS[type(op)](scope.stage, *numbers)
        return self.absences.zero_if_absent(scope.stage, truth, self.source, left, right)

    def _known(self, node: ast.expr, scope: Scope, number: Number | None = None) -> Array:
        """`number` is the node's, if that has been compiled already."""
        number = number or self.number(node, scope)
        if not isinstance(number, Known):
            self.source.refuse(node, "this must be known before the search, so it cannot depend on a variable")
        return number.values

    def _whole(self, node: ast.expr, scope: Scope, number: Number | None = None) -> Ints:
        values = np.where(scope.live, self._known(node, scope, number), 0)
        if not ((values == np.rint(values)) & (np.abs(values) < 2**53)).all():
            self.source.refuse(node, "a whole number is needed here")
        return np.broadcast_to(values, scope.stage.lanes).astype(np.int64)

    def _sequence(self, node: ast.expr, scope: Scope) -> Sequence:
        return self._as_sequence(self._value(node, scope), node, scope)

    def _as_sequence(self, value: Any, node: ast.expr, scope: Scope) -> Sequence:
        if isinstance(value, Table) and value.shift is not None:
            self.source.refuse(node, "a variable chooses this list, so take one element of it, as in [...][x[0]][i]")
        if isinstance(value, Table):
            value = Sequence(np.array(value.shape[0]), value.item)
        if not isinstance(value, Sequence):
            self.source.refuse(node, "a vector, a range or a list is needed here")
        return Sequence(np.broadcast_to(value.length, scope.stage.lanes), value.item)

    def _subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        value, index = self._value(node.value, scope), node.slice
        number = None if isinstance(index, ast.Slice) else self.number(index, scope)
        if isinstance(value, Table) and number and not (value.shift is None and isinstance(number, Known)):
            if not scope.stage.is_whole(number):
                self.source.refuse(index, "an index must be whole, such as an element of a permutation")
            return value.item_at(scope.stage, number)
        length, item = self._as_sequence(value, node.value, scope)
        if isinstance(index, ast.Slice) and index.step is None:
            ends = [
                self._whole(end, scope) if end else whole
                for end, whole in ((index.lower, 0 * length), (index.upper, length))
            ]
            low, high = (np.clip(np.where(end < 0, end + length, end), 0, length) for end in ends)
            return Sequence(np.maximum(high - low, 0), lambda lanes, positions: item(lanes, low[lanes] + positions))
        positions = self._whole(index, scope, number)
        outside = ((positions < -length) | (positions >= length)) & scope.live
        if outside.any():
            lane = outside.argmax()
            self.source.refuse(node, f"index {positions[lane]} is outside 0 to {length[lane] - 1}")
        return item(np.arange(scope.stage.lanes), np.where(positions < 0, positions + length, positions))

    def _call(self, name: str, node: ast.Call, scope: Scope) -> Any:
        arguments = node.args
        if name in REDUCTIONS and len(arguments) == 1:
            return self._reduction(REDUCTIONS[name], arguments[0], scope)
        if name in ("min", "max") and arguments:
            return reduce(
                partial(scope.stage.apply, REDUCTIONS[name]), (self.number(part, scope) for part in arguments)
            )
        if name in FUNCTIONS and len(arguments) in FUNCTIONS[name].arguments:
            return FUNCTIONS[name].recipe(scope.stage, *(self.number(part, scope) for part in arguments))
        if name == "len" and len(arguments) == 1:
            return known(self._sequence(arguments[0], scope).length)
        if name == "range" and 1 <= len(arguments) <= 3:
            return self._range(node, scope)
        if (name == "zip" and arguments) or (name == "enumerate" and len(arguments) == 1):
            parts = [self._sequence(part, scope) for part in arguments]
            items = [part.item for part in parts]
            if name == "enumerate":
                items.insert(0, lambda lanes, positions: known(positions))
            return Sequence(np.min([part.length for part in parts], axis=0), lambda *at: [item(*at) for item in items])
        names = [*FUNCTIONS, *REDUCTIONS, "len", "range", "zip", "enumerate"]
        wrong_count = f"{name} does not take {len(arguments)} arguments"
        self.source.refuse(node, wrong_count if name in names else unknown("function", name, names))

    def _range(self, node: ast.Call, scope: Scope) -> Sequence:
        given = [self._whole(part, scope) for part in node.args]
        one = np.ones_like(given[0])
        start, stop, step = [0 * one, *given, one] if len(given) == 1 else [*given, one][:3]
        if ((step == 0) & scope.live).any():
            self.source.refuse(node, "a range's step cannot be 0")
        length = np.maximum(0, -((start - stop) // np.where(step, step, 1)))
        return Sequence(length, lambda lanes, positions: known(start[lanes] + step[lanes] * positions))

    def _reduction(self, op: Op, node: ast.expr, outer: Scope) -> Number:
        if isinstance(node, ast.List | ast.Tuple) and node.elts:
            return reduce(partial(outer.stage.apply, op), (self.number(part, outer) for part in node.elts))
        # One that is the same in every lane is worked out once.
        alone = np.any(outer.live) and not any(
            self.source.name(name) in outer.names for name in self.source.names(node)
        )
        scope = self.scope() if alone else outer
        count, groups = scope.stage.lanes, np.arange(scope.stage.lanes)
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            for loop in node.generators:
                scope, lanes, items = self._each(loop.iter, scope)
                scope, groups = replace(scope, names=scope.names | self._bind(loop.target, items)), groups[lanes]
                for test in loop.ifs:
                    lanes = np.flatnonzero(np.broadcast_to(self._known(test, scope), scope.stage.lanes))
                    scope, groups = self._inner(scope, lanes), groups[lanes]
            term = self.number(node.elt, scope)
        else:
            scope, groups, items = self._each(node, scope)
            term = self._as_number(items, node, scope)
        cells = self.assembler.finish(scope.stage, term, op, groups, count)
        return Stored(Op.MEMORY, cells.indices[0]) if alone else cells

    def _each(self, node: ast.expr, scope: Scope) -> tuple[Scope, Ints, Any]:
        """A scope with a lane per item of a sequence; the lane that each came from; and the items."""
        length, item = self._sequence(node, scope)
        length = length * scope.live
        self._charge(length.sum(dtype=float) * (1 + len(scope.names)), node)
        lanes = np.repeat(np.arange(scope.stage.lanes), length)
        return (
            self._inner(scope, lanes),
            lanes,
            item(lanes, np.arange(len(lanes)) - (np.cumsum(length) - length)[lanes]),
        )

    def _inner(self, scope: Scope, lanes: Ints) -> Scope:
        return self.scope(len(lanes), {name: in_lanes(value, lanes) for name, value in scope.names.items()})

    def _bind(self, target: ast.expr, items: Any) -> dict[str, Any]:
        if isinstance(target, ast.Name):
            return {self.source.name(target): items}
        if not isinstance(target, ast.Tuple) or type(items) is not list or len(items) != len(target.elts):
            self.source.refuse(target, "these loop variables do not match what the loop gives")
        return {
            name: value for pair in zip(target.elts, items, strict=True) for name, value in self._bind(*pair).items()
        }
