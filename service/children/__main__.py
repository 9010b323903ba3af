"""A child of the server: `python -m service.children ROLE SOCKET`. It answers calls, and ends with the server."""

import contextlib
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from queue import SimpleQueue
from typing import Any, BinaryIO

from cellswarm.calling.killing import kill_descendants
from cellswarm.errors import BadInput, RunError
from service import logs
from service.messages import LENGTH, Call, Reply, framed


def main(role_name: str, descriptor: int) -> None:
    logs.start_logging()
    # The server sees this process die only if nothing that an objective starts holds the socket too.
    os.set_inheritable(descriptor, False)
    server = socket.socket(fileno=descriptor)

    def close_in_fork() -> None:
        if server.fileno() >= 0:  # in a fork of a fork, it is closed already
            os.close(server.detach())

    os.register_at_fork(after_in_child=close_in_fork)
    sending = threading.Lock()

    def send(message: Any) -> None:
        with sending, contextlib.suppress(ConnectionError):  # the listener ends us
            server.sendall(framed(message))

    messages = server.makefile("rb")
    config = _receive(messages)
    calls: SimpleQueue[Call] = SimpleQueue()
    role: Any = None
    threading.Thread(target=_listen, args=(messages, calls.put, lambda: role), daemon=True).start()
    role = import_module(f"{__package__}.{role_name}").ROLE(config, send)
    send(Reply())
    while True:
        send(_answer(role, calls.get()))


def _answer(role: Any, call: Call) -> Reply:
    try:
        return Reply(getattr(role, call.method)(*call.arguments))
    except (BadInput, RunError) as error:
        return Reply(error=error)
    except Exception as error:
        logs.warning("unexpected error", traceback=True, call=call.method)
        return Reply(error=RunError(f"{type(error).__name__}: {error}"))


def _listen(messages: BinaryIO, enqueue: Callable[[Call], None], role: Callable[[], Any]) -> None:
    while True:
        call = _receive(messages)
        if call.urgent:
            _answer(role(), call)
        else:
            enqueue(call)


def _receive(messages: BinaryIO) -> Any:
    try:
        (length,) = LENGTH.unpack(messages.read(LENGTH.size))
        return pickle.loads(messages.read(length))
    except Exception:  # the server is gone, perhaps in the middle of a message
        kill_descendants()
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
