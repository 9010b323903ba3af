"""Objectives and constraints typed as formulas. docs/formulas.md gives the language."""

from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.formula.compiler import Compiler
from cellswarm.objectives.formula.machine import execute
from cellswarm.objectives.formula.source import Source
from cellswarm.space import Space


def build(job: Job, files: Files) -> Compiled:
    compiler = Compiler(Space(job.variables))
    compiler.source = Source(str(job.objective.formula), "objective.formula")
    scope = compiler.scope()
    result = compiler.total(scope, compiler.number(compiler.source.parse(), scope))
    return Compiled(kernel=execute, data=compiler.assembler.program(result))
