"""Time spent searching: the clock stands still while numba compiles or loads."""

import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def now() -> float:
    return time.perf_counter() - (float(_compiling.duration) if _compiling.done else 0.0)
