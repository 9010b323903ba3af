"""Inside our Ray actors. Each hosts one object at a time, so that its process can serve run after run."""

import asyncio
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import cloudpickle
import psutil

from cellswarm.calling.resources import THREAD_VARIABLES
from cellswarm.errors import RunError

MOST_LOG_BYTES = 4 << 20
_LOG_LOOK_SECONDS = 0.05


class Surroundings(NamedTuple):
    """What an actor takes over from the run, so that users' code behaves there as in the run's own process."""

    node: str
    embedded: bool
    paths: list[str]
    environment: dict[str, str]
    folder: Path
    niceness: int
    cpus: set[int] | None

    @classmethod
    def here(cls, *, embedded: bool) -> Self:
        node = sys.modules["ray"].get_runtime_context().get_node_id()
        cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        return cls(node, embedded, sys.path, environment, Path.cwd(), psutil.Process().nice(), cpus)

    def adopt(self, node: str) -> None:
        """Another machine has paths and programs of its own, so it takes only the thread variables."""
        # What a user's cluster has set for its workers stays.
        replaced = [name for name in os.environ if not name.startswith("RAY_")] if self.embedded else THREAD_VARIABLES
        for name in replaced:
            os.environ.pop(name, None)
        if node != self.node:
            os.environ.update({name: self.environment[name] for name in THREAD_VARIABLES if name in self.environment})
            return
        os.environ.update(self.environment)
        if self.embedded:
            sys.path[:] = self.paths
            os.chdir(self.folder)
        with suppress(PermissionError):  # only root may become less nice
            os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        if self.cpus:
            with suppress(OSError):
                os.sched_setaffinity(0, self.cpus)


class Host:
    def __init__(self) -> None:
        self.hosted: Any = None
        threading.Thread(target=_bound_logs, daemon=True).start()

    def open(self, create: bytes, arguments: tuple[Any, ...], surroundings: Surroundings | None) -> dict[str, Any]:
        import ray

        host, node = ray.util.get_node_ip_address(), ray.get_runtime_context().get_node_id()
        if surroundings:
            surroundings.adopt(node)
        try:
            unpacked = cloudpickle.loads(create)
        except Exception as error:
            raise RunError(f"the node {host} cannot load the job: {type(error).__name__}: {error}") from error
        self.hosted = unpacked(*arguments)
        return {"host": host, "node": node, "pid": os.getpid()}

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self.hosted, name)(*arguments)

    def close(self) -> None:
        hosted, self.hosted = self.hosted, None
        if hasattr(hosted, "close"):
            hosted.close()
        _empty_full_logs()


class ConcurrentHost(Host):
    """Serves many calls at once. The hosted object's methods return futures."""

    async def call(self, name: str, *arguments: Any) -> Any:
        return await asyncio.wrap_future(super().call(name, *arguments))


def _bound_logs() -> None:
    """Ray writes an actor's output, and so all that users' code prints, to files that it lets grow without end."""
    while True:
        time.sleep(_LOG_LOOK_SECONDS)
        _empty_full_logs()


def _empty_full_logs() -> None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.fstat(descriptor).st_size > MOST_LOG_BYTES:
                os.ftruncate(descriptor, 0)
                os.lseek(descriptor, 0, os.SEEK_SET)
