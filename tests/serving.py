"""A real `cellswarm serve` process, for tests and benchmarks."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

TOKEN = "token-for-tests"
ENDED = ("succeeded", "failed", "cancelled")
SMALL = {"objective": {"benchmark": "sphere"}, "method": "ccla-ec", "seed": 1, "stop": {"evaluations": 2000}}
ENDLESS = SMALL | {"objective": {"benchmark": "rastrigin", "dimensions": 200}, "stop": {"evaluations": 10**12}}
EXTERNAL = {
    "objective": {"external": True},
    "variables": {"a": [-1, 1]},
    "method": {"name": "ccla-ec", "cells": 10},
    "seed": 1,
    "stop": {"evaluations": 35},
}


def essence(result):
    """What job and seed fix, of a result or its JSON."""
    return {name: result[name] for name in ("x", "fun", "nfev", "nit", "failures", "seed")}


def tell_all(client, job):
    """Evaluate an EXTERNAL job to its end, and return the ids of the trials."""
    ids = []
    while trials := client.ask(job, 3):
        client.tell(job, [{"id": trial["id"], "fun": abs(trial["x"]["a"] - 0.3)} for trial in trials])
        ids += [trial["id"] for trial in trials]
    return ids


def eventually(condition, seconds=120):
    """The first true value of a condition."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server:
    """`with Server(folder, *options) as server`. Its data is in folder/data, and its log in folder/log."""

    def __init__(self, folder, *options, token=TOKEN, environment=None):
        self.folder, self.options, self.token, self.port = Path(folder), options, token, 0
        self.data = self.folder / "data"
        self.environment = os.environ | {"CELLSWARM_TOKEN": token or ""} | (environment or {})

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """A second start takes the same port."""
        command = [Path(sys.executable).with_name("cellswarm"), "serve", "--port", self.port, "--data", self.data]
        command = [str(word) for word in (*command, *self.options)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=self.environment, text=True
            )
        self.greeting = "".join(self.process.stdout.readline() for _ in range(4))
        assert self.greeting, self.log()
        self.url, port = re.search(r"(http://[\d.]+:(\d+))", self.greeting).groups()
        self.port, self.token = int(port), self.token or (self.data / "token").read_text()
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=120)

    def stop(self):
        self.process.terminate()
        return self._ended()

    def kill(self):
        self.process.kill()
        self._ended()

    def _ended(self):
        self.http.close()
        status = self.process.wait(120)
        self.process.stdout.close()
        return status

    def log(self):
        return (self.folder / "log").read_text()

    def descendants(self, word=""):
        """The living processes below the server that have this word in their command line."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            try:
                if process.status() != psutil.STATUS_ZOMBIE and word in " ".join(process.cmdline()):
                    found.append(process)
            except psutil.NoSuchProcess:
                continue
        return found

    def submit(self, job):
        """The id of the accepted job."""
        response = self.http.post("/jobs", json=job)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def status(self, job_id):
        return self.http.get(f"/jobs/{job_id}").raise_for_status().json()

    def wait(self, job_id):
        """The status of the job, once it has ended."""
        return eventually(lambda: (status := self.status(job_id))["state"] in ENDED and status, 240)

    def under_way(self, job_id, nfev=1):
        """Wait until the job has made that many evaluations."""

        def reached():
            status = self.status(job_id)
            assert status["state"] != "failed", status["error"]
            return status["progress"]["nfev"] >= nfev and status

        return eventually(reached)
