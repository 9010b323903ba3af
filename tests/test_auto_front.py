"""The search of `auto` for a front, on problems that give its models little to go by."""

import numpy as np
import pytest

from cellswarm import Bits, pareto
from cellswarm.auto.front import archive
from cellswarm.auto.workers import barrier

BOTH = ["minimize", "minimize"]
SQUARE = [(0, 1)] * 2


def trade(x):
    return [x[0], 1 - x[0] + (x[1] - 0.3) ** 2]


@pytest.mark.parametrize(
    ("function", "bounds", "fewest"),
    [
        (lambda x: [1.0, 2.0], SQUARE, 80),
        (lambda x: [1.0, (x[0] - 0.3) ** 2], SQUARE, 1),
        (lambda x: [1.7e308 * (2 * x[0] - 1), 1e-300 * trade(x)[1]], SQUARE, 10),
        (lambda x: trade(x) if x[1] < 0.1 else [np.nan, 0], SQUARE, 5),
        (lambda x: [x.sum(), -x @ np.arange(1, 21)], Bits(20), 8),
        (trade, [(0, 1)] * 160, 5),
        (trade, [(0.5, 0.5)] * 2, 1),
    ],
    ids=["flat", "one flat", "extreme units", "mostly failing", "bits", "many variables", "all fixed"],
)
def test_awkward_problems_have_a_front(function, bounds, fewest):
    result = pareto(function, bounds, sense=BOTH, evaluations=80, seed=1)
    assert len(result.front) >= fewest and len({trial.x.tobytes() for trial in result.trials}) == result.nfev
    assert result.plot().data and np.isfinite([row["fun"] for row in result.history]).all()


def test_the_front_follows_a_curved_equality():
    result = pareto(lambda x: x, SQUARE, sense=BOTH, constraints="x[0]**2 + x[1]**2 == 1", evaluations=150, seed=1)
    assert len(result.front) >= 15 and np.ptp([trial.x[0] for trial in result.front]) > 0.6


def test_the_search_goes_on_when_its_archive_is_full_and_from_its_snapshots(monkeypatch):
    monkeypatch.setattr(archive, "_MOST_POINTS", 60)
    monkeypatch.setattr(barrier, "_STEP_EVALUATIONS", 70)
    result = pareto(trade, SQUARE, sense=BOTH, evaluations=220, seed=1)
    assert sum(trial.id > 150 and abs(trial.x[1] - 0.3) < 0.01 for trial in result.front) > 25
