"""The ring without a barrier: a cell proposes as soon as its last trial is back, by the same rules.

With more workers than cells, each cell has several trials under way.
"""

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.block import Block, draw_uniform
from cellswarm.compiling import kernel
from cellswarm.method import Cells
from cellswarm.plans.fused_loop import exchange_alone
from cellswarm.plans.shard import Shard
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from cellular.adaptive_cla_ec import rules

_PATIENCE = 4  # a cell whose trial has not come back proposes again after so many rounds of the ring


class AsynchronousRing:
    """The `Rules` of a `Distinct` proposer. A trial's note is its cell, and the F and CR that made it."""

    def __init__(self, problem: Problem, plan: Cells) -> None:
        self.members = plan.count
        self._block = Shard(problem, plan).block._replace(scratch=plan.scratch(1))
        self._block.shared[:, rules.PREVIOUS :] = self._block.genomes
        exchange_alone(self._block)
        # Each cell counts its own generations. The cell that has been due for longest proposes next.
        self._generations, self._due = np.zeros(plan.count, np.int64), np.zeros(plan.count, np.int64)
        self._draws = np.zeros(1, np.int64)

    def draw(self, under_way: int) -> tuple[Genomes, Floats]:
        cell, block = int(self._due.argmin()), self._block
        self._draws += 1
        self._due[cell] = self._draws[0] + _PATIENCE * self.members
        _propose(block, cell, self._generations[cell])
        self._generations[cell] += 1
        return block.trials[cell].copy(), np.array([cell, *block.model.continuous[cell, rules.ACTIONS]])

    def learn(self, genome: Genomes, score: Floats, note: Floats, changed: bool) -> None:
        cell = int(note[0])
        self._block.model.continuous[cell, rules.ACTIONS] = note[1:]
        self._due[cell] = min(self._due[cell], self._draws[0])
        self._offer(cell, genome, score)

    def adopt(self, genome: Genomes, score: Floats) -> None:
        """It replaces the worst cell's genome, if it is better."""
        cell = _worst_cell(self._block)
        own_score = self._block.scores[self._block.halo + cell]
        if precedes(score[VIOLATION], score[VALUE], own_score[VIOLATION], own_score[VALUE]):
            own_score[:] = np.inf  # so that the cell's F and CR get no credit for the gain
            self._offer(cell, genome, score)

    def arrays(self) -> Arrays:
        block = self._block
        cells = {"genomes": block.genomes, "scores": block.scores, "shared": block.shared, **block.model._asdict()}
        return cells | {"generations": self._generations, "due": self._due, "draws": self._draws}

    def _offer(self, cell: int, genome: Genomes, score: Floats) -> None:
        self._block.trials[cell], self._block.trial_scores[cell] = genome, score
        _accept_and_learn(self._block, cell, self._draws[0])


@kernel(inline=True)
def _alone(block: Block, cell: int) -> Block:
    """A block of that one cell, whose halos are its neighbours. It shares the whole block's arrays."""
    own, around = slice(cell, cell + 1), slice(cell, cell + 2 * block.halo + 1)
    return Block(
        genomes=block.genomes[around],
        scores=block.scores[around],
        shared=block.shared[around],
        trials=block.trials[own],
        trial_scores=block.trial_scores[own],
        model=rules.Automata(block.model.continuous[own], block.model.finite[own]),
        best=block.best,
        best_score=block.best_score,
        settings=block.settings,
        scratch=block.scratch,
        low=block.low,
        high=block.high,
        horizon=block.horizon,
        seed=block.seed,
        first=cell,
        halo=block.halo,
    )


@kernel
def _propose(block: Block, cell: int, generation: int) -> None:
    if generation == 0 and block.scores[block.halo + cell, VALUE] == np.inf:
        draw_uniform(block, cell, generation)
    else:
        rules.propose(_alone(block, cell), generation)


@kernel
def _accept_and_learn(block: Block, cell: int, generation: int) -> None:
    rules.accept(_alone(block, cell), generation)
    if cell < block.halo or cell >= len(block.trials) - block.halo:
        exchange_alone(block)
    rules.learn(_alone(block, cell), generation)


@kernel
def _worst_cell(block: Block) -> int:
    worst = 0
    for cell in range(len(block.trials)):
        if better(block.scores, block.halo + worst, block.scores, block.halo + cell):
            worst = cell
    return worst
