"""Adaptive LA-PSO, the default for bits: learned moves on a black box, and walks on an instance file."""

from functools import partial
from typing import Annotated

from pydantic import Field

from cellswarm.coding import bit_coding
from cellswarm.method import Cells, Method, Plan, Supports
from cellswarm.objectives.instance import bare_instance
from cellswarm.objectives.instance.clauses import Clauses
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from swarm.adaptive_la_pso import black_box, maxsat, quadratic

# The terms that a walk visits in a generation. A swarm may be on shards, where an exchange takes a millisecond.
_WORK_ALONE, _WORK_IN_A_SWARM = 100_000, 3_000_000
_WALKS_ALONE, _WALKS_IN_A_SWARM = 5_000, 200  # per particle, in the default budget


class Options(Settings):
    particles: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Left out: one, or without `workers` one per start. More need more evaluations, but can make them side by side."""


def plan(problem: Problem, options: Options) -> Plan:
    coding = bit_coding(problem.space, problem.starts, gray=True)
    instance = bare_instance(problem.objective, problem.job)
    particles = options.particles or max(1, len(problem.starts))
    if instance is None:
        # Without a barrier one particle takes in all starts, and does best on any number of workers.
        return black_box.plan(problem, coding, options.particles or (1 if problem.job.workers else particles))
    work, walks = (_WORK_ALONE, _WALKS_ALONE) if particles == 1 else (_WORK_IN_A_SWARM, _WALKS_IN_A_SWARM)
    swarm = partial(Cells, topology="swarm", count=particles, coding=coding, evaluations=walks * particles)
    if isinstance(instance.data, Clauses):
        return maxsat.plan(swarm, instance.data, work)
    return quadratic.plan(swarm, instance.data, problem, work)


METHOD = Method(Options, plan, Supports(no_barrier=True))
