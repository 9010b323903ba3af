"""Saving and restoring an object's attributes as arrays."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays


class Stateful:
    """Its public attributes are its state: arrays, numbers, random generators, and other Statefuls or lists of them.

    Attributes that start with an underscore are wiring, or follow from the state. An attribute keeps its kind for
    life, since a snapshot is restored into a newly made object.
    """

    def snapshot(self) -> Arrays:
        arrays: Arrays = {}
        for name, value in self._attributes():
            if isinstance(value, Stateful):
                arrays |= {f"{name}.{inner}": array for inner, array in value.snapshot().items()}
            elif isinstance(value, np.random.Generator):
                arrays[name] = np.array(json.dumps(value.bit_generator.state))
            else:
                arrays[name] = np.array(value)
        return arrays

    def restore(self, arrays: Arrays) -> None:
        for name, value in self._attributes():
            if isinstance(value, Stateful):
                prefix = f"{name}."
                value.restore({key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)})
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = json.loads(arrays[name].item())
            elif isinstance(value, np.ndarray):
                setattr(self, name, np.array(arrays[name]))
            else:  # a NumPy float, unlike Python's, may be divided by zero
                setattr(self, name, arrays[name][()] if isinstance(value, float) else arrays[name].item())

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        for name, value in list(vars(self).items()):
            if name.startswith("_"):
                continue
            if isinstance(value, list):
                yield from ((f"{name}{index}", member) for index, member in enumerate(value))
            else:
                yield name, value
