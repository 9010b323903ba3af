"""Objectives and constraints typed as formulas. docs/formulas.md gives the language."""

import numpy as np

from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.formula.compiler import Compiler
from cellswarm.objectives.formula.machine import execute
from cellswarm.objectives.formula.source import Source
from cellswarm.objectives.several import formulas_of
from cellswarm.space import Space


def build(job: Job, files: Files) -> Compiled:
    compiler = Compiler(Space(job.variables))
    results = []
    for setting, text in formulas_of(job, "formula").items():
        compiler.source = Source(text, setting)
        scope = compiler.scope()
        results.append(compiler.total(scope, compiler.number(compiler.source.parse(), scope)))
    return Compiled(kernel=execute, data=compiler.assembler.program(np.concatenate(results)))
