"""`auto` and `correlated-cla-ec` search on from known trials."""

import numpy as np
import pytest

import cellswarm

both = pytest.mark.parametrize("method", ["auto", "correlated-cla-ec"])
BOUNDS = [(-2, 3)] * 4


def rosenbrock(x):
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def search(function, bounds, **settings):
    """The points that were evaluated, and the result."""
    asked = []
    result = cellswarm.minimize(lambda x: asked.append(tuple(x.tolist())) or function(x), bounds, seed=1, **settings)
    return asked, result


@both
def test_a_run_with_the_same_seed_goes_on_and_repeats_nothing(method):
    paid, earlier = search(rosenbrock, BOUNDS, method=method, evaluations=150)
    asked, later = search(rosenbrock, BOUNDS, method=method, evaluations=150, known=earlier.trials)
    assert len(asked) == 150 and not set(paid) & set(asked)
    assert later.fun < 0.7 * earlier.fun


@pytest.mark.parametrize("method, failed", [("auto", False), ("auto", True), ("correlated-cla-ec", False)])
def test_only_the_rest_of_a_space_of_known_points_is_evaluated(method, failed):
    grid = np.random.default_rng(1).permutation(np.indices([12] * 4).reshape(4, -1).T)
    known = [{"x": x, "fun": None if failed else rosenbrock(x)} for x in grid[200:]]
    asked, _ = search(rosenbrock, [(0, 11)] * 4, integrality=[True] * 4, method=method, evaluations=900, known=known)
    assert sorted(asked) == sorted(map(tuple, grid[:200].tolist()))


@both
def test_the_best_trials_outside_the_bounds_are_tried_inside_after_the_starts(method):
    known = [{"x": [9, rank / 100, 0, 0], "fun": rank} for rank in range(100)]
    asked, _ = search(rosenbrock, BOUNDS, x0=[2, 2, 2, 2], method=method, evaluations=50, known=known)
    assert asked[:3] == [(2, 2, 2, 2), (3, 0, 0, 0), (3, 0.01, 0, 0)]
    assert sum(x[0] == 3 and x[2:] == (0, 0) for x in asked) < 10


@pytest.mark.parametrize("bounds", [[(0, 1)] * 12, cellswarm.Bits(40)])
def test_under_noise_a_short_run_keeps_what_a_long_one_found(bounds):
    noise = np.random.default_rng(1)

    def noisy(x):
        return x.sum() + noise.normal(0, 0.1)

    _, earlier = search(noisy, bounds, noisy=True, evaluations=1_500)
    _, later = search(noisy, bounds, noisy=True, evaluations=40, known=earlier.trials)
    assert later.x.sum() < 1.5
