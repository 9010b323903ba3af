"""A disk cache of compiled kernels that cannot go stale.

numba's own cache misses a change to a callee in another file, and its index is not safe against two processes
that compile at once. Ours keeps one file per compiled signature, named by a hash of all the source behind it.
Each file begins with a checksum, because damaged machine code would crash every later run.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numba
import platformdirs
from numba import types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from cellswarm.files.source_hash import source_hash

CACHE = Path(os.environ.get("CELLSWARM_CACHE") or platformdirs.user_cache_path("cellswarm"))
MOST_BYTES, MOST_UNUSED_SECONDS = 1 << 30, 30 * 24 * 3600
_KERNEL_FILE = re.compile(r"\w+(\.\w+)+-[0-9a-f]{32}(\.\w+\.partial)?")
_FORMAT = 2  # part of each file's name, so that releases which share the folder never read each other's files
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_hashes: dict[str, tuple[Any, str]] = {}


class SourceCache(NullCache):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.options = dict(options)
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.source_hash = _hash_as_imported(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments = [_describe(argument) for argument in getattr(signature, "args", signature)]
        platform = _FORMAT, codegen.magic_tuple(), numba.__version__, sys.version
        key = repr((self.source_hash, self.options, arguments, platform))
        return CACHE / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        path = self._path(sig, target_context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        with contextlib.suppress(OSError):  # the cache may be read-only
            os.utime(path)  # pruning goes by the last use
        return CompileResult._rebuild(target_context, *pickle.loads(content))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        with contextlib.suppress(OSError):  # without a writable cache, the next run compiles again
            CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
            path, content = self._path(sig, cres.codegen), dumps(cres._reduce())
            with NamedTemporaryFile(dir=CACHE, prefix=f"{path.name}.", suffix=".partial", delete=False) as file:
                file.write(hashlib.sha256(content).digest() + content)
            Path(file.name).replace(path)
            _prune()


def _describe(numba_type: Any) -> Any:
    """numba's name for a named tuple leaves out its module and its fields, which compiled code depends on."""
    if isinstance(numba_type, types.BaseNamedTuple):
        return numba_type.instance_class.__module__, numba_type.name, numba_type.fields, [*map(_describe, numba_type)]
    return str(numba_type)


def _hash_as_imported(module: str) -> str:
    """The hash is taken once for each import of the module. A reload gives the module a new spec."""
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if module not in _hashes or _hashes[module][0] is not spec:
        _hashes[module] = spec, source_hash(module)
    return _hashes[module][1]


@cache
def _prune() -> None:
    """Remove the kernels that have long been unused, and the least recently used ones past the size limit."""
    kernels = []
    for path in CACHE.iterdir():
        if _KERNEL_FILE.fullmatch(path.name):  # CELLSWARM_CACHE may name a folder that holds other files too
            with contextlib.suppress(OSError):  # another process may be pruning too
                status = path.stat()
                kernels.append((status.st_mtime, status.st_size, path))
    kept_bytes = 0
    for last_used, size, path in sorted(kernels, reverse=True):
        kept_bytes += size
        if kept_bytes > MOST_BYTES or last_used < time.time() - MOST_UNUSED_SECONDS:
            path.unlink(missing_ok=True)
