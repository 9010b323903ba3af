"""Instance files: MAX-SAT, max-cut and QUBO. docs/instances.md describes the formats."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from cellswarm.arrays import Array
from cellswarm.errors import BadInput
from cellswarm.files.inputs import PACKED_SUFFIXES, Files
from cellswarm.job import Job, Variable
from cellswarm.objectives.base import Compiled, Objective
from cellswarm.objectives.instance import clauses, quadratic
from cellswarm.objectives.instance.lines import Lines
from cellswarm.objectives.instance.weights import exact_sum

_SENSES = {"cnf": "minimize", "wcnf": "minimize", "gset": "maximize"}
_NAMED_BY_SUFFIX = ("cnf", "wcnf", "gset", "bqp", "qubo")
_ROUNDING = "the weights have more digits than a float holds: 'fun' is rounded, and details['exact'] is not"


@dataclass(kw_only=True)
class Instance(Compiled):
    data: clauses.Clauses | quadratic.Quadratic
    places: int
    """The weights are whole numbers of 10 ** -places."""
    rounds: bool
    """Whether two values may differ by less than a float can tell."""

    def details(self, point: Array) -> dict[str, Any]:
        if not self.rounds:
            return {}
        return {"exact": exact_sum(self.data.weights, self.data.counted(point), self.places)}


def bare_instance(objective: Objective, job: Job) -> Instance | None:
    """The instance, if the job adds no constraints to it. A method can then search its terms, and not a black box."""
    return objective if isinstance(objective, Instance) and not job.constraints else None


def build(job: Job, files: Files) -> Instance:
    name, index = str(job.objective.instance), job.objective.index
    lines = Lines(name, files)
    form = job.objective.format or _format_of(name)
    sense = _sense(form, job.sense if isinstance(job.sense, str) else None)
    if form != "bqp" and (index or 1) > 1:
        raise BadInput(f"a {form} file holds one instance", "objective.index")
    data: clauses.Clauses | quadratic.Quadratic
    if form in ("cnf", "wcnf"):
        data, scale = clauses.read(lines, weighted=form == "wcnf")
        kernel, labels = clauses.evaluate, ("hard clauses",) if data.hard else ()
    else:
        data, scale = quadratic.read(lines, form, index)
        kernel, labels = quadratic.evaluate, ()
    return Instance(
        kernel=kernel,
        data=data,
        labels=labels,
        variables={"x": Variable(type="bit", size=data.size)},
        sense=sense,
        bound=0.0 if form in ("cnf", "wcnf") else None,
        places=scale.places,
        rounds=scale.rounds,
        notes=[_ROUNDING] if scale.rounds else [],
    )


def _format_of(name: str) -> str:
    path = PurePath(name.lower())
    suffix = PurePath(path.stem if path.suffix in PACKED_SUFFIXES else path).suffix[1:]
    if suffix not in _NAMED_BY_SUFFIX:
        reason = f"the name {name!r} does not tell its format; state one of: {', '.join(_NAMED_BY_SUFFIX)}"
        raise BadInput(reason, "objective.format")
    return suffix


def _sense(form: str, stated: str | None) -> str:
    if form in ("cnf", "wcnf") and stated == "maximize":
        raise BadInput(f"the value of a {form} file is the weight of its broken clauses, which is minimized", "sense")
    sense = stated or _SENSES.get(form)
    if sense is None:
        raise BadInput(f"copies of one {form} file differ in sign, so state 'minimize' or 'maximize'", "sense")
    return sense
