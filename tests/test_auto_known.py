"""`auto` and `correlated-cla-ec` search on from known trials."""

import numpy as np
import pytest

from cellswarm.job import Job
from cellswarm.method import Budget, Told
from cellswarm.plans.procedure import ProcedureRunner
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.registry import plan_method

both = pytest.mark.parametrize("method", ["auto", "correlated-cla-ec"])
REALS = {"low": -2, "high": 3, "size": 4}


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def known_from(points, values, hints=()):
    order, violations = np.argsort(values), np.where(values < np.inf, 0.0, np.inf)
    scores = np.column_stack([violations, values])
    return Known(points[order], scores[order], scores[:, :0], np.reshape(hints, (-1, points.shape[1])))


def search(method, evaluations, known=None, function=rosenbrock, x=REALS, **job):
    """The points asked for, and the stepper."""
    problem = Problem(Job.parse({"objective": {"formula": "x[0]"}, "variables": {"x": x}, "seed": 1} | job), None)
    problem.known, budget, asked = known or problem.known, Budget(evaluations), []
    plan = plan_method(problem, method, {})
    runner = ProcedureRunner(plan, budget)
    while budget.spent < evaluations and not runner.ended:
        asked.append(plan.coding.points(runner.ask()[: evaluations - budget.spent]).copy())
        budget.spent += len(asked[-1])
        scores = np.column_stack([np.zeros(len(asked[-1])), function(asked[-1])])
        runner.tell(Told(scores, scores[:, :0]))
    return np.vstack(asked), runner.stepper


def in_common(points, others):
    return set(map(tuple, points.tolist())) & set(map(tuple, others.tolist()))


@both
def test_a_run_with_the_same_seed_goes_on_and_repeats_nothing(method):
    earlier, _ = search(method, 150)
    later, _ = search(method, 150, known_from(earlier, rosenbrock(earlier)))
    assert not in_common(earlier, later)
    assert rosenbrock(later).min() < 0.7 * rosenbrock(earlier).min()


@both
@pytest.mark.parametrize("failed", [False, True])
def test_a_hundred_thousand_known_points_are_not_asked_again(method, failed):
    grid = np.indices([18] * 4, float).reshape(4, -1).T - 8
    points = np.random.default_rng(1).permutation(grid)[:-200]
    known = known_from(points, np.full(len(points), np.inf) if failed else rosenbrock(points))
    asked, _ = search(method, 1_000, known, x={"type": "int", "low": -8, "high": 9, "size": 4})
    assert len(asked) == 200 and not in_common(asked, points)


@both
def test_the_best_hints_follow_the_starts(method):
    hints = np.linspace(0, 1, 400).reshape(100, 4)
    asked, _ = search(method, 50, known_from(hints[:0], np.empty(0), hints), start=[{"x": [2, 2, 2, 2]}])
    assert asked[:4].tolist() == [[2, 2, 2, 2], *hints[:3].tolist()]
    assert len(in_common(asked, hints)) < 10


@pytest.mark.parametrize("x", [{"low": 0, "high": 1, "size": 12}, {"type": "bit", "size": 40}])
def test_under_noise_a_short_run_keeps_what_a_long_one_found(x):
    noise = np.random.default_rng(1)

    def noisy(points):
        return points.sum(axis=1) + noise.normal(0, 0.1, len(points))

    earlier, _ = search("auto", 1_500, function=noisy, x=x, noisy=True)
    _, stepper = search("auto", 40, known_from(earlier.astype(float), noisy(earlier)), noisy, x, noisy=True)
    assert stepper.recommendation()[0].sum() < 1.5
