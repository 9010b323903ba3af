"""The plan of a run: its method's, seeded with the known trials."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from cellswarm.arrays import Arrays, Genomes
from cellswarm.coding import real_coding
from cellswarm.method import Cells, Plan, Procedure, Told
from cellswarm.problem import Problem
from cellswarm.registry import load_method, plan_method
from cellswarm.scores import VALUE

_MOST_SEEDS = 50  # decoding compares every trial with each of them


def plan_for(problem: Problem) -> Plan:
    method = problem.job.method
    if not problem.space.genes:
        load_method(method.name).options.parse(method.model_extra, "method")
        coding = real_coding(problem.space, problem.starts)
        return Procedure(create=lambda budget: _OnlyPoint(), count=1, coding=coding, evaluations=2)
    plan = plan_method(problem, method.name, method.model_extra or {})
    return _seeded(plan, problem) if isinstance(plan, Cells) else plan


def _seeded(plan: Cells, problem: Problem) -> Cells:
    """Up to half of the cells begin at the best known points, and at the best hints. The others explore."""
    known, room = problem.known, min(_MOST_SEEDS, -(-(plan.count - len(problem.starts)) // 2))
    points = known.points[known.scores[:, VALUE] < np.inf][:room]
    hints = known.hints[: max(room // 3, room - len(points))]
    seeds = np.vstack([points[: room - len(hints)], hints])
    return replace(plan, coding=plan.coding.seeded(seeds)) if len(seeds) else plan


class _OnlyPoint:
    def step(self) -> Generator[Genomes, Told, str]:
        yield np.empty((1, 0))
        return "every variable is fixed"

    def snapshot(self) -> Arrays:
        return {}

    def restore(self, arrays: Arrays) -> None:
        pass

    def recommendation(self) -> None:
        return None
