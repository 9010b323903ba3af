"""Constraints on steps are judged as decimals, and an equality by the size of its terms."""

import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import cellswarm
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.job import Job
from cellswarm.problem import Problem

TENTHS = {"low": -1, "high": 1, "step": 0.1}
STEPPED = {"a": TENTHS, "b": TENTHS, "n": {"type": "int", "low": 1, "high": 3}, "x": TENTHS | {"size": 2}, "f": 0.7}
GRID = list(itertools.product(range(-10, 11), range(-10, 11), (1, 2, 3)))
POINTS = np.array([[a / 10, b / 10, n, a / 10, b / 10, 0.7] for a, b, n in GRID])
SMALL = {"L": {"low": 1e-9, "high": 1e-3, "log": True}, "C": {"low": 1e-12, "high": 1e-6, "log": True}}


def problem_of(formula, variables, *constraints, **settings):
    job = {"objective": {"formula": formula}, "variables": variables, "constraints": list(constraints)}
    return Problem(Job.parse(job | settings), None)


def holds(constraint, variables, points, **settings):
    kernel = problem_of("0", variables, constraint, **settings).constraints
    margins = np.empty((len(points), len(kernel.labels)))
    kernel.kernel(np.array(points, float), margins, kernel.data, 0, 0, 0)
    return (margins <= 0).all(axis=1).tolist()


def in_fractions(formula):
    code = compile(re.sub(r"\d+\.\d+", r"Fraction('\g<0>')", formula), "formula", "eval")
    names = {"Fraction": Fraction, "floor": math.floor, "ceil": math.ceil, "prod": math.prod, "f": Fraction(7, 10)}
    tenths = [(Fraction(a, 10), Fraction(b, 10), n) for a, b, n in GRID]
    return [bool(eval(code, names | {"a": a, "b": b, "n": n, "x": [a, b]})) for a, b, n in tenths]


ROUNDINGS = ["a % 0.2 == 0", "floor(a/0.1) >= 3", "a // 0.1 + ceil(b/0.3) < 5", "(1000 + a - 1000)/(b + 2) <= 0.1"]
COMPARISONS = [
    "a + b <= 0.3",
    "a + b < 0.8",
    "a + b - 0.3 > 0",
    "0.3 <= a - b < 0.7 + 0.1",
    "a + b == 0.3",
    "a*b <= 0.06",
    "a*b*n >= 0.18",
    "a**2 + b**2 < 0.25",
    "(a + 2)**9 <= 2.3**9",
    "0.1*n <= 0.3",
    "a + f >= 0.8",
    "a >= 100.1 - 100",
    "a/3 + b/0.7 <= 0.1",
    "a/(b + 2) >= 0.2",
    "sum(x) - 0.1*n <= 0",
    "sum(w*v for w, v in zip([0.7, 0.2], x)) < 0.09",
    "prod(x) <= 0.06",
    "abs(a + b - 0.3) <= 0",
    "max(a + b, 0.1) <= 0.3",
    "(a + b if n > 1 else a - b) <= 0.3",
    "(a + b <= 0.3) + (a - b != 0.2) >= 2",
]


@pytest.mark.parametrize("constraint", COMPARISONS + ROUNDINGS)
def test_a_constraint_on_steps_holds_where_it_does_in_fractions(constraint):
    assert holds(constraint, STEPPED, POINTS, tolerance=0) == in_fractions(constraint)


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_so_does_a_comparison_inside_a_formula(comparison):
    values = evaluate_compiled(problem_of(comparison, STEPPED), POINTS, 0).responses[:, 0]
    assert values.tolist() == in_fractions(comparison)


def test_choices_roots_and_large_numbers():
    assert holds("c + 0.2 <= 0.3", {"c": {"choices": [0.1, 0.11]}}, [[0], [1]]) == [True, False]
    assert holds("sqrt(a*a + b*b) < 1.3", {"a": TENTHS, "b": TENTHS | {"high": 2}}, [[0.5, 1.2]]) == [False]
    assert holds("sqrt(0.3 - a - b) <= 0", {"a": TENTHS, "b": TENTHS}, [[0.1, 0.2]]) == [True]
    assert holds("2**n <= 2**45 - 1", {"n": {"type": "int", "low": 0, "high": 50}}, [[44], [45]]) == [True, False]
    times = {"t": {"low": 1.7e9, "high": 1.8e9, "step": 0.001}}
    assert holds("t + 0.001 <= 1700000000.002", times, [[1700000000.001], [1700000000.002]]) == [True, False]
    assert holds("n <= 1e15", {"n": {"type": "int", "low": 0, "high": 2e15}}, [[1e15], [1e15 + 1]]) == [True, False]


def test_a_real_variable_gets_no_allowance():
    assert holds("a + r <= 0.3", {"a": TENTHS, "r": [0, 1]}, [[0.1, 0.2], [0.1, 0.19999999999999998]]) == [False, True]


@pytest.mark.parametrize("constraint", ["0.1*x[0] + 0.2*x[1] <= 0.3", LinearConstraint([[0.1, 0.2, 0]], ub=0.3)])
def test_decimal_weights_on_whole_numbers(constraint):
    settings = {"integrality": [True, True, False], "constraints": constraint, "evaluations": 200, "seed": 1}
    assert cellswarm.maximize(lambda x: x[0] * x[1], [(0, 2), (0, 2), (0, 1)], **settings).fun == 1


@pytest.mark.parametrize("constraint", ["L*C == 1e-15", "L*C - 1e-15 == 0", "1e-15 == C*L"])
def test_small_sides_get_a_tolerance_of_their_own_size(constraint):
    job = {"objective": {"formula": "L + 1e3*C"}, "variables": SMALL, "constraints": [constraint]}
    result = cellswarm.run(job | {"seed": 1, "stop": {"evaluations": 2000}})
    assert result.success
    assert result.x["L"] * result.x["C"] == pytest.approx(1e-15, rel=2e-6, abs=0)
    assert result.fun == pytest.approx(2e-6, rel=1e-3)


def test_the_room_of_an_equality():
    unit, tiny = {"x": [-1, 1], "y": [-1, 1]}, {"x": [0, 1e-8], "y": [0, 1e-8]}
    assert holds("x - y == 0", unit, [[0, 9e-7], [0, 2e-6]]) == [True, False]
    assert holds("x*y == 0", unit, [[1, 9e-7], [1, 2e-6]]) == [True, False]
    assert holds("x == y", tiny, [[0, 9e-15], [0, 1e-9]]) == [True, False]
    assert holds("L == C", SMALL, [[1e-9, 1.0000001e-9], [1e-9, 1.001e-9]]) == [True, False]
    assert holds("x == 0.33", unit, [[0.3, 0], [0.2, 0]], tolerance=0.05) == [True, False]
    assert holds("x == 1e-15", tiny, [[1.0000005e-15, 0], [1.001e-15, 0]], tolerance=1e-20) == [True, False]


@pytest.mark.parametrize(
    "constraint",
    [
        NonlinearConstraint(lambda x: x[0] + x[1], 1e-8, 1e-8),
        LinearConstraint([[1, 1]], 1e-8, 1e-8),
        LinearConstraint([[1, -1]], 0, 0),
    ],
)
def test_scipys_small_equalities(constraint):
    def distance(x):
        return (1e8 * x[0] - 0.2) ** 2 + (1e8 * x[1] - 0.2 - 0.6 * (constraint.lb == 0)) ** 2

    result = cellswarm.minimize(distance, [(0, 1e-8)] * 2, constraints=constraint, evaluations=1000, seed=1)
    assert result.success
    assert result.x * 1e8 == pytest.approx([0.5, 0.5], abs=1e-3)
