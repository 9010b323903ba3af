"""`auto`, the default method."""

from typing import Annotated

from pydantic import Field

from cellswarm.method import Method, Plan
from cellswarm.problem import Problem
from cellswarm.registry import plan_method
from cellswarm.settings import Settings


class Options(Settings):
    cells: Annotated[int, Field(ge=1)] | None = None


def plan(problem: Problem, options: Options) -> Plan:
    if problem.space.all_bits:
        return plan_method(problem, "adaptive-la-pso", {"particles": options.cells} if options.cells else {})
    cells = {"cells": max(options.cells, 5)} if options.cells else {}
    try:
        return plan_method(problem, "adaptive-cla-ec", cells)
    except ModuleNotFoundError:
        return plan_method(problem, "ccla-ec", cells | {"sigma": "spread"})


METHOD = Method(Options, plan)
