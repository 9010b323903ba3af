"""The launcher: one process, under a guard, that starts the workers of one objective on one machine.

A function's worker is a process forked from it, with a guard of its own. A command's worker is one of its threads.
`child.py` is the other end of its connections.
"""

import contextlib
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import psutil

from cellswarm.calling.answers import Answering, Task
from cellswarm.calling.child import CANNOT_FORK, WORKER_MARK
from cellswarm.calling.command.program import Program
from cellswarm.calling.forking import LoadingWatch
from cellswarm.calling.guard import fork_guarded, report_end, wait_until_abandoned
from cellswarm.calling.killing import kill_all
from cellswarm.calling.pickling import unpickled
from cellswarm.errors import BadInput


class _Request(NamedTuple):
    """For a new worker: its ends of the three connections to the run, and what to add to its environment."""

    calls: int
    lifeline: int
    errors: int
    environment: dict[str, str]


def main(descriptor: int, scratch: str) -> None:
    run = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError), contextlib.ExitStack() as stack:
        task, is_function, load_first = run.recv()
        if not is_function:
            run.send(None)
            program = unpickled(task)
            for request in _requests(run):
                threading.Thread(target=_CommandWorker(request).live, args=(program, scratch), daemon=True).start()
        answering = _load_for_all(task, scratch, run, stack) if load_first else None
        run.send(None)
        calls, scratch = _fork_workers(run, scratch)
        _serve(calls, answering or _load(task, scratch, calls, stack))


def _requests(run: Connection) -> Iterator[_Request]:
    """When the run hangs up, this process ends."""
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            environment = run.recv()
            with socket.socket(fileno=os.dup(run.fileno())) as carrier:
                calls, lifeline, errors = socket.recv_fds(carrier, 1, 3)[1]
            yield _Request(calls, lifeline, errors, environment)
    os._exit(0)


def _load(task: bytes | Task, scratch: str, run: Connection, stack: contextlib.ExitStack) -> Answering:
    """Raises EOFError after telling the run why the task cannot be loaded."""
    try:
        return stack.enter_context((unpickled(task) if isinstance(task, bytes) else task).opened(scratch))
    except Exception as error:
        reason = f"it cannot be loaded in another process: {error!r}"
        run.send(error if isinstance(error, BadInput) else BadInput(reason, "objective"))
        raise EOFError from error


def _load_for_all(task: bytes, scratch: str, run: Connection, stack: contextlib.ExitStack) -> Answering:
    watch = LoadingWatch()
    sys.addaudithook(watch.hear)
    answering = _load(task, scratch, run, stack)
    if not watch.may_fork():
        run.send(CANNOT_FORK)
        raise EOFError
    return answering


def _fork_workers(run: Connection, scratch: str) -> tuple[Connection, str]:
    """Only workers return from here, each with its connection and its folder."""
    reseed = np.random.seed  # imported once, for all of them
    gc.freeze()  # else each worker's collector would write to the pages that they share
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # guards that have ended leave no zombies
    requests = _requests(run)
    while True:
        request = next(requests)
        if not os.fork():
            break
        for descriptor in (request.calls, request.lifeline, request.errors):
            os.close(descriptor)
    run.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(request.errors, 2)
    os.close(request.errors)
    scratch = fork_guarded(request.calls, request.lifeline, scratch)
    os.environ.update(request.environment)
    reseed()
    return Connection(request.calls), scratch


def _serve(calls: Connection, answering: Answering) -> None:
    calls.send(None)
    while True:
        [answer] = answering([calls.recv()])
        calls.send_bytes(pickle.dumps(float(answer) if isinstance(answer, float) else answer))


class _CommandWorker:
    """Runs one command at a time in a thread, and does for that command what a guard would."""

    def __init__(self, request: _Request) -> None:
        self._request, self._lifeline = request, socket.socket(fileno=request.lifeline)
        self._starting = threading.Lock()
        self._abandoned, self._status = False, 0
        self._command: subprocess.Popen[bytes] | None = None

    def live(self, program: Program, scratch: str) -> None:
        program = replace(program, start=self._start, kill=lambda: kill_all(self._processes))
        serving = threading.Thread(target=self._serve, args=(program, scratch), daemon=True)
        serving.start()
        wait_until_abandoned(self._request.lifeline)
        with self._starting:
            self._abandoned = True
        if self._command and self._command.returncode is None:
            kill_all(self._processes)
        serving.join()
        os.close(self._request.errors)
        with self._lifeline:
            report_end(self._request.lifeline, self._status)

    def _serve(self, program: Program, scratch: str) -> None:
        try:
            with Connection(self._request.calls) as calls, contextlib.ExitStack() as stack:
                _serve(calls, _load(program, scratch, calls, stack))
        except (EOFError, ConnectionError):
            pass
        except Exception:
            os.write(self._request.errors, traceback.format_exc().encode())
            self._status = 1
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_RD)  # wakes `live`

    def _start(self, arguments: list[str], *, env: dict[str, str], **options: Any) -> "subprocess.Popen[bytes]":
        with self._starting:
            if self._abandoned:
                raise EOFError
            request = self._request
            options.setdefault("stderr", request.errors)
            self._command = subprocess.Popen(arguments, env=env | request.environment, **options)
            return self._command

    def _processes(self) -> list[psutil.Process]:
        """The command, and what has detached itself from it. Our guard has adopted those, and they bear our mark."""
        assert self._command
        mark, found = self._request.environment.get(WORKER_MARK), []
        for process in psutil.Process(os.getppid()).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process in found:
                    continue
                if process.pid == self._command.pid or (mark and process.environ().get(WORKER_MARK) == mark):
                    found += [process, *process.children(recursive=True)]
        return found
