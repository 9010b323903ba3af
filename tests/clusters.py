"""What the tests of Ray, checkpoints and deployment share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.native.kernel_cache import CACHE

RING = {
    "objective": {"benchmark": "rosenbrock", "dimensions": 6},
    "method": {"name": "ccla-ec", "cells": 23, "radius": 2},
    "seed": 3,
    "stop": {"generations": 40},
}
SWARM = RING | {"objective": {"benchmark": "onemax", "dimensions": 300}, "method": {"name": "la-pso", "particles": 23}}


def answer(result):
    """All of a result that must not depend on where it ran. It may be given as parsed JSON."""
    plain = result if isinstance(result, dict) else json.loads(result.model_dump_json())
    return {name: value for name, value in plain.items() if name not in ("shards", "seconds", "busy", "notes")}


def driver_of(job, folder=None, **options):
    return Driver(prepare(Job.parse(job), folder), **options)


def at_generation(generation, action):
    """Options for a Driver that call `action(driver)` once, when that generation has ended."""
    pending = [action]

    def watch(driver):
        if pending and driver.run.tally.nit == generation:
            pending.pop()(driver)

    return {"watch": watch, "every_generation": True}


class Stages:
    """Runs a job through stages. Each is a number of shards to wait for, and what to do once new actors run on them."""

    def __init__(self, *stages):
        self._stages, self._seen = stages, []

    def run(self, job, **options):
        """The run is cancelled at its last stage. Beside its answer stands that of one cancelled in this process."""
        job = job | {"stop": {"generations": 5000}}
        self.driver = driver_of(job, watch=self._watch, every_generation=True, **options)
        result = self.driver.execute()
        cancel = at_generation(result.nit, lambda driver: driver.halt("cancelled"))
        expected = answer(driver_of(job | {"shards": 0}, **cancel).execute())
        return {"stages": self._seen, "answer": answer(result), "expected": expected}

    def _watch(self, driver):
        places = sorted(driver.places(), key=lambda place: place["host"])
        shards, action = self._stages[len(self._seen)]
        if len(places) != shards or places in self._seen or driver.run.tally.nit < 5:
            time.sleep(0.05)
            return
        self._seen.append(places)
        if action:
            action()
        else:
            driver.halt("cancelled")


def confined(home):
    """An environment in which even a plain `ray.init` stays on loopback, and writes its token to `home`."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    return os.environ | quiet | {"HOME": str(home), "CELLSWARM_CACHE": str(CACHE)}


def observe(scenario, home, *arguments, wrapper=(), seconds=280):
    """Run a script of tests/scenarios in a process of its own, and return the JSON of its last line."""
    command = [*wrapper, sys.executable, "-m", f"scenarios.{scenario}", *arguments]
    environment = confined(home) | {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).resolve().parents[:2]))}
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, timeout=seconds)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])
