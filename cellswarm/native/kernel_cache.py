"""A disk cache of compiled kernels that cannot go stale.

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
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba import types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

CACHE = Path(os.environ.get("CELLSWARM_CACHE") or platformdirs.user_cache_path("cellswarm"))
_IMPORT = re.compile(rb"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


class SourceCache(NullCache):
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
