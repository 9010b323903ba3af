"""The one way to compile a kernel."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from cellswarm.kernel_cache import SourceCache

Kernel = Any  # a compiled function; numba's dispatchers carry no static types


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
        return numba.jit(**options)(function)
    if not inline:
        return _Dispatcher(function, options)
    return _Dispatcher(function, options, _Helper(function, options))


class _Unbuilt(JITCodeLibrary):
    """Code that only goes into other code. Optimising and assembling it alone would take a third of a first run."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # left to `_Dispatcher.add_overload`

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _OnePerType(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Else each constant argument would get a compiled copy of its own.
        return super().get_call_template([types.unliteral(argument) for argument in args], kws)


class _Helper(_OnePerType):
    """An inline kernel as other kernels call it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = options | {"no_cpython_wrapper": True}
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=_HelperCompiler)


class _Dispatcher(_OnePerType):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any], twin: Kernel = None) -> None:
        self._twin = twin
        super().__init__(function, locals={}, targetoptions=options)
        self._cache = SourceCache(function, options)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._twin or self)

    def add_overload(self, cres: Any) -> None:
        for environment in cres._find_referenced_environments():  # a helper's constants, as `print` needs them
            cres.codegen.set_env(environment.env_name, environment)
        super().add_overload(cres)

    def __reduce__(self) -> str:
        # Pickled by name, so that a worker finds its own cached copy.
        return str(self.py_func.__qualname__)
