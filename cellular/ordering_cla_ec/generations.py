"""The ring's generation. Each cell goes on from the lowest claim around it, and learns from all the trials there."""

from cellswarm import rng
from cellswarm.block import Block, cell_key, take_trial
from cellswarm.coding.structure import rank
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, precedes
from cellular.ordering_cla_ec.learning import judge, learn_from
from cellular.ordering_cla_ec.proposing import claim_after_step, copy_genes, digest_of, propose_from
from cellular.ordering_cla_ec.walker import CLAIM, COMPARED, DIGEST, PARENT, VERDICT


@kernel
def propose(block: Block, generation: int) -> None:
    """The cells of a neighbourhood take turns to recombine the moves that lost to their parent's."""
    neighbourhood = 2 * block.halo + 1
    for cell in range(len(block.trials)):
        parent = cell
        for row in range(cell + 1, cell + neighbourhood):
            violation, claim = block.scores[parent, VIOLATION], block.shared[parent, CLAIM]
            if precedes(block.scores[row, VIOLATION], block.shared[row, CLAIM], violation, claim):
                parent = row
        recombines = (block.first + cell) % neighbourhood == generation % neighbourhood
        propose_from(block, cell, parent, cell_key(block, cell, generation, rng.PROPOSE), recombines)


@kernel
def accept(block: Block, generation: int) -> None:
    """A cell keeps its trial if that is accepted, and otherwise the trial's parent."""
    for cell in range(len(block.trials)):
        lesson, row, value = block.model.lesson[cell], block.halo + cell, block.trial_scores[cell, VALUE]
        if generation == 0:
            settle(block, cell)
        if judge(lesson, block.trial_scores[cell], block.model.parent_score[cell]):
            take_trial(block, cell)
            lesson[CLAIM] = claim_after_step(lesson[CLAIM], value) if lesson[VERDICT] == COMPARED else value
        elif generation > 0:
            copy_genes(lesson[PARENT:], block.genomes[row])
            copy_row(block.model.parent_score, cell, block.scores, row)
        copy_row(block.model.lesson, cell, block.shared, row)


@kernel(allocates=True)
def settle(block: Block, cell: int) -> None:
    """In a trial that the cell did not make, the orderings may be any keys. They become their ranks."""
    for ordering in range(len(block.settings.orderings)):
        rank(block.trials[cell, block.settings.orderings[ordering, 0] : block.settings.orderings[ordering, 1]])
    block.model.lesson[cell, DIGEST] = digest_of(block.trials[cell])


@kernel
def learn(block: Block, generation: int) -> None:
    neighbourhood, horizon = 2 * block.halo + 1, float(block.horizon[0])
    for cell in range(len(block.trials)):
        for row in range(cell, cell + neighbourhood):
            learn_from(block, cell, block.shared[row], horizon * neighbourhood, generation / horizon)
