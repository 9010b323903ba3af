"""`auto` without a barrier, driven as the engine drives it."""

import heapq
import io

import numpy as np
import pytest

import cellswarm
from benchmarks.design_problems import DESIGNS
from cellswarm.job import Job
from cellswarm.method import Budget, Stream
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.registry import plan_method

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROTATION = np.linalg.qr(np.random.default_rng(0).standard_normal((6, 6)))[0]
REALS = {"x": {"low": -4, "high": 9, "size": 6}}
MIXED = {"x": {"low": -4, "high": 9, "size": 3}, "n": {"type": "int", "low": -9, "high": 9, "size": 2}}
MIXED |= {"c": {"choices": ["a", "b", "c"]}}
WHOLE = {"x": {"type": "int", "low": -1, "high": 1, "size": 6}}


def ellipsoid(x):
    return np.logspace(0, 6, 6) @ (ROTATION @ (x - 1.7)) ** 2


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def rastrigin(x):
    return ((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))).sum()


def coupled(x):
    return ((x - 1) ** 2).sum() + (x.sum() - len(x)) ** 2


def fragile(x):
    return coupled(x) if x[0] < 1.5 and x[1] > 0 else np.inf


def in_a_ball(x):
    return [x.sum() + np.sqrt(6), x @ x - 1]


class Workers:
    """Evaluations take uneven times, of mean 1."""

    def __init__(self, function, variables, workers, evaluations=100_000, known=None, **job):
        job = {"objective": {"formula": "1"}, "variables": variables, "workers": workers, "seed": 1} | job
        self.problem = Problem(Job.parse(job), None)
        self.problem.known = known or self.problem.known
        self.plan, self.budget = plan_method(self.problem, "auto", {}), Budget(evaluations)
        assert isinstance(self.plan, Stream)
        self.function, self.proposer, self.clock = function, self.plan.create(self.budget), np.random.default_rng(1)
        self.now, self.under_way, self.asked, self.best = 0.0, [], [], np.inf

    def ask(self, count):
        genomes = self.proposer.propose(len(self.asked), count)
        for genome in genomes:
            heapq.heappush(self.under_way, (self.now + self.clock.lognormal(-0.125, 0.5), len(self.asked), genome))
            self.asked.append(genome)
        self.budget.spent = len(self.asked)
        return genomes

    def tell(self, trial, genome):
        value, *margins = np.atleast_1d(self.function(self.plan.coding.points(genome[None])[0]))
        violation = np.maximum(margins, 0).sum() if value < np.inf else np.inf
        self.best = min(self.best, value if violation == 0 else np.inf)
        self.proposer.observe(trial, genome, np.array([violation, value]), np.array(margins))

    def run(self, until=np.inf, target=-np.inf):
        while self.now < until and self.best > target and not self.proposer.ended:
            self.ask(min(self.plan.count - len(self.under_way), self.budget.evaluations - self.budget.spent))
            if not self.under_way:
                break
            self.now, trial, genome = heapq.heappop(self.under_way)
            self.tell(trial, genome)
        return self

    def reload(self):
        file = io.BytesIO()
        np.savez(file, **self.proposer.snapshot())
        file.seek(0)
        self.proposer = self.plan.create(self.budget)
        self.proposer.restore(dict(np.load(file)))

    @property
    def repeats(self):
        return len(self.asked) - len(np.unique(self.asked, axis=0))


@pytest.mark.parametrize(
    "function, variables, workers, time",
    [
        (ellipsoid, REALS, 1, 300),
        (ellipsoid, REALS, 8, 40),
        (ellipsoid, REALS, 1_000, 8),
        (rosenbrock, REALS, 32, 120),
        (rastrigin, REALS, 32, 50),
        (fragile, REALS, 16, 60),
        (coupled, MIXED, 16, 120),
        (in_a_ball, REALS, 16, 60),
    ],
)
def test_little_time_reaches_the_target(function, variables, workers, time):
    run = Workers(function, variables, workers).run(time, 1e-7)
    assert run.best <= 1e-7 and not run.repeats


@pytest.mark.parametrize("name", DESIGNS)
def test_the_design_problems_are_solved(name):
    job, best = DESIGNS[name]
    problem = Problem(Job.parse(job), None)

    def responses(x):
        row = np.empty((1, 1 + len(problem.constraints.labels)))
        problem.objective.kernel(x[None], row, problem.objective.data, 0, 0, 0)
        problem.constraints.kernel(x[None], row, problem.constraints.data, 0, 0, 0)
        return row[0]

    assert Workers(responses, job["variables"], 16).run(400, best * (1 + 1e-6)).best <= best * (1 + 1e-6)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("function, variables", [(rastrigin, REALS), (coupled, MIXED), (in_a_ball, REALS)])
def test_it_goes_on_from_a_snapshot_at_any_moment_and_alike_each_time(function, variables, noisy):
    def points():
        run = Workers(function, variables, 12, 500, noisy=noisy)
        for time in np.arange(0, 45, 3.5):
            run.run(time).reload()
        assert len(run.run().asked) == 500 and (noisy or not run.repeats)
        return np.array(run.asked).tobytes()

    assert points() == points()


@pytest.mark.parametrize("variables", [REALS, MIXED])
def test_starts_come_first_and_any_number_of_new_points_follows(variables):
    start = {"x": [2] * 6} if variables is REALS else {"x": [2] * 3, "n": [2, 2], "c": "c"}
    run = Workers(coupled, variables, 2, start=[start])
    assert run.plan.coding.points(run.ask(1)).tolist() == [[2] * 6]
    assert len(run.run(30).ask(1_000)) == 1_000 and not run.repeats


def test_trials_that_are_changed_lost_or_unasked_do_not_stop_it():
    run, rng = Workers(coupled, REALS, 4), np.random.default_rng(1)
    for trial in range(0, 1_000, 2):
        (genome,) = run.proposer.propose(trial, 1)
        if rng.random() < 0.8:
            run.tell(trial, genome.round(3))
        if rng.random() < 0.1:
            run.tell(trial + 1, rng.uniform(-4, 9, 6))
    assert run.best < 1e-4


def test_a_small_space_is_evaluated_once_and_no_more():
    run = Workers(coupled, WHOLE, 64).run()
    assert (len(run.asked), run.repeats) == (729, 0) and "all 729" in run.proposer.ended


def test_a_range_of_two_floats_ends():
    run = Workers(np.sum, {"x": [1, np.nextafter(1, 2)]}, 4).run()
    assert len(run.asked) <= 2 and run.proposer.ended


@pytest.mark.parametrize("value", [1.0, np.inf])
def test_a_constant_gets_new_points_to_the_end(value):
    run = Workers(lambda x: value, REALS, 8, 300).run()
    assert (len(run.asked), run.repeats) == (300, 0)


@pytest.mark.parametrize("noisy", [False, True])
def test_without_a_stop_it_ends_by_itself_and_a_budget_revives_it(noisy):
    run = Workers(coupled, {"x": [-2, 2]}, 8, 30_000, noisy=noisy)
    run.budget.stated = False
    assert "converged" in run.run().proposer.ended and len(run.asked) < 10_000
    run.budget.stated = True
    assert not run.proposer.ended


def test_known_trials_are_used_and_not_repeated():
    earlier = Workers(rosenbrock, REALS, 8, 200).run()
    points = np.array(sorted(earlier.asked, key=rosenbrock))
    scores = np.array([[0.0, rosenbrock(point)] for point in points])
    later = Workers(rosenbrock, REALS, 8, 200, Known(points, scores, scores[:, :0], points[:0])).run()
    assert len(np.unique([*points, *later.asked], axis=0)) == 400 and later.best < 0.8 * earlier.best


@pytest.mark.parametrize("workers, evaluations", [(1, 3), (4, 200), (64, 200), (64, 3_000)])
def test_a_noisy_best_is_the_mean_of_its_last_draws(workers, evaluations):
    noise, draws = np.random.default_rng(1), []

    def noisy(x):
        draws.append([*x, x @ x + noise.normal(0, 0.1), x[0] - 5 + noise.normal(0, 0.1)])
        return draws[-1][-2:]

    run = Workers(noisy, {"x": {"low": -1, "high": 2, "size": 2}}, workers, evaluations, noisy=True).run()
    genome, (violation, value, margin) = run.proposer.recommendation()
    assert len(draws) == evaluations and (run.asked[-1] == genome).all()
    assert [violation, value, margin] == pytest.approx([0, genome @ genome, genome[0] - 5], abs=0.2)
    assert genome @ genome < 0.2 or evaluations == 3


def test_whole_numbers_in_a_narrow_valley_are_followed():
    variables = {"x": {"low": -4, "high": 9, "size": 3}, "n": {"low": -4, "high": 9, "size": 3, "step": 0.1}}
    assert Workers(ellipsoid, variables, 16).run(60, 1e-7).best <= 1e-7


@pytest.mark.parametrize("size", [1, 30, 150])
def test_few_or_many_variables(size):
    run = Workers(coupled, {"x": {"low": -4, "high": 9, "size": size}}, 32).run(200, 1e-3)
    assert run.best <= 1e-3 and not run.repeats


def test_no_point_is_repeated_after_the_archive_has_forgotten_it(monkeypatch):
    monkeypatch.setattr("cellswarm.search.context._REMEMBERED_POINTS", 64)
    run = Workers(np.sum, {"x": {"low": 0, "high": 1, "size": 2}}, 8, 2_000).run()
    assert (len(run.asked), run.repeats, run.best) == (2_000, 0, 0)


@pytest.mark.parametrize("bounds", [cellswarm.Bits(12), [(0, 1)] * 3])
def test_a_noisy_laboratory_gets_a_measured_answer(bounds):
    optimizer = cellswarm.Optimizer(bounds, workers=6, noisy=True, evaluations=600, seed=1)
    noise, draws = np.random.default_rng(1), []
    while trials := optimizer.ask_trials(6):
        for trial in reversed(trials):
            draws.append(np.sum(trial.x) + noise.normal(0, 0.3))
            optimizer.tell_trial(trial.id, draws[-1])
    result = optimizer.result
    assert len(draws) == 600 and result.x.sum() < 0.5
    assert min(draws) < result.fun == pytest.approx(result.x.sum(), abs=0.2)
