"""One server, used as its clients would."""

import csv
import gzip
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from serving import ENDLESS, EXTERNAL, SMALL, Server, essence, eventually, tell_all

import cellswarm
from cellswarm import BadInput

MODEL = """
import os, pathlib, time

def bowl(point):
    assert "CELLSWARM_TOKEN" not in os.environ
    return (point["a"] - 0.3) ** 2

def hang(point):
    pathlib.Path(__file__).with_name("hanging").touch()
    time.sleep(1000)
"""
OBJECTIVES = """
bowl = { python = "model.py:bowl" }
hang = { python = "model.py:hang" }
echo = { command = ["echo", "{a}"] }
"""
REGISTERED = {"variables": {"a": [-1, 1]}, "method": "ccla-ec", "seed": 1, "shards": 0, "stop": {"evaluations": 100}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "model.py").write_text(MODEL)
    (folder / "objectives.toml").write_text(OBJECTIVES)
    with Server(folder, "--objectives", folder / "objectives.toml", "--cpus", 1, "--max-queue", 12) as server:
        yield server


@pytest.fixture
def remote(server, cli):
    environment = os.environ | {"CELLSWARM_URL": server.url, "CELLSWARM_TOKEN": server.token}
    return lambda *arguments: cli(*arguments, env=environment)


def events_of(response):
    blocks = [dict(line.split(": ", 1) for line in block.splitlines()) for block in response.text.strip().split("\n\n")]
    return [block | json.loads(block["data"]) | {"number": block.get("id")} for block in blocks if "data" in block]


def test_a_posted_job_gives_the_result_of_a_local_run(server):
    response = server.http.post("/jobs", json=SMALL)
    job_id = response.json()["id"]
    assert (response.status_code, response.headers["Location"]) == (202, f"/jobs/{job_id}")
    status = server.wait(job_id)
    assert (status["state"], status["error"], status["progress"]["nfev"]) == ("succeeded", None, 2000)
    assert essence(status["result"]) == essence(cellswarm.run(SMALL))


def test_a_seed_is_fixed_when_the_job_is_accepted(server, client):
    job = client.submit(SMALL | {"seed": None})
    accepted = server.http.get(f"/jobs/{job['id']}/job").json()
    assert essence(client.wait(job)["result"]) == essence(cellswarm.run(accepted))


def test_the_body_may_be_toml(server):
    body = 'method = "ccla-ec"\nname = "é"\n[objective]\nbenchmark = "sphere"'
    response = server.http.post("/jobs", content=body.encode("utf-8-sig"), headers={"Content-Type": "application/toml"})
    assert server.wait(response.json()["id"])["name"] == "é"


def test_a_job_without_a_feasible_point_fails_with_its_result(client):
    status = client.wait(client.submit(SMALL | {"constraints": ["x[0] >= 1000"]}))
    assert (status["state"], status["result"]["feasible"]) == ("failed", False)
    assert "no feasible point" in status["error"]


def test_all_but_health_and_docs_need_the_token(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    for path in paths.keys() - {"/healthz"}:
        for method in paths[path]:
            for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}:
                assert (
                    server.http.send(httpx.Request(method, server.url + path, headers=headers, content="{")).status_code
                    == 401
                )
    assert httpx.get(f"{server.url}/healthz").status_code == 200
    assert server.token not in server.greeting + server.log()


def test_the_docs_load_nothing_from_elsewhere(server):
    page = httpx.get(f"{server.url}/docs").text
    assert "swagger-ui-bundle.js" in page
    assert "://" not in page


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"stop": {"evaluation": 5}}, "stop", "did you mean 'evaluations'"),
        ({"method": "ccla"}, "method.name", "did you mean 'ccla-ec'"),
        ({"objective": {"python": "os:getpid"}}, "objective.python", "runs no code"),
        ({"objective": {"command": ["true"]}}, "objective.command", "runs no code"),
        ({"objective": {"instance": __file__, "format": "cnf"}}, "objective.instance", "opens no path"),
        ({"objective": {"fit": "y = a", "data": __file__}}, "objective.data", "opens no path"),
        ({"objective": {"registered": "bowel"}}, "objective.registered", "did you mean 'bowl'"),
        ({"objective": {"registered": "bowl"}, "files": {"model.py": "1/0"}}, "files", "the owner's"),
        ({"objective": {"registered": "echo"}, "variables": {"a": {"choices": ["--help"]}}}, "variables.a", "--help"),
        (
            {"method": {"name": "ccla-ec", "cells": 10**6}, "variables": {"x": {"low": 0, "high": 1, "size": 500}}},
            "method",
            "this server's",
        ),
        ({"objective": {"formula": "sum(a*i*j for i in range(10**6) for j in range(10**6))"}}, "objective.formula", ""),
    ],
)
def test_bad_input_is_refused_by_field_and_leaves_nothing(server, changes, field, words):
    (server.data / "jobs").mkdir(exist_ok=True)
    before = set((server.data / "jobs").iterdir())
    response = server.http.post("/jobs", json=REGISTERED | {"objective": {"external": True}} | changes)
    assert response.status_code == 422
    assert response.json()["field"].startswith(field)
    assert words in response.json()["detail"]
    assert set((server.data / "jobs").iterdir()) == before


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000, b'{"name": "\\ud800"}', b"[]", b'{"seed": NaN}'])
def test_a_malformed_body_is_refused(server, body):
    for path in "/jobs", "/jobs/any/tell", "/jobs/any/resume":
        assert server.http.post(path, content=body or b" ").status_code in (400, 422)


def test_a_large_body_is_refused_with_or_without_its_length(server):
    assert server.http.post("/jobs", content=b" " * (33 << 20)).status_code == 413
    assert server.http.post("/jobs", content=iter([b" " * (1 << 20)] * 33)).status_code == 413
    assert server.http.post("/jobs", content=json.dumps(SMALL) + " " * (2 << 20)).status_code == 202


def test_an_idempotency_key_gives_one_job(client):
    with ThreadPoolExecutor(5) as threads:
        assert len({job["id"] for job in threads.map(lambda _: client.submit(SMALL, key="once"), range(5))}) == 1
    with pytest.raises(BadInput, match="Idempotency-Key: it was used for another body"):
        client.submit(SMALL | {"seed": 2}, key="once")


def test_pages_hold_each_job_once_while_more_arrive(server, client):
    ours = [client.submit(EXTERNAL)["id"] for _ in range(5)]
    query, seen = {"limit": 2, "state": "running"}, []
    while query.get("cursor", True):
        page = server.http.get("/jobs", params=query).json()
        seen += [job["id"] for job in page["jobs"] if job["objective"] == "external"]
        query["cursor"] = page["next"]
        client.submit(EXTERNAL)
    assert seen == ours[::-1]


def test_events_replay_the_past_follow_the_job_and_close(server, client):
    job_id = server.submit(ENDLESS | {"stop": {"seconds": 1.5}})
    live = events_of(server.http.get(f"/jobs/{job_id}/events"))
    states = [event for event in live if event["event"] == "state"]
    assert [event["state"] for event in states] == ["queued", "running", "succeeded"]
    assert any(event["event"] == "progress" and event["progress"]["nfev"] for event in live)
    assert events_of(server.http.get(f"/jobs/{job_id}/events")) == states
    rest = server.http.get(f"/jobs/{job_id}/events", headers={"Last-Event-ID": states[1]["number"]})
    assert events_of(rest) == states[2:]


def test_history_is_json_or_csv_in_the_users_sign(server, client):
    job = client.wait(client.submit(SMALL | {"sense": "maximize"}))
    values = [row["fun"] for row in client.history(job)]
    assert values == sorted(values)
    assert values[-1] == job["result"]["fun"]
    for options in {"params": {"format": "csv"}}, {"headers": {"Accept": "text/csv"}}:
        text = server.http.get(f"/jobs/{job['id']}/history", **options).text
        assert [float(row["fun"]) for row in csv.DictReader(text.splitlines())] == values


def test_cancel_resume_and_delete(server, client):
    job = server.under_way(server.submit(ENDLESS))
    assert client.history(job)
    for refused in client.delete, client.resume:
        with pytest.raises(BadInput, match="the job is running"):
            refused(job)
    assert client.cancel(job)["state"] == "cancelled"
    best = eventually(lambda: client.status(job)["result"])
    assert best["stopped"] == "cancelled"
    with pytest.raises(BadInput, match="evaluations: it counts from the job's start"):
        client.resume(job, evaluations=best["nfev"])
    client.resume(job, evaluations=best["nfev"] + 1000)
    longer = cellswarm.run(ENDLESS | {"stop": {"evaluations": best["nfev"] + 1000}})
    assert essence(client.wait(job)["result"]) == essence(longer)
    with pytest.raises(BadInput, match="give a later one"):
        client.resume(job)
    client.delete(job)
    assert server.http.get(f"/jobs/{job['id']}").status_code == 404
    assert not (server.data / "jobs" / job["id"]).exists()


def test_a_long_job_gives_way_to_a_short_one_and_goes_on(server, client):
    long = server.under_way(server.submit(ENDLESS))
    assert client.wait(client.submit(SMALL))["state"] == "succeeded"
    server.under_way(long["id"], client.status(long)["progress"]["nfev"] + 1)
    client.cancel(long)
    best = eventually(lambda: client.status(long)["result"])
    states = [event["state"] for event in events_of(server.http.get(f"/jobs/{long['id']}/events"))]
    assert states == ["queued", "running", "queued", "running", "cancelled"]
    assert essence(best) == essence(cellswarm.run(ENDLESS | {"stop": {"evaluations": best["nfev"]}}))


def test_a_hung_evaluation_holds_up_neither_a_quick_job_nor_cancel(server, client):
    hung = client.submit(REGISTERED | {"objective": {"registered": "hang"}})
    eventually((server.folder / "hanging").exists)
    slow = [client.submit(REGISTERED | {"objective": {"registered": "bowl"}}) for _ in range(12)]
    full = server.http.post("/jobs", json=SMALL)
    assert (full.status_code, "Retry-After" in full.headers) == (429, True)
    assert "1 of this machine's 1 CPUs" in client.status(slow[0])["waiting"]
    assert {client.cancel(job)["state"] for job in slow} == {"cancelled"}
    assert client.wait(client.submit(SMALL))["state"] == "succeeded"
    assert client.status(hung)["state"] == "running"
    assert client.cancel(hung)["state"] == "cancelled"
    client.delete(hung)


@pytest.mark.parametrize(("name", "best"), [("bowl", 0.3), ("echo", -1)])
def test_a_registered_objective_runs_the_owners_code(client, name, best):
    status = client.wait(client.submit(REGISTERED | {"objective": {"registered": name}}))
    assert status["result"]["x"]["a"] == pytest.approx(best, abs=0.1)


def test_a_damaged_checkpoint_fails_its_own_job_only(server, client):
    job = client.wait(client.submit(SMALL))
    (server.data / "jobs" / job["id"] / "checkpoint.zip").write_bytes(b"PK torn")
    failed = client.wait(client.resume(job, evaluations=4000))
    assert (failed["state"], failed["result"]) == ("failed", job["result"])
    assert "damaged" in failed["error"]
    assert client.wait(client.submit(SMALL))["state"] == "succeeded"


def test_ask_and_tell_give_the_result_of_a_local_run(client):
    job = client.submit(EXTERNAL)
    tell_all(client, job)
    local = cellswarm.run(EXTERNAL | {"objective": {"formula": "abs(a - 0.3)"}})
    assert essence(client.status(job)["result"]) == essence(local)
    assert client.history(job)[-1]["fun"] == local.fun
    client.resume(job, evaluations=50)
    assert tell_all(client, job) == list(range(35, 50))


def test_told_residuals_give_standard_errors(client):
    job = client.submit(EXTERNAL | {"method": "auto", "stop": {"evaluations": 30}})
    while trials := client.ask(job):
        client.tell(job, [{"id": trial["id"], "residuals": [trial["x"]["a"], trial["x"]["a"] - 1]} for trial in trials])
    result = client.status(job)["result"]
    assert result["fun"] == pytest.approx(0.5) and result["details"]["standard_errors"] == pytest.approx({"a": 0.5})


def test_a_trial_is_handed_out_until_it_is_told_and_its_first_value_stands(client):
    job = client.submit(EXTERNAL)
    trials = client.ask(job)
    assert client.ask(job) == trials
    assert client.ask(job, 2) + client.ask(job, 2) == trials[:4]
    assert client.tell(job, [{"id": 0, "fun": 5}, {"id": 1, "fun": None, "message": "no power"}])["accepted"] == 2
    assert client.tell(job, [{"id": 0, "fun": 5}])["accepted"] == 0
    with pytest.raises(BadInput, match="trial 0 was told otherwise before, as 5.0"):
        client.tell(job, [{"id": 0, "fun": -5}])
    with pytest.raises(BadInput, match="trials.1.id: trial 10 has not been handed out"):
        client.tell(job, [{"id": 2, "fun": 0}, {"id": 10, "fun": 0}])
    assert sorted(trial["id"] for trial in client.ask(job, lease=600)) == list(range(2, 10))
    assert client.ask(job) == []
    result = client.cancel(job)["result"]
    assert (result["fun"], result["failures"]) == (5, {"reported": 1})
    assert result["failure_samples"][0]["message"] == "no power"
    with pytest.raises(BadInput, match="cancelled"):
        client.tell(job, [{"id": 2, "fun": 0}])
    assert client.ask(client.resume(job)) == trials[2:]


def test_told_constraints_decide_what_is_feasible(client):
    job = client.submit(EXTERNAL)
    while trials := client.ask(job):
        client.tell(job, [t | {"fun": t["x"]["a"], "constraints": {"floor": 0.5 - t["x"]["a"]}} for t in trials])
    result = client.status(job)["result"]
    assert result["slack"]["floor"] == result["x"]["a"] - 0.5 >= 0


def test_only_an_external_job_has_trials(client):
    with pytest.raises(BadInput, match="external = true"):
        client.ask(client.submit(SMALL))


def test_metrics_and_log_tell_of_jobs(server, client):
    job = client.wait(client.submit(SMALL))
    metrics = server.http.get("/metrics").text
    assert f'cellswarm_jobs{{state="succeeded"}} {len(list(client.jobs("succeeded")))}.0' in metrics
    assert 'cellswarm_request_seconds_count{route="submit",status="202"}' in metrics
    entries = [json.loads(line) for line in server.log().splitlines()]
    events = [entry["event"] for entry in entries if entry.get("job") == job["id"]]
    assert events == ["job accepted", "job running", "job succeeded"]


def test_submit_carries_a_jobs_data(remote, tmp_path):
    (tmp_path / "line.csv").write_bytes(b"\xef\xbb\xbft,y\r\n1,2\r\n2,4\r\n3,6.5\r\n")
    path = tmp_path / "line.toml"
    path.write_text(
        'seed = 1\nmethod = "ccla-ec"\nobjective = { fit = "y = k*t", data = "line.csv" }\nvariables.k = [0, 9]'
    )
    done = remote("submit", path, "--wait", "--json")
    assert done.returncode == 0
    assert essence(json.loads(done.stdout)) == essence(cellswarm.run(path))


def test_a_packed_instance_is_carried_as_text(server, client, tmp_path):
    (tmp_path / "tiny.cnf.gz").write_bytes(gzip.compress(b"p cnf 2 2\n1 0\n-2 0\n"))
    job = client.submit({"objective": {"instance": str(tmp_path / "tiny.cnf.gz")}, "method": "la-pso", "seed": 1})
    assert client.wait(job)["result"]["x"] == {"x": [1, 0]}


def test_the_commands_list_show_and_cancel(remote, client):
    job_id = client.submit(ENDLESS | {"name": "clear\x1b[2J"})["id"]
    listing = remote("jobs").stdout
    assert job_id in listing.splitlines()[1]
    assert "clear [2J" in listing
    assert json.loads(remote("cancel", job_id, "--json").stdout)["state"] == "cancelled"
    assert remote("status", job_id, "--wait").returncode == 1
    unknown = remote("status", "nope")
    assert (unknown.returncode, unknown.stderr) == (2, "Error: there is no job 'nope'\n")


def test_the_commands_mark_an_infeasible_value_and_let_no_text_steer_the_terminal(remote, client):
    title = "\x1b]0;title\x07"  # piped, click removes only the sequences that begin with ESC [
    variables = {"a": [-1, 1], f"b{title}": {"choices": [title]}}
    job = client.submit(EXTERNAL | {"variables": variables, "constraints": ["a >= 2"]})
    first, second = (trial["id"] for trial in client.ask(job, 2))
    told = {"id": first, "fun": 7, "outputs": {"mesh": title}}, {"id": second, "fun": None, "message": f"{title}\nwhy"}
    client.tell(job, list(told))
    assert "7 (infeasible)" in remote("status", job["id"]).stdout
    client.cancel(job)
    shown = remote("status", job["id"])
    assert "]0;title" in shown.stdout and "\nwhy" in shown.stderr
    assert not {"\x1b", "\x07"} & set(shown.stdout + shown.stderr)


def test_neither_client_nor_server_loads_numba():
    code = "import sys, cellswarm, service.server; cellswarm.Client; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_schemathesis_finds_no_server_error(server, client, tmp_path):
    """It is given real jobs: for a stream one that has ended, and for DELETE one of its own."""
    running, ended, spare = client.submit(EXTERNAL), *(client.wait(client.submit(SMALL)) for _ in range(2))
    (tmp_path / "schemathesis.toml").write_text(f"""
        parameters."path.id" = "{running["id"]}"
        operations = [
            {{ include-path-regex = "/events$", parameters."path.id" = "{ended["id"]}" }},
            {{ include-method = "DELETE", parameters."path.id" = "{spare["id"]}" }},
        ]
    """)
    options = "--checks=not_a_server_error", "--max-examples=10", "--seed=1", "--phases=examples,fuzzing"
    command = "schemathesis", "run", f"{server.url}/openapi.json", f"--header=Authorization: Bearer {server.token}"
    done = subprocess.run([*command, *options, "--request-timeout=120"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_clients_that_hang_up_leave_nothing_in_the_log(server, client):
    job, before = client.submit(EXTERNAL)["id"], len(server.log())
    for request in "POST /jobs", f"POST /jobs/{job}/tell", f"GET /jobs/{job}/events", f"GET /jobs/{job}?wait=0.1":
        head = f"{request} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {server.token}\r\n"
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(f"{head}Content-Length: 99\r\n\r\n{{".encode())
            client.status(job)  # by its answer, the server has read the request before it
    client.cancel(job)
    assert [json.loads(line)["event"] for line in server.log()[before:].splitlines()] == ["job cancelled"]
