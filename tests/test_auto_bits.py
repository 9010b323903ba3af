"""`auto` on bits under constraints."""

import numpy as np
import pytest

import cellswarm
from benchmarks.constrained_bits import knapsack, set_cover

PROGRAMS = {"knapsack": knapsack(1, items=24, limits=3), "set cover": set_cover(1, elements=20, sets=40)}
RANDOM = np.random.default_rng(1)
PAIRS, WEIGHTS = np.triu(RANDOM.integers(100, size=(14, 14))).astype(float), RANDOM.integers(1, 50, 14).astype(float)


def paired(x):
    return {"fun": -(x @ PAIRS @ x), "constraints": [WEIGHTS @ x - 150]}


def search(function, bits, until=np.inf, **settings):
    asked, optimizer = [], cellswarm.Optimizer(cellswarm.Bits(bits), seed=1, **settings)
    while not optimizer.done and len(asked) < until:
        points = optimizer.ask()
        asked += [point.tobytes() for point in points]
        optimizer.tell([function(point) for point in points])
    return asked, optimizer.result


@pytest.mark.parametrize("workers", [None, 4])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_linear_program_is_solved_in_little_more_than_an_evaluation_per_bit(name, workers):
    program = PROGRAMS[name]
    bits = len(program.costs)
    asked, result = search(program.responses, bits, evaluations=bits + 24, workers=workers)
    assert result.feasible and result.fun == pytest.approx(program.optimum(), rel=3e-4)
    assert len(set(asked)) == len(asked)


def test_formulas_are_modelled_too():
    job = {
        "objective": {"formula": "sum(-(i + 3)**1.5*x[i] for i in range(30))"},
        "variables": {"x": {"type": "bit", "size": 30}},
        "constraints": ["sum(x) == 4"],
    }
    result = cellswarm.run(job | {"stop": {"evaluations": 40}}, seed=1)
    assert result.feasible and np.flatnonzero(result.x["x"]).tolist() == [26, 27, 28, 29]


def test_a_model_that_is_not_exact_still_leads_to_the_optimum():
    points = (np.arange(2**14)[:, None] >> np.arange(14)) % 2
    best = ((points @ PAIRS) * points).sum(axis=1)[points @ WEIGHTS <= 150].max()
    assert search(paired, 14, evaluations=400)[1].fun == -best


@pytest.mark.parametrize("until", [7, 16, 300])
def test_it_is_resumed_at_any_moment(until, tmp_path):
    first, second = (search(paired, 14, stop, evaluations=330, out=tmp_path)[0] for stop in (until, np.inf))
    assert first + second == search(paired, 14, evaluations=330)[0]
