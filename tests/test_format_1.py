"""What the first release stored opens whole. tests/format_1/write.py made the data with that release's code."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from format_1.problems import EXTERNAL, RUNS, SERVED, bowl, minimize
from serving import Server

import cellswarm
from cellswarm.engine.saving import format_1
from cellswarm.pictures.scene import Scene

ARCHIVE = Path(__file__).parent / "format_1" / "released.zip"
KEPT = "x", "fun", "nfev", "nit", "success", "message", "stopped", "seed", "history"
KILLED = [name for name, (_, calls) in RUNS.items() if calls]


def unpacked(folder):
    shutil.unpack_archive(ARCHIVE, folder)
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture
def expected(tmp_path):
    return unpacked(tmp_path)


def kept_of(result):
    plain = result if isinstance(result, dict) else result.model_dump(mode="json") | {"history": result.history}
    return {name: plain[name] for name in KEPT}


@pytest.fixture(params=["same search", "changed search"])
def search(request, monkeypatch):
    """A later release may ask for other points than the first did."""
    if request.param == "changed search":
        monkeypatch.setattr(format_1, "_digest", lambda points: "another")
        monkeypatch.setattr(format_1, "_up_to_best", lambda run, replayed: {})
    return request.param


@pytest.mark.parametrize("name", [name for name in RUNS if name not in KILLED])
def test_a_finished_run_keeps_its_result_history_and_pictures(name, expected, tmp_path):
    frames = Scene.load(tmp_path / name).frames["nfev"].tolist()
    for _ in range(2):
        result = minimize(name, out=tmp_path / name)
        assert kept_of(result) == kept_of(expected[name])
        assert Scene.load(tmp_path / name).frames["nfev"].tolist() == frames
    assert result.trials and all(trial.fun == bowl(trial.x) for trial in result.trials)
    longer = minimize(name, out=tmp_path / name, evaluations=result.nfev + 50)
    assert longer.nfev == result.nfev + 50
    assert longer.fun <= result.fun or name == "noisy"


@pytest.mark.parametrize("name", SERVED)
def test_a_finished_formula_keeps_its_result_and_can_go_on(name, expected, tmp_path):
    result = cellswarm.resume(tmp_path / name)
    assert kept_of(result) == kept_of(expected[name])
    longer = cellswarm.resume(tmp_path / name, evaluations=result.nfev + 100)
    assert (longer.nfev, longer.fun <= result.fun) == (result.nfev + 100, True)


@pytest.mark.parametrize("name", KILLED)
def test_an_unfinished_run_keeps_its_counts_and_goes_on(name, search, expected, tmp_path):
    paid, budget = json.loads((tmp_path / f"{name}.json").read_text()), RUNS[name][0]["evaluations"]
    calls = []
    result = minimize(name, lambda x: calls.append(x) or bowl(x), out=tmp_path / name)
    assert result.nfev == budget
    assert budget - len(paid) <= len(calls) <= budget - len(paid) + 5
    assert all(trial.fun == bowl(trial.x) for trial in result.trials)
    assert all(trial.x.tolist() == paid[trial.id] for trial in result.trials if trial.id < len(paid))
    if search == "same search":
        assert result.fun <= min(map(bowl, paid))


def test_an_edited_function_is_noticed(expected, tmp_path):
    with pytest.raises(cellswarm.BadInput, match="other values"):
        minimize("killed", lambda x: bowl(x) + 1, out=tmp_path / "killed")


def test_a_folder_gives_its_trials_as_known(expected, tmp_path):
    result = minimize("finished", known=tmp_path / "finished", evaluations=1)
    assert (result.nfev, result.fun) == (1, expected["finished"]["fun"])


def test_a_study_keeps_its_runs(expected, tmp_path, cli):
    def runs():
        with (tmp_path / "study" / "runs.csv").open() as table:
            return [(run["seed"], run["fun"], run["seconds"]) for run in csv.DictReader(table)]

    before = runs()
    done = cli("study", tmp_path / "study.toml", "--out", tmp_path / "study", "--shards", 0, "--seeds", 4)
    assert "3 of 4 runs are kept" in done.stderr
    assert runs()[:3] == before


def test_a_job_store_opens_and_no_id_meets_another_point(expected, tmp_path):
    with Server(tmp_path, "--cpus", 1) as server, cellswarm.Client(server.url, server.token) as client:
        for name in SERVED:
            before = expected[f"served {name}"]
            assert client.status(before)["result"] == before["result"]
            assert client.history(before) == expected[name]["history"]
            assert server.http.get(f"/dashboard/jobs/{before['id']}/report.html").status_code == 200
            budget = before["result"]["nfev"] + 100
            assert client.wait(client.resume(before, evaluations=budget))["result"]["nfev"] == budget
        for name in EXTERNAL:
            job, told, held = expected[name], expected[name]["told"], expected[name]["open"]
            assert client.status(job)["progress"]["nfev"] == len(told)
            assert client.tell(job, told[-1:])["accepted"] == 0
            asked = {trial["id"]: trial["x"] for trial in client.ask(job)}
            assert all(asked.get(trial["id"], trial["x"]) == trial["x"] for trial in [*told, *held])
            assert client.status(job)["progress"]["fun"] == min(trial["fun"] for trial in told)
            assert client.tell(job, [held[0] | {"fun": bowl(list(held[0]["x"].values()))}])["accepted"] == 1
            while trials := client.ask(job):
                client.tell(job, [{"id": trial["id"], "fun": bowl(list(trial["x"].values()))} for trial in trials])
            trials = list(client.trials(job))
            assert client.status(job)["result"]["nfev"] == len(trials) == 60
            assert np.array_equal([trial["fun"] for trial in trials], [bowl(list(t["x"].values())) for t in trials])
