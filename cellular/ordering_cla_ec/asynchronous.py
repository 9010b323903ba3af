"""Without a barrier: one walk, which has a trial under way on every worker."""

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.block import Block, cell_key, take_trial
from cellswarm.compiling import kernel
from cellswarm.method import Budget, Cells
from cellswarm.plans.shard import Shard
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION, precedes
from cellular.ordering_cla_ec.generations import settle
from cellular.ordering_cla_ec.learning import judge, learn_from
from cellular.ordering_cla_ec.proposing import copy_genes, place_in_memory, propose_from
from cellular.ordering_cla_ec.walker import ACTION, ALLOWANCE, DIGEST, NO_ACTION, PARENT


class Walk:
    """The `Rules` of a `Distinct` proposer, for a plan of one cell. A note is the parent's score, then the lesson."""

    members = 1

    def __init__(self, problem: Problem, plan: Cells, budget: Budget) -> None:
        self._block, self._budget = Shard(problem, plan).block, budget
        self._usual_length, self._draws = plan.evaluations, np.zeros(1, np.int64)

    def draw(self, under_way: int) -> tuple[Genomes, Floats]:
        block = self._block
        self._draws += 1
        if block.scores[0, VALUE] == np.inf:  # so the first trials start before the walk is compiled
            return np.random.default_rng([block.seed, self._draws[0]]).uniform(block.low, block.high), np.empty(0)
        _propose(block, self._draws[0])
        return block.trials[0].copy(), np.concatenate([block.model.parent_score[0], block.model.lesson[0]])

    def learn(self, genome: Genomes, score: Floats, note: Floats, changed: bool) -> None:
        model = self._block.model
        model.parent_score[0], model.lesson[0] = note[:2], note[2:]
        if changed:
            self.adopt(genome, score)
        else:
            self._take(genome, score)

    def adopt(self, genome: Genomes, score: Floats) -> None:
        self._block.model.lesson[0, [ACTION, ALLOWANCE]] = NO_ACTION, 0
        self._take(genome, score)

    def arrays(self) -> Arrays:
        block = self._block
        return {"genomes": block.genomes, "scores": block.scores, "draws": self._draws, **block.model._asdict()}

    def _take(self, genome: Genomes, score: Floats) -> None:
        """Where only the clock ends the run, the walk cools and warms up again and again."""
        self._block.trials[0], self._block.trial_scores[0] = genome, score
        length = self._budget.evaluations or self._usual_length
        _accept_and_learn(self._block, length, (self._budget.spent - 1) % length / length)


@kernel
def _propose(block: Block, draw: int) -> None:
    """The walk keeps the steps that were free. Until its result is in, the trial is remembered as a failure."""
    lesson = block.model.lesson[0]
    propose_from(block, 0, 0, cell_key(block, 0, draw, rng.PROPOSE), True)
    copy_genes(lesson[PARENT:], block.genomes[0])
    copy_genes(block.model.parent_score[0], block.scores[0])
    seen = block.model.seen[0, place_in_memory(block, lesson[DIGEST])]
    seen[0], seen[1], seen[2] = lesson[DIGEST], np.inf, np.inf


@kernel
def _accept_and_learn(block: Block, lessons: float, progress: float) -> None:
    """The trial competes with the walk's present genome, which need no longer be its parent."""
    lesson, score = block.model.lesson[0], block.trial_scores[0]
    settle(block, 0)
    judge(lesson, score, block.model.parent_score[0])
    allowed = score[VALUE] - lesson[ALLOWANCE]
    if not precedes(block.scores[0, VIOLATION], block.scores[0, VALUE], score[VIOLATION], allowed):
        take_trial(block, 0)
    learn_from(block, 0, lesson, lessons, progress)
