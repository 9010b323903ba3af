"""The guard: a process that outlives one which runs users' code, and cleans up after it.

When the guarded process dies, or the lifeline to the run closes, the guard kills all that it started and removes
its folders. The guarded process could not do that itself: it may be hung in compiled code.
"""

import contextlib
import ctypes
import faulthandler
import os
import shutil
import signal
import sys
import tempfile
import threading

from cellswarm.calling.killing import kill_descendants

_PR_SET_CHILD_SUBREAPER = 36
_STACK_BYTES = 1000


def fork_away(*descriptors: int) -> None:
    """Go on in a child, which alone keeps `descriptors`. Ray kills an actor's own children outright."""
    if os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        os.wait()
        os._exit(0)


def fork_guarded(calls: int, lifeline: int, scratch_parent: str | None = None) -> str:
    """This process becomes a guard. Only its child returns, with a folder for temporary files."""
    if sys.platform == "linux":  # orphans then come to us, even those that left their session
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    scratch = tempfile.mkdtemp(prefix="cellswarm-", dir=scratch_parent)
    crash_report = tempfile.TemporaryFile()  # noqa: SIM115
    if guarded := os.fork():
        os.close(calls)
        status = _outlive(guarded, lifeline)
        shutil.rmtree(scratch, ignore_errors=True)
        stack = os.pread(crash_report.fileno(), _STACK_BYTES, 0).partition(b"Extension modules")[0]
        report_end(lifeline, status, stack)
        os._exit(0)
    faulthandler.enable(crash_report, all_threads=False)
    os.close(lifeline)
    os.set_inheritable(calls, False)
    os.setpgid(0, 0)  # a script's `kill 0` must not reach the guard
    return scratch


def wait_until_abandoned(lifeline: int) -> None:
    with contextlib.suppress(OSError):
        os.read(lifeline, 1)


def report_end(lifeline: int, status: int, stack: bytes = b"") -> None:
    with contextlib.suppress(OSError):
        os.write(lifeline, b"%d\n%b" % (status, stack))


def _outlive(guarded: int, lifeline: int) -> int:
    """Wait for the process to end, leave nothing of it running, and return its exit status."""

    def kill_when_abandoned() -> None:
        wait_until_abandoned(lifeline)
        kill_descendants()

    # A scheduler may send this to every process of a job. We end with our parent, after cleaning up.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    while (ended := os.wait())[0] != guarded:
        pass
    with contextlib.suppress(OSError):
        os.killpg(guarded, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):  # raised when no child is left, which is the usual case
        os.waitpid(-1, os.WNOHANG)
        kill_descendants()
        while True:
            os.wait()
    return os.waitstatus_to_exitcode(ended[1])
