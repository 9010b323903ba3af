"""The search of a max-cut or QUBO instance, by simulated annealing."""

from collections.abc import Callable

from cellswarm.method import Cells
from cellswarm.objectives.instance.quadratic import Quadratic
from cellswarm.problem import Problem
from swarm.adaptive_la_pso.quadratic import annealers
from swarm.adaptive_la_pso.quadratic.graph import graph_of


def plan(swarm: Callable[..., Cells], terms: Quadratic, problem: Problem, work: int) -> Cells:
    rules = annealers.rules_for(graph_of(terms, problem.sign), work, problem.seed)
    return swarm(
        propose=annealers.propose,
        settings=rules,
        model=lambda particles: annealers.first_annealers(particles, rules.graph),
        scratch=lambda particles: annealers.working_arrays(rules),
        probabilities=annealers.share_of_ones,
    )
