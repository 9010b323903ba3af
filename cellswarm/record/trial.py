"""One evaluation, as users see it."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any

OK, OPEN = "ok", "open"
KEPT = "kept"  # in a run's folder: the folders of calls, by trial


def kept_folder(out: Path, trial: int) -> str | None:
    path = out / KEPT / str(trial)
    return str(path) if path.is_dir() else None


@dataclass(kw_only=True, eq=False)
class Trial:
    """Read its fields as attributes or as keys."""

    id: int
    x: Any
    """In the form of the result's x."""
    fun: float | list[float] | None = None
    """None while it is open, and if it failed. With several objectives it is a list."""
    feasible: bool = False
    status: str = OPEN
    """One of "ok", "open", and the cause of its failure."""
    slack: dict[str, float | None] = field(default_factory=dict)
    """By how much each constraint holds; negative where it is broken, and None where that is not finite."""
    outputs: dict[str, Any] = field(default_factory=dict)
    """What the objective returned beside its value and constraints."""
    message: str = ""
    """Why it failed."""
    seconds: float | None = None
    worker: str = ""
    started: datetime | None = None
    files: str | None = None
    """The folder of its call, if the job's `keep` kept it."""

    def __eq__(self, other: object) -> bool:
        """By value, also where x holds arrays."""
        return isinstance(other, Trial) and vars(self) | {"x": _listed(self.x)} == vars(other) | {"x": _listed(other.x)}

    def keys(self) -> list[str]:
        return [part.name for part in fields(self)]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def _listed(x: Any) -> Any:
    if isinstance(x, dict):
        return {name: _listed(value) for name, value in x.items()}
    return x.tolist() if hasattr(x, "tolist") else x
