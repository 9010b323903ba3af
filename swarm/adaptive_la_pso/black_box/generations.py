"""The swarm in generations: each particle makes one trial at a time."""

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.block import Block, cell_key, take_trial
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from swarm.adaptive_la_pso.black_box.choosing import Situation, choose_trial
from swarm.adaptive_la_pso.black_box.learning import learn_from_trial, restart_if_stalled, reward_automata
from swarm.adaptive_la_pso.black_box.particle import (
    ANNEAL,
    HOME,
    MERGE,
    Particle,
    begin,
    move_to,
    particle,
    remember,
)


@kernel
def propose(block: Block, generation: int) -> None:
    rules, best = block.settings, block.best[0]
    surveyed = generation * rules.particles > len(best)
    for cell in range(len(block.trials)):
        me, key = particle(block.model, cell), cell_key(block, cell, generation, rng.PROPOSE)
        # Particles take turns to merge, since GB can gain from only one merger in a generation.
        has_turn = rules.particles > 1 and (generation + block.first + cell) % rules.particles == 0
        situation = Situation(surveyed, merging=has_turn and me.state.fresh != 0, bisecting=True)
        place = choose_trial(me, block.model.p[cell], block.model.memory[cell], best, rules, situation, key)
        copy_row(me.x, place, block.trials, cell)
        for i in range(me.state.flips):
            block.trials[cell, me.flipped[i]] ^= 1


@kernel
def accept(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        me = particle(block.model, cell)
        state, score = me.state, block.trial_scores[cell]
        if not better(block.scores, cell, block.trial_scores, cell):
            take_trial(block, cell)
        if generation == 0:
            begin(me, block.first + cell, block.settings.particles)
            continue
        remember(block.model.memory[cell], state.trial_hash, score[VIOLATION], score[VALUE])
        improved = learn_from_trial(me, score[VIOLATION], score[VALUE])
        if state.move == MERGE:
            state.fresh = False
            continue
        if state.move == ANNEAL:
            state.left -= 1
        state.stalled = 0 if improved else state.stalled + 1
        restart_if_stalled(me, generation)
        reward_automata(me, block.model.p[cell], block.trials[cell], score, improved)


@kernel
def learn(block: Block, generation: int) -> None:
    """A particle adopts a better GB, unless it has improvements of its own to merge first."""
    score = block.best_score[0]
    for cell in range(len(block.trials)):
        me = particle(block.model, cell)
        state = me.state
        behind = precedes(score[VIOLATION], score[VALUE], state.violation[HOME], state.value[HOME])
        if generation == 0 or (behind and not state.fresh):
            _adopt(me, block.model.memory[cell], block.best[0], score)


@kernel(inline=True)
def _adopt(me: Particle, memory: Array, best: Array, score: Floats) -> None:
    for bit in range(len(best)):
        me.bits[bit].anchor = best[bit]
    move_to(me, HOME, best, score)
    me.state.suspects = 0
    remember(memory, me.state.hash[HOME], score[VIOLATION], score[VALUE])
