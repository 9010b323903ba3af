"""Saving and restoring an object's attributes as arrays."""

import json
from typing import Any, ClassVar

import numpy as np

from cellswarm.arrays import Arrays


def under(arrays: Arrays, group: str) -> Arrays:
    """The arrays with the group's name before their own. The group "" leaves the names as they are."""
    return {_prefix(group) + name: array for name, array in arrays.items()}


def within(arrays: Arrays, group: str) -> Arrays:
    """What was put `under` that group."""
    prefix = _prefix(group)
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _prefix(group: str) -> str:
    return f"{group}." if group else ""


class Stateful:
    """An object whose snapshot holds the attributes that its class lists."""

    saved: ClassVar[tuple[str, ...]] = ()
    """Arrays, numbers, random generators and other Statefuls. Each keeps its type for life, because a snapshot is
    restored into a newly made object."""
    stored_as: ClassVar[dict[str, str]] = {}
    """The name in a snapshot, where it is not the attribute's. Users' folders hold these names, so they stay."""

    def snapshot(self) -> Arrays:
        arrays: Arrays = {}
        for _, name, value in self._entries():
            if isinstance(value, Stateful):
                arrays |= under(value.snapshot(), name)
            elif isinstance(value, np.random.Generator):
                arrays[name] = np.array(json.dumps(value.bit_generator.state))
            else:
                arrays[name] = np.array(value)
        return arrays

    def restore(self, arrays: Arrays) -> None:
        for attribute, name, value in self._entries():
            if isinstance(value, Stateful):
                value.restore(within(arrays, name))
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = json.loads(arrays[name].item())
            elif isinstance(value, np.ndarray):
                setattr(self, attribute, np.array(arrays[name]))
            else:  # a NumPy float, unlike Python's, may be divided by zero
                setattr(self, attribute, arrays[name][()] if isinstance(value, float) else arrays[name].item())

    def _entries(self) -> list[tuple[str, str, Any]]:
        """Each saved attribute, its name in a snapshot, and its value."""
        return [(each, self.stored_as.get(each, each), getattr(self, each)) for each in self.saved]
