import os
import signal
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import cellswarm
from cellswarm import Bits, maximize, minimize

SQUARE = [(-1, 1)] * 2
RING = {"method": "adaptive-cla-ec", "seed": 1, "evaluations": 3000}
MIXED = {
    "rate": {"low": 1e-6, "high": 1, "log": True},
    "layers": {"type": "int", "low": np.int64(1), "high": 9},
    "gap": {"low": 0, "high": 1, "step": 0.1},
    "solver": {"choices": ["cg", "gmres", None]},
    "use": Bits(3),
    "shift": {"low": np.zeros(2), "high": 1},
    "fixed": 7.5,
}


def sq(x):
    return ((x - 0.3) ** 2).sum(axis=-1)


def mixed(p):
    discrete = abs(p["layers"] - 4) + abs(p["gap"] - 0.3) + (p["solver"] != "gmres") + p["use"].sum(axis=-1)
    return np.log10(p["rate"] / 1e-3) ** 2 + discrete + sq(p["shift"])


def answer(result):
    return str(result.x), result.fun, result.nfev, result.failures, result.slack, result.history


def test_importing_and_minimizing_load_neither_ray_nor_the_service():
    code = "import sys, cellswarm; cellswarm.minimize(sum, [(0, 1)], evaluations=50, method='ccla-ec')"
    code += "; print({'ray', 'fastapi', 'service'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_each_form_of_bounds_gives_the_same_answer():
    forms = SQUARE, np.array(SQUARE), Bounds([-1, -1], 1), zip([-1, -1], [1, 1], strict=True)
    assert len({str(answer(minimize(sq, bounds, **RING))) for bounds in forms}) == 1


def test_bits_are_signed_integers():
    result = minimize(lambda x: (2 * x - 1) @ [1, -1, 1, -1], Bits(4), evaluations=300, seed=1)
    assert result.x.dtype == np.int64 and result.x.tolist() == [0, 1, 0, 1] and result.fun == -4


def test_a_dict_of_bounds_gives_dicts():
    seen = []
    result = minimize(lambda p: seen.append(p) or mixed(p), MIXED, **RING | {"evaluations": 20_000})
    for point in seen[0], result.x:
        types = [type(point[name]) for name in ("rate", "layers", "gap", "use", "shift", "fixed")]
        assert types == [float, int, float, np.ndarray, np.ndarray, float]
    assert [result.x[name] for name in ("layers", "gap", "solver", "fixed")] == [4, 0.3, "gmres", 7.5]
    assert result.fun == mixed(result.x) < 1e-6
    assert minimize(mixed, MIXED, x0=result.x, **RING | {"evaluations": 1}).fun == result.fun


@pytest.mark.parametrize("fun, bounds", [(sq, SQUARE), (mixed, MIXED)])
def test_vectorized_changes_only_the_calls(fun, bounds):
    rows, plain = minimize(fun, bounds, vectorized=True, **RING), minimize(fun, bounds, **RING)
    assert rows.fun == pytest.approx(plain.fun) and rows.nfev == plain.nfev


def test_one_bad_row_does_not_fail_its_batch():
    def picky(x):
        assert (x[..., 0] > -0.5).all()
        return sq(x)

    assert answer(minimize(picky, SQUARE, vectorized=True, **RING)) == answer(minimize(picky, SQUARE, **RING))


@pytest.mark.parametrize("fun", [np.sum, lambda x: x.sum(axis=0)])
def test_a_function_that_does_not_work_by_rows_is_refused(fun):
    with pytest.raises(ValueError, match="a row for each of"):
        minimize(fun, [(0, 1)] * 9, vectorized=True, method={"name": "ccla-ec", "cells": 9})


@pytest.mark.parametrize("vectorized", [False, True])
def test_functions_may_change_and_keep_their_argument(vectorized):
    kept = []

    def spoiling(x):
        kept.append((x, x.copy() + 5))
        value = sq(x)
        x += 5
        return value

    result = minimize(spoiling, SQUARE, constraints=[lambda x: spoiling(x) - 9] * 2, vectorized=vectorized, **RING)
    assert result.x == pytest.approx([0.3, 0.3], abs=1e-4)
    assert all((x == copy).all() for x, copy in kept)


def test_args_follow_x():
    for args in (0.5,), 0.5:
        assert minimize(lambda x, c: abs(x[0] - c), [(0, 1)], args=args, **RING).x == pytest.approx([0.5], abs=1e-4)


@pytest.mark.parametrize(
    "constraint",
    [
        "x[0] + x[1] >= 1",
        lambda x: 1 - x[0] - x[1],
        lambda x: [1 - x[0] - x[1], -1],
        LinearConstraint([[1, 1]], lb=1),
        NonlinearConstraint(lambda x: x.sum(), 1, 5),
        Bounds([0.5, 0.5], np.inf),
        {"type": "ineq", "fun": lambda x, least: x.sum() - least, "args": (1,)},
    ],
)
def test_each_form_of_constraint(constraint):
    result = minimize(sq, SQUARE, constraints=constraint, **RING | {"evaluations": 10_000})
    assert result.feasible and result.x == pytest.approx([0.5, 0.5], abs=5e-3)
    assert 0 <= min(result.slack.values()) < 1e-3


@pytest.mark.parametrize(
    "equality",
    [
        "x[0] + x[1] == 1",
        LinearConstraint([1, 1], 1, 1),
        NonlinearConstraint(sum, 1, 1),
        {"type": "eq", "fun": lambda x: x.sum() - 1},
    ],
)
def test_an_equality_holds_within_the_tolerance(equality):
    result = minimize(sq, SQUARE, constraints=[equality], evaluations=10_000, seed=1)
    assert result.feasible and abs(result.x.sum() - 1) <= 1.001e-6 and len(result.slack) == 1
    assert result.x == pytest.approx([0.5, 0.5], abs=1e-2)


@pytest.mark.parametrize("vectorized", [False, True])
def test_returned_constraints_join_the_others(vectorized):
    def simulate(x):
        return {"fun": np.where(x[..., 0] < -0.5, np.nan, sq(x)), "constraints": {"stress": 0.5 - x[..., 0]}}

    def height(x):
        return x[..., 1] - 0.1

    result = minimize(simulate, SQUARE, constraints=[height, "x[0] <= 0.9"], vectorized=vectorized, **RING)
    assert result.x == pytest.approx([0.5, 0.1], abs=1e-3) and set(result.failures) == {"nan"}
    assert result.slack == pytest.approx({"stress": 0, "height": 0, "x[0] <= 0.9": 0.4}, abs=1e-3)


@pytest.mark.parametrize(
    "fun, options, words",
    [
        (sq, {"constraints": lambda x: x[0] > 0}, "at most 0 where it holds"),
        (sq, {"constraints": lambda x: None}, "constraint 0.*None"),
        (sq, {"constraints": NonlinearConstraint(lambda x: x, [0, 0, 0], 1)}, "3 bounds"),
        (lambda x: {"fun": 1, "constraint": [1]}, {}, "did you mean 'constraints'"),
    ],
)
def test_a_slip_in_constraints_is_refused(fun, options, words):
    with pytest.raises(ValueError, match=words):
        minimize(fun, SQUARE, **options, **RING)


def test_a_late_slip_does_not_cost_the_run():
    result = minimize(lambda x: None if sq(x) < 1e-6 else sq(x), SQUARE, **RING)
    assert result.success and result.failures["no number"] > 0


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"fun": 3}, "fun"),
        ({"bounds": (0, 1)}, "pair per variable"),
        ({"bounds": [(0, 1, 2)]}, "pair per variable"),
        ({"bounds": []}, "no variables"),
        ({"bounds": Bits(0)}, "size"),
        ({"bounds": {"a": (0, 1)}, "integrality": [True]}, "integrality"),
        ({"bounds": {"a": (0, 1)}, "constraints": LinearConstraint([1], 0, 1)}, "formula"),
        ({"integrality": [True] * 3}, "integrality"),
        ({"x0": [0]}, "x0"),
        ({"x0": [0, np.nan]}, "x0"),
        ({"method": "ccla"}, "ccla-ec"),
        ({"method": {"name": "ccla-ec", "cell": 9}}, "cells"),
        ({"evaluations": 0}, "evaluations"),
        ({"seed": -1}, "seed"),
        ({"shards": -1}, "shards"),
        ({"timeout": 0}, "timeout"),
        ({"callback": 3}, "callback"),
        ({"constraints": [3]}, "constraint 0"),
        ({"constraints": "x[9] <= 1"}, "constraints.0"),
        ({"constraints": LinearConstraint([1, 1, 1], 0, 1)}, "3 columns"),
        ({"constraints": NonlinearConstraint(sum, 1, 0)}, "at most its ub"),
        ({"out": __file__}, "not a folder"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(changes, words):
    with pytest.raises(ValueError, match=words):
        minimize(**{"fun": pytest.fail, "bounds": SQUARE} | changes)


def test_the_callback_sees_each_generation_and_can_stop():
    seen = []
    result = maximize(lambda x: x[0], [(2, 5)], callback=lambda r: seen.append(r) or r.nit == 7, **RING)
    assert [r.nit for r in seen] == list(range(1, 8)) and all(2 <= r.fun == r.x[0] for r in seen)
    assert (result.stopped, result.success, result.fun) == ("callback", True, seen[-1].fun)


def test_the_callback_follows_scipy():
    def stopping(intermediate_result):
        assert intermediate_result.fun == sq(intermediate_result.x)
        raise StopIteration

    for callback in stopping, lambda xk: xk.shape == (2,), lambda x, convergence: 0 < convergence < x.size:
        assert minimize(sq, SQUARE, callback=callback, **RING).nit == 1


@pytest.mark.parametrize("calls", [3, 1234])
def test_ctrl_c_returns_the_best_so_far(calls, caplog):
    values = []

    def interrupted(x):
        if len(values) == calls:
            os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait(60)
        values.append(sq(x))
        return values[-1]

    handler = signal.getsignal(signal.SIGINT)
    result = minimize(interrupted, SQUARE, **RING)
    assert (result.stopped, result.nfev, result.fun) == ("interrupted", calls, min(values))
    assert "Interrupted" in caplog.text and signal.getsignal(signal.SIGINT) is handler


def test_a_numba_function_runs_compiled_and_gives_the_same_answer(monkeypatch):
    @numba.njit
    def shifted(x, centre):
        if x[0] < -0.5:
            raise ValueError("negative viscosity")
        x -= centre
        return x[0] * x[0] + x[1] * x[1]

    options = RING | {"args": (np.array([0.3, 0.4]),)}
    plain = minimize(shifted.py_func, SQUARE, **options)
    monkeypatch.delattr("cellswarm.objectives.user_code.UserCode.open")
    assert answer(minimize(shifted, SQUARE, **options)) == answer(plain) and plain.failures["exception"]
    assert "negative viscosity" in minimize(shifted, [(-1, -0.6)] * 2, **options).message
    with pytest.raises(ValueError, match="numba cannot compile"):
        minimize(shifted, SQUARE, **RING)


def shifted_by(centre):
    return lambda x: sum((a - b) ** 2 for a, b in zip(x, centre, strict=True))


def test_a_folder_resumes_only_its_own_problem(tmp_path):
    options = RING | {"out": tmp_path, "evaluations": 300}
    first = minimize(shifted_by([0.3, 0.3]), SQUARE, **options)
    assert answer(minimize(shifted_by([0.3, 0.3]), SQUARE, **options | {"seed": None})) == answer(first)
    for other in shifted_by([0.3, 0.4]), lambda x: x[0]:
        with pytest.raises(ValueError, match="another function"):
            minimize(other, SQUARE, **options)
    with pytest.raises(ValueError, match="another function"):
        minimize(shifted_by([0.3, 0.3]), SQUARE, constraints=lambda x: x[0], **options)
    with pytest.raises(ValueError, match="variables"):
        minimize(shifted_by([0.3, 0.3]), [(-2, 2)] * 2, **options)
    with pytest.raises(ValueError, match="repeat that call"):
        cellswarm.resume(tmp_path)


def test_an_edit_that_keeps_the_values_still_resumes(tmp_path):
    minimize(sq, SQUARE, out=tmp_path, **RING | {"evaluations": 300})
    assert minimize(lambda x: sq(x) + 0, SQUARE, out=tmp_path, **RING).nfev == 3000


def test_after_a_crash_the_result_is_that_of_an_unbroken_run(tmp_path):
    (tmp_path / "main.py").write_text(
        """
import os, cellswarm
calls = 0
def sq(x):
    global calls
    calls += 1
    if calls == int(os.environ["CRASH_AT"]):
        os._exit(9)
    return ((x - 0.3) ** 2).sum()
result = cellswarm.minimize(sq, [(-1, 1)] * 2, evaluations=800, seed=1, out="kept")
print(calls, result.fun, result.x.tolist())
"""
    )
    crashed, resumed = (
        subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=os.environ | {"CRASH_AT": at}, stdout=-1)
        for at in ("401", "0")
    )
    unbroken = minimize(sq, SQUARE, evaluations=800, seed=1)
    assert crashed.returncode == 9
    checked_again = 5
    assert resumed.stdout.decode() == f"{unbroken.nfev - 400 + checked_again} {unbroken.fun} {unbroken.x.tolist()}\n"


def test_asking_and_telling_gives_the_answer_of_minimize():
    options = {"constraints": [lambda p: 5 - p["layers"], "gap >= 0.5"], "evaluations": 1000, "seed": 1}
    optimizer = cellswarm.Optimizer(MIXED, **options)
    assert optimizer.result.x is None
    while points := optimizer.ask():
        assert str(optimizer.ask()) == str(points)
        optimizer.tell(map(mixed, points))
    assert optimizer.done and answer(optimizer.result) == answer(minimize(mixed, MIXED, **options))


def test_a_bad_tell_changes_nothing():
    optimizer = cellswarm.Optimizer(SQUARE, method="adaptive-cla-ec", seed=1)
    with pytest.raises(ValueError, match="ask"):
        optimizer.tell([1])
    points = optimizer.ask()
    for bad in [1], 1, ["a"] * len(points), points:
        with pytest.raises(ValueError, match="expected"):
            optimizer.tell(bad)
    optimizer.tell([None, *sq(points[1:])])
    assert (optimizer.result.nfev, optimizer.result.failures) == (len(points), {"reported": 1})


@pytest.mark.parametrize("method", ["auto", "adaptive-cla-ec"])
def test_without_a_stop_asking_goes_on(method):
    optimizer = cellswarm.Optimizer([(-1, 1)], method=method, seed=1)
    while not optimizer.done:
        optimizer.tell(sq(optimizer.ask()))
    assert len(optimizer.ask()) and not optimizer.done


def test_our_vector_instructions_leave_a_users_numba_as_it_was():
    import cellswarm.lanes  # noqa: F401  # it adds to numba's operators

    def mixture(x):
        roots = np.empty(3)
        np.sqrt(x, roots)
        pair = (1, 2) + (3,)
        return (
            (np.sqrt(x) + np.floor(-x) * abs(x[1] - 2) + roots).sum()
            + min(x[0], x[1], 2.0)
            + max(pair)
            + len("a" + "b")
        )

    x = np.array([4.0, 1.5, 9.0])
    assert numba.njit(mixture)(x) == mixture(x)
