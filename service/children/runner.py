"""Runs one job at a time, from its checkpoint, until it ends or is told to halt."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from cellswarm.engine import outcome
from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import MemoryLimit, WorkerLost, limit_memory
from cellswarm.errors import BadInput, RunError
from cellswarm.job import read_job
from cellswarm.objectives.base import Called
from service.children.preparing import prepare_served, standing_with
from service.config import JOB_FILE, Config
from service.limits import over_memory
from service.limits.disk import DiskWatch
from service.messages import Began, NeedsRay, Report, Standing

_REPORT_SECONDS = 0.1
_HISTORY_SECONDS = 0.5
_SLOW_SECONDS = 0.02  # per evaluation
_UNTIMED = 64  # results of the first generation that are too few to show the pace


class Runner:
    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.config, self._send = config, send
        self._tickets: SimpleQueue[dict[str, str] | RunError] = SimpleQueue()
        self._driver: Driver | None = None
        self._disk: DiskWatch
        self._nfev: int
        self._reported: float
        self._published: float
        self.begin()
        signal.signal(signal.SIGINT, lambda *_: None)  # `halt` may come just after a run has ended
        limit_memory(MemoryLimit(config.max_memory, over_memory(config.max_memory)))
        # Either way, only a run that needs Ray joins it.
        if config.address:
            os.environ["RAY_ADDRESS"] = config.address
        else:
            cluster.borrow(self._ask_for_ticket)

    def run(self, folder: Path, shards: int | None) -> Standing:
        run = prepare_served(read_job(folder / JOB_FILE).model_copy(update={"shards": shards}), self.config)
        self._send(Began(None if run.problem.job.objective.runs_users_code else run.stop.seconds))
        self._disk = DiskWatch(folder, self.config.max_disk)
        self._driver = driver = Driver(run, out=folder, watch=self._watch, report=self._report, served=True)
        try:
            driver.cpus = self._cpus
            if self._halt:
                driver.halt(self._halt)
            standing = standing_with(driver.execute(), driver.progress())
            return standing if standing.finished else standing._replace(error=self._disk.excess)
        except (BadInput, RunError) as error:
            result, error.result = error.result, None
            if result and result.nfev and not driver.shards and not isinstance(error, WorkerLost):
                return standing_with(result, driver.progress())._replace(error=str(error))
            raise  # where Ray may be at fault, the server decides whether the job goes on
        finally:
            self._driver = None

    def _watch(self, driver: Driver) -> None:
        if self._giving_way:
            driver.halt("interrupted")

    def _report(self, driver: Driver) -> None:
        """A run of slow evaluations reports each: the next chance may be an hour away."""
        if self._disk.is_over():
            driver.halt("interrupted")
        now, tally, told = time.monotonic(), driver.run.tally, driver.queue.told()
        is_slow = tally.seconds > _SLOW_SECONDS * told or (not tally.nit and told < _UNTIMED)
        if now - self._reported < _REPORT_SECONDS and not is_slow:
            return
        progress = driver.progress()
        if progress.nfev == self._nfev and now - self._reported < _HISTORY_SECONDS:
            return
        self._send(Report(progress, driver.shards))
        if driver.folder and progress.nfev != self._nfev and (is_slow or now - self._published > _HISTORY_SECONDS):
            driver.folder.keep_history(outcome.history(driver.run, driver.queue.standing()))
            self._published = now
        self._reported, self._nfev = now, progress.nfev

    def _ask_for_ticket(self) -> dict[str, str]:
        self._send(NeedsRay())
        ticket = self._tickets.get()
        if isinstance(ticket, RunError):
            raise ticket
        return ticket

    # The server urges the methods below, so they run beside `run`.

    def begin(self) -> None:
        """Forget the last turn."""
        self._halt: str | None = None
        self._giving_way, self._cpus, self._nfev = False, 1, 0
        self._reported = self._published = -math.inf

    def take_ticket(self, ticket: dict[str, str] | RunError) -> None:
        self._tickets.put(ticket)

    def offer(self, cpus: int) -> None:
        self._cpus = cpus
        if driver := self._driver:
            driver.cpus = cpus

    def give_way(self) -> None:
        """Halt without breaking off an evaluation. On shards, that waits for the generation's end."""
        self._giving_way = True
        driver = self._driver
        if driver and driver.run.search and not driver.shards and isinstance(driver.run.problem.objective, Called):
            driver.halt("interrupted")

    def halt(self, reason: str) -> None:
        """Halt now, breaking off an evaluation."""
        first, self._halt = not self._halt, reason
        if driver := self._driver:
            driver.halt(reason)
            if first and isinstance(driver.run.problem.objective, Called):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


ROLE = Runner
