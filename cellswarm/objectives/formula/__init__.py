"""Objectives and constraints typed as formulas. docs/formulas.md gives the language."""

import ast
from itertools import pairwise

import numpy as np

from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.formula.assembler import known
from cellswarm.objectives.formula.compiler import Compiler
from cellswarm.objectives.formula.machine import Op, execute
from cellswarm.objectives.formula.source import Source
from cellswarm.space import Space

_STRICTLY = 1e-300  # a margin of 0 becomes a breach


def build(job: Job, files: Files) -> Compiled:
    compiler = Compiler(Space(job.variables))
    compiler.source = Source(str(job.objective.formula), "objective.formula")
    scope = compiler.scope()
    result = compiler.total(scope, compiler.number(compiler.source.parse(), scope))
    return Compiled(kernel=execute, data=compiler.assembler.program(result))


def build_constraints(job: Job, space: Space) -> Compiled:
    compiler, labels, cells = Compiler(space), [], []
    for index, text in enumerate(job.constraints):
        compiler.source = source = Source(text, f"constraints.{index}")
        for offset in source.find(r"(?<![<>=!])=(?![<>=])"):
            source.refuse_at(offset, "write an equality with ==")
        tree = source.parse()
        if not isinstance(tree, ast.Compare):
            source.refuse(tree, "a constraint compares two formulas with <=, >= or ==")
        for op, (left, right) in zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True):
            orders = {
                ast.LtE: [(left, right, 0.0)],
                ast.GtE: [(right, left, 0.0)],
                ast.Lt: [(left, right, _STRICTLY)],
                ast.Gt: [(right, left, _STRICTLY)],
                ast.Eq: [(left, right, -job.tolerance), (right, left, -job.tolerance)],
            }
            if type(op) not in orders:
                source.refuse(left, "a constraint compares with <=, >= or ==")
            for smaller, larger, allowance in orders[type(op)]:
                scope = compiler.scope()
                gap = scope.stage.apply(Op.SUBTRACT, compiler.number(smaller, scope), compiler.number(larger, scope))
                cells.append(compiler.total(scope, scope.stage.apply(Op.ADD, gap, known(allowance))))
                labels.append(text)
    program = compiler.assembler.program(np.concatenate(cells), last_columns=True)
    return Compiled(kernel=execute, data=program, labels=tuple(labels))
