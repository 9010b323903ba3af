"""Runs a method's Python code with BLAS on one thread: with more, its sums would change their order."""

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
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """SciPy brings a BLAS of its own, so they are looked up again once it is loaded."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def on_one_thread(call: Callable[..., T], *arguments: Any) -> T:
    with _lock:
        libraries = _blas_libraries("scipy.linalg" in sys.modules)
        threads = [(library, count) for library in libraries if (count := library.num_threads) > 1]
        for library, _ in threads:
            library.set_num_threads(1)
        try:
            with np.errstate(all="ignore"):  # failures score infinity, and methods compute with scores
                return call(*arguments)
        finally:
            for library, count in threads:
                library.set_num_threads(count)
