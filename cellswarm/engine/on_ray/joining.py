"""Joining a user's cluster, by Ray's public calls and environment variables alone."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from cellswarm.errors import BadInput, RunError

_ANSWER_SECONDS = 5.0
_GRPC_GREETING, _SETTINGS_FRAME = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_SETTINGS = {
    "RAY_gcs_server_port_wait_time_s": "3",  # attempts to reach the head
    # Ray reads these two when it is imported.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it would upload the working folder
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it would take SIGTERM from us
}


def require_head(address: str) -> None:
    """Ray itself tries a wrong address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or parts.path:
        reason = f"write the head's HOST:PORT, usually with port 6379, or 'auto'; not {address!r}"
        raise BadInput(reason, _setting_of(address))
    # A head is a gRPC server, which answers HTTP/2's greeting with a frame of settings.
    with errors_of_joining(address), socket.create_connection((host, port), _ANSWER_SECONDS) as head:
        if not uses_tls():
            head.sendall(_GRPC_GREETING)
            if head.recv(4, socket.MSG_WAITALL)[3:] != _SETTINGS_FRAME:
                raise ConnectionError("what listens there is no Ray head (usually on port 6379), or it needs TLS")


def join(address: str) -> None:
    with errors_of_joining(address), exported(_SETTINGS):
        init(address=address)
    # A Ray that the user had imported has replaced the handler, behind Python's back.
    if threading.current_thread() is threading.main_thread() and callable(handler := signal.getsignal(signal.SIGTERM)):
        signal.signal(signal.SIGTERM, handler)


def init(**options: Any) -> None:
    """`ray.init`, on a thread of its own."""
    import ray

    os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")  # one loss would be printed for each step of its window
    started: Future[None] = Future()

    def start_and_stay() -> None:
        """Ray's processes die with the thread that started them. Off the main thread it leaves signals alone."""
        try:
            ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
        except BaseException as error:
            started.set_exception(error)
        else:
            started.set_result(None)
            if options["address"] == "local":
                threading.Event().wait()

    threading.Thread(target=start_and_stay, name="ray-owner", daemon=True).start()
    try:
        started.result()
    finally:
        started.exception()  # after Ctrl-C too, the caller's settings must hold until Ray is up


@contextmanager
def errors_of_joining(address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        source = " (from RAY_ADDRESS)" if _setting_of(address) == "RAY_ADDRESS" else ""
        raise RunError(f"cannot join the Ray cluster at {address}{source}: {error}") from error


def _setting_of(address: str) -> str:
    return "RAY_ADDRESS" if address == os.environ.get("RAY_ADDRESS") else "address"


def uses_tls() -> bool:
    return os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true")


@contextmanager
def exported(environment: dict[str, str]) -> Iterator[None]:
    """Set variables for Ray and its processes. Processes that the user starts later must not get them."""
    original = {name: os.environ[name] for name in environment if name in os.environ}
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            del os.environ[name]
        os.environ.update(original)
