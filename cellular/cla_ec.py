"""Standard CLA-EC, by Rastegar and Meybodi, on bits. Its signal is our reading: see docs/papers.md."""

import numpy as np

from cellswarm.automata import AutomatonOptions, bit_probabilities, reinforced, sample_bits, scheme, undecided
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellular.ring import RingOptions, select


class Options(RingOptions, AutomatonOptions):
    pass


@kernel
def learn(block: Block, generation: int) -> None:
    """A sampled bit is rewarded where a strict majority of the selected genomes holds it."""
    chosen, votes = block.scratch
    half = np.int16(len(chosen) // 2)
    for cell in range(len(block.trials)):
        x, p = block.trials[cell], block.model.p[cell]
        select(block.scores, block.halo + cell, block.halo, chosen)
        for rank in range(len(chosen)):
            xi = block.genomes[chosen[rank]]
            for j in range(len(x)):
                votes[j] = (votes[j] if rank else 0) + (xi[j] == x[j])
        for j in range(len(x)):
            p[j] = reinforced(p[j], x[j] != 0, votes[j] > half, block.settings)


def plan(problem: Problem, options: Options) -> Cells:
    coding = options.code(problem)
    return Cells(
        topology="ring",
        count=options.cells,
        radius=options.radius,
        coding=coding,
        propose=sample_bits,
        learn=learn,
        settings=scheme(options.reward, options.penalty),
        model=lambda cells: undecided(cells, coding.width),
        scratch=lambda cells: (np.empty(options.selected, np.int64), np.empty(coding.width, np.int16)),
        evaluations=50_000,
        probabilities=bit_probabilities,
    )


METHOD = Method(Options, plan)
