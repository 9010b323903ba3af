"""Adaptive LA-PSO, the default for bits. docs/instances.md describes its walks on instance files."""

from typing import Annotated

import numpy as np
from pydantic import Field

from cellswarm.automata import bit_probabilities
from cellswarm.coding import bit_coding
from cellswarm.method import Cells, Method
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from swarm.adaptive_la_pso import black_box
from swarm.adaptive_la_pso.particle import ignorance


class Options(Settings):
    particles: Annotated[int, Field(ge=1, le=10_000)] | None = None


def plan(problem: Problem, options: Options) -> Cells:
    coding = bit_coding(problem.space, problem.starts, gray=True)
    particles = options.particles or max(1, len(problem.starts))
    cycle = np.random.default_rng(problem.seed).permutation(coding.width).astype(np.int32)
    return Cells(
        topology="swarm",
        count=particles,
        coding=coding,
        propose=black_box.propose,
        accept=black_box.accept,
        learn=black_box.learn,
        settings=black_box.Rules(cycle, particles, not problem.job.noisy),
        model=lambda cells: ignorance(cells, coding.width, particles),
        evaluations=max(20_000, 100 * coding.width),
        probabilities=bit_probabilities,
    )


METHOD = Method(Options, plan)
