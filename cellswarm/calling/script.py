"""A function in a user's file, run as if that file's folder were the program's own."""

import contextlib
import importlib
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from cellswarm.calling.answers import Answering
from cellswarm.calling.bundle import SPARE_FOLDER, Bundle
from cellswarm.calling.function import Call, raised
from cellswarm.errors import BadInput, unknown
from cellswarm.files.working_folder import WorkingIn

SETTING = "objective.python"
_AWAY_HINT = "\nAway from the job's folder it has only the modules that it imports, and the files listed in `ship`."
_one_at_a_time = threading.RLock()  # threads share the working folder and the modules


@dataclass(frozen=True)
class Script:
    bundle: Bundle
    source: str
    """A .py file of the bundle, or the name of a module."""
    function: str

    @contextlib.contextmanager
    def opened(self, scratch: str | None) -> Iterator[Answering]:
        bundle = self.bundle
        with contextlib.ExitStack() as stack:
            main = bundle.files.get(self.source)
            if bundle.home.is_dir() and bundle.is_at_home():
                folder, path = bundle.home, main and main.origin
                shipped = [file.origin.parent for name, file in bundle.files.items() if "/" not in name]
            else:
                folder, shipped = stack.enter_context(bundle.unpacked(scratch)), [bundle.home]
                path = main and folder / self.source
                shipped += [spare for spare in (folder / SPARE_FOLDER).glob("*") if not find_spec(spare.name)]
            surroundings = _Surroundings(folder, [path.parent if path else folder, folder, *shipped])
            if path:
                surroundings.claim(path.stem)
            [function] = surroundings.within(map(self._load, [path]))
            answering = stack.enter_context(Call(function).opened(scratch))
            yield lambda arguments: surroundings.within(answering(arguments))

    def _load(self, path: Path | None) -> Callable[[Any], Any]:
        try:
            module = self._execute(path) if path else importlib.import_module(self.source)
        except (Exception, SystemExit) as error:
            missing = isinstance(error, ModuleNotFoundError | FileNotFoundError) and not self.bundle.is_at_home()
            hint = _AWAY_HINT if missing else ""
            raise BadInput(f"{self.source} failed as it was imported: {_last_frame(error)}{hint}", SETTING) from error
        try:
            function: Any = reduce(getattr, self.function.split("."), module)
        except AttributeError:
            names = [name for name, value in vars(module).items() if callable(value)]
            raise BadInput(f"{self.source}: {unknown('function', self.function, names)}", SETTING) from None
        if not callable(function):
            raise BadInput(f"{self.function!r} in {self.source} is not a function", SETTING)

        def without_exit(x: Any) -> Any:
            try:
                return function(x)
            except SystemExit as error:
                raise RuntimeError(f"the function called sys.exit({error.code!r})") from error

        return without_exit

    def _execute(self, path: Path) -> ModuleType:
        module = ModuleType(path.stem)
        module.__file__ = str(path)
        if _may_hide(path.stem):
            sys.modules[path.stem] = module
        exec(compile(self.bundle.files[self.source].content, path, "exec", dont_inherit=True), vars(module))
        return module


def _last_frame(error: BaseException) -> str:
    lines = raised(error).message.splitlines()
    start = max((index for index, line in enumerate(lines) if line.startswith("  File ")), default=0)
    return "\n".join(lines[start:]).strip()


def _may_hide(name: str) -> bool:
    return name != "cellswarm" and name not in sys.stdlib_module_names


class _Surroundings:
    """The working folder, import path and modules of the user's code, in place only while that runs.

    So the user's service.py and our package `service` do not meet, nor do two jobs' helper.py.
    """

    def __init__(self, folder: Path, roots: list[Path]) -> None:
        self._working_in, self._roots = WorkingIn(folder), list(dict.fromkeys(map(str, roots)))
        self._names: set[str] = set()
        self._packages: tuple[str, ...] = ()
        self._aside: dict[str, ModuleType] = {}
        self._known = 0
        importlib.invalidate_caches()
        for finder, name, is_package in pkgutil.iter_modules(self._roots):
            spec = finder.find_spec(name, None)
            if spec and spec.origin != getattr(sys.modules.get(name), "__file__", None) and _may_hide(name):
                self.claim(name)
                if is_package:
                    self._packages += (f"{name}.",)

    def claim(self, name: str) -> None:
        if _may_hide(name):
            self._names.add(name)

    def _swap_modules(self) -> None:
        if self._packages and len(sys.modules) != self._known:  # a look at every module takes 50 µs
            self._names.update(name for name in list(sys.modules) if name.startswith(self._packages))
        leaving = {name: sys.modules.pop(name) for name in self._names if name in sys.modules}
        sys.modules.update(self._aside)
        self._aside, self._known = leaving, len(sys.modules)

    def within(self, results: Iterable[Any]) -> Iterator[Any]:
        """`results` is lazy, and runs the user's code."""
        with _one_at_a_time, self._working_in:
            ours = sys.path[:]
            sys.path[:] = theirs = self._roots + ours
            self._swap_modules()
            try:
                yield from results
            finally:
                self._swap_modules()
                if sys.path != theirs:  # what the user's code added stays for its next call
                    self._roots = [root for root in dict.fromkeys(sys.path) if root in self._roots or root not in ours]
                sys.path[:] = ours
