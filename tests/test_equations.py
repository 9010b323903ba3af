"""Each update equation of the papers' methods, on values worked out by hand."""

import itertools

import numpy as np
import pytest
from pytest import approx

import cellswarm
from cellswarm import rng
from cellswarm.api.jobs import prepare
from cellswarm.automata import choose, reinforce, scheme
from cellswarm.compiling import kernel
from cellswarm.job import Job
from cellswarm.plans.fused_loop import exchange_alone
from cellswarm.shared_draws import draws_of
from cellular import ccla_ec, gac
from cellular.ring import select


def arranged(name, genomes, values, **options):
    """A method's plan, and a block whose cells hold these genomes and values. Real genes lie in [-10, 10]."""
    count, size = np.shape(genomes)
    job = {"objective": {"benchmark": "onemax", "dimensions": size}, "seed": 1}
    if name in ("ccla-ec", "gac", "pso"):
        job |= {"objective": {"benchmark": "sphere", "dimensions": size}, "variables": {"x": [-10, 10]}}
    method = {"name": name, "particles" if "pso" in name else "cells": count, **options}
    run = prepare(Job.parse(job | {"method": method}), None)
    block = run.begin().block
    own = slice(block.halo, block.halo + count)
    block.genomes[own], block.scores[own] = genomes, scores(values)
    exchange_alone(block)
    return run.plan, block


@kernel
def first_draws(block, key):
    draws = draws_of(block.scratch, block, 0, key)
    return draws.first[0], draws.second[0]


def scores(values):
    return np.array([[0.0, value] for value in values])


@pytest.mark.parametrize(
    ("rewarded", "penalty", "expected"),
    [(True, 0.2, [0.45, 0.37, 0.18]), (False, 0.2, [0.5, 0.24, 0.26]), (False, 0, [0.5, 0.3, 0.2])],
    ids=["equation 3", "equation 4", "L_RI"],
)
def test_an_automaton_of_three_actions(rewarded, penalty, expected):
    probabilities = np.array([0.5, 0.3, 0.2], np.float32)
    assert [choose(probabilities, u) for u in (0, 0.49, 0.51, 0.79, 0.81, 1 - 1e-16)] == [0, 0, 1, 1, 2, 2]
    reinforce(probabilities, 1, rewarded, scheme(0.1, penalty, actions=3))
    assert probabilities == approx(expected)


def test_la_pso_rewards_a_bit_only_where_x_lb_and_gb_agree():
    x, lb, gb = np.array(list(itertools.product([0, 1], repeat=3))).T
    plan, block = arranged("la-pso", [lb, gb], [2, 1], reward=0.1, penalty=0.2)
    block.trials[0], block.model.p[0] = x, 0.6
    plan.learn(block, 1)
    assert block.model.p[0] == approx([0.54, 0.68, 0.68, 0.68, 0.48, 0.48, 0.48, 0.64])


def test_automata_sample_their_probabilities():
    plan, block = arranged("la-pso", np.zeros((3, 20_000)), [1, 2, 3])
    block.model.p[:] = [[0], [0.3], [1]]
    plan.propose(block, 1)
    assert block.trials.mean(axis=1).tolist() == [0, approx(0.3, abs=0.01), 1]


@pytest.mark.parametrize(("selected", "expected"), [(2, [0.55, 0.4, 0.4, 0.45]), (3, [0.55, 0.55, 0.4, 0.45])])
def test_cla_ec_rewards_a_strict_majority(selected, expected):
    genomes = [[1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 0]]
    plan, block = arranged("cla-ec", genomes, [1, 3, 2], selected=selected, reward=0.1, penalty=0.2)
    block.trials[1] = [1, 1, 1, 0]
    plan.learn(block, 1)
    assert block.model.p[1] == approx(expected)


@pytest.mark.parametrize("radius", [1, 2])
def test_selection_breaks_ties_by_self_then_left_then_right(radius):
    width = 2 * radius + 1
    nearest_first = sorted(range(width), key=lambda row: abs(row - radius))
    for values in itertools.product(range(3), repeat=width):
        for chosen in (np.empty(size, np.int64) for size in (1, 2, width)):
            select(scores(values), radius, radius, chosen)
            assert chosen.tolist() == sorted(nearest_first, key=values.__getitem__)[: len(chosen)]


def test_equation_1_keeps_only_a_strictly_better_string():
    plan, block = arranged("ccla-ec", [[1], [2], [3]], [5, 5, 5])
    block.trials[:], block.trial_scores[:] = 9, scores([4, 5, 6])
    plan.accept(block, 1)
    assert block.genomes[1:4, 0].tolist() == [9, 2, 3]


@pytest.mark.parametrize(("selected", "mu"), [(1, [6, 6, 6, -3]), (2, [3, 5, 3, -1]), (3, [2, 4, 2.5, -0.5])])
def test_ccla_ec_moves_mu_to_the_rank_weighted_mean(selected, mu):
    genomes = np.repeat([[0], [6], [3], [-3]], 2, axis=1)
    plan, block = arranged("ccla-ec", genomes, [4, 1, 3, 2], selected=selected, q=0)
    plan.propose(block, 1)
    assert block.trials == approx(genomes, abs=1e-8)
    plan.propose(block, 2)
    assert block.trials[:, 0] == approx(mu, abs=1e-8)


def test_ccla_ec_walks_the_variance():
    roots = [ccla_ec.next_root_sigma(20**0.5, 5**0.5, normal, 0.01) for normal in (0.5, -1.0, -3.0)]
    assert np.square(roots) == approx([25, 10, 0.01])


def test_ccla_ec_walks_each_variance_apart_from_its_step():
    plan, block = arranged("ccla-ec", np.zeros((3, 20_000)), [1, 2, 3], q=1e-4)
    block.model.deviation[:] = 1
    plan.propose(block, 2)
    change, step = block.model.deviation[0].astype(float) ** 2 - 1, block.trials[0]
    assert (change.std(), step.std()) == approx((0.01, 1), rel=0.02)
    assert abs(np.corrcoef(change, step)[0, 1]) < 0.025


def test_ccla_ec_draws_with_sigma_as_a_variance_and_clips():
    plan, block = arranged("ccla-ec", np.repeat([[1], [0], [10]], 20_000, axis=1), [1, 2, 3], sigma_min=4)
    plan.propose(block, 1)
    assert (block.trials[0].mean(), block.trials[0].var()) == approx((1, 4), rel=0.04)
    assert (block.trials[2] == 10).mean() == approx(0.5, abs=0.02)


def test_spread_is_half_the_range_of_the_neighbourhood():
    plan, block = arranged("ccla-ec", [[0, 1], [6, 1], [3, 1], [2, 1]], [1, 2, 3, 4], sigma="spread")
    assert 20 * block.model.deviation == approx(2)
    plan.propose(block, 2)
    np.testing.assert_allclose(20 * block.model.deviation.T, [[3, 3, 2, 1.5], [2e-11] * 4], rtol=1e-6)
    plan, block = arranged("ccla-ec", np.repeat([[0], [3], [1]], 20_000, axis=1), [1, 2, 3], sigma="spread")
    plan.propose(block, 2)
    assert (block.trials[0].mean(), block.trials[0].std()) == approx((1, 1.5), rel=0.03)


def test_pso_follows_equations_1_and_2():
    plan, block = arranged("pso", [[3, 0, 9], [5, 0, 9]], [2, 1], inertia=0.5, c1=1, c2=2)
    block.trials[0], block.model.v[0] = [1, 0, 9], [1, -30, 4]
    plan.propose(block, 1)
    key = np.uint64(rng.key(1, 0, 1, rng.PROPOSE))
    rng.fill_uniform_pairs(key, *block.scratch)
    r1, r2 = first_draws(block, key)
    assert block.model.v[0] == approx([0.5 + 2 * r1 + 8 * r2, -10, 2])
    assert block.trials[0] == approx([1.5 + 2 * r1 + 8 * r2, -10, 10])


def test_dpso_pulls_v_and_samples_its_sigmoid():
    x, lb, gb, v = np.repeat([[0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1], [np.log(3), 0, 0, 6]], 20_000, axis=1)
    plan, block = arranged("dpso", [lb, gb], [2, 1], c2=3)
    block.trials[0], block.model.v[0] = x, v
    plan.propose(block, 1)
    assert block.model.v[0].reshape(4, -1).mean(axis=1, dtype=float) == approx([np.log(3), -2, -1.5, 6], abs=0.02)
    assert block.trials[0].reshape(4, -1).mean(axis=1)[[0, 3]] == approx([0.75, 0.9975], rel=0.012)


def test_gac_crosses_the_winners_of_tournaments():
    winners = [gac.tournament(scores([3, 1, 2]), np.uint64(key), 0, 3) for key in range(10_000)]
    assert np.bincount(winners) / 10_000 == approx([1 / 27, 19 / 27, 7 / 27], abs=0.015)
    plan, block = arranged("gac", [[0, 8], [4, 0]] * 10_000, [1, 1] * 10_000, mutation=0)
    plan.propose(block, 1)
    x, y = block.trials.T
    assert np.allclose(y, 8 - 2 * x)
    assert ((x > 1e-9) & (x < 4 - 1e-9)).mean() == approx(0.85 / 2, abs=0.015)


def test_gac_mutates_one_gene_in_twenty_by_a_tenth_of_the_box():
    plan, block = arranged("gac", np.zeros((1000, 99)), range(1000))
    plan.propose(block, 1)
    assert ((block.trials != 0).mean(), block.trials[block.trials != 0].std()) == approx((0.05, 2), rel=0.05)


def test_gac_keeps_a_rare_mutation_as_rare_as_stated():
    plan, block = arranged("gac", np.zeros((2, 500_000)), [1, 2], mutation=4e-6)
    mutated = 0
    for generation in range(100):
        plan.propose(block, generation)
        mutated += np.count_nonzero(block.trials[0])
    assert mutated == approx(200, abs=50)


def test_gac_keeps_one_elite():
    plan, block = arranged("gac", [[1], [2], [3]], [1, 2, 3])
    block.trials[:], block.trial_scores[:] = [[7], [8], [9]], scores([5, 6, 4])
    plan.accept(block, 1)
    assert (block.genomes[:, 0].tolist(), block.scores[:, 1].tolist()) == ([7, 1, 9], [5, 1, 4])


@pytest.mark.parametrize(("coding", "point"), [("binary", 2.56), ("gray", 0)])
def test_bits_decode_most_significant_first(coding, point):
    job = {"objective": {"benchmark": "f1", "dimensions": 1}, "method": {"name": "la-pso", "bits": 3, "coding": coding}}
    assert prepare(Job.parse(job), None).plan.coding.points(np.array([[1, 1, 0]], np.uint8))[0] == approx([point])


@pytest.mark.parametrize("bits", [1, 15, 16, 17, 33, 52])
def test_codes_of_any_length_decode_exactly(bits):
    genomes = np.random.default_rng(bits).integers(2, size=(20, 3, bits), dtype=np.uint8)
    job = {"objective": {"formula": "sum(x)"}, "variables": {"x": {"low": 0, "high": 2**bits, "size": 3}}}
    for coding, digits in ("binary", genomes), ("gray", np.bitwise_xor.accumulate(genomes, axis=2)):
        plan = prepare(Job.parse(job | {"method": {"name": "dpso", "bits": bits, "coding": coding}}), None).plan
        assert (plan.coding.points(genomes.reshape(20, -1)) == digits @ 2 ** np.arange(bits)[::-1]).all()


@pytest.mark.parametrize("method", ["ccla-ec", "gac", "pso"])
def test_a_method_that_averages_refuses_choices(method):
    job = {"objective": {"formula": "c == 'a'"}, "variables": {"c": {"choices": ["a", "b", "c"]}}, "method": method}
    with pytest.raises(cellswarm.BadInput, match=f"{method}: .*'c' have no order"):
        cellswarm.run(job)
