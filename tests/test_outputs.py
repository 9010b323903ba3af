"""Named outputs, the formulas over them, kept folders, and the patience stop."""

import json
import logging
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from serving import Server

import cellswarm
from cellswarm.calling.command.call_folder import CallFolder

BOX = {"a": [0, 10], "b": [0, 10]}
SCRIPT = 'BEGIN { print "gain = " 10 * {a}; print "area = " {a} + {b}; print {b} * 1e6 > "f.txt"; print "done" }'
OUTPUTS = {"gain": r"gain = (\S+)", "area": r"area = (\S+)", "speed": {"file": "f.txt", "pattern": r"(\S+)"}}
LIMITS = ["gain >= 70", "speed >= 2e6"]


def job(objective=(), **settings):
    objective = {"command": ["awk", SCRIPT], "outputs": OUTPUTS, "value": "area"} | dict(objective)
    usual = {"variables": BOX, "constraints": LIMITS, "seed": 1, "stop": {"evaluations": 60}}
    return {"objective": objective} | usual | settings


def circuit(p):
    return {"outputs": {"gain": 10 * p["a"], "area": p["a"] + p["b"], "speed": 1e6 * p["b"]}}


def test_a_command_gives_outputs_by_patterns():
    result = cellswarm.run(job())
    assert result.feasible and result.fun == result.outputs["area"] < 10
    assert result.slack["speed >= 2e6"] == result.outputs["speed"] - 2e6
    shown = f"{result.outputs['gain']:.6g} (≥ 70)"
    assert f"gain {shown}" in repr(result) and shown in result._repr_html_()


def test_a_function_and_a_client_give_the_same_answer():
    settings = {"value": "area", "constraints": [*LIMITS, "a <= 9*b"], "seed": 1, "evaluations": 100}
    result = cellswarm.minimize(circuit, BOX, **settings)
    optimizer = cellswarm.Optimizer(BOX, **settings)
    while not optimizer.done:
        optimizer.tell(map(circuit, optimizer.ask()))
    assert result.fun == optimizer.result.fun == pytest.approx(9)


def test_an_output_may_be_a_list():
    def beam(x):
        return {"fun": -x[0], "outputs": {"stress": np.array([1, 3, 2]) * x[0]}}

    result = cellswarm.minimize(beam, [(0, 5)], constraints="max(stress) <= 6", seed=1, evaluations=60)
    assert result.x[0] == pytest.approx(2)


def test_slips_are_refused_early():
    with pytest.raises(ValueError, match="unknown name 'gian'; did you mean 'gain'"):
        cellswarm.run(job(constraints=["gian >= 70"]))
    with pytest.raises(ValueError, match="unknown name 'c'"):
        cellswarm.minimize(lambda p: p["a"], BOX, constraints="c <= 1")
    with pytest.raises(ValueError, match="needs the key 'fun'"):
        cellswarm.minimize(circuit, BOX)
    with pytest.raises(ValueError, match=r"keep: .* --out"):
        cellswarm.run(job({"keep": "best"}))


@pytest.mark.parametrize("outputs", [{"area": 1}, {"gain": "high"}, {"gain": np.nan}, {"gain": [1, 2]}])
def test_an_output_at_fault_is_named(outputs):
    result = cellswarm.minimize(lambda p: {"fun": 1, "outputs": outputs}, BOX, constraints="gain >= 1", evaluations=3)
    assert (
        not result.success and "gain" in result.trials[0].message and result.trials[0].outputs.keys() == outputs.keys()
    )


def test_a_pattern_without_a_match_is_named():
    result = cellswarm.run(job({"outputs": OUTPUTS | {"pm": r"pm = (\S+)"}}, stop={"evaluations": 2}))
    assert result.failures == {"no number": 2} and "the output 'pm' is missing" in result.message


def test_a_variable_may_be_used_by_the_value_alone():
    result = cellswarm.run(job({"value": "area + c"}, variables=BOX | {"c": [1, 2]}, stop={"evaluations": 2}))
    assert result.fun == result.outputs["area"] + result.x["c"]


def test_known_trials_are_judged_anew(tmp_path):
    first = cellswarm.minimize(circuit, BOX, value="area", constraints=LIMITS, seed=1, evaluations=40)
    first.trials.to_csv(tmp_path / "trials.csv")
    best = min(-trial.outputs["speed"] for trial in first.trials if trial.outputs["gain"] <= 75)
    for known in first.trials, tmp_path / "trials.csv":
        result = cellswarm.Optimizer(BOX, value="-speed", constraints="0 <= gain <= 75", known=known).result
        assert result.feasible and result.fun == best


@pytest.mark.parametrize("form", ["formulas", "returned"])
def test_a_large_constraint_does_not_drown_a_small_one(form):
    """Both cannot hold. In their own sizes the first costs more, so it is the one to keep."""
    if form == "formulas":
        problem = {"objective": {"formula": "a"}, "constraints": ["1e-9 * a <= 0", "1e9 * (1 - 0.01 * a) <= 0"]}
        result = cellswarm.run(problem | {"variables": BOX, "method": "ccla-ec", "seed": 1})
    else:

        def answer(p):
            return {"fun": p["a"], "constraints": [1e-9 * p["a"], 1e9 * (1 - 0.01 * p["a"])]}

        result = cellswarm.minimize(answer, BOX, seed=1, evaluations=500)
    assert result.x["a"] < 0.01 and min(result.slack.values()) == pytest.approx(-1e9, rel=1e-3)


def test_weights_outlast_a_resume(tmp_path):
    def answer(p):
        return {"fun": p["a"], "constraints": [1e-9 * (p["a"] + 1), 1e9 * (p["b"] + 11 - p["a"])]}

    settings = {"seed": 1, "method": "ccla-ec", "generations": 12}
    cellswarm.minimize(answer, BOX, out=tmp_path, callback=lambda result: result.nit == 4, **settings)
    assert cellswarm.minimize(answer, BOX, out=tmp_path, **settings).x == cellswarm.minimize(answer, BOX, **settings).x


@pytest.mark.parametrize("where", [{}, {"workers": 3}, {"shards": 2}])
def test_the_best_folder_is_kept(tmp_path, where):
    result = cellswarm.run(job({"keep": "best"}, stop={"evaluations": 25}, **where), out=tmp_path)
    [folder] = (tmp_path / "kept").iterdir()
    assert [trial.files for trial in result.trials if trial.files] == [result.files] == [str(folder)]
    assert float((folder / "f.txt").read_text()) == result.outputs["speed"]
    assert (folder / "stdout.txt").read_text().endswith("done\n") and result.outputs.keys() == OUTPUTS.keys()


def test_keep_may_be_added_on_resuming_but_removes_no_folder(tmp_path):
    cellswarm.run(job(stop={"evaluations": 10}), out=tmp_path)
    trials = cellswarm.run(job({"keep": "all"}, stop={"evaluations": 20}), out=tmp_path).trials
    assert [bool(trial.files) for trial in trials] == [False] * 10 + [True] * 10
    with pytest.raises(cellswarm.BadInput, match="would remove those folders"):
        cellswarm.run(job({"keep": "best"}), out=tmp_path)
    assert len(list((tmp_path / "kept").iterdir())) == 10


def test_kept_folders_outlast_a_kill(tmp_path):
    """The call that finds the file `fuse` kills the run, whose process id is in that file."""
    fuse, out = tmp_path / "fuse", tmp_path / "out"
    script = f"[ -d {out}/kept/5 ] && mv {fuse} pid 2>/dev/null && kill -9 $(cat pid); echo {{a}} | tee a.txt"
    settings = {"objective": {"command": ["sh", "-c", script], "keep": "all"}, "variables": {"a": [0, 1]}}
    (tmp_path / "job.json").write_text(json.dumps(settings | {"workers": 2, "stop": {"evaluations": 20}}))
    first = subprocess.run(["sh", "-c", f"echo $$ > {fuse}; exec cellswarm run job.json --out out"], cwd=tmp_path)
    assert first.returncode == -9
    trials = cellswarm.resume(out).trials
    assert len(trials) == 20 and all(float(Path(trial.files, "a.txt").read_text()) == trial.x["a"] for trial in trials)


def test_outputs_over_http(tmp_path):
    (tmp_path / "objectives.toml").write_text(tomlkit.dumps({"amplifier": job()["objective"]}))
    with Server(tmp_path, "--objectives", tmp_path / "objectives.toml") as server:
        client = cellswarm.Client(server.url, token=server.token)
        registered = job(stop={"patience": 5}) | {"objective": {"registered": "amplifier", "value": "2 * area"}}
        assert server.http.post("/jobs", json=registered | {"constraints": ["gian > 1"]}).status_code == 422
        ended = client.wait(client.submit(registered))
        assert ended["result"]["stopped"] == "patience"
        assert ended["result"]["fun"] == 2 * ended["result"]["outputs"]["area"]
        assert server.http.post(f"/jobs/{ended['id']}/resume", json={}).status_code == 409
        assert client.wait(client.resume(ended, patience=20))["result"]["nfev"] > ended["result"]["nfev"]

        external = job(constraints=[*LIMITS, "a >= b"], keep_feasible=True, stop={"evaluations": 12})
        external = client.submit(external | {"objective": {"external": True, "value": "area"}})
        while trials := client.ask(external):
            assert all(trial["x"]["a"] >= trial["x"]["b"] for trial in trials)
            client.tell(external, [{"id": trial["id"]} | circuit(trial["x"]) for trial in trials])
        result = client.status(external)["result"]
        assert result["fun"] == result["outputs"]["area"] and result["slack"].keys() == {*LIMITS, "a >= b"}


def test_failed_folders_are_kept(tmp_path):
    script = "echo trouble >&2; echo {n} > n.txt; case {n} in 0) exit 3;; 1) sleep 60;; 2) echo what;; *) echo 1;; esac"
    objective = {"command": ["sh", "-c", script], "keep": "failed", "timeout": 2}
    result = cellswarm.run({"objective": objective, "variables": {"n": {"choices": [0, 1, 2, 3]}}}, out=tmp_path)
    assert result.failures == {"crash": 1, "timeout": 1, "no number": 1}
    for trial in result.trials:
        assert (trial.files is None) == (trial.status == "ok")
        if trial.files:
            assert Path(trial.files, "n.txt").read_text() == f"{trial.x['n']}\n"
            assert Path(trial.files, "stderr.txt").read_text() == "trouble\n" and "trouble" in trial.message


def test_a_kept_folder_holds_no_links_and_no_huge_files(tmp_path):
    (tmp_path / "small").write_text("1")
    (tmp_path / "link").symlink_to(tmp_path / "small")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(10**9)
    files = CallFolder.read(tmp_path, {}).files
    assert files.keys() == {"small", "left-out.txt"} and set(files["left-out.txt"].split()[-2:]) == {b"huge", b"link"}


def test_check_runs_one_point_and_leaves_its_folder(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(job()))
    (tmp_path / "result.json").write_text(json.dumps({"x": {"a": 7.04, "b": 3}, "fun": 0}))
    command = [Path(sys.executable).with_name("cellswarm"), "check", "job.json", "--at", "result.json", "--keep", "one"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "70.4 (≥ 70)" in printed and (tmp_path / "one" / "f.txt").read_text() == "3000000\n"


@pytest.mark.parametrize("method", ["auto", "ccla-ec"])
def test_patience_ends_a_compiled_and_a_called_run_alike(method):
    stairs = {"objective": {"formula": "floor(a) + floor(b)"}, "variables": BOX, "method": method, "seed": 1}
    compiled = cellswarm.run(stairs | {"stop": {"patience": 50, "evaluations": 10**6}})
    called = cellswarm.minimize(
        lambda p: p["a"] // 1 + p["b"] // 1, BOX, method=method, seed=1, patience=50, evaluations=10**6
    )
    assert compiled.stopped == called.stopped == "patience"
    assert 50 <= called.nfev - called.history[-1]["nfev"] < 200 and called.nfev == compiled.nfev


def test_patience_with_workers():
    result = cellswarm.run(job(workers=4, stop={"patience": 8}))
    assert result.stopped == "patience" and result.nfev - result.history[-1]["nfev"] >= 8


def test_a_slow_objective_without_a_stop_shows_its_budget(caplog):
    def slow(p):
        time.sleep(0.12)
        return p["a"]

    with caplog.at_level(logging.WARNING):
        cellswarm.minimize(slow, BOX, callback=lambda result: result.nfev > 5)
    assert "No stop was given, so the budget is" in caplog.text


def test_a_quick_objective_is_not_blamed_for_the_time_between_its_calls(caplog):
    def dawdle(result):
        time.sleep(0.02)
        return result.nit > 40

    with caplog.at_level(logging.WARNING):
        cellswarm.minimize(lambda p: p["a"], BOX, callback=dawdle)
    assert "No stop was given" not in caplog.text


@pytest.mark.parametrize("source", ["run", "trials.csv"])
def test_trials_of_one_objective_are_known_to_a_front_of_their_outputs(source, tmp_path):
    first = cellswarm.run(job(stop={"evaluations": 15}), out=tmp_path / "run")
    first.trials.to_csv(tmp_path / "trials.csv")
    both = {"sense": {"area": "minimize", "gain": "maximize"}, "constraints": [], "stop": {"evaluations": 1}}
    result = cellswarm.run(job({"value": {"area": "area", "gain": "gain"}}, known=str(tmp_path / source), **both))
    assert len(result.front) > 2
    for trial in result.front:
        assert trial.fun == pytest.approx([trial.x["a"] + trial.x["b"], 10 * trial.x["a"]], rel=1e-5)


def test_a_dropped_optimizer_leaves_no_database_open(tmp_path):
    program = "import cellswarm; o = cellswarm.Optimizer([(0, 1)], workers=2, out='campaign'); o.ask_trials(1)"
    command = [sys.executable, "-W", "default::ResourceWarning", "-c", program]  # Python warns from 3.13 on
    assert "unclosed" not in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
