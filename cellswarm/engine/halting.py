"""Ending a run early and in good order: on request, on Ctrl-C or on SIGTERM."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = "interrupted"
_SIGNALS = signal.SIGINT, signal.SIGTERM


class Halted(Exception):
    """The run was asked to end while it waited for its shards or workers."""


class Halt:
    """Call it to ask whether the run should end."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.interruption: KeyboardInterrupt | None = None
        self.signals: list[int] = []
        self._interruptible = False
        self._replaced: dict[int, Any] = {}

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
            self.request(INTERRUPTED)
            return None
        finally:
            self._interruptible = False

    def uninterrupted(self, call: Callable[[], None]) -> None:
        """For a step inside `interruptibly` that does change the run's state."""
        before, self._interruptible = self._interruptible, False
        try:
            call()
        finally:
            self._interruptible = before

    @contextmanager
    def on_signals(self, *numbers: int) -> Iterator[None]:
        """The first of these signals halts the run, and any run that it is part of. A second one does not wait."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        self._replaced = {number: signal.signal(number, self._handle) for number in numbers}
        _handling.append(self)
        try:
            yield
        finally:
            if self in _handling:  # a forked child has given the signals back already
                _handling.remove(self)
                self._give_back_signals()
        if _handling and (self.signals or self.interruption):
            _handling[-1].request(INTERRUPTED)
            if _handling[-1]._interruptible:  # this run's result is cut short, and must not become a value
                raise KeyboardInterrupt

    def _handle(self, number: int, frame: Any) -> None:
        self.request(INTERRUPTED)
        self.signals.append(number)
        if self._interruptible or len(self.signals) > 1:
            raise KeyboardInterrupt

    def _give_back_signals(self) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


_handling: list[Halt] = []
"""The runs of the main thread, each inside the one before it."""
_forking = threading.local()


def _hold_signals() -> None:
    """Python forgets a signal that reaches a child before it has finished forking."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS) if _handling else None


def _release_signals() -> None:
    if getattr(_forking, "mask", None) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _leave_the_runs() -> None:
    """A process that the user's function forks is no part of the run, so `terminate()` must end it."""
    while _handling:
        _handling.pop()._give_back_signals()
    _release_signals()


os.register_at_fork(before=_hold_signals, after_in_parent=_release_signals, after_in_child=_leave_the_runs)
