"""A particle with many trials under way.

Its places move on meanwhile, so each result is judged against the trial's *origin*: the point whose bits it flipped.
"""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, precedes
from swarm.adaptive_la_pso.black_box.choosing import Rules, Situation, choose_trial
from swarm.adaptive_la_pso.black_box.learning import measure, restart_if_stalled, reward_automata
from swarm.adaptive_la_pso.black_box.merging import (
    count_pending,
    is_explained,
    judge_merger,
    list_merger,
    record_change,
)
from swarm.adaptive_la_pso.black_box.particle import (
    ANNEAL,
    HOME,
    MERGE,
    NEUTRAL,
    UNDER_WAY,
    WALKER,
    Particle,
    Swarm,
    copy_place,
    flipped_hash,
    memory_entry,
    move_to,
    particle,
    point_hash,
    remember,
)
from swarm.adaptive_la_pso.records import record

_BISECTIONS = 32  # about so many trials may test suspected bits at once
_LIFETIME = 4  # of a change on record, in multiples of the time that a trial takes
_MERGER_GAP = 6  # trials between two mergers, plus the root of the number under way

# A trial's note. It begins with the score of its origin, and ends with the bits that it flipped.
_PARTICLE, _MOVE, _PLACE, _THRESHOLD, FLIPPED = range(2, 7)

PROGRESS = record(
    trials="i8",  # drawn since home had a score
    under_way="f8",  # when the last one was drawn
    seen_best="2f8",  # GB's score when the particle last looked
    next_merger="2i8",  # per place: the count of trials from which it may try one
    merger_size="2f8",  # per place: how many changes it takes
)


class Knowledge(NamedTuple):
    """All that the swarm knows. Its particles share one memory."""

    swarm: Swarm
    progress: Array  # per particle
    changes: Array  # per particle, place and bit
    best: Array  # GB
    best_score: Floats
    points: Array  # room for two


@kernel
def draw(knowledge: Knowledge, rules: Rules, seed: int, number: int, under_way: float, note: Floats) -> int:
    """Put the next trial into `knowledge.points[0]`, write its note, and return the note's length."""
    index, key = number % rules.particles, np.uint64(rng.key(seed, 0, number, rng.PROPOSE))
    me, progress, memory = particle(knowledge.swarm, index), knowledge.progress[index], knowledge.swarm.memory[0]
    state = me.state
    _follow_best(me, progress, knowledge.best, knowledge.best_score)
    progress.under_way = under_way
    progress.trials += int(state.value[HOME] < np.inf)
    place = _choose_merger(me, progress, knowledge.changes[index], memory, key)
    if place < 0:
        _shuffle_suspects(me, rng.bits(key, -6))
        bisecting = rng.uniform(key, -7) * under_way < _BISECTIONS
        situation = Situation(surveyed=progress.trials > len(me.bits), merging=False, bisecting=bisecting)
        place = choose_trial(me, knowledge.swarm.p[index], memory, knowledge.best, rules, situation, key)
    if state.move == ANNEAL or (state.move == MERGE and place == WALKER):
        state.left -= 1
    remember(memory, state.trial_hash, UNDER_WAY, UNDER_WAY)
    note[VIOLATION], note[VALUE], note[_PARTICLE] = state.violation[place], state.value[place], index
    note[_MOVE], note[_PLACE], note[_THRESHOLD] = state.move, place, state.threshold
    copy_row(me.x, place, knowledge.points, 0)
    for i in range(state.flips):
        note[FLIPPED + i] = me.flipped[i]
        knowledge.points[0, me.flipped[i]] ^= 1
    return FLIPPED + state.flips


@kernel(inline=True)
def _follow_best(me: Particle, progress: Any, best: Array, score: Floats) -> None:
    """Adopt a new GB. The particle's own recent gains stay on record, and will be merged into it."""
    if precedes(score[VIOLATION], score[VALUE], progress.seen_best[VIOLATION], progress.seen_best[VALUE]):
        progress.seen_best[VIOLATION], progress.seen_best[VALUE] = score[VIOLATION], score[VALUE]
        if _beats_home(me, score):
            move_to(me, HOME, best, score)
            _start_over_from(me, HOME)


@kernel(inline=True)
def _beats_home(me: Particle, score: Floats) -> bool:
    return precedes(score[VIOLATION], score[VALUE], me.state.violation[HOME], me.state.value[HOME])


@kernel(inline=True)
def _start_over_from(me: Particle, place: int) -> None:
    """That place has just become better than home was, so the other one joins it."""
    copy_place(me, place, WALKER if place == HOME else HOME)
    me.state.suspects, me.state.stalled = 0, 0


@kernel(inline=True)
def _choose_merger(me: Particle, progress: Any, changes: Array, memory: Array, key: np.uint64) -> int:
    """List a merger that is due and leads to a new point, and return its place; or -1 if there is none."""
    state, now = me.state, progress.trials
    for place in (HOME, WALKER):
        pending = count_pending(changes[place], me.x[place], now) if now >= progress.next_merger[place] else 0.0
        if pending > 0:
            list_merger(me, changes[place], place, now, progress.merger_size[place] / pending, rng.bits(key, -5))
            state.move, state.trial_hash = MERGE, flipped_hash(me, place)
            if state.flips and memory_entry(memory, state.trial_hash).hash != state.trial_hash:
                progress.next_merger[place] = now + _MERGER_GAP + int(np.sqrt(progress.under_way))
                return place
    return -1


@kernel(inline=True)
def _shuffle_suspects(me: Particle, key: np.uint64) -> None:
    """So that the trials under way test different halves of them."""
    for i in range(1, me.state.suspects):
        one, other = me.bits[i], me.bits[rng.below(key, i, i + 1)]
        one.suspect, other.suspect = other.suspect, one.suspect


@kernel
def adopt(knowledge: Knowledge, trial: Array, score: Floats) -> None:
    """Remember any result, and make it GB if it is better."""
    remember(knowledge.swarm.memory[0], point_hash(trial), score[VIOLATION], score[VALUE])
    best_score = knowledge.best_score
    if precedes(score[VIOLATION], score[VALUE], best_score[VIOLATION], best_score[VALUE]):
        best_score[VIOLATION], best_score[VALUE] = score[VIOLATION], score[VALUE]
        for bit in range(len(trial)):
            knowledge.best[bit] = trial[bit]


@kernel
def learn(knowledge: Knowledge, trial: Array, score: Floats, note: Floats) -> None:
    adopt(knowledge, trial, score)
    index, place = int(note[_PARTICLE]), int(note[_PLACE])
    me, progress = particle(knowledge.swarm, index), knowledge.progress[index]
    state, origin = me.state, knowledge.points[0]
    if note[VALUE] == np.inf:  # a uniform point, which the particle will adopt if it has become GB
        return
    _recall(me, note, trial, origin)
    fresh = _measure_from(me, place, origin, note, score, knowledge.points[1]) == 0
    gained = precedes(score[VIOLATION], score[VALUE], note[VIOLATION], note[VALUE])
    hurt = precedes(note[VIOLATION], note[VALUE], score[VIOLATION], score[VALUE])
    loss = score[VALUE] - note[VALUE] + state.penalty * (score[VIOLATION] - note[VIOLATION])
    good = gained if place == HOME else loss <= state.threshold
    # Only a trial from the present place can be the next step across a plateau, or of the walker.
    steps = fresh and (not hurt if place == HOME else good)
    changes, now = knowledge.changes[index, place], progress.trials
    until = now + int(_LIFETIME * (progress.under_way + _MERGER_GAP))
    if state.move == MERGE:
        progress.merger_size[place] = judge_merger(me, changes, good, progress.merger_size[place])
        if place == WALKER and good:
            steps |= count_pending(changes, trial, now) < count_pending(changes, me.x[WALKER], now)
    elif place == HOME and hurt and state.flips == 1:  # should home ever get this bit, a merger will undo it
        record_change(me, changes, origin, -loss, until)
    elif good and not is_explained(me, changes, origin, now):
        record_change(me, changes, trial, loss, until)
    elif steps and not good:  # a step across a plateau cancels the older changes of its bits
        record_change(me, changes, trial, loss, now)
    if state.move == NEUTRAL and not gained:
        _narrow_suspects(me, trial, origin, hurt)
    improves_home = _beats_home(me, score)
    if steps or improves_home:
        move_to(me, place, trial, score)
        if fresh and state.flips == 1:
            me.bits[me.flipped[0]].clock[place] = state.clock[place]
    state.stalled += 1
    if improves_home:
        _start_over_from(me, place)
    restart_if_stalled(me, now)
    if place == WALKER:
        state.move = ANNEAL  # which also gets the credit for the walker's mergers
    if state.move != MERGE:
        reward_automata(me, knowledge.swarm.p[index], trial, score, gained if place == HOME else improves_home)


@kernel(inline=True)
def _recall(me: Particle, note: Floats, trial: Array, origin: Array) -> None:
    """Make the noted trial the particle's present one, and work out the point that it started from."""
    state = me.state
    state.move, state.threshold, state.flips = int(note[_MOVE]), note[_THRESHOLD], len(note) - FLIPPED
    state.trial_hash = point_hash(trial)
    for bit in range(len(trial)):
        origin[bit] = trial[bit]
    for i in range(state.flips):
        me.flipped[i] = int(note[FLIPPED + i])
        origin[me.flipped[i]] ^= 1


@kernel(inline=True)
def _measure_from(me: Particle, place: int, origin: Array, origin_score: Floats, score: Floats, room: Array) -> int:
    """Take the place back to the trial's origin for the measurement. Return how many bits away that is."""
    state = me.state
    clock, present_score = state.clock[place], (state.violation[place], state.value[place])
    for bit in range(len(room)):
        room[bit] = me.x[place, bit]
    move_to(me, place, origin, origin_score)
    distance = state.clock[place] - clock
    state.clock[place] = max(1, clock - distance)  # the measurement is as old as the place has moved far
    measure(me, place, score[VIOLATION], score[VALUE])
    move_to(me, place, room, present_score)
    state.clock[place] = clock
    return distance


@kernel(inline=True)
def _narrow_suspects(me: Particle, trial: Array, origin: Array, hurt: bool) -> None:
    """Group testing: a trial that hurt flipped a guilty bit, and one that did not clears all that it flipped."""
    state, bits, kept = me.state, me.bits, 0
    for i in range(state.suspects):
        suspect = bits[i].suspect
        if (trial[suspect] != origin[suspect]) == hurt:
            bits[kept].suspect = suspect
            kept += 1
    if hurt and state.suspects == 0:
        kept = state.flips
        for i in range(kept):
            bits[i].suspect = me.flipped[i]
    elif kept == 0:  # the result concerns other bits
        return
    state.suspects = kept
    if kept == 1:
        state.suspects, bits[bits[0].suspect].clock[HOME] = 0, 0
