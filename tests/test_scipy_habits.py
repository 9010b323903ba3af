"""What people who come from SciPy write, and values that must arrive as they were given."""

import pickle

import numpy as np
import pytest
from scipy.optimize import Bounds

import cellswarm

SQUARE, SHORT = [(-1, 1)] * 2, {"method": "ccla-ec", "generations": 3, "seed": 1}


def sq(x):
    return float(x @ x)


def calls_of(make_callback):
    seen = []
    return cellswarm.minimize(sq, SQUARE, callback=make_callback(seen.append), **SHORT), seen


def test_a_parameter_of_any_name_is_both_the_point_and_the_result():
    result, seen = calls_of(lambda note: lambda params: note(params))
    for last in (seen[-1], seen[-1].copy(), pickle.loads(pickle.dumps(seen[-1]))):
        assert [last[0], last[1]] == list(last) == last.x.tolist() == result.x.tolist()
        assert sq(last) == last.fun == last["fun"] == result.fun
        assert (type(last + 1), type(last.sum()), last.nit) == (np.ndarray, np.float64, 3)
    assert np.array(calls_of(lambda note: note)[1]).shape == (3, 2)


def test_a_second_parameter():
    assert calls_of(lambda note: lambda xk, convergence=None: note(convergence))[1][-1] == 1
    assert calls_of(lambda note: lambda p, *, convergence: note((p.shape, convergence)))[1][-1] == ((2,), 1)
    assert calls_of(lambda note: lambda xk, state: note((xk.shape, state.nit)))[1][-1] == ((2,), 3)
    assert calls_of(lambda note: lambda xk, label="mine": note(label))[1][-1] == "mine"


@pytest.mark.parametrize(("verdict", "generations"), [(1, 1), (np.True_, 1), (0, 3), (17, 3), ([1], 3)])
def test_which_answers_stop_the_run(verdict, generations):
    assert cellswarm.minimize(sq, SQUARE, callback=lambda xk: verdict, **SHORT).nit == generations


@pytest.mark.parametrize("callback", [lambda: None, lambda x, f, context: None, lambda xk, *, more: None])
def test_a_callback_that_cannot_be_called_is_refused_at_once(callback):
    with pytest.raises(ValueError, match="callback"):
        cellswarm.minimize(pytest.fail, SQUARE, callback=callback)


def test_scipys_arguments_and_result():
    result = cellswarm.minimize(sq, Bounds(-1, 1), x0=[0.5, 0.5, 0.5], args=None, **SHORT)
    assert (result.status, result["x"].shape, "fun" in result, "jac" in result) == (0, (3,), True, False)
    assert (result.get("nit"), result.get("jac", 5)) == (3, 5)
    assert list(result) == list(result.keys()) == list(dict(result)) == [name for name, _ in result.items()]
    assert cellswarm.minimize(sq, SQUARE, constraints="x[0] > 2", **SHORT).status == 1
    assert cellswarm.minimize(lambda x: np.nan, SQUARE, **SHORT).status == 2


@pytest.mark.parametrize("choices", [[0, False], [False, 0], [1, 1.0, True], [True, 1.0, 1]])
def test_a_start_is_the_choice_of_its_own_type(choices):
    for start in choices:
        result = cellswarm.minimize(lambda p: 0, {"c": {"choices": choices}}, x0={"c": start}, evaluations=1)
        assert repr(result.x["c"]) == repr(start)


def test_a_fixed_value_arrives_as_given_or_is_refused():
    large, seen = 2**53 + 1, []
    result = cellswarm.minimize(lambda p: seen.append(p) or 0, {"n": large, "on": True, "x": (0, 1)}, evaluations=1)
    assert repr((seen[0]["n"], seen[0]["on"])) == repr((result.x["n"], result.x["on"])) == repr((large, True))
    for bounds in ({"n": (large, large)}, {"n": {"low": large, "high": large}}, [(0, 1), (large, large)]):
        with pytest.raises(ValueError, match=str(large)):
            cellswarm.minimize(pytest.fail, bounds)
