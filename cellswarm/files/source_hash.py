"""Finds the modules that some code imports, and hashes them. Nothing is imported to do so."""

# Paths are strings here, because pathlib would slow down each start.
# ruff: noqa: PTH113, PTH116, PTH118, PTH123

import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from typing import NamedTuple

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_LARGEST_READ = 64 << 20
# A pattern, because parsing every module would slow down each start.
_IMPORT = re.compile(r"[\n;:][ \t]*+(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|[\w., \t]*)")
_NEVER_RUN = re.compile(r"#.*|\nif (?:typing\.)?TYPE_CHECKING:(?:\n(?:[ \t].*)?(?=\n))*")
_IMPORT_CALL = re.compile(r"""(?:import_module|__import__)\(\s*["'](\w[\w.]*)["']""")


class Location(NamedTuple):
    path: str | None
    """None for a package that has no __init__.py."""
    folders: tuple[str, ...] = ()
    """Where a package's submodules are."""


Locate = Callable[[str], Location | None]


def is_installed(path: str) -> bool:
    """Whether a file is Python's own, or an installed package's."""
    return path.startswith(_INSTALLED)


def locate(name: str, roots: Sequence[str] = (), packages: Sequence[str] = ()) -> Location | None:
    """Where a module of the user's is, or one of `packages`. The folders `roots` come before the import path."""
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names or top in ("", "__main__") or (top == "cellswarm" and top not in packages):
        return None
    location = _in_folders(top, roots)
    if location is None or location.path is None:
        importable = _on_import_path(top)
        if importable and importable.path and is_installed(importable.path) and top not in packages:
            return None
        location = importable if importable and (importable.path or not location) else location
    for part in rest:
        location = location and _in_folders(part, location.folders)
    if location and location.path and is_installed(location.path) and top not in packages:
        return None
    return location


def _on_import_path(top: str) -> Location | None:
    try:
        spec = find_spec(top)
    except ValueError:  # a module that was made by hand has no spec
        return None
    if spec is None:
        return None
    path = spec.origin if spec.origin and os.path.isfile(spec.origin) else None
    return Location(path, tuple(spec.submodule_search_locations or ()))


def _in_folders(name: str, folders: Sequence[str]) -> Location | None:
    stems = [os.path.join(folder, name) for folder in folders]
    for stem in stems:
        if os.path.isfile(initial := os.path.join(stem, "__init__.py")):
            return Location(initial, (stem,))
        for suffix in (*EXTENSION_SUFFIXES, ".py"):
            if os.path.isfile(stem + suffix):
                return Location(stem + suffix)
    portions = tuple(filter(os.path.isdir, stems))
    return Location(None, portions) if portions else None


def imports_in(source: bytes, package: str = "") -> Iterator[str]:
    """The names that may be modules which the source imports, at any depth. Relative names lead from `package`."""
    text = "\n" + source.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\\\n", " ")
    yield from _IMPORT_CALL.findall(text)
    for parent, listed in _IMPORT.findall(_NEVER_RUN.sub("", text)):
        members = [member.split()[0] for member in listed.strip("()").split(",") if member.strip()]
        yield from imported_names(parent, members, package) if parent else members


def imported_names(parent: str, members: Iterable[str], package: str) -> list[str]:
    """The modules that `from parent import members` may load."""
    if level := len(parent) - len(parent.lstrip(".")):
        parent = f"{package.rsplit('.', level - 1)[0]}.{parent[level:]}".rstrip(".")
    return [parent, *(f"{parent}.{member}" for member in members)]


def module_files(names: Iterable[str], find: Locate = locate) -> dict[str, str]:
    """The files of these modules and of all that they import, however indirectly, as far as `find` knows them."""
    files, waiting, seen = {}, list(names), set()
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        parent = name.rpartition(".")[0]
        # A package runs before its submodules. Ours do nothing to them, and would bring in all of our code.
        if parent and not name.startswith("cellswarm."):
            waiting.append(parent)
        location = find(name)
        if location and location.path:
            files[name] = location.path
            if location.path.endswith(".py"):
                waiting += _imports_of(location.path, _stamp(location.path), name if location.folders else parent)
    return dict(sorted(files.items()))


def source_hash(*modules: str) -> str:
    """A hash of these modules and of what they import from their own packages, from ours and from the user's."""
    packages = tuple(sorted({"cellswarm", *(module.partition(".")[0] for module in modules)}))
    files = module_files(modules, partial(_locate_once, packages=packages))
    return digest(repr([(name, file_digest(path)) for name, path in files.items()]).encode())


_locate_once = cache(locate)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: str) -> str:
    """A large file is not read. It is known by its size and the time of its last change."""
    return _file_digest(path, _stamp(path))


class _Stamp(NamedTuple):
    size: int
    modified: int
    status_changed: int


def _stamp(path: str) -> _Stamp:
    status = os.stat(path)
    return _Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _file_digest(path: str, stamp: _Stamp) -> str:
    if stamp.size > _LARGEST_READ:
        return digest(f"{stamp.size} {stamp.modified}".encode())
    with open(path, "rb") as file:
        return digest(file.read(stamp.size))


@lru_cache(maxsize=4096)
def _imports_of(path: str, stamp: _Stamp, package: str) -> frozenset[str]:
    with open(path, "rb") as file:
        return frozenset(imports_in(file.read(), package))


def is_unchanged(path: str, earlier: str) -> bool:
    """Whether the file is there, and has that digest."""
    try:
        return file_digest(path) == earlier
    except OSError:
        return False
