"""A run's progress and result, as the data that JSON carries."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_serializer
from pydantic_core import to_jsonable_python

from cellswarm.record.trial import Trial

_OF_A_FRONT = "id", "x", "fun", "feasible", "status", "slack", "outputs"  # what the job and its seed decide


class FailureSample(BaseModel):
    cause: str
    x: Any
    message: str


class Progress(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    nit: int = 0
    nfev: int = 0
    fun: float | list[float] | None = None
    front: int | None = None
    """With several objectives, its size. `fun` is then that of its balanced point."""
    feasible: bool = False
    failures: dict[str, int] = {}
    seconds: float = 0.0
    fraction: float | None = None
    """How much of the nearest stop is used."""
    seconds_left: float | None = None


class ResultData(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    x: Any
    """The best point; None if no evaluation gave a value."""
    fun: float | list[float] | None
    """With several objectives it has a value for each, and x is the balanced point of the front."""
    nfev: int
    nit: int
    success: bool
    message: str
    feasible: bool
    failures: dict[str, int]
    seed: int
    method: str
    shards: int
    workers: int | None = None
    busy: float | None = None
    """The share of their time in which the workers, or a pool's shards, were evaluating."""
    seconds: float
    stopped: str
    """evaluations, generations, seconds, target, patience, converged, failures, callback, cancelled or interrupted.

    It is error if one broke the run off, and until the end it is running.
    """
    slack: dict[str, float | None] = {}
    """By how much each constraint holds at x; negative where it is broken."""
    outputs: dict[str, Any] = {}
    """What the objective returned at x, beside its value and constraints."""
    files: str | None = None
    """The folder of the call at x, if the job's `keep` kept it."""
    failure_samples: list[FailureSample] = []
    """The first failures of each cause, with their inputs and error output."""
    details: dict[str, Any] = {}
    """What the objective adds, such as a fit's standard errors."""
    notes: list[str] = []
    objectives: dict[str, str] = {}
    """If there are several: the sense of each, in the order of `fun`."""
    front: Sequence[Trial] | None = None
    """The feasible trials that no other dominates, from the best in the first objective to the worst."""
    balanced: int | None = None
    """The id of the front's trial at x."""
    history: list[dict[str, Any]] = Field(default=[], exclude=True)
    """Improvements of the best point, as nfev, nit, fun and feasible; at most 2,000."""

    @field_serializer("x", "outputs", "failure_samples", "details", when_used="json")
    def _plain(self, value: Any) -> Any:
        return to_jsonable_python(value, inf_nan_mode="null", fallback=_as_data)

    @field_serializer("front")
    def _front_as_data(self, front: Sequence[Trial] | None) -> list[dict[str, Any]] | None:
        if front is None:
            return None
        return [
            {name: self._plain(trial[name]) for name in _OF_A_FRONT} for trial in self.front_without_circumstances()
        ]

    def front_without_circumstances(self) -> Sequence[Trial]:
        """Its trials may lack where and when they ran, and are quicker to read."""
        return getattr(self.front, "without_circumstances", self.front or ())

    @property
    def status(self) -> int:
        """As in SciPy, 0 is success. It is 1 if no point was feasible, and 2 if no evaluation gave a value."""
        if self.success:
            return 0
        return 2 if self.x is None else 1

    def keys(self) -> list[str]:
        return [*type(self).model_fields, "status"]

    def values(self) -> list[Any]:
        return [self[name] for name in self]

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self]

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name) if name in self else default

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]  # keys, as in a dict; pydantic gives pairs
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return getattr(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, value)


def _as_data(value: Any) -> Any:
    """For what JSON lacks: an array, or a choice that is an object."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else getattr(value, "__name__", repr(value))


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
