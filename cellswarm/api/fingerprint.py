"""A hash of a user's function with all that it refers to, the same from one process to the next."""

import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from numba.extending import is_jitted

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def fingerprint(thing: Any) -> str | None:
    """None if a part of it cannot be read, such as a lock."""
    digest = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=digest.update), protocol=4).dump(thing)
    except Exception:
        return None
    return digest.hexdigest()


def is_users(module: str | None) -> bool:
    """Whether a module is neither Python's, nor ours, nor an installed package's."""
    if module in (None, "__main__") or module not in sys.modules:
        return True
    path = getattr(sys.modules[module], "__file__", None)
    return path is not None and not path.startswith(_INSTALLED) and module.partition(".")[0] != "cellswarm"


class _Describer(pickle.Pickler):
    """Pickles the user's code by what it does, without its names, file or line numbers."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seen: dict[Any, int] = {}

    def persistent_id(self, part: Any) -> Any:
        if type(part) is str:  # by its text, whether or not equal strings are one object
            return part.encode(errors="replace")
        if isinstance(part, set | frozenset):
            return sorted(map(repr, part))
        if isinstance(part, CodeType):
            return [part.co_code, part.co_consts, part.co_names]
        if isinstance(part, ModuleType):
            source = getattr(part, "__file__", None) if is_users(part.__name__) else None
            return [part.__name__, source and Path(source).read_bytes()]
        if is_jitted(part):
            return [part.py_func]
        if isinstance(part, property | staticmethod | classmethod):
            return [part.fget if isinstance(part, property) else part.__func__]
        if not isinstance(part, FunctionType | type) or not (is_users(part.__module__) or "<" in part.__qualname__):
            return None
        if part in self._seen:
            return self._seen[part]
        self._seen[part] = len(self._seen)
        if isinstance(part, type):
            members = vars(part).items()
            return [part.__bases__, [(k, v) for k, v in members if inspect.isfunction(v) or not k.startswith("_")]]
        used = [part.__globals__.get(name) for name in _names(part.__code__)]
        cells = [cell.cell_contents for cell in part.__closure__ or ()]
        return [part.__code__, part.__defaults__, part.__kwdefaults__, cells, used]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
