"""Inside our Ray actors. Each hosts one object at a time, so that its process can serve run after run."""

import asyncio
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import cloudpickle
import psutil

from cellswarm.errors import RunError

MOST_LOG_BYTES = 4 << 20
_LOG_LOOK_SECONDS = 0.05


class Surroundings(NamedTuple):
    """What an actor takes over from the run, so that users' code behaves there as in the run's own process."""

    embedded: bool
    environment: dict[str, str]
    paths: list[str]
    folder: Path
    umask: int
    niceness: int
    cpus: set[int] | None

    @classmethod
    def here(cls, *, embedded: bool) -> Self:
        umask = os.umask(0o077)  # it can be read only by setting it
        os.umask(umask)
        cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return cls(embedded, dict(os.environ), sys.path, Path.cwd(), umask, psutil.Process().nice(), cpus)

    def adopt(self) -> None:
        if self.embedded:  # on a user's cluster, what the user has set up for its workers stays
            os.environ.clear()
            sys.path[:] = self.paths
            os.chdir(self.folder)
        os.environ.update(self.environment)
        os.umask(self.umask)
        with suppress(PermissionError):  # only root may become less nice
            os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        if self.cpus:
            with suppress(OSError):
                os.sched_setaffinity(0, self.cpus)


class Host:
    def __init__(self) -> None:
        self.hosted: Any = None
        threading.Thread(target=_bound_logs, daemon=True).start()

    def place(self) -> dict[str, Any]:
        import ray

        node = ray.get_runtime_context().get_node_id()
        return {"host": ray.util.get_node_ip_address(), "node": node, "pid": os.getpid()}

    def open(self, create: bytes, arguments: tuple[Any, ...], surroundings: Surroundings | None) -> dict[str, Any]:
        place = self.place()
        if surroundings:
            surroundings.adopt()
        try:
            unpacked = cloudpickle.loads(create)
        except Exception as error:
            raise RunError(f"the node {place['host']} cannot load the job: {type(error).__name__}: {error}") from error
        self.hosted = unpacked(*arguments)
        return place

    def lift_thread_limit(self) -> None:
        """Ray limits OpenMP to the actor's CPUs."""
        os.environ.pop("OMP_NUM_THREADS", None)

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self.hosted, name)(*arguments)

    def close(self) -> int:
        """Return the bytes of memory that the process still takes."""
        hosted, self.hosted = self.hosted, None
        if hasattr(hosted, "close"):
            hosted.close()
        _empty_full_logs()
        return int(psutil.Process().memory_info().rss)


class ConcurrentHost(Host):
    """Has many tasks under way. They come and go in bundles, since a call through Ray costs a millisecond of CPU."""

    def __init__(self) -> None:
        super().__init__()
        self._ended: asyncio.Queue[tuple[int, asyncio.Future[Any]]] = asyncio.Queue()

    async def submit(self, tasks: dict[int, tuple[Any, ...]]) -> None:
        """By its key, the arguments of each task for the hosted object's `submit`, which returns a future."""
        for key, arguments in tasks.items():
            asyncio.wrap_future(self.hosted.submit(*arguments)).add_done_callback(partial(self._note_end, key))

    def _note_end(self, key: int, future: asyncio.Future[Any]) -> None:
        self._ended.put_nowait((key, future))

    async def ended(self) -> dict[int, Any]:
        """Wait for a task to end. Returns the result or the error of each that has."""
        ended = [await self._ended.get(), *(self._ended.get_nowait() for _ in range(self._ended.qsize()))]
        return {key: future.exception() or future.result() for key, future in ended}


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
