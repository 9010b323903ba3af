"""Time spent searching: the clock stands still while numba compiles or loads."""

import time

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)

as_compiling = global_compiler_lock
"""A decorator for work during which the clock stands still too."""


def now() -> float:
    return time.perf_counter() - (float(_compiling.duration) if _compiling.done else 0.0)
