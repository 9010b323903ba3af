"""A run's progress and result, as the data that JSON carries."""

import math
from typing import Any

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
    seconds: float
    stopped: str
    """evaluations, generations, seconds, target, converged, failures, callback, cancelled, interrupted; or running."""
    slack: dict[str, float | None] = {}
    """By how much each constraint holds at x; negative where it is broken."""
    failure_samples: list[FailureSample] = []
    """The first failures of each cause, with their inputs and error output."""
    details: dict[str, Any] = {}
    """What the objective adds, such as a fit's standard errors."""
    notes: list[str] = []
    history: list[dict[str, Any]] = Field(default=[], exclude=True)
    """Improvements of the best point, as nfev, nit, fun and feasible; at most 2,000."""

    @field_serializer("x", "failure_samples", "details", when_used="json")
    def _plain(self, value: Any) -> Any:
        return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())

    def __getitem__(self, name: str) -> Any:
        if name not in ResultData.model_fields:
            raise KeyError(name)
        return getattr(self, name)


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
