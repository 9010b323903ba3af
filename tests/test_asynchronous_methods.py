"""The ring and the swarm without a barrier, driven directly on a simulated clock."""

import heapq

import numpy as np
import pytest

from cellswarm.job import Job
from cellswarm.method import Budget, Cells
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.registry import plan_method, without_workers

RING, SWARM = "adaptive-cla-ec", "adaptive-la-pso"
REALS, BITS = {"x": {"low": -2, "high": 2, "size": 6}}, {"x": {"type": "bit", "size": 100}}
TINY = {
    "n": {"type": "int", "low": 1, "high": 5, "log": True},
    "s": {"low": 0.1, "high": 0.7, "step": 0.1},
    "c": {"choices": ["a", "b", "c"]},
    "fixed": 2.5,
}
both = pytest.mark.parametrize(("name", "variables"), [(RING, REALS), (SWARM, BITS)], ids=[RING, SWARM])
RANDOM = np.random.default_rng(0)
WEIGHTS, PROFITS = RANDOM.integers(10, 100, (2, 100))


def bowl(x):
    return 0.0, float(((x - 1.0) ** 2).sum())


def problem_of(variables, workers=8, **settings):
    job = {"objective": {"external": True}, "variables": variables, "seed": 1, "workers": workers}
    return Problem(Job.parse(job | settings), None)


class Clock:
    """Workers whose evaluations take lognormal times of mean 1."""

    def __init__(self, name, problem, score=bowl, **options):
        self.plan, self.score = plan_method(problem, name, options), score
        self.proposer, self.random = self.plan.create(Budget(None)), np.random.default_rng(0)
        self.now, self.best, self.under_way, self.points = 0.0, (np.inf, np.inf), [], []

    def ask(self, count):
        genomes = self.proposer.propose(len(self.points), count)
        for genome, point in zip(genomes, self.plan.coding.points(genomes), strict=True):
            heapq.heappush(self.under_way, (self.now + self.random.lognormal(-0.125, 0.5), len(self.points), genome))
            self.points.append(tuple(point.tolist()))
        return genomes

    def tell(self, trial, genome):
        score = self.score(self.plan.coding.points(genome[None])[0])
        self.best = min(self.best, score)
        self.proposer.observe(trial, genome, np.array(score), np.empty(0))

    def run(self, results, target=-np.inf):
        for _ in range(results):
            self.ask(max(0, self.plan.count - len(self.under_way)))
            if not self.under_way or self.best <= (0, target):
                break
            self.now, trial, genome = heapq.heappop(self.under_way)
            self.tell(trial, genome)
        return self

    def reload(self):
        snapshot, self.proposer = self.proposer.snapshot(), self.plan.create(Budget(None))
        self.proposer.restore(snapshot)


@pytest.mark.parametrize(
    ("name", "variables", "target", "least"),
    [(RING, REALS, 1e-6, {8: 6, 64: 30}), (SWARM, {"x": {"type": "bit", "size": 600}}, 0, {2: 1.5, 8: 5, 64: 30})],
    ids=[RING, SWARM],
)
def test_workers_reach_a_target_sooner(name, variables, target, least):
    clocks = {n: Clock(name, problem_of(variables, n)).run(20_000, target) for n in (1, *least)}
    assert all(clock.best[1] <= target for clock in clocks.values())
    assert all(clocks[1].now / clocks[workers].now > speedup for workers, speedup in least.items())


@both
def test_a_thousand_workers_get_new_points_and_are_no_slower(name, variables):
    few, many = (Clock(name, problem_of(variables, workers)).run(40_000, 1e-3) for workers in (64, 1000))
    assert many.best[1] <= 1e-3 and many.now < 1.1 * few.now
    assert len(set(many.points)) == len(many.points)


def test_gains_that_break_a_constraint_together_are_not_forced():
    capacity, best = WEIGHTS.sum() // 3, np.zeros(WEIGHTS.sum() // 3 + 1)
    for weight, profit in zip(WEIGHTS, PROFITS, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + profit)
    clock = Clock(SWARM, problem_of(BITS, 32), lambda x: (float(max(0, WEIGHTS @ x - capacity)), -float(PROFITS @ x)))
    violation, value = clock.run(6000).best
    assert violation == 0 and -value >= 0.98 * best[-1]


@both
def test_failures_do_not_stop_the_search(name, variables):
    clock = Clock(name, problem_of(variables), lambda x: bowl(x) if (x[:4] > 0).all() else (np.inf, np.inf))
    assert clock.run(6000, 1e-3).best[1] <= 1e-3


@both
def test_a_snapshot_at_any_moment_changes_nothing(name, variables):
    unbroken, broken = Clock(name, problem_of(variables)), Clock(name, problem_of(variables))
    for results in (0, 1, 5, 40, 1, 300, 77):
        broken.reload()
        assert unbroken.run(results).points == broken.run(results).points


@both
def test_trials_that_are_never_told_hold_nothing_up(name, variables):
    clock = Clock(name, problem_of(variables, 2))
    assert len(clock.ask(200)) == 200
    clock.under_way.clear()
    assert clock.run(6000, 1e-3).best[1] <= 1e-3
    assert len(set(clock.points)) == len(clock.points)


@pytest.mark.parametrize("name", [RING, SWARM])
@pytest.mark.parametrize(("variables", "size"), [(TINY, 105), ({"x": {"type": "bit", "size": 9}}, 512)])
def test_a_tiny_space_is_covered_once_and_the_search_ends(name, variables, size):
    clock = Clock(name, problem_of(variables)).run(2 * size)
    assert len(clock.points) == len(set(clock.points)) == size
    assert clock.proposer.ended == f"evaluated all {size} possible points"
    assert len(Clock(name, problem_of(variables, noisy=True)).run(2 * size).points) > 2 * size


@pytest.mark.parametrize("name", [RING, SWARM])
def test_a_point_that_was_handed_out_but_not_run_is_offered_again(name):
    clock = Clock(name, problem_of({"x": {"type": "bit", "size": 3}}))
    genomes = clock.ask(20)
    assert (len(genomes), clock.proposer.ended) == (8, None)
    for trial in range(8):
        clock.tell(trial, genomes[max(trial, 1)])
    clock.ask(20)
    assert clock.points[8:] == clock.points[:1]


@both
def test_starts_and_hints_come_first_and_known_points_lead_for_free(name, variables):
    size = variables["x"]["size"]
    start, hint = np.eye(size)[:2]
    problem = problem_of(variables, start=[{"x": start.tolist()}])
    near = 1 - np.eye(size) if name == SWARM else 1 + RANDOM.normal(0, 0.01, (60, size))
    problem.known = Known(near, np.array([bowl(x) for x in near]), np.empty((len(near), 0)), hint[None])
    clock = Clock(name, problem).run(300)
    assert clock.points[:2] == [tuple(start), tuple(hint)]
    assert not set(clock.points) & set(map(tuple, near.tolist()))
    values = [bowl(np.array(point))[1] for point in clock.points[:50]]
    assert np.quantile(values, 0.25) <= (2 if name == SWARM else 0.01)


@both
@pytest.mark.parametrize("asked", [True, False], ids=["changed", "unasked"])
def test_a_good_point_from_the_user_joins_the_search(name, variables, asked):
    clock = Clock(name, problem_of(variables)).run(100)
    good = np.ones(variables["x"]["size"], clock.plan.coding.dtype)
    clock.tell(clock.under_way.pop()[1] if asked else 10**6, good)
    members = clock.run(20).proposer.snapshot()["rules.genomes" if name == RING else "rules.x"]
    assert good.tolist() in members.reshape(-1, len(good)).tolist()
    assert tuple(good) not in clock.points


@both
def test_a_method_inside_another_plans_generations(name, variables):
    assert isinstance(plan_method(without_workers(problem_of(variables)), name, {}), Cells)
