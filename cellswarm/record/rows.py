"""A trial as a log keeps it: in the engine's numbers, before it is put into the user's names."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.calling.answers import NO_RESIDUALS
from cellswarm.record.trial import OPEN

DAMAGED = "damaged"


class Event(IntEnum):
    """What happened to a trial. The numbers are stored."""

    PROPOSED = 0
    """A search without a barrier was asked for trials from this id on. It is no trial itself."""
    HANDED_OUT = 1
    TOLD = 2
    TOLD_ELSEWHERE = 3
    """It was evaluated at another point than the one handed out."""
    ADDED = 4
    AMENDED = 5


class Row(NamedTuple):
    id: int
    point: Floats
    status: str = OPEN
    value: float | list[float] | None = None
    """A list for several objectives."""
    margins: Sequence[float] = ()
    """The objective's own, one for each of `labels`, and then those of the job's formulas."""
    labels: Sequence[str] = ()
    message: str = ""
    outputs: dict[str, Any] = {}
    worker: str = ""
    started: float | None = None
    seconds: float | None = None
    residuals: Floats = NO_RESIDUALS
    """A log keeps them only while a replay may need them, and then only their count: see `forgotten_residuals`."""

    @property
    def values(self) -> list[float]:
        """One for each objective, or none."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]


def forgotten_residuals(count: int) -> Floats:
    """That many NaNs, which take no memory."""
    return np.broadcast_to(np.nan, count) if count else NO_RESIDUALS


def fewer_residuals(given: int, expected: int) -> str:
    """Why a value does not count."""
    return f"every point must have the same number of residuals, {expected:,}, but this one has {given:,}"


def other_constraints(value: float | list[float] | None, given: Sequence[str], expected: Sequence[str]) -> str:
    """Why a value does not count."""
    return (
        f"every point must have the same constraints, {list(expected)}, but the value {value} came with {list(given)}"
    )
