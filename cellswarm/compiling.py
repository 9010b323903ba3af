"""The one way to compile a kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from cellswarm.native.dispatcher import Kernel, cached_dispatcher
from cellswarm.native.loop_peeling import PeelingCompiler

__all__ = ["Kernel", "kernel"]


def kernel(function: Callable[..., Any] | None = None, *, inline: bool = False, allocates: bool = False) -> Kernel:
    """Compile a function on first use, and cache it.

    A kernel works in the arrays that it is given, which spares it all reference counting. One that creates
    arrays, or assigns slices, says `allocates=True`. `inline=True` is for small helpers of hot loops.
    """
    if function is None:
        return partial(kernel, inline=inline, allocates=allocates)
    options = {"nopython": True, "nogil": True, "error_model": "numpy", "forceinline": inline, "_nrt": allocates}
    options["no_cfunc_wrapper"] = True
    if function.__module__ == "__main__" or "<locals>" in function.__qualname__:
        return numba.jit(pipeline_class=PeelingCompiler, **options)(function)
    return cached_dispatcher(function, options, inline=inline)
