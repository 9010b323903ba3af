"""Tells a caller when one of our kernels is compiled instead of loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

_OUR_PACKAGES = ("cellswarm", "cellular", "swarm")


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce, self._announced = announce, False

    def on_start(self, started: Any) -> None:
        package = started.data["dispatcher"].py_func.__module__.partition(".")[0]
        if not self._announced and package in _OUR_PACKAGES:
            self._announced = True
            self._announce()

    def on_end(self, ended: Any) -> None:
        pass


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    with event.install_listener("numba:compile", _FirstCompile(announce)):
        yield
