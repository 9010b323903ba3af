"""A study's file, and the cases that its grid spans."""

import copy
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cellswarm.engine.state.run import Run
from cellswarm.errors import BadInput, unknown
from cellswarm.files.settings_file import read_settings
from cellswarm.job import Job, read_job
from cellswarm.objectives.base import External
from cellswarm.problem import Problem
from cellswarm.settings import Settings

MOST_CASES, MOST_RUNS = 10_000, 1_000_000
Label = str | int | float


class Adjustment(Settings):
    """An exception for some of the cases."""

    when: dict[str, Any]
    """Axes of the grid, each with one of its values or labels."""
    set: dict[str, Any] = {}
    optimum: float | None = None


class StudyFile(Settings):
    job: str | dict[str, Any]
    """A job file's path, or the job itself. The grid may complete it."""
    seeds: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 20
    grid: dict[str, Any] = {}
    compare: str | None = None
    optimum: float | None = None
    adjust: list[Adjustment] = []


@dataclass(frozen=True)
class Case:
    """One point of the grid."""

    labels: dict[str, Label]
    problem: Problem
    seeds: range
    optimum: float | None


@dataclass(frozen=True)
class Study:
    name: str
    axes: list[str]
    compare: str
    """The axis whose values are tested against each other, and share a plot."""
    cases: list[Case]


def read_study(path: Path, seeds: int | None = None) -> Study:
    """Check every case. `seeds` replaces the file's number."""
    given = read_settings(path)
    if isinstance(given, dict) and "objective" in given:
        raise BadInput(f'{path} is a job; a study is a file that names one, as in job = "{path.name}", and a [grid]')
    file = StudyFile.parse(given)
    if seeds is not None:
        file = StudyFile.parse(given | {"seeds": seeds})
    job, folder = _job_and_folder(file.job, path.parent)
    grid = {axis: _levels(axis, values) for axis, values in _dotted(file.grid)}
    grid = grid or {"method": _levels("method", [job.get("method", "auto")])}
    count = math.prod(map(len, grid.values()))
    if count > MOST_CASES or count * file.seeds > MOST_RUNS:
        limits = f"{MOST_CASES:,} cases and {MOST_RUNS:,} runs"
        raise BadInput(f"{count:,} cases of {file.seeds:,} seeds are too many; the limits are {limits}", "grid")
    compare = file.compare or next((axis for axis in ("method", "method.name") if axis in grid), list(grid)[-1])
    if compare not in grid:
        raise BadInput(unknown("axis", compare, grid), "compare")
    _check_adjustments(file, grid)
    return Study(path.stem, list(grid), compare, list(_cases(file, job, grid, folder)))


def variant(problem: Problem, job: Job) -> Problem:
    """The problem under a job that differs in its seed, method or stop, without reading its data again."""
    changed = copy.copy(problem)
    changed.job, changed.seed = job, job.seed or 0
    return changed


def describe(labels: dict[str, Label]) -> str:
    return ", ".join(f"{axis} = {label}" for axis, label in labels.items())


def _job_and_folder(job: str | dict[str, Any], folder: Path) -> tuple[dict[str, Any], Path]:
    return (job, folder) if isinstance(job, dict) else (read_job(folder / job).as_dict(), (folder / job).parent)


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `method.cells = 3` as a table in a table."""
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _levels(axis: str, values: Any) -> dict[Label, Any]:
    """An axis's values, by their labels."""
    if axis in ("seed", "shards"):
        raise BadInput("a study sets this itself; see 'seeds' and --shards", f"grid.{axis}")
    if not isinstance(values, list) or not values:
        raise BadInput("needs a list of values", f"grid.{axis}")
    levels = {}
    for value in values:
        label = _label(value)
        if label in levels:
            raise BadInput(f"{label!r} is there twice", f"grid.{axis}")
        levels[label] = {k: v for k, v in value.items() if k != "label"} if isinstance(value, dict) else value
    return levels


def _label(value: Any) -> Label:
    if not isinstance(value, dict):
        return value if type(value) in (str, int, float) else json.dumps(value, default=str)
    if "label" in value:
        return str(value["label"])
    return " ".join(str(part) if key == "name" else f"{key}={_label(part)}" for key, part in value.items())


def _check_adjustments(file: StudyFile, grid: dict[str, dict[Label, Any]]) -> None:
    for index, adjustment in enumerate(file.adjust):
        for axis, value in _dotted(adjustment.when):
            if axis not in grid:
                raise BadInput(unknown("axis", axis, grid), f"adjust.{index}.when")
            if _label(value) not in grid[axis]:
                raise BadInput(unknown("value", str(value), map(str, grid[axis])), f"adjust.{index}.when.{axis}")


def _cases(file: StudyFile, base: dict[str, Any], grid: dict[str, dict[Label, Any]], folder: Path) -> Iterator[Case]:
    problems: dict[str, Problem] = {}
    for point in itertools.product(*grid.values()):
        labels, optimum = dict(zip(grid, point, strict=True)), file.optimum
        # A whole table, such as `method`, is set before its keys.
        changes = [(axis, grid[axis][labels[axis]]) for axis in sorted(grid, key=lambda axis: axis.count("."))]
        for adjustment in file.adjust:
            if all(labels[axis] == _label(value) for axis, value in _dotted(adjustment.when)):
                changes += _dotted(adjustment.set)
                optimum = optimum if adjustment.optimum is None else adjustment.optimum
        try:
            job = Job.parse({"seed": 1} | _changed(base, changes) | {"shards": 0})
            shared = job.model_dump_json(exclude={"seed", "method", "stop"})
            if shared not in problems:
                problems[shared] = _with_one_objective(job, folder)
            problem = variant(problems[shared], job)
            if isinstance(problem.objective, External):
                raise BadInput("a study cannot wait for a client", "objective.external")
            Run(problem)  # the method checks its options
            job.with_changes(seed=problem.seed + file.seeds - 1)  # the last seed must be one too
        except BadInput as error:
            raise BadInput(f"{error.reason} (where {describe(labels)})", error.field) from None
        yield Case(labels, problem, range(problem.seed, problem.seed + file.seeds), optimum)


def _with_one_objective(job: Job, folder: Path) -> Problem:
    if job.objectives:
        raise BadInput("a study compares the best values of runs, so its job has one objective", "sense")
    return Problem(job, folder)


def _changed(job: dict[str, Any], changes: list[tuple[str, Any]]) -> dict[str, Any]:
    """Each change replaces the setting at its dotted path."""
    job = dict(job)
    for path, value in changes:
        if isinstance(job.get("method"), str):
            job["method"] = {"name": job["method"]}
        table, (*parents, last) = job, path.split(".")
        for parent in parents:
            if not isinstance(table.get(parent, {}), dict):
                raise BadInput(f"{parent!r} is not written as a table, so it has no keys", path)
            table[parent] = dict(table.get(parent, {}))
            table = table[parent]
        table[last] = value
    return job
