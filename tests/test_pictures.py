import csv
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cellswarm
from cellswarm.pictures import tables, view
from cellswarm.pictures.reading import scene_in
from cellswarm.pictures.scene import Scene

SQUARE = {"seed": 1, "shards": 0, "objective": {"formula": "(a - 0.3)**2 + b**2"}, "stop": {"evaluations": 3000}}
SQUARE["variables"] = {"a": [-1, 1], "b": [-1, 1]}
BITS = {"seed": 1, "shards": 0, "objective": {"benchmark": "onemax", "dimensions": 30}, "stop": {"evaluations": 9000}}
LINE = {"seed": 1, "shards": 0, "variables": {"a": [-9, 9], "b": [-9, 9]}, "stop": {"evaluations": 5000}}
LINE["files"] = {"obs.csv": "x,z,y\n0,1,1\n1,0,3\n2,1,5\n3,0,7\n"}


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (SQUARE | {"method": "ccla-ec"}, {"ring", "convergence", "spread", "variables"}),
        (SQUARE | {"method": {"name": "ccla-ec", "cells": 1000}}, {"ring", "stretch"}),
        (SQUARE, {"convergence", "variables"}),
        (SQUARE | {"constraints": ["a >= 2"]}, {"convergence"}),
        (SQUARE | {"variables": {"a": 1, "b": 2}}, {"convergence"}),
        (BITS | {"method": "la-pso"}, {"ring", "convergence", "probabilities", "bits"}),
    ],
)
def test_each_kind_of_run_has_its_pictures_and_plotly_accepts_them(tmp_path, job, expected):
    result = cellswarm.run(job, out=tmp_path)
    scene = Scene.load(tmp_path)
    shown = json.loads(view.as_json(view.draw(scene), scene.tables))["pictures"]
    assert expected <= {picture["key"] for picture in shown}
    assert all(result.plot(picture["key"]).data for picture in shown)


def test_plot_ends_at_the_result_and_names_what_it_cannot_draw():
    result = cellswarm.minimize(lambda x: float(x @ x), [(-1, 1)] * 2, evaluations=200, seed=1, shards=0)
    best = result.plot().data[-1]
    assert (best.x[-1], best.y[-1]) == (result.nfev, result.fun)
    with pytest.raises(ValueError, match="only when it is given `out`"):
        result.plot("ring")
    with pytest.raises(ValueError, match="did you mean 'spread'"):
        result.plot("spred")


def test_the_best_trial_is_marked_in_the_jobs_sense_even_if_it_was_the_first():
    result = cellswarm.maximize(lambda x: float(x.sum()), [(0, 1)] * 2, x0=[1, 1], evaluations=30, seed=1, shards=0)
    assert [trace.y[0] for trace in result.plot("slices").data if trace.name == "best"] == [2, 2]


def test_a_run_that_only_failed_has_tables_and_no_pictures(tmp_path):
    result = cellswarm.run(SQUARE | {"objective": {"formula": "log(-2 - a*b)"}, "method": "ccla-ec"}, out=tmp_path)
    scene = Scene.load(tmp_path)
    assert not view.draw(scene)
    assert any(table["caption"].startswith("3,000 nan") for table in scene.tables)
    with pytest.raises(ValueError, match="nothing to plot"):
        result.plot()


def test_the_ring_ranks_feasible_cells_first_in_the_jobs_sense(tmp_path):
    job = SQUARE | {"objective": {"formula": "a + 0*log(b + 0.5)"}, "sense": "maximize", "constraints": ["a <= 0"]}
    job["start"] = [{"a": a, "b": b} for a, b in [(-0.5, 0), (0.9, 0), (-0.1, 0), (0.2, 0), (0, -1)]]
    result = cellswarm.run(job | {"method": {"name": "ccla-ec", "cells": 5}}, out=tmp_path)
    assert result.plot("ring").data[0].z[0] == pytest.approx([2 / 3, 0, 1, 1 / 3, np.nan], nan_ok=True)


def test_a_fit_plots_its_data_curve_and_residuals(tmp_path):
    cellswarm.run(LINE | {"objective": {"fit": "y = a*x + b", "data": "obs.csv"}}, out=tmp_path)
    data, curve, residuals = view.plot(Scene.load(tmp_path), None).data
    assert data.y.tolist() == [1, 3, 5, 7]
    assert curve.y == pytest.approx(2 * curve.x + 1, abs=1e-3)
    assert residuals.y == pytest.approx([0] * 4, abs=1e-3)


def test_a_fit_with_two_predictors_plots_observed_against_fitted():
    result = cellswarm.run(LINE | {"objective": {"fit": "y = a*x + b*z + 1", "data": "obs.csv"}})
    figure = pickle.loads(pickle.dumps(result)).plot()
    assert figure.layout.xaxis.title.text == "fitted y"
    assert figure.data[0].x == pytest.approx(figure.data[0].y, abs=1e-3)


@pytest.mark.parametrize("bound", ["low", "high"])
def test_shares_with_one_bound_are_recorded(tmp_path, bound):
    variables = {"mix": {"type": "shares", "size": 2, bound: 0.25 if bound == "low" else 0.75}}
    cellswarm.minimize(lambda x: x["mix"][0], variables, evaluations=3, out=tmp_path)
    [job] = [table for table in Scene.load(tmp_path).tables if table["key"] == "job"]
    assert dict(job["rows"])["Variables"] == f"mix: shares, {bound} {variables['mix'][bound]}, size 2"


def test_a_front_is_drawn_from_its_result_alone(tmp_path):
    formulas = {"cost": "a", "mass": "b - a", "noise": "-b", "wear": "a*b"}
    job = SQUARE | {"objective": {"formula": formulas}, "sense": dict.fromkeys(formulas, "minimize")}
    job["stop"] = {"evaluations": 5}
    (tmp_path / "result.json").write_text(cellswarm.run(job).model_dump_json())
    assert list(view.draw(scene_in(tmp_path))) == ["front"]


def test_a_notebook_shows_users_text_as_text():
    job = SQUARE | {"variables": SQUARE["variables"] | {"c": {"choices": ["<script>alert(1)</script>"]}}}
    html = cellswarm.run(job)._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;alert(1)" in html


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_spreadsheet_gets_text_as_text(text):
    rows = list(csv.reader(io.StringIO(tables.point_csv({text: text, "x": [-1.5, 0.1 + 0.2], "c": "a;=1"}))))
    assert rows[1:] == [[f"'{text}"] * 2, ["x[0]", "-1.5"], ["x[1]", "0.30000000000000004"], ["c", "a;=1"]]


def test_report_names_a_folder_without_a_run(cli, tmp_path):
    done = cli("report", tmp_path)
    assert done.returncode == 2 and "--out" in done.stderr and "Traceback" not in done.stderr


def test_a_result_imports_nothing_heavy():
    check = "import sys, cellswarm.result; assert not {'plotly', 'numba', 'sklearn'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
