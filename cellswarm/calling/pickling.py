"""Packing an objective for another process, or naming the part of it that cannot go."""

import inspect
import io
import pickle
import sys
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any

import cloudpickle

from cellswarm.errors import BadInput


class _Pickler(cloudpickle.Pickler):
    """Notes the functions and classes that it packs whole, because the other process could not import them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.definitions: list[Any] = []

    def reducer_override(self, part: Any) -> Any:
        reduced = super().reducer_override(part)
        if _is_definition(part) and reduced is not NotImplemented:
            self.definitions.append(part)
        return reduced


def pickled(whole: Any) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(whole)
        pickler.dump(list(pickler.definitions))
    except Exception as error:
        raise BadInput(f"{_culprit(pickler.definitions)} cannot be sent to a worker: {error}", "objective") from error
    return file.getvalue()


def unpickled(packed: bytes) -> Any:
    """For a process that runs nothing else. It lets the code hand its own functions to `multiprocessing`."""
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    whole, definitions = unpickler.load(), unpickler.load()
    of_modules = [part for part in definitions if part.__module__ != "__main__"]
    for part in definitions:
        if part.__module__ == "__main__" and part.__qualname__.isidentifier():
            _put_in_main(part)

    def pack_whole(pickler: ForkingPickler, part: Any) -> Any:
        if _is_definition(part) and part in of_modules:
            return pickle.loads, (cloudpickle.dumps(part),)
        return NotImplemented

    ForkingPickler.reducer_override = pack_whole  # type: ignore[method-assign, assignment]
    return whole


def _put_in_main(definition: Any) -> None:
    """`multiprocessing` sends it by name. A process that is spawned, not forked, finds that name in the script."""
    main = sys.modules["__main__"]
    setattr(main, definition.__qualname__, definition)
    if (script := getattr(definition, "__globals__", {}).get("__file__")) and Path(script).is_file():
        main.__file__ = script


def _is_definition(part: Any) -> bool:
    return inspect.isfunction(part) or inspect.isclass(part)


def _culprit(definitions: list[Any]) -> str:
    for function in filter(inspect.isfunction, reversed(definitions)):
        used = inspect.getclosurevars(function)
        for name, value in {**used.globals, **used.nonlocals}.items():
            try:
                cloudpickle.dumps(value)
            except Exception:
                return f"{function.__name__} uses {name!r}, which"
    return "it"
