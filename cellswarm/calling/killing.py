"""Ending processes together with all that they started, also when this process is killed first."""

import contextlib
import subprocess
from collections.abc import Callable
from functools import partial

import psutil


def kill_all(find: Callable[[], list[psutil.Process]]) -> None:
    """Kill the processes that `find` gives. It looks again, since they may have started more meanwhile."""
    killed: set[psutil.Process] = set()
    while found := [process for process in find() if process not in killed]:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        killed.update(found)


def kill_descendants() -> None:
    kill_all(partial(psutil.Process().children, recursive=True))


class Watchdog:
    """A shell that runs `script` when this process has ended, however it ended. `arguments` are its "$@"."""

    def __init__(self, script: str, *arguments: str, process_group: int = 0) -> None:
        # Nothing is ever written to the shell, so `read` returns only when our end of the pipe closes.
        command = ["/bin/sh", "-c", f"read _; {script}", "cellswarm-watchdog", *arguments]
        self._shell = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=process_group
        )

    def cancel(self) -> None:
        self._shell.kill()
        self._shell.communicate()
