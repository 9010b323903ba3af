"""A server on loopback under load, and its ask and tell beside Optuna on SQLite."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import psutil

from benchmarks.common import table
from cellswarm import Client
from service.store import Outline, Store
from tests.serving import Server

SMALL = {
    "objective": {"formula": "(a - 0.3)**2 + 100*(b - a**2)**2"},
    "variables": {"a": [-2, 2], "b": [-2, 2]},
    "method": "adaptive-cla-ec",
    "stop": {"evaluations": 1000},
}
ENDLESS = {"objective": {"benchmark": "rastrigin", "dimensions": 100}, "method": "ccla-ec", "stop": {"seconds": 600}}
JOBS, CLIENTS, STORED, TRIALS, DIMENSIONS = 1000, 20, 100_000, 300, 5
Rows = Iterator[tuple[str, str]]


def _milliseconds(call: Callable[[], object], repeats: int) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - began))
    return "median {:.1f} ms, 99th percentile {:.1f} ms".format(*np.percentile(times, [50, 99]))


def _megabytes(server: Server) -> str:
    runners = server.descendants("service.children runner")
    own, largest = psutil.Process(server.process.pid).memory_info().rss, max(r.memory_info().rss for r in runners)
    return f"server {own / 1e6:.0f} MB, largest runner {largest / 1e6:.0f} MB"


def _many_jobs(server: Server, count: int) -> int:
    """How many succeed. Each client submits all of its jobs, and then waits for them."""

    def one_client(_: int) -> int:
        with Client(server.url, server.token) as client:
            accepted = [client.submit(SMALL) for _ in range(count // CLIENTS)]
            return sum(client.wait(job)["state"] == "succeeded" for job in accepted)

    with ThreadPoolExecutor(CLIENTS) as clients:
        return sum(clients.map(one_client, range(CLIENTS)))


def _load(server: Server, client: Client) -> Rows:
    _many_jobs(server, 3 * CLIENTS)
    yield "A small job, from POST to result", _milliseconds(lambda: client.wait(client.submit(SMALL)), 100)
    client.wait(client.submit(auto := SMALL | {"method": "auto"}))
    yield "The same with auto", _milliseconds(lambda: client.wait(client.submit(auto)), 20)
    yield "Memory before", _megabytes(server)
    began = time.perf_counter()
    succeeded = _many_jobs(server, JOBS)
    yield (
        f"{JOBS:,} small jobs from {CLIENTS} clients",
        f"{succeeded:,} succeeded in {time.perf_counter() - began:.1f} s",
    )
    yield "Memory after", _megabytes(server)
    endless = [server.submit(ENDLESS | {"shards": 0}) for _ in range(psutil.cpu_count())]
    for job in endless:
        server.under_way(job)
    yield "Polling while every core computes", _milliseconds(lambda: client.status(endless[0]), 2000)
    yield "A small job while every core computes", _milliseconds(lambda: client.wait(client.submit(SMALL)), 10)
    for job in endless:
        client.cancel(job)


def _listing(folder: Path) -> Rows:
    (folder / "data").mkdir(parents=True)
    store = Store(folder / "data" / "jobs.sqlite")
    for number in range(STORED):
        store.add(f"{number:016x}", Outline(None, "formula", "auto", None), None, None)
        store.set_state(f"{number:016x}", "succeeded" if number % 1000 else "failed")
    store.close()
    with Server(folder) as server:
        server.wait(server.submit(SMALL))
        for which, query in ("the newest", ""), ("the oldest", "cursor=51"), ("a rare state", "state=failed"):
            seconds = _milliseconds(lambda query=query: server.http.get(f"/jobs?{query}").raise_for_status(), 100)
            yield f"A page of 50 among {STORED:,} jobs: {which}", seconds


def _sphere(values: Any) -> float:
    return float(sum((value - 0.3) ** 2 for value in values))


def _our_trials_per_second(client: Client, count: int | None) -> float:
    variables = {"x": {"low": -1, "high": 1, "size": DIMENSIONS}}
    began = time.perf_counter()
    job = client.submit({"objective": {"external": True}, "variables": variables, "stop": {"evaluations": TRIALS}})
    while trials := client.ask(job, count):
        client.tell(job, [{"id": trial["id"], "fun": _sphere(trial["x"]["x"])} for trial in trials])
    return float(client.status(job)["result"]["nfev"] / (time.perf_counter() - began))


def _optuna_trials_per_second(sampler: optuna.samplers.BaseSampler, path: Path) -> float:
    study = optuna.create_study(storage=f"sqlite:///{path}", sampler=sampler)
    began = time.perf_counter()
    for _ in range(TRIALS):
        trial = study.ask()
        study.tell(trial, _sphere(trial.suggest_float(f"x{index}", -1, 1) for index in range(DIMENSIONS)))
    return TRIALS / (time.perf_counter() - began)


def _ask_and_tell(client: Client, folder: Path) -> Iterator[tuple[str, float, float, float, float]]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    default = _optuna_trials_per_second(optuna.samplers.TPESampler(seed=1), folder / "tpe.db")
    fastest = _optuna_trials_per_second(optuna.samplers.RandomSampler(seed=1), folder / "random.db")
    _our_trials_per_second(client, None)
    for way, count in ("One trial per request", 1), ("A generation per request", None):
        ours = _our_trials_per_second(client, count)
        yield way, ours, default, fastest, ours / max(default, fastest)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Server(folder) as server, Client(server.url, server.token) as client:
            table(["Load", "Measured"], _load(server, client))
            header = ["Trials per second", "cellswarm (auto)", "Optuna (TPE)", "Optuna (random)", "Ratio to the faster"]
            table(header, _ask_and_tell(client, folder))
        table(["Listing", "Measured"], _listing(folder / "stored"))


if __name__ == "__main__":
    main()
