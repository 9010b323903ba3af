"""What every registered method must do, ours and any installed beside them."""

import numpy as np
import pytest

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.registry import load_method, method_names

REALS = {
    "objective": {"formula": "sum((x[i] - 0.3*i)**2 + 0.1*cos(9*x[i]) for i in range(4))"},
    "variables": {"x": {"low": -1, "high": 2, "size": 4}},
}
BITS = {
    "objective": {"formula": "sum((i % 7 + 1)*x[i]*(1 - 2*x[(5*i + 3) % 40]) for i in range(40))"},
    "variables": {"x": {"type": "bit", "size": 40}},
}
MIXED = {
    "objective": {"formula": "log(r)**2 + (n - 3)**2 + s + (c != 'b') + sum(bit) + fixed"},
    "variables": {
        "r": {"low": 1e-3, "high": 1e3, "log": True},
        "n": {"type": "int", "low": -5, "high": 5},
        "s": {"low": 0.1, "high": 0.75, "step": 0.1},
        "c": {"choices": ["a", "b", "c"]},
        "bit": {"type": "bit", "size": 2},
        "fixed": [2.5, 2.5],
    },
    "constraints": ["n >= 4"],
}
BUDGET = 611  # no population divides it


def accepts(job):
    try:
        prepare(Job.parse(job), None)
    except cellswarm.BadInput:
        return False
    return True


@pytest.fixture(params=method_names())
def job(request):
    """A job of a kind that the method solves, with 23 cells, which 2 and 3 shards divide unevenly."""
    fields = load_method(request.param).options.model_fields
    method = {"name": request.param} | {name: 23 for name in ("cells", "particles") if name in fields}
    settings = {"method": method, "seed": 7, "stop": {"evaluations": BUDGET}}
    kinds = (BITS, REALS) if "la-pso" in request.param else (REALS, BITS)
    return next(kind | settings for kind in kinds if accepts(kind | settings))


def answer(result):
    return result.model_dump(mode="json", exclude={"shards", "seconds", "busy", "notes"}) | {"history": result.history}


def on_bits(job):
    return job["variables"] is BITS["variables"]


def function_of(job):
    formula = compile(job["objective"]["formula"], "formula", "eval")
    return lambda x: float(eval(formula, {"x": x, "cos": np.cos}))


def settings_of(job):
    bounds = cellswarm.Bits(40) if on_bits(job) else [(-1, 2)] * 4
    return {"bounds": bounds, "method": job["method"], "seed": 7, "evaluations": BUDGET}


def test_one_answer_on_any_number_of_shards(job):
    alone = cellswarm.run(job, shards=0)
    stopped_early = job | {"stop": {"evaluations": BUDGET, "target": alone.history[len(alone.history) // 2]["fun"]}}
    for shards in (1, 2, 3):
        result = cellswarm.run(job, shards=shards)
        assert (result.shards, answer(result)) == (shards, answer(alone))
    assert answer(cellswarm.run(stopped_early, shards=3)) == answer(cellswarm.run(stopped_early, shards=0))


def test_the_seed_decides(job):
    assert answer(cellswarm.run(job)) == answer(cellswarm.run(job))
    assert cellswarm.run(job).history != cellswarm.run(job, seed=8).history


@pytest.mark.parametrize("budget", [1, 10, BUDGET])
def test_exact_budget_within_the_bounds_and_an_honest_best(job, budget):
    function, calls = function_of(job), []
    result = cellswarm.minimize(lambda x: calls.append(x) or function(x), **settings_of(job) | {"evaluations": budget})
    assert result.nfev == len(calls) == budget
    assert np.isin(calls, [0, 1]).all() if on_bits(job) else (np.min(calls) >= -1 and np.max(calls) <= 2)
    values = [function(x) for x in calls]
    assert result.fun == function(result.x) == min(values)
    assert result.history[-1]["nfev"] == np.argmin(values) + 1


def test_a_compiled_objective_gives_its_value_at_x(job):
    result = cellswarm.run(job)
    assert result.nfev == BUDGET
    assert result.fun == pytest.approx(function_of(job)(result.x["x"]), rel=1e-12)


def test_maximising_mirrors_minimising(job):
    mirrored = job | {"objective": {"formula": f"-({job['objective']['formula']})"}, "sense": "maximize"}
    low, high = cellswarm.run(job), cellswarm.run(mirrored)
    assert (high.x, high.fun) == (low.x, -low.fun)


def test_ask_and_tell_gives_the_same_answer(job):
    function, optimizer = function_of(job), cellswarm.Optimizer(**settings_of(job))
    while len(points := optimizer.ask()):
        optimizer.tell([function(x) for x in points])
    assert answer(optimizer.result) == answer(cellswarm.minimize(function, **settings_of(job)))


def test_a_resumed_run_gives_the_same_answer(job, tmp_path):
    def cancel_after(nfev):
        return lambda driver: driver.halt("cancelled") if driver.run.tally.nfev >= nfev else None

    for nfev, shards in ((1, 0), (150, 2), (400, 0)):
        run = prepare(Job.parse(job | {"shards": shards}), None)
        assert Driver(run, out=tmp_path, watch=cancel_after(nfev), every_generation=True).execute().nfev < BUDGET
    assert answer(cellswarm.resume(tmp_path, shards=3)) == answer(cellswarm.run(job))
    assert cellswarm.resume(tmp_path, shards=0, evaluations=2 * BUDGET).nfev == 2 * BUDGET


def test_a_start_is_evaluated_first_and_exactly(job):
    start = [1, 0] * 20 if on_bits(job) else [0.1, -1.0, 2.0, 1 / 3]
    assert cellswarm.run(job | {"start": [{"x": start}], "stop": {"evaluations": 1}}).x == {"x": start}


def test_failures_rank_last_and_the_search_finds_the_rest(job):
    valid = "sum(x[:6]) == 6" if on_bits(job) else "x[0] >= 1.97"
    job |= {"objective": {"formula": f"x[9 % len(x)] if {valid} else sqrt(-1)"}, "stop": {"evaluations": 3000}}
    result = cellswarm.run(job)
    assert result.success
    assert 0 < result.failures["nan"] < 3000
    assert eval(valid, result.x)
    short = job | {"stop": {"evaluations": 300}}
    assert answer(cellswarm.run(short, shards=2)) == answer(cellswarm.run(short))


@pytest.mark.parametrize("kind", [REALS, BITS, MIXED], ids=["reals", "bits", "mixed"])
@pytest.mark.parametrize("method", method_names())
def test_it_solves_a_problem_or_refuses_it_by_name(method, kind):
    try:
        result = cellswarm.run(kind | {"method": method, "seed": 1, "stop": {"evaluations": 2000}})
    except cellswarm.BadInput as refusal:
        assert method != "auto"
        assert method in str(refusal)
        return
    assert result.success
    assert result.fun < next(row["fun"] for row in result.history if row["feasible"])
    if kind is MIXED:
        x = result.x
        assert (x["fixed"], x["n"] in (4, 5), x["c"] in "abc") == (2.5, True, True)
        assert x["s"] in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
