"""With `noisy` left out, `auto` finds out whether the objective repeats its values."""

import numpy as np
import pytest

import cellswarm

SQUARE = [(-1, 1)] * 2
WHOLE = {"bounds": [(-9, 9)] * 3, "integrality": [True] * 3}
WAYS = [{}, {"method": {"cells": 8}}, {"workers": 8}]


def bowl(x):
    return float(((x - 0.3) ** 2).sum())


def with_noise(deviation):
    draws = np.random.default_rng(1)
    return lambda x: bowl(x) + draws.normal(0, deviation)


def search(function, bounds=SQUARE, until=np.inf, **settings):
    """The points that were asked for, and the result."""
    asked, optimizer = [], cellswarm.Optimizer(bounds, seed=1, **settings)
    while not optimizer.done and len(asked) < until:
        points = optimizer.ask()
        asked += [point.tobytes() for point in points]
        optimizer.tell([function(point) for point in points])
    return asked, optimizer.result


def is_noticed(result):
    return any("is noisy" in note for note in result.notes)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("space", [{}, WHOLE])
def test_noise_is_noticed_and_the_result_is_no_lucky_draw(way, space):
    _, result = search(with_noise(0.1), evaluations=600, **way, **space)
    assert is_noticed(result) and result.nfev == 600
    assert result.fun == pytest.approx(bowl(result.x), abs=0.08) and bowl(result.x) < 0.3 + 0.4 * bool(space)


@pytest.mark.parametrize("way", [{}, {"workers": 4}])
def test_noise_on_bits_is_noticed(way):
    _, result = search(with_noise(0.1), cellswarm.Bits(12), evaluations=300, **way)
    assert is_noticed(result) and result.fun == pytest.approx(bowl(result.x), abs=0.1)


def test_a_noisy_constraint_is_noticed():
    noisy = with_noise(0.1)
    assert is_noticed(
        cellswarm.minimize(lambda x: {"fun": x[0], "constraints": [noisy(x) - 1]}, SQUARE, evaluations=60)
    )


def test_noise_that_is_slight_at_first_is_noticed_once_it_matters():
    assert is_noticed(search(with_noise(1e-4), [(-100, 100)] * 2, evaluations=300)[1])


def test_noise_on_a_large_offset_is_noticed():
    noisy = with_noise(0.1)
    assert is_noticed(search(lambda x: 1e7 + noisy(x), evaluations=60)[1])


def test_jitter_in_the_last_digits_is_no_noise():
    jittery = with_noise(1e-9)
    _, result = search(lambda x: 1 + jittery(x), evaluations=400)
    assert not is_noticed(result) and result.fun < 1 + 1e-7


def test_an_exact_function_pays_one_evaluation_and_none_if_it_says_so():
    (tested, result), (trusted, _) = (search(bowl, target=1e-9, noisy=noisy) for noisy in (None, False))
    assert len(tested) == len(set(tested)) == len(trusted) + 1 and not result.notes


def test_a_rough_function_that_repeats_itself_is_not_noisy():
    asked, result = search(lambda x: bowl(x) + np.random.default_rng(x.view(np.uint64)).random(), evaluations=60)
    assert len(set(asked)) == 59 and not is_noticed(result)


def test_with_noisy_false_no_point_is_repeated():
    asked, result = search(with_noise(0.1), evaluations=60, noisy=False)
    assert len(set(asked)) == 60 and not is_noticed(result)


@pytest.mark.parametrize("way", WAYS[:2])
@pytest.mark.parametrize("until", [6, 7, 8, 16, 24, 40])
def test_a_run_that_is_resumed_around_the_test_asks_for_the_same_points(way, until, tmp_path):
    unbroken, noisy = search(with_noise(0.1), evaluations=64, **way)[0], with_noise(0.1)
    first, _ = search(noisy, until=until, evaluations=64, out=tmp_path, **way)
    second, result = search(noisy, evaluations=64, out=tmp_path, **way)
    assert first + second == unbroken and is_noticed(result)
