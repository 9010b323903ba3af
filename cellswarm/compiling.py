"""The one way to compile a kernel, with a disk cache that cannot go stale.

numba's own cache misses a change to a callee in another file, and its index is not safe against two processes
that compile at once. Ours keeps one file per compiled signature, named by a hash of all the source behind it.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
import platformdirs
from numba import types
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.extending import intrinsic

Kernel = Any  # a compiled function; numba's dispatchers carry no static types

CACHE = Path(os.environ.get("CELLSWARM_CACHE") or platformdirs.user_cache_path("cellswarm"))
_IMPORT = re.compile(rb"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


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


def address_of(callee: Kernel, arguments: tuple[Any, ...]) -> int:
    """Of a kernel that returns nothing, compiled for these types of arguments. It holds while the kernel lives."""
    callee.compile(arguments)
    compiled = callee.overloads[arguments]
    if compiled.signature.return_type != types.none:
        raise TypeError(f"the kernel {callee.__name__} must return nothing")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel by `address_of`. Passed as itself it would defeat the cache, and as a FunctionType take 20 µs."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        callee = builder.inttoptr(values[0], convention.get_function_type(types.none, kinds).as_pointer())
        status, _ = convention.call_function(
            builder, callee, types.none, kinds, cgutils.unpack_tuple(builder, values[1])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate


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
        self._cache = _SourceCache(function, options)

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


class _SourceCache(NullCache):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.options = dict(options)
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.source_hash = _source_hash(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments = [_describe(argument) for argument in getattr(signature, "args", signature)]
        key = repr((self.source_hash, self.options, arguments, codegen.magic_tuple(), numba.__version__, sys.version))
        return CACHE / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            stored = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return CompileResult._rebuild(target_context, *stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        with contextlib.suppress(OSError):  # without a writable cache, the next run compiles again
            CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=CACHE, delete=False) as file:
                file.write(dumps(cres._reduce()))
            Path(file.name).replace(self._path(sig, cres.codegen))


def _describe(numba_type: Any) -> Any:
    """numba's name for a named tuple leaves out its module and its fields, which compiled code depends on."""
    if isinstance(numba_type, types.BaseNamedTuple):
        return numba_type.instance_class.__module__, numba_type.name, numba_type.fields, [*map(_describe, numba_type)]
    return str(numba_type)


@cache
def _source_hash(module: str) -> str:
    """A hash of the module and of all that it imports, however indirectly, from its own package and from ours."""
    packages = {"cellswarm", module.partition(".")[0]}
    found = [module]
    for name in found:
        found += [other for other in _read(name)[1] if other.partition(".")[0] in packages and other not in found]
    return hashlib.sha256(b"".join(_read(name)[0] for name in sorted(found))).hexdigest()


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A loaded module's source, and the names that its import statements may refer to."""
    path = getattr(sys.modules.get(module), "__file__", None)
    source = Path(path).read_bytes() if path else b""
    imported = set()
    for parent, members, whole in _IMPORT.findall(source):
        imported.add((parent or whole).decode())
        imported.update(f"{parent.decode()}.{member}" for member in re.findall(r"\w+", members.decode()))
    return source, imported
