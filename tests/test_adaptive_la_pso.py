import numpy as np
import pytest

import cellswarm

METHOD = "adaptive-la-pso"
RANDOM = np.random.default_rng(0)
WEIGHTS, PROFITS = RANDOM.integers(10, 100, (2, 60))
CAPACITY = WEIGHTS.sum() // 3
SECRET = RANDOM.integers(2, size=100)


def maximize(function, size, evaluations, **settings):
    return cellswarm.maximize(
        function, cellswarm.Bits(size), evaluations=evaluations, **{"method": METHOD, "seed": 1} | settings
    )


def best_profit():
    best = np.zeros(CAPACITY + 1, int)
    for weight, profit in zip(WEIGHTS, PROFITS, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + profit)
    return best[-1]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_linear_function_takes_about_one_evaluation_per_bit(scale):
    assert maximize(lambda x: scale * np.sum(x == SECRET), 100, 140).x.tolist() == SECRET.tolist()


def test_neutral_bits_are_flipped_in_groups():
    """Single flips would need about 2,500 evaluations."""
    assert maximize(lambda x: np.cumprod(x == SECRET).sum(), 100, 1500).fun == 100


def test_a_budget_is_traded_as_a_cliff_and_as_a_constraint():
    cliff = maximize(lambda x: PROFITS @ x if WEIGHTS @ x <= CAPACITY else CAPACITY - WEIGHTS @ x, 60, 3000)
    stated = maximize(lambda x: PROFITS @ x, 60, 3000, constraints=[lambda x: WEIGHTS @ x - CAPACITY])
    assert stated.feasible
    assert min(cliff.fun, stated.fun) >= 0.985 * best_profit()


def test_no_point_is_repeated_across_a_resume(tmp_path):
    for budget in (400, 800):
        result = maximize(lambda x: float(x @ np.roll(1 - x, 1)), 30, budget, out=tmp_path)
    assert len(result.trials) == len({trial.x.tobytes() for trial in result.trials}) == 800


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_small_space_is_covered_and_the_budget_still_spent(size):
    seen = []
    assert maximize(lambda x: seen.append(x.tobytes()) or 0.0, size, 60).nfev == len(seen) == 60
    assert len(set(seen)) == 2**size


def test_particles_pool_their_improvements():
    alone, eight = (
        maximize(np.sum, 800, 20_000, target=800, method={"name": METHOD, "particles": count}) for count in (1, 8)
    )
    assert eight.fun == 800
    assert eight.nit < alone.nit / 3


def test_noise_does_not_stop_the_search():
    noise = np.random.default_rng(1)
    assert maximize(lambda x: x.sum() + noise.normal(), 50, 5000, noisy=True).x.sum() >= 46


def test_there_is_a_particle_for_each_start():
    starts = [{"x": [int(bit == start) for bit in range(8)]} for start in range(3)]
    job = {"objective": {"formula": "x[2]"}, "variables": {"x": {"type": "bit", "size": 8}}, "sense": "maximize"}
    result = cellswarm.run(job | {"method": METHOD, "start": starts, "stop": {"generations": 1}})
    assert (result.nfev, result.x) == (3, starts[2])
