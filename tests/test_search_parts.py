"""The parts of `auto`: its saved state, its memory and its numerical steps."""

import io

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.stats import kendalltau

from benchmarks.design_problems import VESSEL
from cellswarm.api.jobs import prepare
from cellswarm.auto.axes import candidates
from cellswarm.auto.bayesian.kriging import Kriging
from cellswarm.auto.local.curvature import Curvature, bounded_newton_step, solved
from cellswarm.auto.quadratic import Quadratic
from cellswarm.auto.schedule import Schedule
from cellswarm.auto.surrogate import _kendall
from cellswarm.engine import outcome
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.engine.trials import queue_in_memory
from cellswarm.job import Job
from cellswarm.method import Budget, Told
from cellswarm.plans import procedure
from cellswarm.problem import Problem
from cellswarm.registry import plan_method
from cellswarm.search.archive import Archive
from cellswarm.search.box import Box
from cellswarm.search.gaussian import Gaussian

RUGGED = {
    "objective": {"formula": "sum(abs(x[i] - x[i - 1]/2 - 0.2) + sin(30*x[i]*x[i - 1])**2 for i in range(4))"},
    "variables": {"x": {"low": -1, "high": 2, "size": 4}},
}
BITS = {"objective": {"benchmark": "onemax", "dimensions": 30}}
JOBS = {
    "rugged": (RUGGED, 6_000),
    "correlated": (RUGGED | {"method": "correlated-cla-ec"}, 3_000),
    "cells": (RUGGED | {"method": {"cells": 7}}, 3_000),
    "constrained": (VESSEL, 2_500),
    "noisy": (RUGGED | {"noisy": True}, 1_500),
    "noisy bits": (BITS | {"noisy": True}, 300),
}


def through_a_file(array):
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    file.seek(0)
    return np.load(file)


def asked_points(job, evaluations, reload_every=None):
    run, asked = prepare(Job.parse(job | {"seed": 3, "stop": {"evaluations": evaluations}}), None), []
    while not run.stopped():
        asked.append(run.ask().copy())
        run.tell(asked[-1], evaluate_compiled(run.problem, asked[-1], run.tally.nit))
        if reload_every and run.tally.nit % reload_every == 0:
            pieces = [(name, first, through_a_file(array)) for name, first, array in run.search.pieces()]
            run.search = None
            run.begin().load(iter(pieces), run.tally.nit, True)
    return np.vstack(asked).tobytes(), outcome.result(queue_in_memory(run)).fun


@pytest.mark.parametrize("name", JOBS)
def test_every_stage_continues_bit_for_bit_from_a_snapshot(name, monkeypatch):
    unbroken = asked_points(*JOBS[name])
    monkeypatch.setattr(procedure, "_REPLAY_BATCHES", 4)
    assert asked_points(*JOBS[name], reload_every=23) == unbroken


def test_a_noisy_recommendation_has_the_mean_margins_of_its_fresh_draws():
    job = {"objective": {"formula": "x"}, "variables": {"x": [0, 1]}, "noisy": True, "seed": 1}
    budget, noise, rows = Budget(400), np.random.default_rng(1), []
    runner = procedure.ProcedureRunner(plan_method(Problem(Job.parse(job), None), "auto", {}), budget)
    while budget.spent < 400:
        x = runner.ask()[: 400 - budget.spent]
        values, margins = (mean + noise.normal(0, 0.1, x.shape) for mean in (x, 0.5 - x))
        rows += np.hstack([x, values, margins]).tolist()
        budget.spent += len(x)
        runner.tell(Told(np.hstack([np.maximum(margins, 0), values]), margins))
    genome, (violation, value, margin) = runner.recommendation()
    means = [np.mean(rows[-count:], axis=0) for count in range(5, 60)]
    assert any(mean == pytest.approx([genome[0], value, margin]) for mean in means)
    assert violation == max(margin, 0)


def test_the_archive_forgets_the_oldest_and_stays_bounded():
    archive, genomes = Archive(2, capacity=40), np.arange(2000.0).reshape(-1, 2)
    for batch in np.split(genomes, 100):
        archive.make_room()
        archive.add(batch, Told(batch, batch[:, :0]))
    assert len(archive.genomes) <= 100
    assert archive.recall(genomes[-10:]).tolist() == genomes[-10:].tolist()
    assert archive.unseen(genomes[[0, -1, 0]]).tolist() == genomes[:1].tolist()


def test_the_quadratic_model_finds_a_quadratic_exactly():
    rng = np.random.default_rng(1)
    shape, centre, points = rng.normal(size=(4, 4)), rng.normal(size=4), rng.normal(size=(30, 4))
    model = Quadratic(4)
    assert model.fit(points, (((points - centre) @ shape) ** 2).sum(axis=1) + 1e3)
    assert model.minimum(radius=100) == pytest.approx(centre, abs=1e-5)
    assert np.linalg.norm(model.minimum(radius=0.01)) == pytest.approx(0.01)


def test_the_quadratic_model_predicts_a_quadratic_up_to_a_constant():
    rng, model = np.random.default_rng(2), Quadratic(4)
    points = rng.normal(size=(40, 4))
    values = (((points - 1) @ rng.normal(size=(4, 4))) ** 2).sum(axis=1)
    assert model.fit(points[:30], values[:30])
    assert np.ptp(model.predict(points[30:]) - values[30:]) < 1e-6


def test_the_agreement_of_two_rankings_is_kendalls_tau():
    first, second = np.random.default_rng(1).random((2, 20))
    assert _kendall(first, first + second) == pytest.approx(kendalltau(first, first + second).statistic)
    assert _kendall(first, np.ones(20)) == 0


def test_the_kernel_makes_the_same_genomes_as_numpy():
    variables = {"x": {"low": -3, "high": 7, "size": 2}, "y": {"low": -1, "high": 0}, "z": {"low": 0, "high": 1e-9}}
    box = Box(Problem(Job.parse({"objective": {"external": True}, "variables": variables}), None).space)
    special = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0]).repeat(4).reshape(-1, 4)
    points = np.vstack([np.random.default_rng(1).normal(size=(20, 4)), special, box.low, box.high])
    assert box.compiled_genomes(points).tobytes() == box.genomes(points).tobytes()


@pytest.mark.parametrize("genes", [5, 150])
def test_the_gaussian_turns_its_points_back_into_their_draws(genes):
    gaussian, draws = Gaussian(genes), np.random.default_rng(1).normal(size=(12, genes))
    for _ in range(3):
        gaussian.learn(draws)
    assert gaussian.draws(gaussian.points(draws)) == pytest.approx(draws)


def test_an_axis_offers_the_bottom_of_its_dip_although_a_place_failed():
    places = np.array([[0.0, 0.2, 0.5, 0.7, 1.0]])
    rises = np.where(places < 1, (places - 0.3) ** 2, np.inf)
    middles, hardness, vertices, bottoms = candidates(places, rises, 0.0, any_bowl=False)
    assert (vertices[0, 0], bottoms[0].tolist()) == (pytest.approx(0.3), pytest.approx([-0.01, np.inf, np.inf]))
    assert np.isfinite(hardness).all() and middles[0, hardness.argmin()] == pytest.approx(0.35)


def test_a_singular_system_has_no_solution():
    assert np.isnan(solved(np.ones((2, 2)), np.array([1.0, 2.0]))).all()


def test_the_curvature_meets_the_secant_equation():
    curvature, step, change = Curvature(3, 0.5), np.array([1.0, 2, -1]), np.array([0.3, 0.1, 0.2])
    curvature.learn(step, change)
    assert curvature.root @ curvature.root.T @ change == pytest.approx(step)


@pytest.mark.parametrize("seed", range(5))
def test_a_bounded_step_stays_in_the_box_and_gains_most_of_what_is_possible(seed):
    rng = np.random.default_rng(seed)
    matrix, goal, room = rng.normal(size=(9, 5)), 3 * rng.normal(size=9), np.full(5, 0.4)
    with np.errstate(all="ignore"):
        step = bounded_newton_step(np.linalg.inv(np.linalg.qr(matrix, "r")), -goal @ matrix, -room, room)
    exact = lsq_linear(matrix, goal, (-room, room)).x
    gain, possible = (goal @ goal - ((matrix @ x - goal) ** 2).sum() for x in (step, exact))
    assert np.abs(step).max() <= 0.4 + 1e-12 and gain > 0.8 * possible


def test_kriging_learns_which_gene_matters():
    rng, model = np.random.default_rng(1), Kriging(np.zeros(3, bool), noisy=False)
    points, others = rng.random((30, 3)), rng.random((50, 3))
    for _ in range(5):
        model.fit(points, np.sin(7 * points[:, 0]))
    assert model.predict(others)[0] == pytest.approx(np.sin(7 * others[:, 0]), abs=0.1)


def test_a_rewarded_stage_gets_more_and_no_stage_starves():
    schedule, spent = Schedule(np.array([1.0, 1.0, 0.0])), [0, 0, 0]
    for _ in range(1000):
        stage = schedule.choose()
        spent[stage] += 1
        schedule.charge(stage, 1)
        schedule.reward(1)
    assert spent[1] > 2 * spent[0] > 200 and spent[2] == 0
