"""A generation of next to no work on two shards, on two hosts between which each packet is delayed.

../shared/tools/several-hosts 2 python -m benchmarks.network     Needs root, vde-switch and vde-wirefilter
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from benchmarks.common import table
from benchmarks.scaling import METHODS, job_of, watched
from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster, sharded
from cellswarm.engine.on_ray.shard_actor import ShardActor

DELAYS_MS = 0.0, 2.0  # wirefilter does not keep to a delay of a fraction of a millisecond
GENERATIONS, STRETCH = 2000, 10
LINK = "host3"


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


@contextmanager
def delayed(milliseconds: float) -> Iterator[None]:
    """The link of one host passes through wirefilter, which delays each direction by that much."""
    with ExitStack() as stack:

        def start(*command: str) -> None:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            time.sleep(2)

        hub = stack.enter_context(tempfile.TemporaryDirectory()) + "/hub"
        ip("link add detour up type bridge")
        stack.callback(ip, "link delete detour")
        for tap, bridge in ("near", "detour"), ("far", "lan"):
            ip(f"tuntap add {tap} mode tap")
            ip(f"link set {tap} master {bridge} up")
            stack.callback(ip, f"link delete {tap}")
        start("vde_switch", "--hub", "--tap", "near", "--sock", hub)
        start("wirefilter", "-v", f"{hub}:tap://far", "-d", str(milliseconds))
        ip(f"link set {LINK} master detour")
        stack.callback(ip, f"link set {LINK} master lan")
        yield


def measure(kind: str) -> list[float]:
    times = []

    def collect(driver: Driver) -> None:
        if driver.run.stopped():
            blocks: Any = driver.run.search
            assert blocks.direct and len({place["host"] for place in driver.places()}) == 2
            times.extend(blocks._group.gather(blocks._group.call(0, "microseconds")))

    watched(job_of(kind, 8, GENERATIONS, 2), collect)
    return np.percentile(times, [10, 50]).tolist()


def rows() -> Iterator[tuple[object, ...]]:
    for delay in DELAYS_MS:
        with ExitStack() as stack:
            if delay:
                stack.enter_context(delayed(delay))
            for kind in METHODS:
                yield kind, delay, *measure(kind)


if __name__ == "__main__":
    import ray

    cluster.connect()
    ray.get(ray.util.placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD").ready())  # leaves a CPU on each host
    sharded.ShardActor = TimedShard
    table(["Method", "Added delay, ms", "A generation, µs: tenth percentile", "Median"], rows())
