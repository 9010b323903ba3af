"""The finite learning automaton, with the linear schemes L_RP, L_RI and L_ReP, for any number of actions.

An automaton is its actions' probabilities, in single precision. One with two actions keeps only that of action 1.
Equation numbers are those of the LA-PSO paper.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm import rng
from cellswarm.arrays import Array, Ints
from cellswarm.block import Block, cell_key, explore_where_lost
from cellswarm.coding import Coding, bit_coding
from cellswarm.compiling import kernel
from cellswarm.problem import Problem
from cellswarm.settings import Settings

_F = np.float32
_LEAST = _F(1e-30)  # never drawn, and clear of the subnormal numbers, on which many CPUs crawl


class Scheme(NamedTuple):
    """L_RP has b = a, L_RI has b = 0, and L_ReP has b much smaller than a."""

    a: np.float32
    b: np.float32
    share: np.float32  # 1 / (s - 1): what each other action gets of a penalty


def scheme(reward: float, penalty: float, actions: int = 2) -> Scheme:
    return Scheme(_F(reward), _F(penalty), _F(1 / (actions - 1)))


@kernel(inline=True)
def reinforced(p: np.float32, taken: bool, rewarded: bool, scheme: Scheme) -> np.float32:
    """An action's next probability. `taken` says whether it is the one that earned the reward or the penalty."""
    after_reward = p + scheme.a * ((_F(1) if taken else _F(0)) - p)  # equation 3
    after_penalty = p + scheme.b * ((_F(0) if taken else scheme.share) - p)  # equation 4
    return max(after_reward if rewarded else after_penalty, _LEAST)


@kernel(inline=True)
def reinforce(probabilities: Array, action: int, rewarded: bool, scheme: Scheme) -> None:
    """Update an automaton that keeps a probability for each action."""
    for other in range(len(probabilities)):
        probabilities[other] = reinforced(probabilities[other], other == action, rewarded, scheme)


@kernel(inline=True)
def choose(probabilities: Array, uniform: float) -> int:
    """The action that a uniform number on [0, 1) picks."""
    for action in range(len(probabilities) - 1):
        uniform -= probabilities[action]
        if uniform < 0:
            return action
    return len(probabilities) - 1


class BitAutomata(NamedTuple):
    """A model genome of one two-action automaton per bit."""

    p: Array  # the probability of a 1


def undecided(cells: int, bits: int) -> BitAutomata:
    return BitAutomata(np.full((cells, bits), 0.5, _F))


@kernel
def sample_bits(block: Block, generation: int) -> None:
    """Each automaton of `block.model.p` chooses its bit."""
    for cell in range(len(block.trials)):
        key, p, x = cell_key(block, cell, generation, rng.PROPOSE), block.model.p[cell], block.trials[cell]
        for j in range(len(x)):
            x[j] = rng.uniform32(key, j) < p[j]
    explore_where_lost(block, generation)


def bit_probabilities(block: Block, cells: Ints) -> Array:
    return np.asarray(block.model.p[cells])


class BitOptions(Settings):
    bits: Annotated[int, Field(ge=1, le=52)] | None = None
    """Per real variable. Left out: what the variable states, or 16."""
    coding: Literal["binary", "gray"] = "binary"

    def code(self, problem: Problem) -> Coding:
        return bit_coding(problem.space, problem.starts, self.bits, gray=self.coding == "gray")


class AutomatonOptions(BitOptions):
    reward: Annotated[float, Field(gt=0, le=1)] = 0.01
    penalty: Annotated[float, Field(ge=0, le=1)] = 0.01
    """0 gives L_RI."""
