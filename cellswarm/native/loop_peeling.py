"""A step of compiling that gives the last turn of a loop its own copy of the loop's body.

The last strip of an array needs masks, and the others do not. LLVM would not part the two cases by itself.
"""

import copy
from typing import Any, NamedTuple

from numba.core import ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import LiteralUnroll


class Peeling(NamedTuple):
    """Two functions that take a loop's iterator, and give another over a part of its turns."""

    leading_turns: Any
    last_turn: Any  # at most one


PEELINGS: dict[Any, Peeling] = {}
"""For each function `f` whose loops `for item in f(...)` are peeled."""


class PeelingCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        [passes] = super().define_pipelines()
        passes.add_pass_after(_PeelLoops, LiteralUnroll)  # the last step at which a variable may be assigned twice
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=True, analysis_only=False)
class _PeelLoops(FunctionPass):
    _name = "peel_loops"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        peelings = {label: _peeling_for(function, block) for label, block in function.blocks.items()}
        for label, peeling in peelings.items():
            if peeling:
                _peel(function.blocks, label, peeling)
                function._definitions = ir_utils.build_definitions(function.blocks)
        return any(peelings.values())


def _peeling_for(function: Any, block: Any) -> Peeling | None:
    """None, unless the block takes the next item of a loop that is to be peeled."""
    step = next(block.find_exprs("iternext"), None)
    iterator = step and ir_utils.guard(ir_utils.get_definition, function, step.value)
    if not (isinstance(iterator, ir.Expr) and iterator.op == "getiter"):
        return None
    iterable = ir_utils.guard(ir_utils.get_definition, function, iterator.value)
    if not (isinstance(iterable, ir.Expr) and iterable.op == "call"):
        return None
    callee = ir_utils.guard(ir_utils.get_definition, function, iterable.func)
    return PEELINGS.get(callee.value) if isinstance(callee, ir.Global | ir.FreeVar) else None


def _peel(blocks: dict[int, Any], test_label: int, peeling: Peeling) -> None:
    """Make the loop leave into a copy of itself, which goes on to the old exit instead of going round."""
    test = blocks[test_label].terminator
    around = compute_cfg_from_blocks(blocks).in_loops(test_label)
    loop = next((loop for loop in around if test.falsebr in loop.exits), None)
    if loop is None:  # its body always breaks out
        return
    copies = {label: new for new, label in enumerate(loop.body, max(blocks) + 1)}
    for label, new in copies.items():
        blocks[new] = copy.deepcopy(blocks[label])
        _redirect(blocks[new].terminator, copies | {loop.header: test.falsebr})
    test.falsebr = copies[loop.header]
    _take_items_from(peeling.leading_turns, blocks[test_label])
    _take_items_from(peeling.last_turn, blocks[copies[test_label]])


def _redirect(jump: Any, labels: dict[int, int]) -> None:
    if isinstance(jump, ir.Jump):
        jump.target = labels.get(jump.target, jump.target)
    else:
        jump.truebr, jump.falsebr = labels.get(jump.truebr, jump.truebr), labels.get(jump.falsebr, jump.falsebr)


def _take_items_from(turns: Any, block: Any) -> None:
    """Replace the block's `next(iterator)` by `next(turns(iterator))`."""
    [step] = block.find_exprs("iternext")
    callee, iterator = block.scope.make_temp(step.loc), block.scope.make_temp(step.loc)
    block.prepend(ir.Assign(ir.Expr.call(callee, [step.value], (), step.loc), iterator, step.loc))
    block.prepend(ir.Assign(ir.Global("turns", turns, step.loc), callee, step.loc))
    step.value = iterator
