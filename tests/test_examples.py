import runpy

import numpy as np
import pytest

import cellswarm


def test_ode_calibration(examples):
    example = runpy.run_path(examples / "ode_calibration.py")
    assert example["calibrate"]().x == pytest.approx(example["TRUTH"], rel=0.1)


def test_feature_selection(examples):
    result = runpy.run_path(examples / "feature_selection.py")["select"]()
    assert np.flatnonzero(result.x).tolist() == [0, 1, 2, 3]


def test_unreliable_simulator(examples):
    result = cellswarm.run(examples / "simulator" / "job.toml", shards=2)
    assert result.feasible and result.failures["crash"] and result.x["material"] == "aluminium"
    assert result.fun < 10.5  # the lightest beam whose mesh holds weighs 8.43 kg


def test_pressure_vessel(examples):
    assert cellswarm.run(examples / "vessel.toml").fun == pytest.approx(6059.714335, rel=1e-6)
