"""Runs Python code with BLAS on one thread: with more, its sums would change their order."""

import os
import sys
import threading
from collections.abc import Callable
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
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    # From 3.8 on, threadpoolctl's public setter ignores every thread but the first one that called it.
    return [(each.get_num_threads, getattr(each, "_real_set_num_threads", each.set_num_threads)) for each in libraries]


def on_one_thread(call: Callable[..., T], *arguments: Any) -> T:
    with _lock:
        libraries = _blas_libraries("scipy.linalg" in sys.modules)
        changed = [(set_threads, count) for get_threads, set_threads in libraries if (count := get_threads()) > 1]
        for set_threads, _ in changed:
            set_threads(1)
        try:
            with np.errstate(all="ignore"):  # failures score infinity, and methods compute with scores
                return call(*arguments)
        finally:
            for set_threads, count in changed:
                set_threads(count)
