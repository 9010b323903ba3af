"""The papers' methods reach what a right implementation reaches, over 20 seeds."""

import numpy as np
import pytest

import cellswarm
from cellswarm.study.papers import PRINTED

F5_MINIMUM = 0.998003837794449
SPREAD = {"name": "ccla-ec", "sigma": "spread"}
# What a median of 20 runs keeps 999 times in 1,000, by an independent implementation. F5 is the gap to its minimum.
BOUNDS = {
    "ccla-ec": ("ccla-ec", [1.1e-16, 1.6e-4, -40, -2.0, 0.99, 1.3e-7, 0.15]),
    "spread": (SPREAD, [2.4e-25, 1.5e-22, -40, -3.1, 1e-12, 3.1e-23, 0.022]),
    "cla-ec": ("cla-ec", [5e-5, 1e-6, -40, 0.64, 8e-13, 0.0087, 0.98]),
    "gac": ("gac", [1.2e-7, 0.025, -40, -3.7, 2.5e-11, 1.1e-4, 0.069]),
    "dpso": ("dpso", [2e-4, 0.04, None, -1.2, 0.21]),
    "L_RI": ({"name": "la-pso", "penalty": 0}, [7.5e-4, 6e-4, None, 20, 9e-7]),
    "L_RP": ("la-pso", [2e-4, 6e-4, None, 17, 1.1e-9]),
    "L_ReP": ({"name": "la-pso", "penalty": 0.001}, [3.5e-4, 6e-4, None, 21, 4e-7]),
}


def best_values(method, function, **stop):
    job = {"objective": {"benchmark": f"f{function}"}, "method": method, "stop": stop, "shards": 0}
    return np.array([cellswarm.run(job, seed=seed).fun for seed in range(1, 21)]) - F5_MINIMUM * (function == 5)


@pytest.mark.parametrize(
    ("method", "function", "bound"),
    [
        pytest.param(method, function, bound, id=f"{name}-f{function}")
        for name, (method, bounds) in BOUNDS.items()
        for function, bound in enumerate(bounds, 1)
        if bound is not None
    ],
)
def test_the_median_at_the_default_budget(method, function, bound):
    assert np.median(best_values(method, function)) <= {3: bound, 4: bound + 0.3}.get(function, 3 * bound)


@pytest.mark.parametrize("function", range(1, 8))
def test_the_printed_rule_meets_table_2_except_on_f7(function):
    mean = best_values({"name": "ccla-ec", "selected": 3 if function == 3 else 2}, function, evaluations=400_000).mean()
    assert (mean <= PRINTED["ccla-ec"][function - 1]) == (function != 7)


def test_spread_on_a_large_ring_meets_table_2_on_f7():
    printed = PRINTED["ccla-ec"][6]
    assert np.median(best_values(SPREAD | {"cells": 1000}, 7, evaluations=2_000_000, target=printed)) <= printed
