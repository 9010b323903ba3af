"""Whether workers may be forked from a process that has loaded a user's code.

They may not if loading made anything that each worker needs for itself: a thread, a process, an open file or
connection, a folder to work in, or a stream of random numbers.
"""

import gc
import os
import random
from typing import Any

import numpy as np
import psutil


class LoadingWatch:
    """Make it just before the code is loaded, and add `hear` as an audit hook."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._open_files = self._process.num_fds()
        self._made_path = False
        self._generator_types = np.random.BitGenerator, random.Random
        gc.freeze()  # `gc.get_objects` then lists only what is made from here on

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "tempfile.mkstemp" or (event == "os.mkdir" and "__pycache__" not in str(arguments[0])):
            self._made_path = True

    def may_fork(self) -> bool:
        if self._made_path or self._process.num_fds() > self._open_files or self._process.children():
            return False
        if any(issubclass(type(made), self._generator_types) for made in gc.get_objects()):
            return False
        # Libraries that can be forked, such as OpenBLAS, end their threads before a fork.
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        return bool(self._process.num_threads() == 1)
