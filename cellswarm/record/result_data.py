"""A run's progress and result, as the data that JSON carries."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_serializer
from pydantic_core import to_jsonable_python


class FailureSample(BaseModel):
    cause: str
    x: Any
    message: str


class Progress(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    nit: int = 0
    nfev: int = 0
    fun: float | None = None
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
    fun: float | None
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
    history: list[dict[str, Any]] = Field(default=[], exclude=True)
    """Improvements of the best point, as nfev, nit, fun and feasible; at most 2,000."""

    @field_serializer("x", "outputs", "failure_samples", "details", when_used="json")
    def _plain(self, value: Any) -> Any:
        return to_jsonable_python(value, inf_nan_mode="null", fallback=_as_data)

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
