"""A truth assignment, with what a local search needs to know about it kept up to date flip by flip."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cellswarm.arrays import Array, Ints
from cellswarm.compiling import kernel
from cellswarm.objectives.instance.clauses import Clauses
from cellswarm.objectives.instance.weights import proportions
from swarm.adaptive_la_pso.records import record

SOFT, HARD = 0, 1
_WEIGHT_BITS = 58  # of the soft weights together, with room for the hard clauses' pull

_CLAUSE = record(
    pressure="i8",  # the weight that the search gives it
    true="u4",  # how many of its literals are true
    sole="u4",  # the exclusive or of their variables: the variable itself, where there is only one
    position="u4",  # in the list of broken clauses
)
_VARIABLE = record(gain="i8", flipped_at="i8", listed="?")
_TOTALS = record(
    broken="2i8",  # soft and hard clauses
    cost="i8",
    promising="i8",
    flips="i8",
    work="i8",  # clauses visited
    best_hard="i8",
    best_cost="i8",
    best_at="i8",  # the flip that made the best assignment
)


class Formula(NamedTuple):
    """The clauses that a flip can change, without repeated literals; the soft ones first."""

    starts: Array
    literals: Array
    holder_starts: Array  # the clauses that hold literal l are holders[holder_starts[l] : holder_starts[l + 1]]
    holders: Array
    weights: Ints  # of the soft ones


class Assignment(NamedTuple):
    """Working arrays, filled by `recount`."""

    totals: Array  # one record
    clauses: Array
    variables: Array
    broken: Array  # the soft ones from 0 on, the hard ones from the first hard clause's index on
    promising: Array  # every variable with a gain above 0, and some that no longer have one
    trail: Array  # the latest flips


def formula_of(clauses: Clauses) -> Formula:
    count, weights = len(clauses.starts) - 1, proportions(clauses.weights)
    rows = np.repeat(np.arange(count), np.diff(clauses.starts))
    matrix = sparse.csr_array((np.ones(len(rows), bool), (rows, clauses.literals)), shape=(count, 2 * clauses.size))
    always_true = matrix[:, ::2].multiply(matrix[:, 1::2]).sum(axis=1) > 0
    kept = (np.diff(matrix.indptr) > 0) & ~always_true & np.append(weights > 0, np.ones(clauses.hard, bool))
    matrix, weights = matrix[kept], weights[kept[: len(weights)]]
    excess = np.frexp(weights.max(initial=1) * 4 * count)[1] - _WEIGHT_BITS
    columns = matrix.tocsc()
    starts, literals, holder_starts, holders = (
        part.astype(np.uint32) for part in (matrix.indptr, matrix.indices, columns.indptr, columns.indices)
    )
    return Formula(
        starts, literals, holder_starts, holders, np.ceil(np.ldexp(weights, -max(0, excess))).astype(np.int64)
    )


def empty_assignment(formula: Formula) -> Assignment:
    clauses, variables = len(formula.starts) - 1, len(formula.holder_starts) // 2
    lists = (np.zeros(length, np.uint32) for length in (clauses, variables, 1 << variables.bit_length()))
    return Assignment(np.zeros(1, _TOTALS), np.zeros(clauses, _CLAUSE), np.zeros(variables, _VARIABLE), *lists)


@kernel(inline=True)
def row_range(starts: Array, row: int) -> range:
    """The positions of a row's entries. They are unsigned, so that indexing needs no test for a negative index."""
    return range(np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)]))


@kernel(inline=True)
def variable_of(literal: Any) -> Any:
    """Literal 2 v + b holds where variable v has the value b."""
    return literal >> 1


@kernel(inline=True)
def negated(literal: Any) -> Any:
    return literal ^ 1


@kernel(inline=True)
def _trail_slot(assignment: Assignment, flips: int) -> int:
    """The trail is a ring buffer whose length is a power of 2."""
    return flips & (len(assignment.trail) - 1)


@kernel(inline=True)
def recount(formula: Formula, assignment: Assignment, x: Array) -> None:
    """Compute all counts, gains and lists for `x` afresh, under the clauses' present pressures."""
    totals = assignment.totals[0]
    totals.broken[SOFT] = totals.broken[HARD] = totals.cost = totals.promising = 0
    for variable in assignment.variables:
        variable.gain, variable.listed = 0, False
    for index, clause in enumerate(assignment.clauses):
        true = sole = 0
        for position in row_range(formula.starts, index):
            literal = formula.literals[position]
            holds = x[variable_of(literal)] == literal % 2
            true, sole = true + holds, sole ^ (int(np.int64(variable_of(literal))) if holds else 0)
        clause.true, clause.sole = true, sole
        assignment.variables[sole].gain -= clause.pressure if true == 1 else 0
        if true == 0:
            _list_broken(formula, assignment, index)
            add_to_gains(formula, assignment, index, clause.pressure)


@kernel(inline=True)
def flip(formula: Formula, assignment: Assignment, x: Array, variable: int, with_gains: bool) -> None:
    totals, starts = assignment.totals[0], formula.holder_starts
    x[variable] ^= 1
    made = 2 * variable + x[variable]
    for position in row_range(starts, made):
        index = formula.holders[position]
        clause = assignment.clauses[index]
        if clause.true == 0:
            _unlist_broken(formula, assignment, index)
            if with_gains:
                add_to_gains(formula, assignment, index, -clause.pressure)
                assignment.variables[variable].gain -= clause.pressure
        elif with_gains and clause.true == 1:
            _add_to_gain(assignment, clause.sole, clause.pressure)
        clause.true += 1
        clause.sole ^= variable
    for position in row_range(starts, negated(made)):
        index = formula.holders[position]
        clause = assignment.clauses[index]
        clause.true -= 1
        clause.sole ^= variable
        if clause.true == 0:
            _list_broken(formula, assignment, index)
            if with_gains:
                assignment.variables[variable].gain += clause.pressure
                add_to_gains(formula, assignment, index, clause.pressure)
        elif with_gains:
            # Subtracting 0 from variable 0 is quicker than a branch that the CPU cannot predict.
            critical = clause.true == 1
            assignment.variables[clause.sole if critical else 0].gain -= clause.pressure * int(critical)
    assignment.trail[_trail_slot(assignment, totals.flips)] = variable
    totals.flips += 1
    totals.work += starts[2 * variable + 2] - starts[2 * variable]
    assignment.variables[variable].flipped_at = totals.flips


@kernel(inline=True)
def keep_if_best(assignment: Assignment, x: Array, best: Array) -> None:
    """Update `best` by replaying the latest flips, so that a long descent does not copy `x` at every step."""
    totals = assignment.totals[0]
    hard = totals.broken[HARD]
    if hard < totals.best_hard or (hard == totals.best_hard and totals.cost < totals.best_cost):
        if totals.flips - totals.best_at < len(x):
            for step in range(totals.best_at, totals.flips):
                best[assignment.trail[_trail_slot(assignment, step)]] ^= 1
        else:
            for variable in range(len(x)):
                best[variable] = x[variable]
        totals.best_hard, totals.best_cost, totals.best_at = hard, totals.cost, totals.flips


@kernel(inline=True)
def add_to_gains(formula: Formula, assignment: Assignment, index: int, amount: int) -> None:
    """Add to the gain of each variable of a clause."""
    assignment.totals[0].work += formula.starts[index + 1] - formula.starts[index]
    for position in row_range(formula.starts, index):
        _add_to_gain(assignment, np.uint32(variable_of(formula.literals[position])), amount)


@kernel(inline=True)
def _add_to_gain(assignment: Assignment, index: Any, amount: int) -> None:
    totals, variable = assignment.totals[0], assignment.variables[index]
    variable.gain += amount
    if variable.gain > 0 and not variable.listed:
        assignment.promising[totals.promising], variable.listed = index, True
        totals.promising += 1


@kernel(inline=True)
def _list_broken(formula: Formula, assignment: Assignment, index: int) -> None:
    totals, soft = assignment.totals[0], len(formula.weights)
    kind = int(index >= soft)
    position = kind * soft + totals.broken[kind]
    assignment.broken[position], assignment.clauses[index].position = index, position
    totals.broken[kind] += 1
    if kind == SOFT:
        totals.cost += formula.weights[index]


@kernel(inline=True)
def _unlist_broken(formula: Formula, assignment: Assignment, index: int) -> None:
    totals, soft = assignment.totals[0], len(formula.weights)
    kind = int(index >= soft)
    totals.broken[kind] -= 1
    last, position = assignment.broken[kind * soft + totals.broken[kind]], assignment.clauses[index].position
    assignment.broken[position], assignment.clauses[last].position = last, position
    if kind == SOFT:
        totals.cost -= formula.weights[index]
