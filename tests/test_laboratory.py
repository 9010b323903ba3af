"""Ask and tell over days: in any order, with corrections and restarts, in Python and over HTTP."""

import csv
import random
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import Server, eventually

import cellswarm
from cellswarm import BadInput, Optimizer
from cellswarm.pictures.scene import Scene
from cellswarm.plans import stream

LAB = {"temp": [20, 90], "ratio": {"low": 0, "high": 1, "step": 0.1}}
JOB = {"objective": {"external": True}, "variables": LAB, "seed": 1, "workers": 4, "stop": {"evaluations": 30}}


def measure(x):
    return (x["temp"] - 61) ** 2 / 100 + (x["ratio"] - 0.3) ** 2


def test_a_campaign_carries_on_from_its_folder(tmp_path):
    def reopened():
        return Optimizer(LAB, workers=2, evaluations=8, seed=1, out=tmp_path)

    earlier = reopened()
    trials = earlier.ask_trials(3)
    reopened().tell_trial(trials[1].id, 71.2)
    reopened().tell_trial(trials[0].id, 70.1, x={"temp": 85})
    assert [(trial.id, trial.x) for trial in earlier.open_trials] == [(trials[2].id, trials[2].x)]
    assert reopened().result.x == trials[0].x | {"temp": 85}
    added = reopened().add_trial({"temp": 30, "ratio": 0.5}, 6.4)
    assert reopened().result.fun == 6.4
    with pytest.raises(BadInput, match="amend"):
        reopened().tell_trial(added, 640.0)
    reopened().amend_trial(added, 640.0)
    reopened().tell_trial(trials[2].id, None)
    result = reopened().result
    assert (result.fun, result.nfev, result.failures) == (70.1, 4, {"reported": 1})
    assert [trial.fun for trial in result.trials] == [70.1, 71.2, None, 640.0]
    assert [trial.id for trial in reopened().ask_trials(10)] == [4, 5, 6, 7]


def test_a_slip_in_a_tell_changes_nothing():
    optimizer = Optimizer(LAB, workers=2, seed=1)
    first, second = optimizer.ask_trials(2)
    optimizer.tell_trial(first.id, {"fun": 1, "constraints": [-1]})
    for slip, words in (
        (lambda: optimizer.tell_trial(7, 1.0), "has not been handed out"),
        (lambda: optimizer.tell_trial(second.id, 1.0), "same constraints"),
        (lambda: optimizer.tell_trial(second.id, None, x={"tmep": 30}), "did you mean 'temp'"),
        (lambda: optimizer.tell_trial(second.id, None, x={"temp": 300}), "outside"),
        (lambda: optimizer.add_trial({"temp": 30}, None), "no value for 'ratio'"),
    ):
        with pytest.raises(BadInput, match=words):
            slip()
    assert (optimizer.result.nfev, [trial.id for trial in optimizer.open_trials]) == (1, [second.id])


ACTIONS = st.lists(st.sampled_from(["ask"] * 4 + ["tell"] * 8 + ["fail", "move", "add", "amend"]), max_size=60)


@given(ACTIONS, st.sampled_from([None, 3]), st.sampled_from(["auto", "adaptive-cla-ec", "pso"]))
@settings(max_examples=25)
def test_restarts_at_any_moment_change_nothing(tmp_path_factory, actions, workers, method):
    def campaign(out):
        chance, told, log = random.Random(1), {}, []
        optimizer = Optimizer(LAB, workers=workers, method=method, seed=1, evaluations=50, out=out)
        for action in actions:
            if out and len(log) % 3:
                optimizer = Optimizer(LAB, workers=workers, method=method, seed=1, evaluations=50, out=out)
            waiting = optimizer.open_trials
            if action == "ask":
                optimizer.ask_trials(chance.randint(1, 4))
            elif action == "add":
                x = {"temp": chance.uniform(20, 90), "ratio": 0.5}
                told[optimizer.add_trial(x, measure(x))] = x, measure(x)
            elif action == "amend" and told:
                trial = chance.choice(sorted(told))
                told[trial] = told[trial][0], chance.random()
                optimizer.amend_trial(trial, told[trial][1])
            elif waiting:
                trial = chance.choice(waiting)
                x = trial.x | {"temp": round(trial.x["temp"])} if action == "move" else trial.x
                told[trial.id] = x, None if action == "fail" else measure(x)
                optimizer.tell_trial(trial.id, told[trial.id][1], x=x)
            log.append([(trial.id, trial.x) for trial in optimizer.open_trials])
        result = optimizer.result
        assert {trial.id: (trial.x, trial.fun) for trial in result.trials if trial.status != "open"} == told
        values = [value for _, value in told.values() if value is not None]
        assert (result.nfev, result.fun) == (len(told), min(values, default=None))
        return log

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(stream, "REPLAY_RESULTS", 7)
        assert campaign(tmp_path_factory.mktemp("campaign")) == campaign(None)


def test_with_workers_ask_and_tell_still_run_a_plain_loop():
    optimizer = Optimizer([(-1, 1)] * 2, workers=4, evaluations=1202, seed=1, method="adaptive-cla-ec")
    while not optimizer.done:
        points = optimizer.ask()
        assert np.array_equal(points, optimizer.ask()) and len(points) <= 4
        optimizer.tell(((points - 0.3) ** 2).sum(axis=1))
    assert (optimizer.result.nfev, optimizer.result.fun) == (1202, pytest.approx(0, abs=1e-3))


SLOW = """
import time, pathlib
def loss(p):
    if p["temp"] > 80:
        raise ValueError("too hot")
    while p["temp"] == 22 and not pathlib.Path("go").exists():
        time.sleep(0.05)
    return {"fun": p["temp"], "outputs": {"note": "=1+1"}}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laboratory")
    (folder / "model.py").write_text(SLOW)
    (folder / "objectives.toml").write_text('slow = { python = "model.py:loss" }')
    with Server(folder, "--cpus", 1, "--objectives", folder / "objectives.toml") as server:
        yield server


@pytest.fixture
def client(server):
    with cellswarm.Client(server.url, server.token) as client:
        yield client


def test_a_campaign_over_http_outlives_a_kill(server, client, cli):
    job = client.submit(JOB)
    trials = client.ask(job, 3) + client.ask(job, 3)
    assert [trial["id"] for trial in trials] == list(range(6))
    client.tell(job, [{"id": 4, "fun": 9.0, "outputs": {"who": "=me"}}, {"id": 0, "fun": 8.0, "x": {"temp": 85}}])
    server.kill()
    server.start()
    assert client.ask(job) == [trials[index] for index in (1, 2, 3, 5)]
    assert client.tell(job, [{"x": {"temp": 30, "ratio": 0.5}, "fun": 0.001}])["ids"] == [6]
    refused = server.http.post(f"/jobs/{job['id']}/tell", json={"trials": [{"id": 1, "fun": 1}, {"id": 6, "fun": 10}]})
    assert (refused.status_code, refused.json()["field"]) == (409, "trials.1.fun")
    assert client.tell(job, [{"id": 6, "fun": 10, "amend": True}])["progress"]["fun"] == 8
    page = server.http.get(f"/jobs/{job['id']}/trials", params={"limit": 5}).json()
    assert [trial["status"] for trial in page["trials"]] == ["ok", "open", "open", "open", "ok"]
    assert (page["trials"][0]["x"]["temp"], page["next"]) == (85, "5")
    while asked := client.ask(job):
        client.tell(job, [trial | {"fun": measure(trial["x"])} for trial in reversed(asked)])
    assert client.status(job)["result"]["nfev"] == len(list(client.trials(job))) == 30
    table = cli("trials", job["id"], "--url", server.url, env=server.environment)
    assert list(csv.DictReader(table.stdout.splitlines()))[4]["outputs.who"] == "'=me"
    again = client.submit(JOB | {"known": list(client.trials(job)), "stop": {"evaluations": 1}})
    client.tell(again, [{"id": client.ask(again)[0]["id"], "fun": 99}])
    assert client.status(again)["result"]["fun"] == client.status(job)["result"]["fun"]


@pytest.mark.parametrize("workers", [None, 4])
def test_trials_that_are_told_after_the_end_are_kept(workers, client):
    job = client.submit(JOB | {"workers": workers, "stop": {"seconds": 0.3}})
    trials = client.ask(job, 3)
    time.sleep(0.4)
    for value, trial in enumerate(trials):
        assert client.tell(job, [{"id": trial["id"], "fun": -value}])["accepted"] == 1
    ended = client.status(job)
    assert (ended["state"], ended["result"]["nfev"], ended["result"]["x"]) == ("succeeded", 3, trials[2]["x"])
    with pytest.raises(BadInput, match="seconds: the job has reached this stop"):
        client.resume(job, evaluations=1000)
    assert client.status(job) == ended


def test_a_job_that_gave_up_goes_on_when_resumed(client):
    job = client.submit(JOB | {"stop": {"evaluations": 200}})
    while trials := client.ask(job, 50):
        client.tell(job, [{"id": trial["id"], "fun": None} for trial in trials])
    assert client.status(job)["result"]["stopped"] == "failures"
    assert client.ask(client.resume(job), 1)[0]["id"] >= 100


@pytest.mark.parametrize("workers", [None, 2])
def test_progress_counts_each_trial_as_it_ends(workers, server, client):
    (server.folder / "go").unlink(missing_ok=True)
    starts = [{"temp": temp, "ratio": 0} for temp in (50, 85, 22)]
    settings = {"objective": {"registered": "slow"}, "start": starts, "workers": workers, "stop": {"evaluations": 3}}
    job = client.submit(JOB | settings | {"method": "pso"})
    progress = eventually(lambda: (now := client.status(job)["progress"])["nfev"] == 2 and now, 60)
    assert (progress["fun"], progress["failures"]) == (50, {"exception": 1})
    assert [trial["status"] for trial in client.trials(job)][:2] == ["ok", "exception"]
    (server.folder / "go").touch()
    assert client.wait(job)["result"]["outputs"] == {"note": "=1+1"}


def test_quick_tells_leave_the_best_value_in_the_recording(tmp_path):
    optimizer = Optimizer([(-1, 1)] * 3, workers=4, seed=1, out=tmp_path)
    values = [5.0] * 150 + [1.0, 7.0]
    for value in values:
        optimizer.tell_trial(optimizer.ask_trials()[0].id, value)
    assert Scene.load(tmp_path).history["fun"][-1] == 1.0
