import itertools

import numpy as np
import pytest

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.job import Job


def job_of(form, text, sense="minimize", **settings):
    return {"objective": {"instance": "f", "format": form}, "files": {"f": text}, "sense": sense, "seed": 1} | settings


def graph(size, edges, weight, seed=0):
    random = np.random.default_rng(seed)
    pairs = np.sort(random.integers(1, size + 1, (edges, 2)))
    return f"{size} {edges}\n" + "".join(f"{i} {j} {weight(random)}\n" for i, j in pairs)


def formula(size, clauses, weight, seed=0, lengths=(3,)):
    random = np.random.default_rng(seed)
    literals = (random.integers(1, size + 1, k) * random.choice([-1, 1], k) for k in random.choice(lengths, clauses))
    return "".join(f"{weight(random)} {' '.join(map(str, clause))} 0\n" for clause in literals)


def optimum(job):
    """By trying every point: the fewest broken hard clauses, and the best value with so few."""
    problem = prepare(Job.parse(job), None).problem
    points = np.array(list(itertools.product((0, 1), repeat=problem.space.size)), np.uint8)
    responses = evaluate_compiled(problem, points, 0).responses
    broken, value = min(zip(responses[:, 1:].sum(axis=1), problem.sign * responses[:, 0], strict=True))
    return broken == 0, problem.sign * value


WEIGHTS = {
    "small": lambda random: random.integers(-5, 6),
    "at the edge of 16 bits": lambda random: random.integers(-4000, 4000),
    "wide": lambda random: random.integers(-(10**6), 10**6),
    "fractional": lambda random: random.normal(),
    "of every size": lambda random: f"{random.integers(-9, 10)}e{random.choice([0, 6, 12])}",
    "huge": lambda random: f"{random.integers(-9, 10)}e290",
}


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize(("form", "sense"), [("gset", "maximize"), ("bqp", "maximize"), ("bqp", "minimize")])
def test_a_pack_finds_the_optimum_of_sparse_and_dense_graphs(form, sense, weight):
    for edges in (0, 10, 25, 70):
        job = job_of(form, graph(13, edges, WEIGHTS[weight], edges), sense, stop={"evaluations": 20})
        assert (True, cellswarm.run(job).fun) == optimum(job)


@pytest.mark.parametrize("soft", ["1", "0.25", "0", "h", str(10**30)])
def test_the_walks_find_the_optimum_of_odd_formulas(soft):
    """With repeated and opposed literals, empty clauses, and hard clauses that cannot all hold."""
    for seed in range(4):
        text = formula(12, 50, lambda random: random.choice([soft, "3", "3", "h"]), seed, (0, *(1, 2, 3, 3, 5) * 9))
        job = job_of("wcnf", text, stop={"evaluations": 20})
        result = cellswarm.run(job)
        assert (result.feasible, result.fun) == optimum(job)


def test_a_qubo_of_penalties_is_solved():
    """Eight queens: -1 for a queen, and a penalty for two that attack each other."""
    squares = list(itertools.product(range(8), repeat=2))
    entries = [
        f"{i + 1} {j + 1} {-1 if i == j else 500}\n"
        for (i, (a, b)), (j, (c, d)) in itertools.combinations_with_replacement(enumerate(squares), 2)
        if a == c or b == d or abs(a - c) == abs(b - d)
    ]
    assert cellswarm.run(job_of("bqp", f"64 {len(entries)}\n{''.join(entries)}", stop={"evaluations": 30})).fun == -8


def test_a_satisfied_formula_ends_the_run():
    result = cellswarm.run(job_of("wcnf", formula(200, 700, lambda random: 1)))
    assert (result.fun, result.success) == (0, True)
    assert result.nfev < 20


@pytest.mark.parametrize(
    ("form", "text"),
    [("gset", graph(3000, 9000, WEIGHTS["fractional"])), ("wcnf", formula(2000, 12_000, lambda random: 1))],
    ids=["gset", "wcnf"],
)
def test_one_answer_on_shards_and_after_a_resume(form, text, tmp_path):
    job = job_of(form, text, method={"name": "adaptive-la-pso", "particles": 3}, stop={"evaluations": 20})
    alone = cellswarm.run(job, shards=0)
    assert len(alone.history) > 2

    def cancel(driver):
        if driver.run.tally.nit == 3:
            driver.halt("cancelled")

    assert Driver(prepare(Job.parse(job), None), out=tmp_path, watch=cancel, every_generation=True).execute().nit == 3
    resumed = cellswarm.resume(tmp_path, shards=2)
    assert (resumed.shards, resumed.x, resumed.history) == (2, alone.x, alone.history)


def test_constraints_and_starts_hold_on_an_instance():
    job = job_of("gset", graph(30, 90, lambda random: 1), "maximize", stop={"evaluations": 1000})
    free = cellswarm.run(job)
    bound = cellswarm.run(job | {"constraints": ["sum(x) <= 4"]})
    assert (sum(bound.x["x"]), bound.feasible) == (4, True)
    assert bound.fun < free.fun
    assert cellswarm.run(job | {"start": [free.x], "stop": {"evaluations": 1}}).fun == free.fun


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("sat/uf250-02.cnf", {}, 0),
        ("sat/par8-1-c.cnf", {}, 0),
        ("sat/MANN_a9.clq.wcnf", {}, 29),
        ("sat/auctions_wt-cat_sched_60_70_0003.txt.wcnf", {}, 61169),
        ("maxcut/G1_stray_header.txt", {"format": "gset"}, 11624),
        ("qubo/bqp500.gz", {"format": "bqp", "index": 3}, 130812),
        ("qubo/bqp250-1.sparse", {"format": "bqp"}, -45607),
        ("qubo/bqp250_1.qubo", {}, 45607),
    ],
)
def test_the_best_known_value_of_a_published_file(data, name, settings, value):
    sense = "minimize" if name.startswith("sat") or value < 0 else "maximize"
    objective = {"instance": str(data / name), **settings}
    result = cellswarm.run({"objective": objective, "sense": sense, "stop": {"target": value}, "seed": 1})
    assert (result.fun, result.feasible) == (value, True)
