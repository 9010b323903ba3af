"""Which asides a plan gets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cellswarm.auto.asides.bits import BitSwarm
from cellswarm.auto.asides.linear_steps import FEWEST_BITS, MOST_BITS, LinearSteps
from cellswarm.auto.asides.mixing import AmongTrials, BetweenBatches
from cellswarm.auto.asides.noise_test import NoiseTest
from cellswarm.coding import Coding
from cellswarm.method import Budget, Plan, Procedure, Proposer, Stepper, Stream
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.instance import bare_instance
from cellswarm.problem import Problem


def with_asides(problem: Problem, plan: Plan) -> Plan:
    """For a job that is not known to be noisy, and whose batches may have any size."""
    if problem.space.orderings:  # no ordering is paid for twice
        return plan
    if isinstance(plan, Stream):
        return replace(plan, create=partial(proposer_with_asides, problem, plan.coding, plan.create))
    if isinstance(plan, Procedure):
        return replace(plan, create=lambda budget: _tested(problem, plan.coding, plan.create(budget), budget))
    linear = _takes_linear_steps(problem)
    may_be_noisy = problem.job.noisy is None and not isinstance(problem.objective, Compiled)
    if not (linear or (problem.space.all_bits and may_be_noisy)):
        return plan

    def create(budget: Budget) -> Stepper:
        steps = LinearSteps(plan.coding.width, budget)
        search: Stepper = BitSwarm(problem, plan, steps)
        search = BetweenBatches(search, steps, "linear_steps", budget) if linear else search
        return _tested(problem, plan.coding, search, budget)

    return Procedure(create=create, count=plan.count, coding=plan.coding, evaluations=plan.evaluations, swarm=True)


def proposer_with_asides(
    problem: Problem, coding: Coding, create: Callable[[Budget], Proposer], budget: Budget
) -> Proposer:
    search = create(budget)
    context = getattr(search, "context", None)
    if _takes_linear_steps(problem):
        search = AmongTrials(search, LinearSteps(coding.width, budget), "linear_steps")
    if problem.job.noisy is None:
        search = AmongTrials(search, NoiseTest(problem.space, coding, context), "noise_test")
    return search


def _tested(problem: Problem, coding: Coding, search: Stepper, budget: Budget) -> Stepper:
    if problem.job.noisy is not None:
        return search
    test = NoiseTest(problem.space, coding, getattr(search, "context", None))
    return BetweenBatches(search, test, "noise_test", budget)


def _takes_linear_steps(problem: Problem) -> bool:
    """Only its first result shows whether a user's code has constraints. A repaired flip would spoil the model."""
    objective, space = problem.objective, problem.space
    if bare_instance(objective, problem.job):  # the swarm's walks handle its hard clauses
        return False
    may_be_constrained = not isinstance(objective, Compiled) or bool(objective.labels or problem.job.constraints)
    return space.all_bits and FEWEST_BITS <= space.genes <= MOST_BITS and may_be_constrained and not problem.repairs
