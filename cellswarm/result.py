"""What a run found."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, field_serializer
from pydantic_core import to_jsonable_python

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from cellswarm.pictures.scene import Scene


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


class Result(BaseModel):
    """SciPy's names, and more. Read them as attributes or as keys."""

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
    _scene: "Callable[[], Scene] | None" = None

    @field_serializer("x", "failure_samples", "details", when_used="json")
    def _plain(self, value: Any) -> Any:
        return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())

    def __getitem__(self, name: str) -> Any:
        if name not in Result.model_fields:
            raise KeyError(name)
        return getattr(self, name)

    def __repr__(self) -> str:
        shown = ["message", "success", "fun", "x", "nfev", "nit", "method", "seed", "shards", "seconds"]
        shown += [name for name in ("failures", "slack", "details", "notes") if self[name]]
        return "\n".join(f"{name:>8}: {self[name]}" for name in shown)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from cellswarm.pictures.tables import as_html, result_tables

        # The classes keep a notebook from reading a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(as_html, result_tables(self)))}</div>'

    def set_scene(self, scene: "Callable[[], Scene]") -> None:
        """Give `plot` more to draw than the history."""
        self._scene = scene

    def plot(self, picture: str | None = None) -> "Figure":
        """A plotly figure: "convergence", or for a fit "fit", which is then the default.

        A run that was given `out` also has "variables" and, as its method allows, "ring", "stretch", "spread",
        "probabilities" and "bits".
        """
        from cellswarm.pictures.scene import Scene
        from cellswarm.pictures.view import plot

        return plot(self._scene() if self._scene else Scene.of(self), picture)


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
