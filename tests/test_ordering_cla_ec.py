"""The search for orderings: its moves, what its automaton learns, and one answer however it is run."""

import numpy as np
import pytest

import cellswarm
from benchmarks import ordering_problems
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellular.ordering_cla_ec import moves

ANGLES = np.random.default_rng(1).permutation(30) * 2 * np.pi / 30
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]).round(3)
X, Y = CIRCLE.T.tolist()
TOUR = {
    "objective": {"formula": f"sum(hypot({X}[p[i]] - {X}[p[i - 1]], {Y}[p[i]] - {Y}[p[i - 1]]) for i in range(30))"},
    "variables": {"p": {"type": "permutation", "size": 30}},
    "seed": 1,
    "stop": {"evaluations": 3000},
}


def length(tour):
    return float(np.linalg.norm(CIRCLE[tour] - CIRCLE[np.roll(tour, 1)], axis=1).sum())


SHORTEST = length(ANGLES.argsort())


def present_features(order, kind):
    size, pairs = len(order), list(zip(order, np.roll(order, -1), strict=True))
    if kind == moves.SWAP:
        relation, pairs = 0, list(zip(order, range(size), strict=True))
    elif kind == moves.INSERT:
        relation, pairs = 1, [(a, b) for place, a in enumerate(order) for b in order[place + 1 :]]
    else:
        relation, pairs = (2, pairs) if kind == moves.BLOCK else (3, list(map(sorted, pairs)))
    return np.bincount([int((relation * size + a) * size + b) for a, b in pairs], minlength=4 * size * size)


@pytest.mark.parametrize("kind", range(moves.KINDS))
def test_a_moves_features_are_those_that_it_adds_and_removes(kind):
    random, found = np.random.default_rng(kind), np.zeros(30, np.int64)
    for draw in range(300):
        order = random.permutation(int(random.integers(2, 9))) * 1.0
        move, before = moves.drawn(kind, len(order), np.uint64(draw), 0), present_features(order, kind)
        count = moves.features(kind, move, order, found)
        moves.apply(kind, move, order)
        change = np.bincount(found[:count], np.resize([1, -1], count), len(before))
        assert (change == present_features(order, kind) - before).all()
        assert sorted(order) == list(range(len(order)))


def test_a_formula_finds_the_shortest_tour_with_one_answer_on_shards_and_resumed(tmp_path):
    job = TOUR | {"method": {"name": "ordering-cla-ec", "cells": 9, "radius": 2}, "stop": {"evaluations": 6000}}
    alone = cellswarm.run(job)
    assert alone.fun == pytest.approx(SHORTEST)
    run = prepare(Job.parse(job | {"shards": 2}), None)
    Driver(
        run, out=tmp_path, every_generation=True, watch=lambda it: run.tally.nit > 50 and it.halt("cancelled")
    ).execute()
    assert cellswarm.resume(tmp_path, shards=0).history == alone.history


@pytest.mark.parametrize("workers", [1, 32])
def test_it_finds_the_shortest_tour_on_workers(workers):
    optimizer = cellswarm.Optimizer(cellswarm.Permutation(30), workers=workers, seed=1, evaluations=4000, target=6.28)
    waiting, order = [], np.random.default_rng(1)
    while not optimizer.done:
        waiting += optimizer.ask_trials(workers - len(waiting))
        trial = waiting.pop(order.integers(len(waiting)))
        optimizer.tell_trial(trial.id, length(trial.x))
    assert optimizer.result.fun == pytest.approx(SHORTEST)


def test_the_automaton_prefers_swaps_for_an_assignment():
    flows = np.random.default_rng(1).integers(100, size=(2, 20, 20)) * 1.0
    optimizer = cellswarm.Optimizer(cellswarm.Permutation(20), seed=1, evaluations=4000)
    while len(orders := optimizer.ask()):
        optimizer.tell([ordering_problems.assignment(order, flows) for order in orders])
    uses = optimizer._session.run.search.block.model.uses[0]
    assert uses[moves.SWAP] > 0.6 * uses.sum()


def test_orderings_beside_other_variables_under_a_constraint():
    bounds = {
        "a": cellswarm.Permutation(8),
        "b": {"type": "permutation", "items": list("uvwxyz")},
        "mode": {"choices": ["slow", "fast", "off"]},
        "rate": {"low": 0.01, "high": 100, "log": True, "when": "mode == 'fast'"},
        "n": {"type": "int", "low": 0, "high": 50},
    }

    def cost(x):
        disorder = np.abs(x["a"] - np.arange(8)).sum() + sum(a < b for a, b in zip(x["b"], x["b"][1:], strict=False))
        return disorder + abs(x["n"] - 17) + (np.log(x["rate"] / 3) ** 2 if "rate" in x else 2)

    result = cellswarm.minimize(cost, bounds, constraints="a[0] >= 1", seed=1, evaluations=2500)
    assert result.fun == pytest.approx(2, abs=1e-4)
    assert (result.x["b"], result.x["n"], result.x["a"][0]) == (list("zyxwvu"), 17, 1)


@pytest.mark.parametrize("settings", [{}, {"noisy": True}, {"keep_feasible": True, "constraints": "x[0] <= 3"}])
def test_a_known_tour_is_improved_on(settings):
    known = [{"x": np.roll(ANGLES.argsort(), -ANGLES.argsort().argmin())[[0, 2, 1, *range(3, 30)]]}]
    known[0]["fun"] = length(known[0]["x"])
    result = cellswarm.minimize(length, cellswarm.Permutation(30), known=known, seed=1, evaluations=2500, **settings)
    assert result.fun == pytest.approx(SHORTEST)


def test_a_thousand_items_improve():
    result = cellswarm.minimize(
        lambda x: np.abs(np.diff(x)).sum(), cellswarm.Permutation(1000), seed=1, evaluations=2000
    )
    assert sorted(result.x) == list(range(1000))
    assert result.fun < 0.8 * result.history[0]["fun"]
