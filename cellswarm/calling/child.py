"""The run's side of the workers that call users' code. The death or delay of one is only a failed evaluation."""

import contextlib
import math
import os
import pickle
import secrets
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from typing import Any

from cellswarm.calling.answers import LONGEST_MESSAGE, Answering, Failure
from cellswarm.errors import BadInput, RunError

CANNOT_FORK = "cannot fork"  # the launcher's reply when each worker must load the code for itself
WORKER_MARK = "CELLSWARM_WORKER"  # in the environment of all that a command starts, so that a timeout finds them
# The guard is forked before the launcher's imports, and so stays small.
_BOOT = """\
import sys
sys.path[:] = {path!r}
from cellswarm.calling import guard
guard.fork_away({calls}, {lifeline})
scratch = guard.fork_guarded({calls}, {lifeline})
from cellswarm.calling import launcher
launcher.main({calls}, scratch)"""
FAREWELL_SECONDS = 2.0  # for an idle child to run its exit handlers
_KILL_SECONDS = 10.0
_Start = Callable[[int, int, int], None]


class _Lost(Exception):
    """The child gave no answer, and is gone. Its argument is the Failure."""


class Launcher:
    """Starts the workers of a pickled Task, all from one process. Each worker may be used by a thread of its own.

    `environment` is added to that of all workers. `load_once`: a function is loaded before its workers are forked,
    if that proves safe. A function's error output is passed on to ours, besides being kept for failures.
    """

    def __init__(
        self,
        task: bytes,
        *,
        is_function: bool,
        timeout: float | None = None,
        environment: dict[str, str] | None = None,
        load_once: bool = False,
    ) -> None:
        self._task, self._is_function, self._timeout, self._environment = task, is_function, timeout, environment or {}
        self._load_once = load_once and is_function and sys.platform == "linux"
        self._launcher: _Child | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._refusal: Exception | None = None
        self._requesting = threading.Lock()

    @contextlib.contextmanager
    def worker(self, environment: dict[str, str]) -> Iterator[Answering]:
        """A worker, which is replaced after a crash or a timeout. `environment` is added to its own."""
        if self._timeout and not self._is_function:
            environment = environment | {WORKER_MARK: secrets.token_hex(8)}
        child = self._new_worker(environment)

        def attempt(argument: Any) -> Any:
            nonlocal child
            if child.ended:
                child = self._new_worker(environment)
            return child.answer(argument, self._timeout)

        def answer(argument: Any) -> Any:
            answered = attempt(argument)
            return attempt(argument) if child.ended_with_launcher else answered

        try:
            yield lambda arguments: map(answer, arguments)
        finally:
            child.dismiss()

    def _new_worker(self, environment: dict[str, str]) -> "_Child":
        def request(*descriptors: int) -> None:
            with self._requesting:
                self._running_launcher().hand_over(environment, descriptors)

        child = _Child(request, echo=self._is_function)
        child.wait_until_loaded()
        return child

    def _running_launcher(self) -> "_Child":
        while not self._refusal:
            if self._launcher and self._launcher.is_listening():
                return self._launcher
            self._end_launcher()
            self._launcher = _Child(self._spawn, echo=self._is_function)
            try:
                if self._launcher.wait_until_loaded((self._task, self._is_function, self._load_once)) == CANNOT_FORK:
                    self._load_once = False
                    self._launcher.dismiss()
            except BadInput as refusal:
                self._refusal = refusal
        raise self._refusal

    def _spawn(self, calls: int, lifeline: int, errors: int) -> None:
        boot = _BOOT.format(path=list(map(str, sys.path)), calls=calls, lifeline=lifeline)
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", boot],
            stdin=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | self._environment,
            pass_fds=(calls, lifeline),
            start_new_session=True,
        )

    def _end_launcher(self) -> None:
        if self._launcher:
            self._launcher.dismiss()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_KILL_SECONDS)

    def close(self) -> None:
        """Kill the workers that are left, and all that they started. Any thread may call this."""
        self._refusal = RunError("the workers have been closed")
        while not self._requesting.acquire(timeout=0.05):  # another thread waits while the launcher loads
            if self._launcher:
                self._launcher.abandon()
        try:
            self._end_launcher()
        finally:
            self._requesting.release()


class _Child:
    """The launcher or a worker, reached by three connections: for calls, to its guard, and from its error output."""

    def __init__(self, start: _Start, *, echo: bool) -> None:
        """`start` gets the descriptors of the child's ends."""
        self._calls, their_calls = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()
        self._errors, their_errors = os.pipe()
        self._echo, self._tail = echo, b""
        self.ended = self.ended_with_launcher = False
        os.set_blocking(self._errors, False)
        self._poller = select.poll()
        for descriptor in (self._calls.fileno(), self._errors):
            self._poller.register(descriptor, select.POLLIN)
        try:
            with their_calls, their_lifeline, os.fdopen(their_errors, "wb"):
                start(their_calls.fileno(), their_lifeline.fileno(), their_errors)
        except BaseException:
            self._kill()
            raise

    def wait_until_loaded(self, message: Any = None) -> Any:
        """Return the child's first reply, or raise it if it is a refusal."""
        try:
            reply = self._exchange(message and pickle.dumps(message), None)
        except _Lost as lost:
            reply = BadInput(f"its process ended while loading it: {self._explained(*lost.args).message}", "objective")
        if isinstance(reply, BadInput):
            self.dismiss()
            raise reply
        return reply

    def is_listening(self) -> bool:
        """Of the launcher. It sends nothing after its first reply, so what can be read is the connection's end."""
        return not self.ended and self._calls.fileno() not in dict(self._poller.poll(0))

    def hand_over(self, message: Any, descriptors: tuple[int, ...]) -> None:
        self._calls.send(message)
        with socket.socket(fileno=os.dup(self._calls.fileno())) as carrier:
            carrier.setblocking(True)  # whatever default timeout the user's program has set
            socket.send_fds(carrier, [b"."], descriptors)

    def answer(self, argument: Any, timeout: float | None) -> Any:
        self._tail = b""
        try:
            answer = self._exchange(pickle.dumps(argument, pickle.HIGHEST_PROTOCOL), timeout)
        except _Lost as lost:
            return self._explained(*lost.args)
        return self._explained(answer) if isinstance(answer, Failure) and not self._echo else answer

    def _exchange(self, message: bytes | None, timeout: float | None) -> Any:
        try:
            if message:
                self._calls.send_bytes(message)
            if self._replies_within(timeout):
                return self._calls.recv()
        except (EOFError, OSError):
            status = self._kill()
            self.ended_with_launcher = status is None
            raise _Lost(Failure("crash", describe_exit(-signal.SIGKILL if status is None else status))) from None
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
                    self._lifeline.settimeout(FAREWELL_SECONDS)
                    self._lifeline.recv(1, socket.MSG_PEEK)
            finally:
                self._kill()

    def abandon(self) -> None:
        """Have the guard end the child and all that it started."""
        with contextlib.suppress(OSError):  # the guard may have left already
            self._lifeline.shutdown(socket.SHUT_WR)

    def _kill(self) -> int | None:
        """Return the child's exit status, or None if its guard died too."""
        self.ended, status, stack = True, None, b""
        with self._lifeline, contextlib.suppress(OSError, ValueError):
            self._lifeline.settimeout(_KILL_SECONDS)
            self.abandon()
            self._calls.close()
            status, stack = self._lifeline.recv(LONGEST_MESSAGE).split(b"\n", 1)
        self._read_errors()
        os.close(self._errors)
        self._tail += stack
        return None if status is None else int(status)


def describe_exit(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"ended by signal {-status}, {signal.strsignal(-status)}"
