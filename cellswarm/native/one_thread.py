"""Runs Python code with BLAS on one thread: with more, its sums would change their order."""

import os
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
# The setting belongs to the whole process, so runs in different threads take turns with it.
_lock = threading.RLock()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_new_lock)


@cache
def _blas_libraries(with_scipy: bool) -> list[tuple[Callable[[], int], Callable[[int], Any]]]:
    """How to get and set each one's threads. SciPy brings its own, so they are looked up again once it is loaded."""
    return [_switches(library) for library in ThreadpoolController().select(user_api="blas").lib_controllers]


def _switches(library: Any) -> tuple[Callable[[], int], Callable[[int], Any]]:
    """threadpoolctl's own setter ignores all threads but the first that called it, unless OpenBLAS uses OpenMP."""
    if library.internal_api == "openblas" and library.threading_layer != "openmp":
        return library._get_symbol("openblas_get_num_threads"), library._get_symbol("openblas_set_num_threads")
    return library.get_num_threads, library.set_num_threads


class OneThread:
    """For many such calls. NumPy does not warn in them: failures score infinity, and methods compute with scores."""

    def __init__(self) -> None:
        self._context = copy_context()  # entering it takes a fiftieth of the time of `np.errstate`
        self._context.run(np.seterr, all="ignore")

    def call(self, call: Callable[..., T], *arguments: Any) -> T:
        with _lock:
            changed = []
            try:
                for get_threads, set_threads in _blas_libraries("scipy.linalg" in sys.modules):
                    if (count := get_threads()) > 1:
                        changed.append((set_threads, count))
                        set_threads(1)
                return self._context.run(call, *arguments)
            finally:
                for set_threads, count in changed:
                    set_threads(count)


def on_one_thread(call: Callable[..., T], *arguments: Any) -> T:
    return OneThread().call(call, *arguments)
