"""The exchange between two hosts whose link delays each packet, and a projection from it to many cores.

../shared/tools/several-hosts 2 python -m benchmarks.network     Needs root, and two idle cores
"""

import math
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import table
from benchmarks.scaling import METHODS, job_of, watched
from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster, sharded
from cellswarm.engine.on_ray.shard_actor import ShardActor

DELAYS_MS = 0.0, 0.2, 2.0  # in each direction
GENERATIONS, STRETCH = 3000, 10
HOST, LINK, CLOSED_PORT = "10.77.0.3", "host3", 9
EXCHANGE_SHARE = 0.05  # of a generation, in the projection


class Exchange(NamedTuple):
    """Milliseconds, on two shards that have next to no work."""

    kind: str
    delay: float
    round_trip: float
    quick_generation: float  # the tenth percentile
    generation: float  # the median


class TimedShard(ShardActor):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.marks: list[float] = []

    def step(self, *arguments: Any) -> bytes:
        self.marks.append(time.perf_counter())
        return super().step(*arguments)

    def microseconds(self) -> list[float]:
        """Per generation, over each stretch of generations."""
        return (1e6 * np.diff(self.marks[::STRETCH]) / STRETCH).tolist()


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def on_host(*command: str) -> list[str]:
    """The same command, in the network of HOST."""
    holder = Path(os.environ["HOSTS"], LINK.removeprefix("host")).read_text().strip()
    return ["nsenter", "--net", "--target", holder, *command]


def round_trips_ms() -> list[float]:
    """The times until HOST's kernel refuses a connection."""
    times = []
    for _ in range(300):
        with socket.socket() as caller:
            began = time.perf_counter()
            caller.connect_ex((HOST, CLOSED_PORT))
            times.append(1000 * (time.perf_counter() - began))
    return times


@contextmanager
def relayed(milliseconds: float) -> Iterator[None]:
    """HOST's link passes through a relay, which holds each frame for that long."""
    with ExitStack() as stack:
        ip("link add detour up type bridge")
        stack.callback(ip, "link delete detour")
        for tap, bridge in ("near", "detour"), ("far", "lan"):
            ip(f"tuntap add {tap} mode tap")
            ip(f"link set {tap} master {bridge} up")
            stack.callback(ip, f"link delete {tap}")
        command = sys.executable, "-m", "benchmarks.relay", "near", "far", str(milliseconds / 1000)
        relay = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(relay.kill)
        if not (relay.stdout and relay.stdout.readline()):
            raise RuntimeError("the relay did not start")
        ip(f"link set {LINK} master detour")
        stack.callback(ip, f"link set {LINK} master lan")
        yield


@contextmanager
def delayed(milliseconds: float) -> Iterator[None]:
    """The relay's own time counts as a part of the delay. It is taken from the quickest trip, which nothing held up."""
    direct = min(round_trips_ms())
    with relayed(milliseconds):
        own_time = (min(round_trips_ms()) - direct) / 2 - milliseconds
    with relayed(max(0.0, milliseconds - own_time)):
        yield


def generation_ms(kind: str) -> list[float]:
    times = []

    def collect(driver: Driver) -> None:
        if driver.run.stopped():
            blocks: Any = driver.run.search
            assert blocks.direct and len({place["host"] for place in driver.places()}) == 2
            times.extend(blocks._group.gather(blocks._group.call(0, "microseconds")))

    watched(job_of(kind, 8, GENERATIONS, 2), collect)
    return (np.percentile(times, [10, 50]) / 1000).tolist()


def exchanges() -> Iterator[Exchange]:
    for delay in DELAYS_MS:
        with ExitStack() as stack:
            if delay:
                stack.enter_context(delayed(delay))
            for kind in METHODS:
                yield Exchange(kind, delay, median(round_trips_ms()), *generation_ms(kind))


def projection(measured: list[Exchange]) -> Iterator[tuple[object, ...]]:
    """A ring's exchange is one hop. A swarm's goes up a tree and down again, which on two shards is two hops."""
    for kind in METHODS:
        delayed_links = [exchange for exchange in measured if exchange.kind == kind and exchange.delay]
        for cores in (16, 100, 1000):
            levels = 1 if kind.startswith("ring") else math.ceil(math.log2(cores))
            times = [levels * exchange.generation for exchange in delayed_links]
            yield kind, cores, *times, *(cores * ms * (1 / EXCHANGE_SHARE - 1) / 1000 for ms in times)


def leave_a_cpu_on_each_host() -> None:
    """Two shards then span both hosts."""
    import ray

    cluster.connect()
    ray.get(ray.util.placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD").ready())


if __name__ == "__main__":
    leave_a_cpu_on_each_host()
    sharded.ShardActor = TimedShard
    measured = sorted(exchanges())
    table(["Method", "Added delay, ms", "Round trip, ms", "A generation, ms: tenth percentile", "Median"], measured)
    print("\nA projection from these figures, not a measurement.")
    near, far = (f"at {delay:g} ms" for delay in DELAYS_MS[1:])
    header = ["Method", "Cores", f"Exchange {near}, ms", far, f"Work per generation {near}, s", far]
    table(header, projection(measured))
