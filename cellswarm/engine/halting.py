"""Ending a run early and in good order: on request, on Ctrl-C or on SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Halted(Exception):
    """The run was asked to end while it waited for its shards."""


class Halt:
    """Call it to ask whether the run should end."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.interruption: KeyboardInterrupt | None = None
        self.signals: list[int] = []
        self._interruptible = False

    def __call__(self) -> bool:
        return self.reason is not None

    def request(self, reason: str) -> None:
        """The first reason stands."""
        self.reason = self.reason or reason

    def interruptibly(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """A signal may break off this call, which then gives None. It must not change the run's state."""
        try:
            self._interruptible = True
            return call(*arguments)
        except KeyboardInterrupt as interruption:
            self.interruption = interruption
            self.request("interrupted")
            return None
        finally:
            self._interruptible = False

    @contextmanager
    def on_signals(self, *numbers: int) -> Iterator[None]:
        """The first of these signals halts the run. A second one does not wait for that."""

        def handle(number: int, frame: Any) -> None:
            self.request("interrupted")
            self.signals.append(number)
            if self._interruptible or len(self.signals) > 1:
                raise KeyboardInterrupt

        main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in numbers if main}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)
