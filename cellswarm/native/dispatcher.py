"""numba's dispatcher, changed to use our cache and to compile less."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher

from cellswarm.native.kernel_cache import SourceCache
from cellswarm.native.loop_peeling import PeelingCompiler

Kernel = Any  # a compiled function; numba's dispatchers carry no static types


def cached_dispatcher(function: Callable[..., Any], options: dict[str, Any], *, inline: bool) -> Kernel:
    return _Dispatcher(function, options, _Helper(function, options) if inline else None)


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


class _HelperCompiler(PeelingCompiler):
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
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=PeelingCompiler)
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
