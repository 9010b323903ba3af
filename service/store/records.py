"""What the store holds of a job."""

from typing import NamedTuple

from cellswarm.record.result_data import Progress
from service.models import State


class Record(NamedTuple):
    number: int
    id: str
    name: str | None
    state: State
    objective: str
    method: str
    shards: int | None
    created: float
    updated: float
    progress: Progress
    error: str | None
    idempotency_key: str | None
    body_digest: str | None


class Change(NamedTuple):
    number: int
    state: State
    time: float
    progress: Progress
    error: str | None


class Outline(NamedTuple):
    """What the server itself knows of a job."""

    name: str | None
    objective: str
    method: str
    shards: int | None
    """None: it starts in its runner, and may take spare CPUs later."""
