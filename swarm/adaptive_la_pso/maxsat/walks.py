"""The walks on MAX-SAT. A particle keeps a walker for each, and its automaton chooses which one goes on.

The focused walk is probSAT (Balint and Schöning). It suits formulas that can be satisfied; clause weighting, as in
SATLike (Lei and Cai), suits structure and hard clauses; annealing suits formulas with many clauses to break.
"""

from typing import Any, NamedTuple

import numpy as np

from cellswarm import rng
from cellswarm.arrays import Array, Floats, Ints
from cellswarm.automata import Scheme, choose, reinforce, scheme
from cellswarm.block import Block, cell_key
from cellswarm.compiling import kernel
from cellswarm.native.memory import copy_row
from cellswarm.scores import VALUE, VIOLATION, better, precedes
from swarm.adaptive_la_pso.maxsat.assignment import (
    HARD,
    SOFT,
    Assignment,
    Formula,
    add_to_gains,
    flip,
    keep_if_best,
    negated,
    recount,
    row_range,
    variable_of,
)
from swarm.adaptive_la_pso.records import record

FOCUSED, WEIGHTING, ANNEALING = range(3)
_WALKS = 3
_AT_RANDOM = 0.3  # the share of generations whose walk is not the automaton's choice
_UNIT = 256  # of pressure
_CANDIDATES = 15
_MOST_BREAKS = 63
_NONE_YET = 2**62
_STATE = record(
    chances=f"{_WALKS}f4",
    violation=f"{_WALKS}f8",  # the best score of each walk
    value=f"{_WALKS}f8",
    known_best="2f8",  # GB's score a generation ago
    walk="i8",
    added="i8",  # to the pressures, beyond their first values
    sweeps="i8",  # the length of this annealing episode, and what is left of it
    left="i8",
)


class Rules(NamedTuple):
    formula: Formula
    work: int  # clauses visited in a generation
    odds: Floats  # of a focused flip, by the number of clauses that it breaks
    steps: Ints  # each clause's first pressure in the weighting walk, and what it rises by
    hard_weight: int  # in annealing
    hot: float
    cold: float
    scheme: Scheme


class Walkers(NamedTuple):
    state: Array
    x: Array  # per walk and variable
    pressures: Ints


def rules_for(formula: Formula, work: int) -> Rules:
    count = len(formula.starts) - 1
    weights = formula.weights if len(formula.weights) else np.ones(1, np.int64)
    steps, mean = np.full(count, _UNIT), weights.mean()
    steps[: len(formula.weights)] = np.ceil(formula.weights / mean * _UNIT)
    breaks, length = np.arange(_MOST_BREAKS + 1), len(formula.literals) / max(1, count)
    # probSAT's published settings: polynomial for clauses of 3, exponential for longer ones.
    odds = (0.9 + breaks) ** -2.06 if length < 3.5 else min(0.85 * length - 0.55, 5.4) ** -breaks
    return Rules(
        formula=formula,
        work=max(work, 10 * len(formula.literals)),
        odds=odds.astype(np.float32).astype(float),  # without the last digits, in which CPUs differ
        steps=steps,
        hard_weight=int(2 * weights.max()),
        hot=0.45 * mean,
        cold=0.1 * float(np.quantile(weights, 0.1)),
        scheme=scheme(0.1, 0.1, _WALKS),
    )


def first_walkers(particles: int, rules: Rules) -> Walkers:
    state = np.zeros(particles, _STATE)
    state["chances"], state["violation"], state["value"] = 1 / _WALKS, np.inf, np.inf
    x = np.zeros((particles, _WALKS, len(rules.formula.holder_starts) // 2), np.uint8)
    return Walkers(state, x, np.tile(rules.steps, (particles, 1)))


def share_of_ones(block: Block, cells: Ints) -> Array:
    return np.asarray(block.model.x[cells].mean(axis=1))


@kernel
def propose(block: Block, generation: int) -> None:
    rules, assignment = block.settings, block.scratch
    formula, totals = rules.formula, assignment.totals[0]
    for cell in range(len(block.trials)):
        state, pressures = block.model.state[cell], block.model.pressures[cell]
        key = cell_key(block, cell, generation, rng.PROPOSE)
        walk = choose(state.chances, rng.uniform(key, -2))
        if generation <= _WALKS or rng.uniform(key, -3) < _AT_RANDOM:
            walk = (generation - 1) % _WALKS
        state.walk, x, trial = walk, block.model.x[cell, walk], block.trials[cell]
        for index, clause in enumerate(assignment.clauses):
            stated = formula.weights[index] if index < len(formula.weights) else rules.hard_weight
            clause.pressure = pressures[index] if walk == WEIGHTING else stated
        for variable in assignment.variables:
            variable.flipped_at = 0
        recount(formula, assignment, x)
        totals.flips, totals.work, totals.best_hard, totals.best_at = 0, 0, _NONE_YET, -len(x)
        cursor = step = 0
        while True:
            keep_if_best(assignment, x, trial)
            if totals.work >= rules.work or totals.broken[SOFT] + totals.broken[HARD] == 0:
                break
            draws, step = rng.bits(key, step), step + 1
            if walk == FOCUSED:
                chosen = _focused(rules, assignment, draws)
            elif walk == WEIGHTING:
                chosen = _weighting(rules, assignment, state, draws)
            else:
                chosen, cursor = _annealing(rules, assignment, state, draws, cursor)
            if chosen >= 0:
                flip(formula, assignment, x, chosen, walk != FOCUSED)
        if walk == WEIGHTING:
            _keep_pressures(rules, assignment, state, pressures)


@kernel(inline=True)
def _broken_clause(formula: Formula, assignment: Assignment, key: np.uint64) -> range:
    """The literals' positions of a random broken clause; a hard one if there is any."""
    broken = assignment.totals[0].broken
    first, count = (len(formula.weights), broken[HARD]) if broken[HARD] else (0, broken[SOFT])
    return row_range(formula.starts, assignment.broken[first + rng.below(key, -2, count)])


@kernel(inline=True)
def _focused(rules: Rules, assignment: Assignment, key: np.uint64) -> int:
    """A variable of a broken clause, the likelier the fewer clauses its flip breaks."""
    formula, chosen, total = rules.formula, 0, 0.0
    for position in _broken_clause(formula, assignment, key):
        literal, breaks = formula.literals[position], 0
        for holder in row_range(formula.holder_starts, negated(literal)):
            breaks += assignment.clauses[formula.holders[holder]].true == 1
        odds = rules.odds[min(breaks, _MOST_BREAKS)]
        total += odds
        chosen = int(np.int64(variable_of(literal))) if rng.uniform32(key, position) * total <= odds else chosen
    return chosen


@kernel(inline=True)
def _weighting(rules: Rules, assignment: Assignment, state: Any, key: np.uint64) -> int:
    """The best of some improving flips. If there is none, the broken clauses weigh more, and one is satisfied."""
    formula, totals, chosen = rules.formula, assignment.totals[0], -1
    tried = 0
    while tried < min(totals.promising, _CANDIDATES):
        slot = tried if totals.promising <= _CANDIDATES else rng.below(key, tried, totals.promising)
        candidate = assignment.promising[slot]
        if assignment.variables[candidate].gain > 0:
            chosen, tried = _preferred(assignment, candidate, chosen), tried + 1
        else:
            totals.promising -= 1
            assignment.promising[slot], assignment.variables[candidate].listed = (
                assignment.promising[totals.promising],
                False,
            )
    if chosen >= 0:
        return chosen
    first = len(formula.weights) if totals.broken[HARD] else 0
    for index in assignment.broken[first : first + totals.broken[HARD if totals.broken[HARD] else SOFT]]:
        assignment.clauses[index].pressure += rules.steps[index]
        state.added += rules.steps[index]
        add_to_gains(formula, assignment, index, rules.steps[index])
    for position in _broken_clause(formula, assignment, key):
        chosen = _preferred(assignment, variable_of(formula.literals[position]), chosen)
    return chosen


@kernel(inline=True)
def _preferred(assignment: Assignment, candidate: int, chosen: int) -> int:
    """The greater gain; of equals, the one left alone for longer."""
    new, old = assignment.variables[candidate], assignment.variables[max(chosen, 0)]
    wins = chosen < 0 or new.gain > old.gain or (new.gain == old.gain and new.flipped_at < old.flipped_at)
    return int(np.int64(candidate)) if wins else chosen


@kernel(inline=True)
def _keep_pressures(rules: Rules, assignment: Assignment, state: Any, pressures: Ints) -> None:
    """Once they have grown well beyond their first values, half of the growth is forgotten."""
    halvings = int(state.added > 4 * _UNIT * len(pressures))
    state.added >>= halvings
    for index, clause in enumerate(assignment.clauses):
        pressures[index] = rules.steps[index] + ((clause.pressure - rules.steps[index]) >> halvings)


@kernel(inline=True)
def _annealing(rules: Rules, assignment: Assignment, state: Any, key: np.uint64, cursor: int) -> tuple[int, int]:
    """The next variable of this sweep whose flip is accepted, or -1; and where the sweep goes on."""
    if state.left == 0:
        state.sweeps = state.left = max(16, 2 * state.sweeps)
    temperature = rules.cold + (rules.hot - rules.cold) * state.left / state.sweeps
    for index in range(cursor, len(assignment.variables)):
        gain = assignment.variables[index].gain
        if gain >= 0 or -gain < temperature * rng.exponential(key, index):
            return index, index + 1
    state.left -= 1
    assignment.totals[0].work += len(assignment.variables)
    return -1, 0


@kernel
def learn(block: Block, generation: int) -> None:
    """Reward a walk that has been as far as any. The weighting walker adopts a new GB that another particle found."""
    for cell in range(len(block.trials)):
        state, x, score = block.model.state[cell], block.model.x[cell], block.trial_scores[cell]
        walk, best = state.walk, block.best_score[0]
        if generation == 0:
            for walker in range(_WALKS):
                copy_row(block.genomes, cell, x, walker)
        else:
            if precedes(score[VIOLATION], score[VALUE], state.violation[walk], state.value[walk]):
                state.violation[walk], state.value[walk] = score[VIOLATION], score[VALUE]
            own = block.scores[cell]
            behind = precedes(own[VIOLATION], own[VALUE], state.violation[walk], state.value[walk])
            reinforce(state.chances, walk, not behind, block.settings.scheme)
            new = precedes(best[VIOLATION], best[VALUE], state.known_best[VIOLATION], state.known_best[VALUE])
            if new and better(block.best_score, 0, block.scores, cell):
                copy_row(block.best, 0, x, WEIGHTING)
        state.known_best[VIOLATION], state.known_best[VALUE] = best[VIOLATION], best[VALUE]
