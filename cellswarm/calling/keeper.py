"""The child's side: a worker that runs the user's code, under a keeper that outlives it.

When the worker dies, or the lifeline to our parent breaks, the keeper kills all that the worker started.
The worker could not do that itself: it may be hung in compiled code.
"""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from multiprocessing.connection import Connection

import psutil

from cellswarm.errors import BadInput

_PR_SET_CHILD_SUBREAPER = 36
_STACK_BYTES = 1000


def main(calls: int, lifeline: int) -> None:
    # Ray kills an actor's own children outright, so the keeper is a grandchild.
    if os.fork():
        os.close(calls)
        os.close(lifeline)
        os.wait()
        os._exit(0)
    if sys.platform == "linux":  # orphans then come to us, even those that left their session
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    scratch = tempfile.mkdtemp(prefix="cellswarm-")
    last_words = tempfile.TemporaryFile()  # noqa: SIM115
    if worker := os.fork():
        os.close(calls)
        status = _keep(worker, lifeline)
        shutil.rmtree(scratch, ignore_errors=True)
        stack = os.pread(last_words.fileno(), _STACK_BYTES, 0).partition(b"Extension modules")[0]
        with contextlib.suppress(OSError):
            os.write(lifeline, b"%d\n%b" % (status, stack))
        os._exit(0)
    faulthandler.enable(last_words, all_threads=False)
    os.close(lifeline)
    os.set_inheritable(calls, False)
    os.setpgid(0, 0)  # a script's `kill 0` must not reach the keeper
    with contextlib.suppress(EOFError, ConnectionError):
        _work(Connection(calls), scratch)


def _work(calls: Connection, scratch: str) -> None:
    task = calls.recv_bytes()
    with contextlib.ExitStack() as stack:
        try:
            answering = stack.enter_context(pickle.loads(task).opened(scratch))
        except Exception as error:
            reason = f"it cannot be loaded in another process: {error!r}"
            calls.send(error if isinstance(error, BadInput) else BadInput(reason, "objective"))
            return
        calls.send(None)
        while True:
            [answer] = answering([calls.recv()])
            calls.send_bytes(pickle.dumps(float(answer) if isinstance(answer, float) else answer))


def _keep(worker: int, lifeline: int) -> int:
    """Wait for the worker's end, leave nothing of it running, and return its exit status."""

    def kill_when_abandoned() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
        _kill_descendants()

    # A scheduler may send this to every process of a job. We end with our parent, after cleaning up.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while _kill_descendants():
            os.wait()
    return os.waitstatus_to_exitcode(ended[1])


def _kill_descendants() -> bool:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.kill()
    return bool(descendants)
