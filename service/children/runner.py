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
from cellswarm.errors import RunError
from cellswarm.job import read_job
from cellswarm.objectives.base import Called
from service.children.preparing import prepare_served, publish_history, standing_with
from service.config import JOB_FILE, Config
from service.messages import NeedsRay, Report, Standing

_REPORT_SECONDS = 0.1
_HISTORY_SECONDS = 0.5


class Runner:
    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.config, self._send = config, send
        self._tickets: SimpleQueue[dict[str, str] | RunError] = SimpleQueue()
        self._driver: Driver | None = None
        self._reported: float
        self._published: float
        self.begin()
        signal.signal(signal.SIGINT, lambda *_: None)  # `halt` may come just after a run has ended
        # Either way, only a run that needs Ray joins it.
        if config.address:
            os.environ["RAY_ADDRESS"] = config.address
        else:
            cluster.borrow(self._ask_for_ticket)

    def run(self, folder: Path, shards: int | None) -> Standing:
        run = prepare_served(read_job(folder / JOB_FILE).model_copy(update={"shards": shards}), self.config)
        self._driver = driver = Driver(run, out=folder, watch=self._watch)
        try:
            driver.cpus = self._cpus
            if self._halt:
                driver.halt(self._halt)
            return standing_with(driver.execute(), run)
        finally:
            self._driver = None

    def _watch(self, driver: Driver) -> None:
        now, run = time.monotonic(), driver.run
        if self._giving_way:
            driver.halt("interrupted")
        if now - self._published > _HISTORY_SECONDS and driver.out:
            publish_history(run, driver.out)
            self._published = now
        if now - self._reported > _REPORT_SECONDS:
            self._send(Report(outcome.progress(run), driver.shards))
            self._reported = now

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
        self._giving_way, self._cpus = False, 1
        self._reported = self._published = -math.inf

    def take_ticket(self, ticket: dict[str, str] | RunError) -> None:
        self._tickets.put(ticket)

    def offer(self, cpus: int) -> None:
        self._cpus = cpus
        if driver := self._driver:
            driver.cpus = cpus

    def give_way(self) -> None:
        """Halt where no evaluation is under way: between two in this process, or else at a generation's end."""
        self._giving_way = True
        driver = self._driver
        if driver and driver.run.begun and not driver.shards and isinstance(driver.run.problem.objective, Called):
            driver.halt("interrupted")

    def halt(self, reason: str) -> None:
        """Halt now, breaking off an evaluation."""
        first, self._halt = not self._halt, reason
        if driver := self._driver:
            driver.halt(reason)
            if first and isinstance(driver.run.problem.objective, Called):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


ROLE = Runner
