"""The parent's side of a long-lived child process, whose death or delay is only a failed evaluation."""

import contextlib
import math
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from multiprocessing import Pipe
from typing import Any

from cellswarm.calling.answers import LONGEST_MESSAGE, Answering, Failure
from cellswarm.errors import BadInput

_BOOT = "import sys; sys.path[:] = {!r}; from cellswarm.calling.keeper import main; main({}, {})"
_FAREWELL_SECONDS = 2.0  # for an idle child to run its exit handlers
_KILL_SECONDS = 10.0


class _Lost(Exception):
    """The child gave no answer, and is gone. Its argument is the Failure."""


@contextlib.contextmanager
def in_child(task: bytes, timeout: float | None, *, echo: bool) -> Iterator[Answering]:
    """Answers from a pickled Task. `echo`: its error output is passed on to ours, besides being kept for failures."""
    child = _Child(task, echo)

    def answer(argument: Any) -> Any:
        nonlocal child
        if child.ended:
            child = _Child(task, echo)
        return child.answer(argument, timeout)

    try:
        yield lambda arguments: map(answer, arguments)
    finally:
        child.dismiss()


class _Child:
    def __init__(self, task: bytes, echo: bool) -> None:
        self._calls, their_calls = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()
        self._errors, their_errors = os.pipe()
        self._echo, self._tail, self.ended = echo, b"", False
        passed = their_calls.fileno(), their_lifeline.fileno()
        with their_calls, their_lifeline, os.fdopen(their_errors, "wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT.format(list(map(str, sys.path)), *passed)],
                stdin=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=passed,
                start_new_session=True,
            )
        os.set_blocking(self._errors, False)
        self._poller = select.poll()
        for descriptor in (self._calls.fileno(), self._errors):
            self._poller.register(descriptor, select.POLLIN)
        try:
            refusal = self._exchange(task, None)
        except _Lost as lost:
            refusal = BadInput(
                f"its process ended while loading it: {self._explained(*lost.args).message}", "objective"
            )
        if refusal:
            self.dismiss()
            raise refusal

    def answer(self, argument: Any, timeout: float | None) -> Any:
        self._tail = b""
        try:
            answer = self._exchange(pickle.dumps(argument, pickle.HIGHEST_PROTOCOL), timeout)
        except _Lost as lost:
            return self._explained(*lost.args)
        return self._explained(answer) if isinstance(answer, Failure) and not self._echo else answer

    def _exchange(self, message: bytes, timeout: float | None) -> Any:
        try:
            self._calls.send_bytes(message)
            if self._replies_within(timeout):
                return self._calls.recv()
        except (EOFError, OSError):
            raise _Lost(Failure("crash", describe_exit(self._kill()))) from None
        except BaseException:
            self._kill()
            raise
        self._kill()
        raise _Lost(Failure("timeout", f"killed after {timeout:g} s"))

    def _replies_within(self, timeout: float | None) -> bool:
        deadline = time.monotonic() + (timeout or math.inf)
        while True:
            left = deadline - time.monotonic()
            ready = dict(self._poller.poll(1000 * min(max(left, 0), 1)))
            if self._errors in ready:
                self._read_errors()
            if self._calls.fileno() in ready or left <= 0:
                return self._calls.fileno() in ready

    def _read_errors(self) -> None:
        with contextlib.suppress(BlockingIOError):
            written = os.read(self._errors, 1 << 20)
            self._tail = (self._tail + written)[-LONGEST_MESSAGE:]
            if self._echo:
                print(written.decode(errors="replace"), end="", file=sys.stderr)

    def _explained(self, failure: Failure) -> Failure:
        """The error output comes first, and the last line holds its end together with what became of the call."""
        output = self._tail.decode(errors="replace").strip()
        before, _, summary = failure.message.rpartition("\n")
        output = f"{before}\n{output}".strip()
        return failure._replace(message=f"{output} [{summary}]" if output else summary)

    def dismiss(self) -> None:
        if not self.ended:
            try:
                self._calls.close()
                with contextlib.suppress(TimeoutError):
                    self._lifeline.settimeout(_FAREWELL_SECONDS)
                    self._lifeline.recv(1, socket.MSG_PEEK)
            finally:
                self._kill()

    def _kill(self) -> int:
        """Have the keeper end the worker and all that it started. Returns the worker's exit status."""
        self.ended, status, stack = True, b"-9", b""
        with self._lifeline, self._calls, contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._lifeline.settimeout(_KILL_SECONDS)
            with contextlib.suppress(OSError):  # the keeper may have left already
                self._lifeline.shutdown(socket.SHUT_WR)
            status, stack = self._lifeline.recv(LONGEST_MESSAGE).split(b"\n", 1)
            self._process.wait(_KILL_SECONDS)
        self._read_errors()
        os.close(self._errors)
        self._tail += stack
        return int(status)


def describe_exit(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"ended by signal {-status}, {signal.strsignal(-status)}"
