"""LA-PSO, by Rastegar, Meybodi and Badie. docs/papers.md gives our reading."""

from cellswarm.automata import AutomatonOptions, bit_probabilities, reinforced, sample_bits, scheme, undecided
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from swarm.velocity import SwarmOptions


class Options(SwarmOptions, AutomatonOptions):
    pass


@kernel
def learn(block: Block, generation: int) -> None:
    """Equation 5: a bit is rewarded where the particle, its own best and the swarm's best agree."""
    gb = block.best[0]
    for particle in range(len(block.trials)):
        x, lb, p = block.trials[particle], block.genomes[particle], block.model.p[particle]
        for j in range(len(x)):
            p[j] = reinforced(p[j], x[j] != 0, (x[j] == lb[j]) & (x[j] == gb[j]), block.settings)


def plan(problem: Problem, options: Options) -> Cells:
    coding = options.code(problem)
    return Cells(
        topology="swarm",
        count=options.particles,
        coding=coding,
        propose=sample_bits,
        learn=learn,
        settings=scheme(options.reward, options.penalty),
        model=lambda particles: undecided(particles, coding.width),
        evaluations=options.evaluations,
        probabilities=bit_probabilities,
    )


METHOD = Method(Options, plan)
