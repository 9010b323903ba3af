"""`auto` on programs that print few digits, or whose values jitter."""

import numpy as np
import pytest

import cellswarm
from benchmarks.inexact_problems import BLURS, spring_evaluations
from cellswarm.method import Told
from cellswarm.search.archive import Archive
from cellswarm.search.exactness import Exactness

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def valley(x):
    return 1 + float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


@pytest.mark.parametrize("form, error", [(".5g", 3e-3), (".7g", 3e-5), (".3f", 3e-4), (".17g", 0)])
def test_the_printed_digits_are_read_off_the_values(form, error):
    archive, values = Archive(1, 100), 10 ** np.random.default_rng(1).uniform(0, 3, 10)
    scores = np.array([[0.0, float(format(value, form))] for value in values])
    archive.add(values[:, None], Told(scores, scores[:, :0]))
    assert Exactness(archive).of_value(250.0) == pytest.approx(error)


@pytest.mark.parametrize("blur", BLURS)
def test_the_spring_is_designed_about_as_soon_as_with_exact_values(blur):
    assert spring_evaluations(BLURS[blur], range(1, 6)) < 200


@pytest.mark.parametrize(
    "reported",
    [
        lambda x: BLURS["7 digits"](valley(x), x),
        lambda x: BLURS["7 digits"](valley(x) * np.pi, x) / np.pi,
        lambda x: float(np.float32(valley(x))),
        lambda x: BLURS["jitter of 1e-7"](valley(x), x),
    ],
    ids=["printed", "computed from a printed number", "single precision", "jitter"],
)
def test_a_descent_follows_a_valley_on_inexact_values(reported):
    result = cellswarm.minimize(reported, [(-0.5, 3)] * 4, evaluations=450, target=1.001, seed=1)
    assert result.stopped == "target" and not result.notes


@pytest.mark.parametrize("seed", range(3))
def test_the_budget_is_not_spent_on_ranking_jitter_around_a_local_minimum(seed):
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((5, 5)))[0]

    def rugged(x):
        z = np.abs(turn @ (x - 1))
        return BLURS["jitter of 1e-7"](100 + (np.sqrt(z) * (1 + np.sin(50 * z**0.2) ** 2)).sum(), x)

    seen = []
    cellswarm.minimize(lambda x: seen.append(x.copy()) or rugged(x), [(-5, 5)] * 5, evaluations=1000, seed=seed)
    moves = np.abs(np.diff(seen, axis=0)).max(axis=1)
    assert np.count_nonzero(moves < 1e-4) < 400
