"""The swarm on a black box: each particle's move automaton chooses its next trial."""

from typing import NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array
from cellswarm.block import Block, cell_key, take_trial
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from swarm.adaptive_la_pso import moves
from swarm.adaptive_la_pso.learning import settle
from swarm.adaptive_la_pso.particle import (
    ANNEAL,
    FEW,
    HOME,
    JUMP,
    MERGE,
    MOVES,
    NEUTRAL,
    RUN,
    SAMPLE,
    SINGLE,
    WALKER,
    K,
    Knowledge,
    bit_hash,
    copy_place,
    flip,
    particle,
    slot_of,
)

_REDRAWS = 40


class Rules(NamedTuple):
    cycle: Array  # the bits in a fixed random order
    particles: int
    remembers: bool


@kernel
def propose(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        me, key = particle(block.model, cell), cell_key(block, cell, generation, rng.PROPOSE)
        status, rules = me.status[0], block.settings
        merging = rules.particles > 1 and _follow_best(
            block, me, (generation + block.first + cell) % rules.particles == 0
        )
        move = MERGE if merging else _choose_move(me, key)
        for redraw in range(_REDRAWS):
            draws = rng.bits(key, redraw + 1)
            if redraw >= _REDRAWS - 8 or (me.places[HOME].value == np.inf and not merging):
                move, status.flips = JUMP, moves.scatter(me, draws, 0.5)
            else:
                status.flips = _make(move, me, rules, block.best[0], draws)
            status.move, place = move, WALKER if move == ANNEAL else HOME
            status.hash = me.places[place].hash
            for i in range(status.flips):
                status.hash ^= bit_hash(me.flipped[i])
            known = me.memory[slot_of(me.memory, status.hash)]
            repeated = rules.remembers and known.hash == status.hash
            if (status.flips and not repeated) or redraw == _REDRAWS - 1:
                break
            if status.flips:
                settle(me, known.violation, known.value)
            if move == MERGE:
                _adopt_if_better(block, me)
            if not status.flips or move == MERGE or redraw % 4 == 3:
                if move != MERGE:
                    me.uses[move] += 1
                move = _choose_move(me, draws)
        trial, x = block.trials[cell], me.x[place]
        for bit in range(len(trial)):
            trial[bit] = x[bit]
        for i in range(status.flips):
            trial[me.flipped[i]] ^= 1


@kernel(inline=True)
def _share(me: Knowledge, move: int) -> float:
    return (me.wins[move] + K(me, 7) * K(me, move)) / (me.uses[move] + 10) * (K(me, 26 + move) + 1) + 1e-3 * K(
        me, 33
    ) * K(me, move)


@kernel(inline=True)
def _choose_move(me: Knowledge, key: np.uint64) -> int:
    """In proportion to recent improvements per evaluation."""
    if me.status[0].suspects:
        return NEUTRAL
    total = 0.0
    for move in range(MOVES):
        total += _share(me, move)
    left = total * rng.uniform(key, 1 << 40)
    for move in range(MOVES - 1):
        left -= _share(me, move)
        if left < 0:
            return move
    return MOVES - 1


@kernel(inline=True)
def _make(move: int, me: Knowledge, rules: Rules, best: Array, key: np.uint64) -> int:
    if move == SINGLE:
        return moves.single(me, rules.cycle, key)
    if move == ANNEAL:
        return moves.anneal(me, rules.cycle, key)
    if move == NEUTRAL:
        return moves.neutral(me, key)
    if move == FEW:
        return moves.few(me, key)
    if move == JUMP:
        return moves.jump(me, key)
    if move == RUN:
        return moves.run(me, key)
    return moves.sample(me, key) if move == SAMPLE else moves.merge(me, best)


@kernel(inline=True)
def _follow_best(block: Block, me: Knowledge, my_turn: bool) -> bool:
    """Return whether to merge with GB. Particles take turns at it, since GB can take one merger a generation."""
    if not me.status[0].fresh:
        _adopt_if_better(block, me)
    return my_turn and me.status[0].fresh != 0


@kernel
def _adopt_if_better(block: Block, me: Knowledge) -> None:
    home, best, score = me.places[HOME], block.best[0], block.best_score[0]
    if precedes(score[VIOLATION], score[VALUE], home.violation, home.value):
        for bit in range(len(best)):
            if me.x[HOME, bit] != best[bit]:
                flip(me, HOME, bit)
        home.violation, home.value, me.status[0].suspects = score[VIOLATION], score[VALUE], 0
        _remember(me, home.hash, home.violation, home.value)
    elif not me.status[0].fresh:
        return
    me.status[0].fresh = False
    for bit in range(len(best)):
        me.anchor[bit] = me.x[HOME, bit]


@kernel(inline=True)
def _remember(me: Knowledge, hash: np.uint64, violation: float, value: float) -> None:
    known = me.memory[slot_of(me.memory, hash)]
    known.hash, known.violation, known.value = hash, violation, value


@kernel
def accept(block: Block, generation: int) -> None:
    for cell in range(len(block.trials)):
        me, violation, value = (
            particle(block.model, cell),
            block.trial_scores[cell, VIOLATION],
            block.trial_scores[cell, VALUE],
        )
        status = me.status[0]
        if not better(block.scores, cell, block.trial_scores, cell):
            take_trial(block, cell)
        if generation == 0:
            _set_out(block, cell, me)
            continue
        _remember(me, status.hash, violation, value)
        improved = settle(me, violation, value)
        if status.move == MERGE:
            _adopt_if_better(block, me)
            continue
        status.left -= status.move == ANNEAL
        keep = 1 - 1 / (K(me, 8) * me.x.shape[1])
        for move in range(MOVES):
            me.wins[move] = max(keep * me.wins[move], 1e-30)
            me.uses[move] = max(keep * me.uses[move], 1e-30)
        me.wins[status.move] += improved
        me.uses[status.move] += 1
        if improved or generation % 16 == 0:
            for bit in range(len(me.p)):
                me.p[bit] += K(me, 20) * (0.02 + 0.96 * me.x[HOME, bit] - me.p[bit])


@kernel(inline=True)
def _set_out(block: Block, cell: int, me: Knowledge) -> None:
    status, home, size = me.status[0], me.places[HOME], me.x.shape[1]
    home.hash, home.clock = bit_hash(size), 1
    home.violation, home.value = block.scores[cell, VIOLATION], block.scores[cell, VALUE]
    for bit in range(size):
        if block.trials[cell, bit]:
            flip(me, HOME, bit)
    _remember(me, home.hash, home.violation, home.value)
    status.home_cursor = status.walker_cursor = (block.first + cell) * size // block.settings.particles


@kernel
def learn(block: Block, generation: int) -> None:
    pass
