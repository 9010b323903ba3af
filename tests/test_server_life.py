"""Servers that start, stop, die and start again."""

import resource
import sqlite3
import stat
from contextlib import closing

import psutil
import pytest
from processes import survivors
from serving import ENDLESS, EXTERNAL, SMALL, Server, essence, eventually, tell_all

import cellswarm
from benchmarks.faults import fault_run
from cellswarm import Client
from cellswarm.api.tokens import find_token


def test_after_kill_9_nothing_lives_on_and_nothing_is_lost(tmp_path):
    with Server(tmp_path, "--cpus", 2) as server, Client(server.url, server.token) as client:
        finished = client.wait(client.submit(SMALL, key="kept"))
        assert not server.descendants("raylet")
        external = client.submit(EXTERNAL)
        for count in 10, 4:
            told = [{"id": trial["id"], "fun": abs(trial["x"]["a"] - 0.3)} for trial in client.ask(external, count)]
            client.tell(external, told)
        sharded = server.under_way(server.submit(ENDLESS | {"shards": 2}))
        assert len(server.descendants("raylet/raylet")) >= 1
        client.cancel(sharded)
        crowd = SMALL | {"shards": 10_000, "method": {"name": "ccla-ec", "cells": 10_000}}
        assert server.http.post("/jobs", json=crowd).json()["field"] == "shards"
        running, queued = server.submit(ENDLESS), server.submit(SMALL)
        processes = server.descendants()
        server.kill()
        assert not survivors(processes, 120)

        server.start()
        assert client.submit(SMALL, key="kept") == finished
        assert essence(client.wait(queued)["result"]) == essence(finished["result"])
        assert client.status(sharded)["state"] == "cancelled"
        server.under_way(running)
        assert client.status(external)["progress"]["nfev"] == 14
        assert tell_all(client, external) == list(range(14, 35))
        local = cellswarm.run(EXTERNAL | {"objective": {"formula": "abs(a - 0.3)"}})
        assert essence(client.status(external)["result"]) == essence(local)


def test_a_runner_deep_in_c_code_ends_with_the_server(tmp_path):
    (tmp_path / "model.py").write_text(
        "import ctypes, pathlib\n"
        "def stall(point):\n"
        f"    pathlib.Path({str(tmp_path / 'stalled')!r}).touch()\n"
        "    ctypes.PyDLL(None).sleep(1000)  # holds the interpreter lock\n"
    )
    (tmp_path / "objectives.toml").write_text('stall = { python = "model.py:stall" }')
    with Server(tmp_path, "--objectives", tmp_path / "objectives.toml", "--cpus", 1) as server:
        server.submit(EXTERNAL | {"objective": {"registered": "stall"}})
        eventually((tmp_path / "stalled").exists)
        processes = server.descendants()
        server.kill()
        assert not survivors(processes, 120)


def test_sigterm_checkpoints_and_ends_open_streams(tmp_path):
    with Server(tmp_path) as server, Client(server.url, server.token) as client:
        job = server.under_way(server.submit(ENDLESS), 1000)
        processes = server.descendants()
        with server.http.stream("GET", f"/jobs/{job['id']}/events") as stream:
            server.process.terminate()
            assert '"state": "queued"' in stream.read().decode().strip().rpartition("\n\n")[2]
        assert server.process.wait() == 0
        assert not survivors(processes, 0)
        kept = cellswarm.resume(server.data / "jobs" / job["id"], evaluations=1)
        assert kept.nfev >= job["progress"]["nfev"]
        server.stop()
        server.start()
        assert client.status(job)["progress"]["nfev"] >= kept.nfev


def test_a_token_is_made_kept_private_and_found_by_local_clients(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("CELLSWARM_TOKEN", raising=False)
    with Server(tmp_path, token=None) as server:
        assert stat.S_IMODE((server.data / "token").stat().st_mode) == 0o600
        assert f"{server.url}/#token={server.token}" in server.greeting
        assert f'curl -H "Authorization: Bearer {server.token}" {server.url}/jobs' in server.greeting
        assert cli("jobs", "--json", "--url", server.url).stdout == "[]\n"
        assert find_token("another.example", server.port) is None
        assert server.token not in server.log()

        for options, words in [
            (("--data", server.data, "--port", 0), "another server is using the data folder"),
            (("--data", tmp_path / "other", "--port", server.port), "cannot listen on"),
        ]:
            second = cli("serve", *options)
            assert (second.returncode, words in second.stderr) == (2, True)
    down = cli("jobs", "--url", server.url)
    assert (down.returncode, "cannot reach" in down.stderr) == (1, True)


def test_a_store_from_a_newer_version_is_left_alone(tmp_path, cli):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "jobs.sqlite").read_bytes()
    refused = cli("serve", "--data", tmp_path, "--port", 0)
    assert (refused.returncode, "has format 99" in refused.stderr) == (1, True)
    assert (tmp_path / "jobs.sqlite").read_bytes() == before


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits the size of another process's files")
def test_a_disk_that_takes_no_more_gives_clear_errors_and_spoils_nothing(tmp_path):
    def limit_files(processes, size):
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Server(tmp_path, "--cpus", 1) as server, Client(server.url, server.token) as client:
        done = client.wait(client.submit(SMALL))
        itself, runners = [psutil.Process(server.process.pid)], server.descendants("service.children runner")
        limit_files(itself, 10_000)
        refused = server.http.post("/jobs", json=SMALL)
        assert (refused.status_code, "cannot write" in refused.text) == (503, True)
        assert [job["id"] for job in client.jobs()] == [done["id"]]
        limit_files(itself, resource.RLIM_INFINITY)

        limit_files(runners, 10_000)
        failed = client.wait(client.submit(SMALL))
        assert (failed["state"], "cannot write" in failed["error"]) == ("failed", True)
        limit_files(runners, resource.RLIM_INFINITY)
        assert essence(client.wait(client.resume(failed))["result"]) == essence(done["result"])


def test_a_short_fault_run(tmp_path):
    found = fault_run(
        tmp_path, ["server", "runner", "actor"], ["slow function on 2 shards", "slow function", "ring on 2 shards"]
    )
    assert (found.wrong, found.misrecorded) == ([], 0)
    assert found.slow_evaluations
    assert max(found.repeats.values(), default=0) <= 4  # two workers, each with one under way and one on its way back
