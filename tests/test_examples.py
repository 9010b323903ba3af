import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import cellswarm
from benchmarks import opamp

needs_ngspice = pytest.mark.skipif(not (shutil.which("ngspice") or os.environ.get("CI")), reason="needs ngspice")


def test_ode_calibration(examples):
    example = runpy.run_path(examples / "ode_calibration.py")
    result = example["calibrate"]()
    assert result.stopped == "converged" and result.nfev < 2000
    for name, truth in example["TRUTH"].items():
        assert abs(result.x[name] - truth) < 3 * result.details["standard_errors"][name] < 0.1 * truth


def test_feature_selection(examples):
    result = runpy.run_path(examples / "feature_selection.py")["select"]()
    assert np.flatnonzero(result.x).tolist() == [0, 1, 2, 3]


def test_unreliable_simulator(examples):
    result = cellswarm.run(examples / "simulator" / "job.toml", shards=2)
    assert result.feasible and result.failures["crash"] and result.x["material"] == "aluminium"
    assert result.fun < 10.5  # the lightest beam whose mesh holds weighs 8.43 kg


@needs_ngspice
def test_op_amp(examples, tmp_path):
    result = cellswarm.run(examples / "opamp" / "job.toml", out=tmp_path)
    assert result.feasible and result.workers == 4 and result.fun == result.outputs["microwatts"] < 100
    assert all(trial.x["w_driver"] <= 30 * trial.x["w_mirror"] for trial in result.trials)
    assert Path(result.files, "response.txt").exists()


@needs_ngspice
def test_op_amp_front(examples, tmp_path):
    result = cellswarm.run(examples / "opamp" / "front.toml", out=tmp_path)
    microwatts, megahertz = np.array([trial.fun for trial in result.front]).T
    assert len(microwatts) >= 8 and microwatts[-1] > 2 * microwatts[0] and megahertz[-1] > 2 * megahertz[0]
    assert all(trial.outputs["gain"] >= 75 and Path(trial.files, "response.txt").exists() for trial in result.front)


@needs_ngspice
@pytest.mark.skipif(not opamp.AMPLIFIER.exists(), reason="needs the benchmark's netlist")
def test_op_amp_of_the_benchmark():
    result = cellswarm.run(opamp.OPAMP | {"stop": {"evaluations": 200}}, seed=1, workers=8)
    assert result.feasible and result.outputs["gain"] >= 70 and result.fun < 80


def test_pressure_vessel(examples):
    assert cellswarm.run(examples / "vessel.toml").fun == pytest.approx(6059.714335, rel=1e-6)


def test_choosing_a_model(examples):
    result = runpy.run_path(examples / "choose_a_model.py")["choose"]()
    assert result.fun > 0.97 and not result.failures


def test_schedule(examples):
    example = runpy.run_path(examples / "schedule.py")
    by_due_date = min(example["cost"]({"order": example["DUE"].argsort(), "speed": s})["fun"] for s in (1, 1.5, 2))
    assert example["schedule"]().fun < by_due_date
