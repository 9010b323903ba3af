"""A job's `value`, and its constraints that name outputs: formulas that are worked out after each evaluation."""

import ast
import math
import threading
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import NO_RESIDUALS, OUTPUT_FAULT, Answer, Constrained, Failure, Unvalued, shown
from cellswarm.calling.command.call_folder import AS_OUTPUT
from cellswarm.errors import BadInput, unknown
from cellswarm.job import Job, Variable
from cellswarm.objectives.formula.compiler import Compiler
from cellswarm.objectives.formula.constraints import comparisons, margin_cells
from cellswarm.objectives.formula.functions import CONSTANTS
from cellswarm.objectives.formula.machine import Program, execute
from cellswarm.objectives.formula.source import Source
from cellswarm.objectives.several import formulas_of
from cellswarm.record.earlier import Earlier
from cellswarm.space import LARGEST_BOUND, Space

_MOST_PROGRAMS = 64
_EXECUTING = threading.Lock()  # a program has one memory, and each worker is driven by a thread
_Sizes = tuple[int | None, ...]


def declared_outputs(job: Job) -> list[str] | None:
    """The outputs that the objective can have; None where only its answers will tell."""
    settings = job.objective
    if settings.outputs or settings.pattern:
        return list(settings.outputs or ())
    return None if settings.runs_users_code or settings.external else []


class OutputFormulas:
    """Their margins follow the objective's own, and count as its own from then on. It is false if there are none."""

    def __init__(self, job: Job, space: Space) -> None:
        self._variables, self._tolerance = job.variables, job.tolerance
        self._declared, self._places = declared_outputs(job), space.places
        self._names: list[str] = []
        self._has_vectors = False
        self._programs: dict[_Sizes, Program] = {}
        self._values = [Source(text, setting) for setting, text in formulas_of(job, "value").items()]
        self.constraints: dict[int, str] = {}
        """By their place among the job's constraints."""
        self.variables: set[str] = set()
        """Those that the value names, or a constraint beside an output."""
        self.labels: tuple[str, ...] = ()
        self.limit_sizes: dict[str, float] = {}
        """By constraint: the size of the number that it compares with, such as 70 in gain >= 70."""
        for source in self._values:
            self._note_outputs(source, source.parse())
            self._note_variables(source)
        for index, text in enumerate(job.constraints):
            source = Source(text, f"constraints.{index}")
            links = comparisons(source)
            if self._note_outputs(source, source.parse()):
                self.constraints[index] = text
                self._note_variables(source)
                self.labels += (text,) * sum(2 if isinstance(op, ast.Eq) else 1 for op, _, _ in links)
                self.limit_sizes[text] = max(_size_of_number(side) for _, *sides in links for side in sides)
        if self and not self._has_vectors:
            self._program((None,) * len(self._names))  # a slip in a formula shows before any evaluation

    def __bool__(self) -> bool:
        return bool(self._values or self.constraints)

    def _note_variables(self, source: Source) -> None:
        self.variables |= set(map(source.name, source.free_names(source.parse()))) & self._places.keys()

    def _note_outputs(self, source: Source, tree: ast.expr) -> bool:
        """Returns whether the formula names any."""
        declared, outputs = self._declared, []
        for node in source.free_names(tree):
            name = source.name(node)
            if name in self._places or (name in CONSTANTS and name not in (declared or ())):
                continue
            if declared is not None and name not in declared:
                source.refuse(node, unknown("name", name, [*declared, *self._places, *CONSTANTS]))
            outputs.append(node)
        self._names = list(dict.fromkeys([*self._names, *map(source.name, outputs)]))
        self._has_vectors |= declared is None and not _possible_vectors(source, tree).isdisjoint(outputs)
        return bool(outputs)

    def _program(self, sizes: _Sizes) -> Program:
        """To the compiler, an output is one more real variable. `sizes` has the length of each that is a list."""
        if sizes not in self._programs:
            outputs = [Variable(low=-LARGEST_BOUND, high=LARGEST_BOUND, size=size) for size in sizes]
            space = Space(self._variables | dict(zip(self._names, outputs, strict=True)))
            compiler, cells = Compiler(space, in_constraints=True), []
            for source in self._values:
                compiler.source, scope = source, compiler.scope()
                cells.append(compiler.total(scope, compiler.number(source.parse(), scope)))
            cells += margin_cells(compiler, self.constraints, self._tolerance)[0]
            if len(self._programs) >= _MOST_PROGRAMS:
                self._programs.clear()
            self._programs[sizes] = compiler.assembler.program(np.concatenate(cells))
        return self._programs[sizes]

    def applied(self, answer: Answer, point: Array) -> Answer:
        """The answer with the formulas' value and margins, or the failure that names an output at fault."""
        if isinstance(answer, Failure):
            return answer
        given = answer if isinstance(answer, Constrained) else Constrained(answer, [], ())
        if isinstance(given, Unvalued):
            if not self._values:
                return given.as_failure()
        elif not math.isfinite(given.value):
            return answer
        results = self._results(point, given.outputs)
        if isinstance(results, Failure):
            return results
        if count := len(self._values):
            values, results = tuple(results[:count]), results[count:]
            residuals = given.residuals if values == (given.value,) else NO_RESIDUALS  # or they are not of this value
            several = values if count > 1 else ()
            given = given._replace(value=values[0], residuals=residuals, values=several, value_names=())
        value = given.value
        if not math.isfinite(value):
            return Failure("nan" if math.isnan(value) else "infinite", f"`value` is {value}", given.outputs)
        return Constrained(value, given.margins + results, given.labels + self.labels, *given[3:])

    def _results(self, point: Array, outputs: dict[str, Any]) -> list[float] | Failure:
        """The values, if they have formulas, and then the margins."""
        numbers = [_numbers_of(name, outputs) for name in self._names]
        arrays = [part for part in numbers if not isinstance(part, Failure)]
        if len(arrays) < len(numbers):
            return next(part for part in numbers if isinstance(part, Failure))
        results = np.empty((1, len(self._values) + len(self.labels)))
        with _EXECUTING:
            try:
                program = self._program(tuple(len(array) if array.ndim else None for array in arrays))
            except BadInput as error:
                return Failure("no number", f"{OUTPUT_FAULT}s do not suit {error}", outputs)
            execute(np.hstack([point, *arrays], dtype=float)[None], results, program, 0, 0, 0)
        return list(results[0].tolist())

    def rejudged(self, earlier: Earlier) -> Earlier:
        """Known trials under the present formulas. One that lacks their outputs keeps what was recorded.

        If it has other outputs, its value may be that of another formula, so it only guides the search.
        """
        values, exact, slack = earlier.values.copy(), earlier.exact.copy(), list(earlier.slack)
        doubtful = 0
        for row in np.flatnonzero(earlier.valid).tolist():
            answer = self.applied(Constrained(0.0, [], (), earlier.outputs[row]), earlier.points[row])
            if isinstance(answer, Constrained):
                sides: dict[str, list[float]] = {}
                for label, margin in zip(answer.labels, answer.margins, strict=True):
                    sides.setdefault(label, []).append(-margin)
                slack[row] = slack[row] | sides
                if self._values:
                    values[row] = answer.values or answer.value
            elif self._values and earlier.outputs[row]:
                exact[row], doubtful = False, doubtful + 1
        notes = [f"known: the formulas cannot judge the outputs of {doubtful:,} trial(s), which only guide the search"]
        return earlier._replace(
            values=values, exact=exact, slack=slack, notes=earlier.notes + (notes if doubtful else [])
        )


def _numbers_of(name: str, outputs: dict[str, Any]) -> Floats | Failure:
    if not outputs.keys() - {AS_OUTPUT}:
        return Failure(
            "no number", f"unknown name {name!r}: it is no variable, and the objective gave no 'outputs'", outputs
        )
    if name not in outputs:
        given = ", ".join(output for output in outputs if output != AS_OUTPUT)
        return Failure("no number", f"{OUTPUT_FAULT} {name!r} is missing; the outputs are {given:.1000}", outputs)
    output = outputs[name]
    parts = output if isinstance(output, list) and output else [output]
    if not all(isinstance(part, float) or (isinstance(part, int) and abs(part) < 1e308) for part in parts):
        return Failure("no number", f"{OUTPUT_FAULT} {name!r} is no number, but {shown(output)}", outputs)
    numbers = np.array(output, float)
    return Failure("nan", f"the output {name!r} is NaN", outputs) if np.isnan(numbers).any() else numbers


def _possible_vectors(source: Source, tree: ast.expr) -> set[ast.expr]:
    """What a formula indexes, loops over, or hands to a function of sequences."""
    found: set[ast.expr] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript):
            found.add(node.value)
        elif isinstance(node, ast.comprehension):
            found.add(node.iter)
        elif isinstance(node, ast.Call) and (len(node.args) == 1 or source.written(node.func) == "zip"):
            found.update(node.args)
    return found


def _size_of_number(side: ast.expr) -> float:
    """0 unless the side is a plain number."""
    number = side.operand if isinstance(side, ast.UnaryOp) else side
    is_plain = isinstance(number, ast.Constant) and isinstance(number.value, int | float) and number.value < 1e308
    return float(ast.literal_eval(number)) if is_plain else 0.0
