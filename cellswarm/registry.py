"""Finds methods through entry points, ours like anyone's."""

from copy import copy
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cellswarm.errors import BadInput, unknown
from cellswarm.method import Cells, Method, Plan
from cellswarm.problem import Problem

MAX_GENES = 2_000_000_000  # in all cells together


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="cellswarm.methods")}


def method_names() -> list[str]:
    return sorted(_entry_points())


@cache
def load_method(name: str) -> Method:
    if name not in _entry_points():
        raise BadInput(unknown("method", name, method_names()), "method.name")
    entry = _entry_points()[name]
    _refuse_if_hidden(entry.module.partition(".")[0])
    method: Method = entry.load()
    return method


def plan_method(problem: Problem, name: str, options: dict[str, Any]) -> Plan:
    method = load_method(name)
    try:
        checked = method.options.parse(options, "method")
        method.supports.check(problem)
        plan = method.plan(problem, checked)
    except BadInput as error:
        raise BadInput(f"{name}: {error.reason}", error.field or "method") from None
    check_plan(problem, name, plan)
    return plan


def check_plan(problem: Problem, name: str, plan: Plan) -> None:
    if plan.count * plan.coding.width > MAX_GENES:
        raise BadInput(f"{plan.count:,} cells of {plan.coding.width:,} genes are more than {MAX_GENES:,}", "method")
    if isinstance(plan, Cells):
        if plan.count <= 2 * plan.radius:
            raise BadInput(f"a radius of {plan.radius} needs at least {2 * plan.radius + 1} cells", "method.radius")
        if plan.count < len(problem.starts):
            raise BadInput(f"{len(problem.starts)} points do not fit the {plan.count} cells of {name}", "start")


def without_workers(problem: Problem) -> Problem:
    """A copy for which every method plans generations, as one that runs inside another must."""
    problem = copy(problem)
    problem.job = problem.job.model_copy(update={"workers": None})
    return problem


def _refuse_if_hidden(package: str) -> None:
    """A user's own swarm.py would be imported, and so run, in place of ours."""
    spec = find_spec(package)
    ours = Path(__file__).resolve().parents[1] / package / "__init__.py"
    if package in ("cellular", "swarm") and spec and spec.origin and Path(spec.origin).resolve() != ours:
        raise BadInput(f"{spec.origin} hides cellswarm's own package {package!r}; rename that file")
