"""Any object as a choice. A job, its folder and its tables know the object by a label, and the function gets it."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import Enum
from math import isfinite
from typing import Any

import numpy as np

from cellswarm.api.passed.fingerprint import digest_of
from cellswarm.calling.function import Objects
from cellswarm.record.trial import Trial

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LONGEST_LABEL = 200


def with_labels(bounds: Any) -> tuple[Any, Objects]:
    """The bounds with a label in place of each choice or item that a job cannot hold, and those objects."""
    if not isinstance(bounds, Mapping):
        return bounds, {}
    labelled, objects = dict(bounds), {}
    for name, variable in bounds.items():
        for key in ("choices", "items") if isinstance(variable, Mapping) else ():
            given = variable.get(key)
            is_enum = inspect.isclass(given) and issubclass(given, Enum)
            if is_enum or isinstance(given, list | tuple | range | np.ndarray):
                offered = list(given[:10_001] if isinstance(given, range) else given)
                labels = _labels(offered)
                labelled[name] = {**variable, key: labels}
                if by_label := {
                    label: each for label, each in zip(labels, offered, strict=True) if not _is_plain(each)
                }:
                    objects[name] = by_label
    return labelled, objects


def _is_plain(value: Any) -> bool:
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value is None or type(value) in (bool, int, str) or (type(value) is float and isfinite(value))


def _labels(offered: list[Any]) -> list[Any]:
    """Objects that read alike are told apart by their contents, and failing that by their order."""
    texts = [each if _is_plain(each) else label_of(each) for each in offered]
    counts, labels = Counter(texts), []
    uses = Counter(each for each in offered if _is_plain(each))
    for each, text in zip(offered, texts, strict=True):
        if not _is_plain(each):
            text = f"{text} #{digest_of(each)}" if counts[text] > 1 else text
            uses[text] += 1
            text = f"{text} ({uses[text]})" if uses[text] > 1 else text
        labels.append(text)
    return labels


def label_of(choice: Any) -> str:
    """The same in every process. Where the object's text leaves something out, a digest of its contents follows."""
    text = re.sub(r"\s*\n\s*", " ", _text_of(choice))
    shown = _ADDRESS.sub("", text)[:_LONGEST_LABEL]
    return text if shown == text and "..." not in text and "<lambda>" not in text else f"{shown} #{digest_of(choice)}"


def _text_of(choice: Any) -> str:
    if isinstance(choice, Enum):
        return f"{type(choice).__name__}.{choice.name}"
    if inspect.isclass(choice) or inspect.isfunction(choice) or inspect.isbuiltin(choice) or type(choice) is np.ufunc:
        return str(choice.__name__)
    if isinstance(choice, set | frozenset):  # their own order differs from process to process
        return "{" + ", ".join(sorted(map(_text_of, choice))) + "}"
    if type(choice) in (tuple, list):
        parts = ", ".join(map(_text_of, choice))
        return f"[{parts}]" if type(choice) is list else f"({parts}{',' if len(choice) == 1 else ''})"
    return repr(choice)


class Labeller:
    """Turns the objects in a user's points back into their labels."""

    def __init__(self, objects: Objects, bounds: Any) -> None:
        self._objects = objects
        self._vectors = {name for name in objects if bounds[name].get("size") or "items" in bounds[name]}

    def point(self, x: Any) -> Any:
        if not (self._objects and isinstance(x, Mapping)):
            return x
        return {name: self._value(name, value) if name in self._objects else value for name, value in x.items()}

    def known(self, known: Any) -> Any:
        """A file or a folder has labels already."""
        if not self._objects or isinstance(known, str | bytes | Mapping | Trial) or not isinstance(known, Iterable):
            return known
        if hasattr(known, "iloc"):
            frame: Any = known
            names = [name for name in self._objects if name in frame]
            return frame.assign(
                **{name: [self._label(name, cell, keep_nan=True) for cell in frame[name]] for name in names}
            )
        return map(self._trial, known)

    def _trial(self, trial: Any) -> Any:
        if isinstance(trial, Trial):
            return replace(trial, x=self.point(trial.x))
        if isinstance(trial, Mapping) and isinstance(trial.get("x"), Mapping):
            return {**trial, "x": self.point(trial["x"])}
        return self.point(trial)

    def _value(self, name: str, value: Any) -> Any:
        if name in self._vectors and isinstance(value, list | tuple | np.ndarray):
            return [self._label(name, each) for each in value]
        return self._label(name, value)

    def _label(self, name: str, value: Any, *, keep_nan: bool = False) -> Any:
        """Of the very object, or else of a copy. In a DataFrame, NaN is an empty cell."""
        by_label = self._objects[name]
        for label, each in by_label.items():
            if each is value:
                return label
        if _is_plain(value) or (keep_nan and isinstance(value, float) and np.isnan(value)):
            return value
        text = label_of(value)
        spellings = [text, label_of(tuple(value))] if isinstance(value, list) else [text]  # JSON has no tuples
        return next((label for label in spellings if label in by_label), None) or f"{text} #{digest_of(value)}"
