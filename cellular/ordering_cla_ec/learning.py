"""Judging a trial as an annealer does, and what a cell learns from a lesson."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.block import Block
from cellswarm.compiling import kernel
from cellswarm.scores import VALUE, VIOLATION
from cellular.ordering_cla_ec.moves import KINDS
from cellular.ordering_cla_ec.proposing import copy_genes, place_in_memory
from cellular.ordering_cla_ec.walker import (
    ACTION,
    ALLOWANCE,
    CHANGE,
    CLIMBS,
    COMPARED,
    DIGEST,
    END,
    FIRST_ITEM,
    IS_LEAP,
    LAST_ITEM,
    LESS_VIOLATION,
    NEW_VALUE,
    NEW_VIOLATION,
    NO_ACTION,
    OTHERS,
    PARENT,
    REJECTED,
    START,
    SWEEPS,
    VERDICT,
    WHERE,
)
from cellular.ordering_cla_ec.weights import fit_weights

_LARGEST_CHANGE = 1e30  # the weights are single floats
_GAIN_RATE = 0.003
_FIRST_CLIMBS, _LAST_CLIMBS = 2.5, 0.2  # per item and sweep, at the start of a run and at its end
_AMPLE_SWEEPS = 10  # with fewer evaluations than these have moves, the walk is colder
_FIRST_TEMPERATURE, _STEERING = 0.02, 0.05  # of the first rise; of the logarithm, per climb too many
# A gene's step, as a logarithm: its growth after a gain and after none, its limits, and where it starts again.
_GROWTH, _DECLINE, _LONGEST_STEP, _SHORTEST_STEP, _FRESH_STEP = 0.7, -0.25, -1.0, -25.0, -3.0


@kernel
def judge(lesson: Floats, score: Floats, parent_score: Floats) -> bool:
    """Finish a lesson. Returns whether its trial is accepted."""
    lesson[NEW_VIOLATION], lesson[NEW_VALUE] = score[VIOLATION], score[VALUE]
    lesson[VERDICT], lesson[CHANGE] = LESS_VIOLATION if score[VIOLATION] < parent_score[VIOLATION] else REJECTED, 0.0
    if score[VIOLATION] != parent_score[VIOLATION] or score[VALUE] == np.inf:
        return lesson[VERDICT] == LESS_VIOLATION
    change = min(max(score[VALUE] - parent_score[VALUE], -_LARGEST_CHANGE), _LARGEST_CHANGE)
    lesson[VERDICT], lesson[CHANGE] = COMPARED, change
    lesson[CLIMBS] += 0 < change <= lesson[ALLOWANCE]
    return change <= lesson[ALLOWANCE]


@kernel
def learn_from(block: Block, cell: int, lesson: Floats, lessons: float, progress: float) -> None:
    """The cell gets that many `lessons` in the whole run, of which the share `progress` is over."""
    walkers, action, change = block.model, int(lesson[ACTION]), lesson[CHANGE]
    copy_genes(lesson[DIGEST : NEW_VALUE + 1], walkers.seen[cell, place_in_memory(block, lesson[DIGEST])])
    if action == NO_ACTION:
        return
    gain = max(-change, 0.0)
    if lesson[VERDICT] == LESS_VIOLATION and action < KINDS:
        gain = np.sqrt(walkers.errors[cell, action])  # it counts as a gain of the usual size
    walkers.uses[cell, action] += 1
    rate = max(1 / walkers.uses[cell, action], _GAIN_RATE)
    walkers.gains[cell, action] += rate * (gain - walkers.gains[cell, action])
    if action == OTHERS and not lesson[IS_LEAP]:
        improved = change < 0 or lesson[VERDICT] == LESS_VIOLATION
        step = walkers.steps[cell, int(lesson[WHERE])] + (_GROWTH if improved else _DECLINE)
        walkers.steps[cell, int(lesson[WHERE])] = min(step, _LONGEST_STEP) if step > _SHORTEST_STEP else _FRESH_STEP
    if action < KINDS and lesson[VERDICT] == COMPARED:
        fit_weights(block, cell, lesson)
        _steer_temperature(block, cell, lesson, lessons, progress)
    if action < KINDS and lesson[VERDICT] != REJECTED and change <= 0:
        _keep_waiting(block, cell, lesson)


@kernel(inline=True)
def _steer_temperature(block: Block, cell: int, lesson: Floats, lessons: float, progress: float) -> None:
    """Toward the temperature at which the walk climbs as often as it should by now, whatever the value's scale."""
    items = block.settings.items
    wanted = _FIRST_CLIMBS * (_LAST_CLIMBS / _FIRST_CLIMBS) ** min(progress, 1.0) * items * lesson[SWEEPS]
    wanted *= min(1.0, lessons / (_AMPLE_SWEEPS * items**2))
    temperature = block.model.temperature[cell] or _FIRST_TEMPERATURE * max(lesson[CHANGE], 0.0)
    temperature *= np.exp(_STEERING * min(max(wanted - lesson[CLIMBS], -2), 2))
    block.model.temperature[cell] = min(temperature, _LARGEST_CHANGE)


@kernel(inline=True)
def _keep_waiting(block: Block, cell: int, lesson: Floats) -> None:
    waiting, first = block.model.waiting[cell], PARENT + block.settings.orderings[int(lesson[WHERE]), 0]
    for entry in range(len(waiting)):
        if waiting[entry, ACTION] == NO_ACTION:
            copy_genes(lesson[:FIRST_ITEM], waiting[entry])
            waiting[entry, FIRST_ITEM] = lesson[first + int(lesson[START])]
            waiting[entry, LAST_ITEM] = lesson[first + int(lesson[END]) - 1]
            return
