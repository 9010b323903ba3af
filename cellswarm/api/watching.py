"""What a caller sees of a run while it lasts: the callback, and the first exception."""

import logging
from collections.abc import Callable
from typing import Any

from cellswarm.api.callbacks import adapted
from cellswarm.api.statement import Statement
from cellswarm.calling.answers import shown
from cellswarm.engine.driver import Driver
from cellswarm.result import Result

log = logging.getLogger("cellswarm")


class Watch:
    def __init__(self, statement: Statement, callback: Callable[..., Any] | None) -> None:
        self._statement, self._shown = statement, False
        self._callback = None if callback is None else adapted(callback)
        self.calls_back = callback is not None

    def __call__(self, driver: Driver) -> None:
        tally = driver.run.tally
        if tally.samples and not self._shown and any(sample["message"] for sample in tally.samples):
            self.show_first_failure(self._statement.in_form(driver.result()))
        if self._callback and tally.found:
            result = self._statement.in_form(driver.result())
            if self._callback(result, driver.progress().fraction):
                driver.halt("callback")

    def show_first_failure(self, result: Result) -> None:
        first = next((sample for sample in result.failure_samples if sample.message), None)
        if first and not self._shown:
            self._shown = True
            text = "The function failed at x = %s. Failures rank last, and are counted in result.failures.\n%s"
            log.warning(text, shown(first.x), first.message.rstrip())
