"""A server's life: its data folder, its socket, its start and its orderly end."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from cellswarm.api.tokens import TOKEN_FILE, token_pointer
from cellswarm.errors import BadInput
from cellswarm.files.atomic import storage_errors
from service import logs
from service.app import create_app
from service.auth import kept_token
from service.config import Config
from service.jobs import Jobs


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, jobs: Jobs, greeting: str) -> None:
        super().__init__(config)
        self.jobs, self.greeting = jobs, greeting

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await self.jobs.start()
        except BaseException:
            await self.jobs.stop()
            raise
        await super().startup(sockets)
        print(self.greeting, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logs.info("server stopping")
        await self.jobs.stop()  # first, since it ends the event streams that uvicorn would wait for
        await super().shutdown(sockets)


def run_server(config: Config, host: str, port: int) -> None:
    logs.start_logging()
    with _holding(config.data), _listening(host, port) as listener, contextlib.ExitStack() as cleanup:
        port = listener.getsockname()[1]
        given = os.environ.get("CELLSWARM_TOKEN", "").strip()
        token = given or kept_token(config.data / TOKEN_FILE)
        if not given:
            cleanup.enter_context(_pointing_to(config.data / TOKEN_FILE, port))
        jobs = Jobs(config)
        cleanup.callback(jobs.store.close)
        settings = uvicorn.Config(
            create_app(jobs, token), log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=3
        )
        server = _Server(settings, jobs, _greeting(host, port, config.data, None if given else token))
        # uvicorn raises the signal again when it is done, but an orderly end is a success.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: None)
        logs.info("server starting", host=host, port=port, data=config.data, cpus=config.cpus, pid=os.getpid())
        with asyncio.Runner(loop_factory=settings.get_loop_factory()) as runner:
            runner.run(server.serve([listener]))


@contextlib.contextmanager
def _holding(data: Path) -> Iterator[None]:
    lock = FileLock(data / "lock")
    with storage_errors(data):
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise BadInput(f"another server is using the data folder {data}; give this one its own --data") from None
    try:
        yield
    finally:
        lock.release()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _pointing_to(token_file: Path, port: int) -> Iterator[None]:
    """Let this user's clients find the token by the port alone. A read-only home only costs them that."""
    pointer = token_pointer(port)
    with contextlib.suppress(OSError):
        pointer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        pointer.unlink(missing_ok=True)
        pointer.symlink_to(token_file)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            pointer.unlink()


def _greeting(host: str, port: int, data: Path, own_token: str | None) -> str:
    """A token from the environment is never shown."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return (
        f"cellswarm serves {url}, with its data in {data}\n"
        f"  Dashboard: {url}/{f'#token={own_token}' if own_token else ''}\n"
        f"  API docs:  {url}/docs\n"
        f'  curl -H "Authorization: Bearer {own_token or "$CELLSWARM_TOKEN"}" {url}/jobs'
    )
