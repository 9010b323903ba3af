import csv
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.stats import mannwhitneyu

import cellswarm
from cellswarm.study.conduct import conduct
from cellswarm.study.design import read_study
from cellswarm.study.ledger import open_ledger
from cellswarm.study.papers import study_files

GUIDE = Path(__file__).parents[1] / "docs" / "studies.md"
JOB = {"objective": {"benchmark": "f2"}, "method": "ccla-ec", "stop": {"evaluations": 200}}
HANGS_IN_THE_SECOND_RUN = """
import os, sys, time

def f(v):
    sys.calls = getattr(sys, "calls", 0) + 1
    if "HANG" in os.environ and sys.calls > 5:
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(100)
    return v["x"]
"""


@pytest.fixture
def study(tmp_path):
    def write(**settings):
        (tmp_path / "study.json").write_text(json.dumps({"job": JOB, "seeds": 3} | settings))
        return tmp_path / "study.json"

    return write


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def progress_of(path, out, **options):
    calls = []
    conduct(path, out, shards=0, watch=lambda *call: calls.append(call), **options)
    return calls[0], calls[-1]


def test_the_guides_study_on_ray_equals_its_runs_one_by_one(tmp_path):
    (tmp_path / "sizes.toml").write_text("\n".join(re.findall(r"```toml\n(.*?)```", GUIDE.read_text(), re.DOTALL)))
    conduct(tmp_path / "sizes.toml", tmp_path, shards=2)
    runs, summary = rows(tmp_path / "runs.csv"), rows(tmp_path / "summary.csv")
    assert (len(runs), len(summary)) == (90, 9)
    job = {"objective": {"benchmark": "rastrigin", "dimensions": 5}, "stop": {"evaluations": 10_000}, "seed": 10}
    alone = cellswarm.run(job | {"method": {"name": "ccla-ec", "cells": 10, "selected": 3}})
    assert (float(runs[9]["fun"]), int(runs[9]["nfev_to_best"])) == (alone.fun, alone.history[-1]["nfev"])

    def values(case):
        return [float(run["fun"]) for run in runs if all(run[a] == case[a] for a in ("method", "method.cells"))]

    first, *others = sorted(summary[:3], key=lambda case: case["rank"])
    for case in others:
        expected = np.mean(values(case)), np.median(values(case)), np.std(values(case), ddof=1)
        assert [float(case[name]) for name in ("mean", "median", "std")] == pytest.approx(expected)
        assert float(case["median"]) >= float(first["median"])
        assert float(case["p"]) == mannwhitneyu(values(case), values(first)).pvalue
    assert imread(tmp_path / "sizes.png").std() > 0


def test_only_missing_runs_are_done(study, tmp_path):
    assert progress_of(study(), tmp_path) == ((0, 3), (3, 3))
    assert progress_of(study(grid={"method": ["ccla-ec", "gac"]}), tmp_path, seeds=4) == ((3, 8), (8, 8))
    assert progress_of(study(job=JOB | {"stop": {"evaluations": 201}}), tmp_path) == ((0, 3), (3, 3))


def test_a_changed_objective_is_run_again(study, tmp_path):
    (tmp_path / "job.toml").write_text(
        'objective.python = "model.py:f"\nvariables.x = [0, 1]\nmethod = "pso"\nstop.evaluations = 5'
    )
    for value in (1, 2):
        (tmp_path / "model.py").write_text(f"def f(v): return {value}")
        assert {run["fun"] for run in conduct(study(job="job.toml"), tmp_path / "out", shards=0).runs} == {value}


def test_a_data_file_counts_and_a_log_does_not(study, tmp_path):
    data, log = tmp_path / "data.txt", tmp_path / "log.txt"
    log.write_text("from an earlier day\n")
    command = ["sh", "-c", f"echo {{x}} >> {log}; cat {data}"]
    job = {"objective": {"command": command}, "variables": {"x": [0, 1]}, "method": "pso", "stop": {"evaluations": 1}}
    for value, kept in (("1", 0), ("1", 3), ("2", 0), ("2", 3)):
        data.write_text(value)
        assert progress_of(study(job=job), tmp_path / "out") == ((kept, 3), (3, 3))
        assert {run["fun"] for run in rows(tmp_path / "out" / "runs.csv")} == {f"{value}.0"}
    assert [run["x.x"] for run in rows(tmp_path / "out" / "runs.csv")] == log.read_text().split()[-3:]


def test_an_edit_to_a_stage_of_auto_changes_its_fingerprint(tmp_path):
    for package in ("cellswarm", "cellular", "swarm"):
        shutil.copytree(GUIDE.parents[1] / package, tmp_path / package)
    program = "from cellswarm.study.ledger import _code; print(_code('auto'))"
    codes = {subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)}
    for name in ("cellswarm/auto/local/line.py", "cellular/ring.py"):
        (tmp_path / name).write_text((tmp_path / name).read_text() + "EDITED = True\n")
        codes.add(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert len(codes) == 3


def test_an_interrupted_study_continues(study, cli, tmp_path):
    (tmp_path / "model.py").write_text(HANGS_IN_THE_SECOND_RUN)
    job = {"objective": {"python": "model.py:f"}, "variables": {"x": [0, 1]}, "method": "pso"}
    arguments = "study", study(job=job | {"stop": {"evaluations": 5}}), "--out", tmp_path / "out", "--shards", "0"
    with subprocess.Popen(["env", "HANG=1", "cellswarm", *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert "hanging\n" in process.stderr
        process.send_signal(signal.SIGINT)
        assert "the same command continues" in process.stderr.read()
    assert process.returncode == 1
    done = cli(*arguments)
    assert (done.returncode, "1 of 3 runs are kept" in done.stderr) == (0, True)
    assert [run["nfev"] for run in rows(tmp_path / "out" / "runs.csv")] == ["5"] * 3


def test_a_lost_worker_is_replaced(study, tmp_path):
    marker = str(tmp_path / "crashed")
    (tmp_path / "model.py").write_text(
        f"import os\ndef f(v):\n    if not os.path.exists({marker!r}):\n        os.mkdir({marker!r})\n"
        "        os._exit(1)\n    return v['x']"
    )
    job = JOB | {"objective": {"python": "model.py:f"}, "variables": {"x": [0, 1]}}
    assert [run["nfev"] for run in conduct(study(job=job), tmp_path, shards=1).runs] == [200] * 3
    assert Path(marker).exists()


def test_the_largest_ranks_first_when_maximising_and_failures_last(study, tmp_path):
    job = JOB | {"variables": {"x": [0, 1]}, "sense": "maximize"}
    formulas = [{"label": "=$\\a$|<b>", "formula": "x"}, {"formula": "x + 5"}, {"formula": "sqrt(-1 - x)"}]
    summary = conduct(study(job=job, grid={"objective": formulas}), tmp_path, shards=0).tables["study"]
    assert [(case["rank"], case["succeeded"]) for case in summary] == [(2, 3), (1, 3), (3, 0)]
    assert rows(tmp_path / "runs.csv")[0]["objective"] == "'=$\\a$|<b>"
    assert r"=$\\a$\|\<b>" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed": 3}, "did you mean 'seeds'"),
        ({"objective": {}}, "is a job"),
        ({"grid": {"method.cells": [5, 2]}}, r"method.cells: .* \(where method.cells = 2\)"),
        ({"grid": {"method": {"cell": [5]}}}, "did you mean 'cells'"),
        ({"grid": {"method.cells": 5}}, "needs a list"),
        ({"grid": {"method.cells": [5, 5]}}, "twice"),
        ({"grid": {"seed": [1]}}, "sets this itself"),
        ({"grid": {"stop.evaluations.x": [1]}}, "has no keys"),
        ({"grid": {f"axis{n}": [1, 2] for n in range(40)}}, "too many"),
        ({"compare": "methd"}, "did you mean 'method'"),
        ({"adjust": [{"when": {"method": "gac"}}]}, "unknown value 'gac'"),
        ({"job": "absent.toml"}, "cannot read"),
        ({"job": JOB | {"seed": 2**63 - 1}}, "seed"),
        ({"job": {"objective": {"external": True}, "variables": {"x": [0, 1]}}}, "client"),
    ],
)
def test_bad_input_is_refused_before_any_work(study, tmp_path, settings, message):
    with pytest.raises(cellswarm.BadInput, match=message):
        conduct(study(**settings), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_one_study_at_a_time_has_a_folder(study, tmp_path):
    conduct(study(), tmp_path, shards=0)
    with open_ledger(tmp_path), pytest.raises(cellswarm.BadInput, match="another study"):
        conduct(study(), tmp_path, shards=0)


def test_the_la_pso_studies_span_the_papers_grid():
    for path, methods in zip(study_files("la-pso"), (4, 3), strict=True):
        cases = read_study(path).cases
        assert (len(cases), len(cases[0].seeds)) == (4 * methods * 25, 20)
        assert {case.labels["method.particles"] for case in cases} == set(range(2, 51, 2))


def test_the_ccla_ec_study_sets_table_2_beside_its_own_figures(tmp_path):
    findings = conduct("ccla-ec", tmp_path, seeds=1, shards=0)
    table = next(iter(findings.tables.values()))
    assert len(findings.runs) == 7 * 3 * 12 + 7 * 4 + 2
    assert [row["function"] for row in table[2:6]] == ["F3", "F4", "F4 without its noise", "F5 (gap)"]
    assert [table[2][name] for name in ("ccla-ec printed", "ccla-ec", "spread", "gac printed")] == [-40] * 3 + [-32.903]
    assert 0 <= table[5]["spread"] < 1e-9
    assert len(list(tmp_path.glob("*.png"))) == 15
