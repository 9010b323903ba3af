"""What a caller sees of a run while it lasts: the callback, and the first exception."""

import inspect
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from cellswarm.api.statement import Statement
from cellswarm.calling.answers import shown
from cellswarm.engine import outcome
from cellswarm.engine.driver import Driver
from cellswarm.errors import BadInput
from cellswarm.result import Result

log = logging.getLogger("cellswarm")


class Watch:
    def __init__(self, statement: Statement, callback: Callable[..., Any] | None) -> None:
        self._statement, self._shown = statement, False
        self._callback = None if callback is None else _adapted(callback)
        self.calls_back = callback is not None

    def __call__(self, driver: Driver) -> None:
        tally = driver.run.tally
        if tally.samples and not self._shown and any(sample["message"] for sample in tally.samples):
            self.show_first_failure(self._statement.in_form(driver.result()))
        if self._callback and tally.found:
            try:
                verdict = self._callback(self._statement.in_form(driver.result()), driver)
            except StopIteration:
                verdict = True
            if verdict is True or verdict is np.True_:
                driver.halt("callback")

    def show_first_failure(self, result: Result) -> None:
        first = next((sample for sample in result.failure_samples if sample.message), None)
        if first and not self._shown:
            self._shown = True
            text = "The function failed at x = %s. Failures rank last, and are counted in result.failures.\n%s"
            log.warning(text, shown(first.x), first.message.rstrip())


def _adapted(callback: Callable[..., Any]) -> Callable[[Result, Driver], Any]:
    """As in SciPy, the callback's parameters say what it is given."""
    if not callable(callback):
        raise BadInput(f"expected a function, but got {shown(callback)}", "callback")
    try:
        parameters = inspect.signature(callback).parameters
    except ValueError:  # some built-in functions have no signature
        return lambda result, driver: callback(result)
    names = list(parameters)
    if "intermediate_result" in names:
        return lambda result, driver: callback(intermediate_result=result)
    if not names:
        raise BadInput("it must take one argument, the result so far", "callback")
    required = [p for p in parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(required) == 2:
        return lambda result, driver: callback(result.x, outcome.progress(driver.run).fraction)
    return lambda result, driver: callback(result.x if names[0] in ("x", "xk") else result)
