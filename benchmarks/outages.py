"""How soon a run notices that a shard or its node is frozen or cut off, and how soon it uses that node again.

../shared/tools/several-hosts 2 python -m benchmarks.outages [noticing] [returning]     Needs root and Linux 6.15
"""

import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.common import table
from benchmarks.network import HOST, LINK, ip, leave_a_cpu_on_each_host, on_host
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.job import Job

CALM_SECONDS, LONGEST_SECONDS = 3, 200
CUT_SECONDS = 30  # TCP sends again after about 26 s and 52 s, so this is nearly the worst case
PROMPT_TCP = "sysctl", "--quiet", "net.ipv4.tcp_rto_max_ms=5000"
JOBS: dict[str, dict[str, Any]] = {
    "ring": {"objective": {"benchmark": "rastrigin", "dimensions": 100}, "shards": 2},
    "workers": {"objective": {"command": ["sh", "-c", "sleep 1; echo {a}"]}, "variables": {"a": [0, 1]}, "workers": 2},
}


class Losses(logging.Handler):
    """Counts the warnings in which a run says that it has lost a shard or a worker."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += "lost" in record.getMessage()


class EndlessRun:
    """It has a shard or a worker on each of the two hosts. The one on HOST suffers."""

    def __init__(self, job: dict[str, Any]) -> None:
        endless = job | {"method": "ccla-ec", "seed": 1, "stop": {"evaluations": 10**12}}
        self.driver = Driver(prepare(Job.parse(endless), Path.cwd()), report=self._note_pids)
        self.pids: dict[str, int] = {}
        """By host, as the run last reported them."""
        self.losses = Losses()
        logging.getLogger("cellswarm").addHandler(self.losses)

    def _note_pids(self, driver: Driver) -> None:
        self.pids = {place["host"]: place["pid"] for place in driver.places()}

    def victim(self) -> psutil.Process:
        seconds_until(lambda: len(self.pids) == 2)
        time.sleep(CALM_SECONDS)
        return psutil.Process(self.pids[HOST])

    def seconds_to_notice(self, outage: Callable[[psutil.Process], AbstractContextManager[None]]) -> float:
        victim, losses = self.victim(), self.losses.count
        with outage(victim):
            seconds = seconds_until(lambda: self.losses.count > losses)
        seconds_until(lambda: self.pids.get(HOST) != victim.pid)
        return seconds


@contextmanager
def running(job: dict[str, Any]) -> Iterator[EndlessRun]:
    run = EndlessRun(job)
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run.driver.execute)
        try:
            yield run
        finally:
            run.driver.halt("cancelled")
            outcome.result()


def seconds_until(condition: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not condition():
        if time.monotonic() > began + LONGEST_SECONDS:
            raise TimeoutError(f"waited in vain for {LONGEST_SECONDS} s")
        time.sleep(0.05)
    return time.monotonic() - began


def raylet_of(shard: psutil.Process) -> psutil.Process:
    return next(process for process in shard.parents() if process.name() == "raylet")


@contextmanager
def frozen(*processes: psutil.Process) -> Iterator[None]:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    yield
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def frozen_node(shard: psutil.Process) -> AbstractContextManager[None]:
    raylet = raylet_of(shard)
    return frozen(raylet, *raylet.children(recursive=True))


@contextmanager
def cut_off(_shard: psutil.Process) -> Iterator[None]:
    ip(f"link set {LINK} down")
    yield
    ip(f"link set {LINK} up")


def noticing() -> None:
    def row(name: str) -> tuple[object, ...]:
        with running(JOBS[name]) as run:
            return name, *map(run.seconds_to_notice, (frozen, frozen_node, cut_off))

    table(["Run", "A frozen shard, s", "A frozen node", "A node cut off"], map(row, JOBS))


def start_again(command: list[str]) -> None:
    """The new node ends with the hosts' namespaces."""
    quiet = subprocess.DEVNULL
    subprocess.Popen(on_host(*command), stdout=quiet, stderr=quiet)


def after_a_cut(run: EndlessRun) -> tuple[float, str]:
    """A node that Ray declares dead ends itself. It is then started again, as on the clusters of deploy/."""
    raylet = raylet_of(victim := run.victim())
    command = raylet.parent().cmdline()
    with cut_off(victim):
        time.sleep(CUT_SECONDS)
    seconds = seconds_until(lambda: HOST in run.pids or raylet.status() == psutil.STATUS_ZOMBIE)
    if HOST in run.pids:
        return seconds, "no"
    start_again(command)
    return seconds + seconds_until(lambda: HOST in run.pids), "yes"


def after_a_restart(run: EndlessRun) -> tuple[float, str]:
    raylet = raylet_of(run.victim())
    command = raylet.parent().cmdline()
    raylet.kill()
    seconds_until(lambda: HOST not in run.pids)
    start_again(command)
    return seconds_until(lambda: HOST in run.pids), "yes"


def returns(run: EndlessRun) -> Iterator[tuple[object, ...]]:
    yield f"Cut off for {CUT_SECONDS} s", *after_a_cut(run)
    for command in PROMPT_TCP, on_host(*PROMPT_TCP):  # it holds for new connections, and so for the next node
        subprocess.run(command, check=True)
    yield "Ended, and started again", *after_a_restart(run)
    yield f"Cut off for {CUT_SECONDS} s, with `{PROMPT_TCP[-1]}`", *after_a_cut(run)


def returning() -> None:
    with running(JOBS["workers"]) as run:
        table(["The node was", "In use after its return, s", "Ray was started again on it"], returns(run))


if __name__ == "__main__":
    leave_a_cpu_on_each_host()
    parts = {part.__name__: part for part in (noticing, returning)}
    for name in sys.argv[1:] or parts:
        parts[name]()
