"""Importance, on functions whose shares are known, from the trials of real runs."""

import math

import numpy as np
import pytest

import cellswarm

WEIGHTS = np.array([3, 2, 1, 0, 0.5])


def ishigami(x):
    return math.sin(x[0]) + 7 * math.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * math.sin(x[0])


def searched(function, bounds, evaluations, **options):
    return cellswarm.minimize(function, bounds, evaluations=evaluations, seed=1, shards=0, **options)


@pytest.mark.parametrize(
    ("function", "bounds", "options", "effects"),
    [
        (lambda x: WEIGHTS @ (x - 0.3) ** 2, [(-1, 1)] * 5, {}, WEIGHTS**2),
        (lambda x: WEIGHTS @ (x - 0.3) ** 2, [(-1, 1)] * 5, {"method": "ccla-ec"}, WEIGHTS**2),
        (lambda x: 1e-9 * (WEIGHTS @ x), [(-1, 1)] * 5, {}, WEIGHTS**2),
        (lambda x: 3 * (x[0] > 0) + 3 * abs(x[1]), [(-1, 1)] * 3, {"method": "ccla-ec"}, [2.25, 0.75, 0]),
        (ishigami, [(-math.pi, math.pi)] * 3, {"method": "ccla-ec"}, [0.558, 0.442, 0.244]),
    ],
)
def test_the_shares_are_those_of_the_whole_box(function, bounds, options, effects):
    shares = searched(function, bounds, 600, **options).importance()
    assert sum(shares.values()) == pytest.approx(1) and list(shares.values()) == sorted(shares.values())[::-1]
    assert [shares[f"x[{index}]"] for index in range(len(bounds))] == pytest.approx(effects / np.sum(effects), abs=0.1)


def test_choices_log_scales_fixed_values_and_failures():
    def loss(p):
        return math.nan if p["idle"] == 9 else {"a": 0, "b": 3, "c": 0}[p["kind"]] + math.log10(p["rate"])

    variables = {"kind": {"choices": ["a", "b", "c"]}, "rate": {"low": 1e-3, "high": 1e3, "log": True}}
    result = searched(loss, variables | {"idle": {"type": "int", "low": 0, "high": 9}, "fixed": 2}, 300)
    assert result.importance() == pytest.approx({"rate": 0.6, "kind": 0.4, "idle": 0, "fixed": 0}, abs=0.03)
    assert result.plot("importance").layout.yaxis.ticktext[:2] == ("rate", "kind")
    assert all(result.plot(name).data for name in ("slices", "parallel", "timeline"))


@pytest.mark.parametrize(
    ("function", "evaluations", "reason"),
    [
        (lambda x: WEIGHTS @ x, 12, "It needs 18 trials"),
        (lambda x: hash(tuple(x)) % 1000, 300, "does not yet predict"),
        (lambda x: 7.0, 300, "the same value"),
    ],
)
def test_there_is_none_where_the_trials_do_not_support_it(function, evaluations, reason):
    result = searched(function, [(-1, 1)] * 5, evaluations, method="ccla-ec")
    assert result.importance() == {}
    with pytest.raises(cellswarm.BadInput, match=reason):
        result.plot("importance")


def test_a_conditional_variable_counts_only_where_it_is_present():
    variables = {"a": [-1, 1], "on": {"choices": [False, True]}, "b": {"low": -1, "high": 1, "when": "on == True"}}
    result = searched(lambda p: p["a"] + 2 * p.get("b", 0), variables, 300)
    assert result.importance() == pytest.approx({"b": 0.5, "a": 0.25, "on": 0.25}, abs=0.05)
    [dots] = [trace for trace in result.plot("slices").data if trace.name == "trials" and trace.xaxis == "x"]
    assert np.isnan(dots.x).tolist() == ["b" not in trial.x for trial in result.trials]


def test_a_permutation_has_pictures_but_no_shares():
    result = searched(lambda order: float(order @ np.arange(5)), cellswarm.Permutation(5), 100)
    assert result.importance() == {} and result.plot("slices").data and result.plot("parallel").data


def test_a_formula_keeps_no_trials_and_so_has_none():
    result = cellswarm.run({"objective": {"formula": "a"}, "variables": {"a": [0, 1]}, "stop": {"evaluations": 50}})
    assert result.importance() == {}
