"""Saving and restoring an object's attributes as arrays."""

import json
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays


def under(arrays: Arrays, group: str) -> Arrays:
    return {f"{group}.{name}": array for name, array in arrays.items()}


def within(arrays: Arrays, group: str) -> Arrays:
    """What was put `under` that group."""
    return {name.removeprefix(f"{group}."): array for name, array in arrays.items() if name.startswith(f"{group}.")}


class Stateful:
    """Its public attributes are its state: arrays, numbers, random generators and other Statefuls.

    Attributes that start with an underscore are wiring, or follow from the state. An attribute keeps its kind for
    life, since a snapshot is restored into a newly made object.
    """

    def snapshot(self) -> Arrays:
        arrays: Arrays = {}
        for name, value in self._attributes():
            if isinstance(value, Stateful):
                arrays |= under(value.snapshot(), name)
            elif isinstance(value, np.random.Generator):
                arrays[name] = np.array(json.dumps(value.bit_generator.state))
            else:
                arrays[name] = np.array(value)
        return arrays

    def restore(self, arrays: Arrays) -> None:
        for name, value in self._attributes():
            if isinstance(value, Stateful):
                value.restore(within(arrays, name))
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = json.loads(arrays[name].item())
            elif isinstance(value, np.ndarray):
                setattr(self, name, np.array(arrays[name]))
            else:  # a NumPy float, unlike Python's, may be divided by zero
                setattr(self, name, arrays[name][()] if isinstance(value, float) else arrays[name].item())

    def _attributes(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in vars(self).items() if not name.startswith("_")]
