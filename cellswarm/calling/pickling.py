"""Packing an objective for another process, or naming the part of it that cannot go."""

import inspect
import io
from typing import Any

import cloudpickle

from cellswarm.errors import BadInput


class _Pickler(cloudpickle.Pickler):
    """Notes the functions that it packs whole, with all that they use."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.functions: list[Any] = []

    def reducer_override(self, part: Any) -> Any:
        reduced = super().reducer_override(part)
        if inspect.isfunction(part) and reduced is not NotImplemented:
            self.functions.append(part)
        return reduced


def pickled(whole: Any) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(whole)
    except Exception as error:
        raise BadInput(f"{_culprit(pickler.functions)} cannot be sent to a shard: {error}", "objective") from error
    return file.getvalue()


def _culprit(functions: list[Any]) -> str:
    for function in reversed(functions):
        used = inspect.getclosurevars(function)
        for name, value in {**used.globals, **used.nonlocals}.items():
            try:
                cloudpickle.dumps(value)
            except Exception:
                return f"{function.__name__} uses {name!r}, which"
    return "it"
