"""Digests of a user's function and of all that it refers to, by name, the same from one process to the next."""

import ast
import copyreg
import dis
import hashlib
import pickle
import sys
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from cellswarm.calling.function import Call
from cellswarm.files.source_hash import digest, file_digest, imported_names, is_installed, module_files


class Fingerprints(NamedTuple):
    """Each maps a part's readable name to its digest.

    Compare the names that both sides have. An edit always shows in one of those, whereas a function that loads
    something on its first call gains parts without any edit.
    """

    code: dict[str, str]
    """Only an edit changes these."""
    data: dict[str, str]
    """The function may change these by itself, as it does a counter or a cache."""


def fingerprints(call: Call) -> Fingerprints:
    parts = _Parts()
    parts.code["the objective"] = parts.digest_of(_identity(call.function))
    parts.add_data("the objective's own data", call.function)
    parts.add_data("args", call.args)
    limits = [(_identity(given.function), given.low.tolist(), given.high.tolist()) for given in call.constraints]
    parts.code["the constraints"] = parts.digest_of(limits)
    for constraint in call.constraints:
        parts.add_data(f"the data of {constraint.name}", constraint.function)
    for name, by_label in call.objects.items():
        parts.add_data(f"the choices of {name}", by_label)
    parts.follow_references()
    return Fingerprints(parts.code, parts.data)


def digest_of(thing: Any) -> str:
    """A short digest of an object's contents, and of the user's functions in it."""
    parts = _Parts()
    parts.add_data("", thing)
    functions = [[each.__code__, each.__defaults__, _closure(each)] for each in parts.functions()]
    parts.add_data("its functions", functions)
    return parts.digest_of(parts.data)[:8]


def is_users(module: str | None) -> bool:
    """Whether a module is neither Python's, nor ours, nor an installed package's."""
    if module in (None, "__main__") or module not in sys.modules:
        return True
    if module.partition(".")[0] == "cellswarm":
        return False
    members = getattr(sys.modules[module], "__dict__", {})
    paths = [members["__file__"]] if members.get("__file__") else list(members.get("__path__", ()))
    return any(not is_installed(path) for path in paths)


class _Parts:
    """Collects the digests. Where data refer to the user's code, that code becomes a part of its own."""

    def __init__(self) -> None:
        self.code: dict[str, str] = {}
        self.data: dict[str, str] = {}
        self._names: dict[Any, str] = {}
        self._namesakes: Counter[str] = Counter()
        self._waiting: deque[tuple[Any, str]] = deque()

    def digest_of(self, thing: Any) -> str:
        hashed = hashlib.sha256()
        _Describer(hashed.update, self).dump(thing)
        return hashed.hexdigest()

    def add_data(self, name: str, thing: Any) -> None:
        if name not in self.data:
            with suppress(Exception):  # pickling runs the user's code, which may raise anything
                self.data[name] = self.digest_of(thing)

    def name_of(self, part: FunctionType | type | ModuleType) -> str:
        """The name of a piece of the user's code, which is then waiting to be read."""
        if part not in self._names:
            if isinstance(part, FunctionType):
                name = _qualified(part.__globals__.get("__name__"), part.__code__.co_qualname.replace(".<locals>", ""))
            else:
                name = _qualified(part.__module__, part.__qualname__) if isinstance(part, type) else part.__name__
            self._namesakes[name] += 1
            self._names[part] = name if self._namesakes[name] == 1 else f"{name} ({self._namesakes[name]})"
            self._waiting.append((part, self._names[part]))
        return self._names[part]

    def functions(self) -> list[FunctionType]:
        """The user's functions that were met so far."""
        return [part for part in self._names if isinstance(part, FunctionType)]

    def follow_references(self) -> None:
        while self._waiting:
            part, name = self._waiting.popleft()
            if isinstance(part, FunctionType):
                self._add_function(part, name)
            elif isinstance(part, type):
                methods = sorted(key for key, member in vars(part).items() if isinstance(member, FunctionType))
                self.code[f"the class {name}"] = self.digest_of([part.__bases__, methods])
                self._add_members(part, name)
            elif name != "__main__":  # the script also holds the budget, which may change
                self._add_modules([part.__name__])
                self._add_members(part, name)

    def _add_function(self, function: FunctionType, name: str) -> None:
        code, scope = function.__code__, function.__globals__
        self.code[f"the function {name}"] = self.digest_of(code)
        self.add_data(f"the defaults of {name}", (function.__defaults__, function.__kwdefaults__))
        self._add_members(function, name)
        for variable, value in _closure(function).items():
            self.add_data(f"{variable} in {name}", value)
        for inner in _with_nested(code):
            for instruction in dis.get_instructions(inner):
                if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and instruction.argval in scope:
                    self.add_data(_qualified(scope.get("__name__"), instruction.argval), scope[instruction.argval])
            self._add_modules(list(_imports(inner, scope.get("__package__") or "")))

    def _add_members(self, owner: Any, name: str) -> None:
        for key, member in list(vars(owner).items()):
            is_special = key.startswith("__") and key.endswith("__")
            if not is_special or callable(member):
                self.add_data(f"{name}.{key}", member)

    def _add_modules(self, names: list[str]) -> None:
        for name, path in module_files(names).items():
            if f"the module {name}" not in self.code:
                self.code[f"the module {name}"] = _module_digest(path)
                if isinstance(sys.modules.get(name), ModuleType):
                    self.name_of(sys.modules[name])


class _Describer(pickle.Pickler):
    """Pickles data for a digest. What cannot be pickled, such as a lock, is described by its type alone."""

    def __init__(self, write: Callable[[bytes], None], parts: _Parts) -> None:
        super().__init__(SimpleNamespace(write=write), protocol=4)
        self._parts = parts

    def persistent_id(self, part: Any) -> Any:
        if type(part) in (float, int, bytes, list, tuple, dict):
            return None
        if type(part) is str:  # by its text, whether or not equal strings are one object
            return part.encode(errors="replace")
        if isinstance(part, set | frozenset):
            return sorted(map(self._parts.digest_of, part))
        if isinstance(part, CodeType):
            return _instructions(part)
        if isinstance(part, FunctionType | type | ModuleType) and _is_users_code(part):
            return [self._parts.name_of(part)]
        return _contents(part)

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, type):
            return NotImplemented
        try:
            reduced = copyreg.dispatch_table.get(type(part), lambda part: part.__reduce_ex__(4))(part)
        except Exception:
            reduced = type(part).__qualname__
        return (str, (reduced,)) if isinstance(reduced, str) else reduced


def _contents(part: Any) -> list[Any] | None:
    """What stands for a wrapper or for a library's code, where pickle would give a name alone, or fail."""
    if isinstance(part, ModuleType):
        return [part.__name__]
    if isinstance(part, type):
        return [part.__module__, part.__qualname__] if "<locals>" in part.__qualname__ else None
    if isinstance(part, FunctionType):
        return [part.__module__, part.__qualname__, _closure(part), _wrapped(part)]
    if isinstance(part, MethodType):
        return [part.__func__, part.__self__]
    if isinstance(part, property):
        return [part.fget, part.fset]
    if isinstance(part, cached_property):
        return [part.func]
    if isinstance(part, staticmethod | classmethod):
        return [part.__func__]
    if isinstance(part, MappingProxyType):
        return list(part.items())
    if callable(part) and not isinstance(part, partial) and not _is_users_code(type(part)) and _wrapped(part):
        return [_wrapped(part)]  # such as lru_cache and numba's functions
    return None


def _wrapped(function: Any) -> Any:
    return getattr(function, "__dict__", {}).get("__wrapped__")


def _identity(function: Any) -> Any:
    """Which code a call enters, whatever that is named and whatever data it is bound to."""
    if isinstance(function, partial):
        return [_identity(part) for part in (function.func, *function.args) if callable(part)]
    if isinstance(function, MethodType):
        return _identity(function.__func__)
    if _wrapped(function):
        return _identity(_wrapped(function))
    if isinstance(function, FunctionType) and _is_users_code(function):
        return function.__code__
    return getattr(function, "__name__", type(function).__name__)


def _is_users_code(part: FunctionType | type | ModuleType) -> bool:
    if isinstance(part, FunctionType):  # functools.wraps overwrites __module__
        return is_users(part.__globals__.get("__name__"))
    return is_users(part.__module__ if isinstance(part, type) else part.__name__)


def _qualified(module: str | None, name: str) -> str:
    return name if module in (None, "__main__") else f"{module}.{name}"


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            values[name] = cell.cell_contents
    return values


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _instructions(code: CodeType) -> list[Any]:
    """What the code does, without its docstring, its line numbers or the names of its local variables."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            return constant if isinstance(constant, CodeType | frozenset) else repr(constant)
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        return step.argrepr if step.opcode in dis.hasname else step.arg

    return [[step.opname, operand(step)] for step in steps]


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """The modules that import statements inside a function may load."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield from imported_names("." * level.argval + step.argval, members.argval or (), package)


def _module_digest(path: str) -> str:
    """Comments and layout do not count."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError):
            return digest(ast.dump(ast.parse(Path(path).read_bytes())).encode())
    return file_digest(path)
