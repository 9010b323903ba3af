"""Statistical tests of the random numbers. They are seeded; a sound generator would fail each once in 10,000 seeds."""

import numpy as np
import pytest
from scipy import stats

from cellswarm import rng
from cellswarm.api.jobs import prepare
from cellswarm.compiling import kernel
from cellswarm.job import Job

N, LEVEL = 1 << 20, 1e-4
KEY = np.uint64(rng.key(1, 2, 3, rng.PROPOSE))
LAWS = {
    "uniform": stats.uniform,
    "uniform32": stats.uniform,
    "uniform16 high": stats.uniform,
    "uniform16 low": stats.uniform,
    "normal": stats.norm,
    "exponential": stats.expon,
    "logistic": stats.logistic,
}


@kernel
def draw_each(out, along):
    """Vary one of seed, cell, generation and draw."""
    for i in range(out.shape[1]):
        key, draw = rng.key(i * (along == 0), i * (along == 1), i * (along == 2), rng.PROPOSE), i * (along == 3)
        out[0, i], out[1, i] = rng.uniform(key, draw), rng.uniform32(key, draw)
        out[2, i], out[3, i] = rng.uniform16_pair(key, draw)
        out[4, i], out[5, i], out[6, i] = rng.normal(key, draw), rng.exponential(key, draw), rng.logistic(key, draw)


@kernel
def fill_by_words(key, a, b):
    for j in range(len(a)):
        a[j], b[j] = rng.normal_pair(rng.bits(key, j))


def assert_independent(u, v, bins=64):
    counts = np.bincount((u * bins).astype(int) * bins + (v * bins).astype(int), minlength=bins**2)
    assert LEVEL / 10 < stats.chisquare(counts).pvalue < 1 - LEVEL / 10


@pytest.mark.parametrize("along", range(4), ids=["seeds", "cells", "generations", "draws"])
def test_each_draw_follows_its_law_and_forgets_its_neighbours(along):
    draws = np.empty((len(LAWS), N))
    draw_each(draws, along)
    for row, law in zip(draws, LAWS.values(), strict=True):
        u = law.cdf(row)
        assert stats.chisquare(np.bincount((u * 1024).astype(int))).pvalue > LEVEL
        for lag in (1, 2, 16, 1024):
            pairs = u.reshape(-1, 2, lag)
            assert_independent(pairs[:, 0].ravel(), pairs[:, 1].ravel())
    assert_independent(draws[2], draws[3])
    assert 0 < draws[1:4].min() < draws[:4].max() < 1


@pytest.mark.parametrize("fill", [rng.fill_normal_pairs, fill_by_words])
def test_normals_have_their_tails(fill):
    pairs, rounds = np.empty((2, N), np.float32), 32
    edges = np.array([3, 3.5, 4, 4.5, 5, np.inf])
    above, below = np.zeros((2, 5))
    for turn in range(rounds):
        fill(np.uint64(rng.bits(KEY, turn)), *pairs)
        far = pairs[np.abs(pairs) > 3]
        above, below = above + np.histogram(far, edges)[0], below + np.histogram(-far, edges)[0]
    expected = -np.diff(stats.norm.sf(edges)) * pairs.size * rounds
    assert stats.chi2.sf(((np.array([above, below]) - expected) ** 2 / expected).sum(), 10) > LEVEL
    assert min(above[-1], below[-1]) > 0
    assert min(stats.kstest(half, "norm").pvalue for half in pairs) > LEVEL
    assert_independent(*stats.norm.cdf(pairs.astype(float)))


def test_a_pair_of_normals_is_the_transform_of_box_and_muller():
    for length in (0, 1, 12345, 2**29, 2**31 - 2**20):
        pair = rng.normal_pair(np.uint64(length << 33 | 0x9ABCDEF1))
        assert np.hypot(*pair) == pytest.approx(np.sqrt(-2 * np.log((length + 0.5) / 2**31)), rel=1e-4)
    assert np.isfinite(rng.normal_pair(np.uint64(2**64 - 1))).all()


def test_cells_that_share_one_table_draw_normals_that_are_independent_of_their_neighbours():
    method = {"name": "ccla-ec", "cells": 47, "q": 0, "sigma_min": 1}
    job = {"objective": {"benchmark": "griewank", "dimensions": 20}, "method": method, "seed": 1}
    shard = prepare(Job.parse(job), None).begin()
    shard.block.genomes[:], shard.block.scores[:], draws = 0, 0, np.empty((20_000, 47, 20))
    for generation, drawn in enumerate(draws):
        shard.plan.propose(shard.block, generation + 2)
        drawn[:] = shard.block.trials
    assert stats.kstest(draws[:, 0].ravel(), "norm").pvalue > LEVEL
    assert (np.abs(draws) > 4).mean() == pytest.approx(2 * stats.norm.sf(4), rel=0.1)
    u = stats.norm.cdf(draws[:, :2])
    assert_independent(u[:, 0, ::2].ravel(), u[:, 0, 1::2].ravel())  # two genes
    assert_independent(u[::2, 0].ravel(), u[1::2, 0].ravel())  # two generations
    assert_independent(u[:, 0].ravel(), u[:, 1].ravel())  # two cells
    correlations = np.corrcoef(draws[:, :10].reshape(len(draws), -1).T) - np.eye(200)
    assert np.abs(correlations).max() < 5.5 / len(draws) ** 0.5


def test_keys_differ_and_whole_numbers_are_even():
    assert len({rng.key(*arguments) for arguments in np.ndindex(4, 16, 16, 16)}) == 4 * 16**3
    counts = np.bincount([rng.below(KEY, draw, 7) for draw in range(20_000)])
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > LEVEL
