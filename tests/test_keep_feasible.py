"""No point that breaks a constraint on the variables alone is evaluated."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import cellswarm

BOX = [(-2, 2)] * 3
BALL = "sum(v**2 for v in x) <= 1"


def distance(x):
    return float(((x - [2, 1, 2]) ** 2).sum())


def points(result):
    return np.array([trial.x for trial in result.trials])


@pytest.mark.parametrize("method", ["auto", "ccla-ec", "adaptive-cla-ec", "correlated-cla-ec", "pso", "gac", "la-pso"])
def test_every_method_stays_inside(method):
    result = cellswarm.minimize(
        distance, BOX, constraints=BALL, keep_feasible=True, method=method, evaluations=150, seed=1
    )
    assert result.nfev == len(result.trials) == 150 and all(trial.feasible for trial in result.trials)


@pytest.mark.parametrize(
    ("constraints", "best"),
    [
        (BALL, 4),
        (["x[0] + x[1] <= 1", "x[2] <= x[1]"], 14 / 3),
        ("sum(x) == 1", 16 / 3),
        (NonlinearConstraint(lambda x: x @ x, -np.inf, 1, keep_feasible=True), 4),
        (LinearConstraint([[1, 1, 1]], -np.inf, 1, keep_feasible=True), 16 / 3),
    ],
)
def test_descents_reach_an_optimum_on_the_constraint(constraints, best):
    kept = isinstance(constraints, str | list)
    result = cellswarm.minimize(distance, BOX, constraints=constraints, keep_feasible=kept, evaluations=400, seed=1)
    assert result.fun == pytest.approx(best, rel=1e-5) and all(trial.feasible for trial in result.trials)


@pytest.mark.parametrize("workers", [None, 4])
def test_a_discrete_point_is_paid_for_once_and_a_resume_agrees(workers, tmp_path):
    settings = {"integrality": [True] * 3, "constraints": "sum(x) == 7", "keep_feasible": True, "seed": 1}

    def history(out):
        optimizer, asked = None, []
        for _ in range(25):
            if out or not optimizer:
                optimizer = cellswarm.Optimizer([(0, 9)] * 3, workers=workers, evaluations=100, out=out, **settings)
            for trial in optimizer.ask_trials(1):
                optimizer.tell_trial(trial.id, distance(trial.x))
                asked.append(tuple(trial.x))
            assert optimizer.result.feasible
        return asked

    asked = history(None)
    assert len(set(asked)) == len(asked) == 25 and {sum(x) for x in asked} == {7} and history(tmp_path) == asked


@pytest.mark.parametrize("workers", [None, 8])
def test_a_small_feasible_region_leads_to_the_same_optimum(workers):
    def valley(x):
        return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())

    ball = "sum(v**2 for v in x) <= 2"
    optimizer = cellswarm.Optimizer([(-2, 2)] * 6, constraints=ball, keep_feasible=True, workers=workers, seed=1)
    for _ in range(1500):
        for trial in optimizer.ask_trials(1):
            optimizer.tell_trial(trial.id, valley(trial.x))
    assert optimizer.result.fun == pytest.approx(1.2526006, rel=1e-4)


def test_under_noise_the_answer_is_a_repaired_point():
    rng = np.random.default_rng(1)
    settings = {"constraints": "sum(x) == 1", "keep_feasible": True, "noisy": True, "evaluations": 200, "seed": 1}
    result = cellswarm.minimize(lambda x: distance(x) + rng.normal(0, 0.01), BOX, **settings)
    assert result.feasible and result.x.sum() == pytest.approx(1, abs=2e-6)


def test_bits_keep_their_count():
    result = cellswarm.maximize(
        lambda x: x @ np.arange(60), cellswarm.Bits(60), constraints="sum(x) == 3", keep_feasible=True, evaluations=200
    )
    assert (points(result).sum(axis=1) == 3).all()


def test_a_start_and_a_compiled_objective_are_repaired_too():
    job = {"objective": {"formula": "sqrt(a - b)"}, "variables": {"a": [0, 1], "b": [0, 1]}, "method": "ccla-ec"}
    job |= {"constraints": ["a >= b"], "keep_feasible": True, "start": [{"a": 0, "b": 1}], "stop": {"evaluations": 200}}
    assert not cellswarm.run(job).failures


@pytest.mark.parametrize("workers", [None, 2])
def test_contradicting_constraints_end_the_run_at_once(workers):
    result = cellswarm.minimize(distance, BOX, constraints=[BALL, "x[0] >= 1.5"], keep_feasible=True, workers=workers)
    assert not result.success and result.nfev == 0 and "found no feasible point" in result.message
