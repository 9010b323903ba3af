"""The server's side of its child processes."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import psutil

from cellswarm.calling.killing import Watchdog
from cellswarm.calling.weighing import largest_process_bytes
from cellswarm.errors import RunError
from service import logs
from service.config import Config
from service.limits import over_memory
from service.messages import LENGTH, Call, Reply, framed

_WITHHELD = ("CELLSWARM_TOKEN", "RAY_ADDRESS")
_RESTART_SECONDS = 0.5
_WEIGHING_SECONDS = 0.05  # between two looks at a busy child's memory
_WEIGHING_WORKERS_SECONDS = 1.0
_KEPT_SHARE = 0.5  # of a job's memory: an idle child that holds more is replaced
# A child ends itself when the server is gone, but not while an owner's C or Fortran code holds its interpreter lock.
_END_GROUP_AFTER_SERVER = "sleep 1; kill -9 0"


class ChildLost(RunError):
    """A child process died."""

    killed = False
    """Whether it was killed from outside, and did not crash by itself."""


class OverMemory(ChildLost):
    """A child process took more memory than a job may, and was ended."""


class Child:
    """A process in one of the roles of `service.children`. It takes one call at a time."""

    def __init__(self, role: str, config: Config) -> None:
        self.role = role
        self.uses_ray = False
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps a user's own service.py out of the way. In a group of its own, Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "service.children", role, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name not in _WITHHELD},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self._usage, self._max_memory = psutil.Process(self._process.pid), config.max_memory
        self._over_memory = False
        self._watchdog = None
        self._runs_owners_code = bool(config.registered) and role == "runner"
        if self._runs_owners_code:
            self._watchdog = Watchdog(_END_GROUP_AFTER_SERVER, process_group=self._process.pid)
        self._writer: asyncio.StreamWriter | None = None
        self._replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._listener: Callable[[Any], None] | None = None
        self._closed = False
        self.life = asyncio.create_task(self._read(ours, config))
        """Done when the process has ended."""

    @property
    def alive(self) -> bool:
        return not self._closed

    @property
    def memory(self) -> int:
        try:
            return int(self._usage.memory_info().rss)
        except psutil.Error:
            return 0

    async def ready(self) -> None:
        """Wait, once, until it has loaded its role."""
        await self._reply()

    async def call(self, method: str, *arguments: Any, listener: Callable[[Any], None] | None = None) -> Any:
        """`listener` gets what the child sends before its reply."""
        self._listener = listener
        self._send(Call(method, arguments))
        cap = asyncio.create_task(self._cap_memory())
        try:
            return await self._reply()
        finally:
            cap.cancel()

    def urge(self, method: str, *arguments: Any) -> None:
        self._send(Call(method, arguments, urgent=True))

    def close(self) -> None:
        """Hang up. The child then ends all that it started, and itself."""
        self._closed = True
        if self._writer:
            self._writer.close()

    async def _cap_memory(self) -> None:
        """A limit set in the kernel would count address space, and would pass on to the owner's simulators."""
        workers_due = time.monotonic() + _WEIGHING_WORKERS_SECONDS
        while self.memory <= self._max_memory:
            await asyncio.sleep(_WEIGHING_SECONDS)
            if self._runs_owners_code and time.monotonic() > workers_due:
                if await asyncio.to_thread(largest_process_bytes, [self._process.pid]) > self._max_memory:
                    break
                workers_due = time.monotonic() + _WEIGHING_WORKERS_SECONDS
        self._over_memory = True
        self._process.kill()

    def _send(self, message: Any) -> None:
        if self._writer and self.alive and not self._writer.is_closing():
            self._writer.write(framed(message))

    async def _reply(self) -> Any:
        try:
            reply = await self._replies.get()
        except asyncio.CancelledError:
            self.close()  # its late reply would be taken for that of the next call
            raise
        if reply.error:
            if isinstance(reply.error, ChildLost):
                self._replies.put_nowait(reply)
            raise reply.error
        return reply.value

    async def _read(self, connection: socket.socket, config: Config) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=connection)
        self._send(config)
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while self.alive:
                (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                message = pickle.loads(await reader.readexactly(length))
                if isinstance(message, Reply):
                    self._replies.put_nowait(message)
                elif self._listener:
                    self._listener(message)
        expected = self._closed
        self.close()
        status = await asyncio.to_thread(self._reap)
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        if not expected:
            logs.warning("child lost", role=self.role, pid=self._process.pid, status=status)
        loss = ChildLost(f"the {self.role} process {how}")
        loss.killed = status == -signal.SIGKILL
        if self._over_memory:
            loss = OverMemory(over_memory(self._max_memory))
        self._replies.put_nowait(Reply(error=loss))

    def _reap(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # nothing is left of its group
            os.killpg(self._process.pid, signal.SIGKILL)
        if self._watchdog:
            self._watchdog.cancel()
        return self._process.wait()


class Pool:
    """Warm children of one role: `least` at all times, and up to `most` as callers have to wait."""

    def __init__(self, role: str, config: Config, *, least: int, most: int) -> None:
        self.role, self.config, self.least, self.most = role, config, least, most
        self.children: set[Child] = set()
        self._idle: list[Child] = []
        self._wanted = 0
        self._freed = asyncio.Event()
        self._supervisors: set[asyncio.Task[None]] = set()
        self._closed = False
        self._grow()

    @contextlib.asynccontextmanager
    async def lend(self, *, for_ray: bool = False) -> AsyncIterator[Child]:
        self._wanted += 1
        try:
            while not (idle := [child for child in reversed(self._idle) if child.alive]):
                if self._closed:
                    raise ChildLost("the server is stopping")
                self._grow()
                self._freed.clear()
                await self._freed.wait()
            # The one last used is the warmest, and one that has joined Ray has its actors ready.
            child = max(idle, key=lambda child: for_ray and child.uses_ray)
            self._idle.remove(child)
            try:
                yield child
            finally:
                # What one job left behind must not count against the next. Only ask_tell holds jobs between calls.
                if self.role != "ask_tell" and child.memory > self.config.max_memory * _KEPT_SHARE:
                    child.close()
                self._offer(child)
        finally:
            self._wanted -= 1

    async def close(self) -> None:
        self._closed = True
        self._freed.set()
        for child in self.children:
            child.close()
        await asyncio.gather(*self._supervisors)

    def _grow(self) -> None:
        while not self._closed and len(self.children) < min(self.most, max(self.least, self._wanted)):
            child = Child(self.role, self.config)
            self.children.add(child)
            supervisor = asyncio.create_task(self._supervise(child))
            self._supervisors.add(supervisor)
            supervisor.add_done_callback(self._supervisors.discard)

    def _offer(self, child: Child) -> None:
        self._idle = [other for other in (*self._idle, child) if other.alive]
        self._freed.set()

    async def _supervise(self, child: Child) -> None:
        try:
            await child.ready()
            self._offer(child)
        except ChildLost:
            await asyncio.sleep(0 if self._closed else _RESTART_SECONDS)
        await child.life
        self.children.remove(child)
        self._grow()
