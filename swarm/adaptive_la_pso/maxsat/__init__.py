"""The search of a MAX-SAT instance, by walks that flip one variable at a time."""

from collections.abc import Callable

from cellswarm.method import Cells
from cellswarm.objectives.instance.clauses import Clauses
from swarm.adaptive_la_pso.maxsat import walks
from swarm.adaptive_la_pso.maxsat.assignment import empty_assignment, formula_of


def plan(swarm: Callable[..., Cells], clauses: Clauses, work: int) -> Cells:
    rules = walks.rules_for(formula_of(clauses), work)
    return swarm(
        propose=walks.propose,
        learn=walks.learn,
        settings=rules,
        model=lambda particles: walks.first_walkers(particles, rules),
        scratch=lambda particles: empty_assignment(rules.formula),
        probabilities=walks.share_of_ones,
    )
