"""What passes between the server and its children, over a socket pair that no one else holds."""

import pickle
import struct
from typing import Any, NamedTuple

from cellswarm.record.result_data import Progress

LENGTH = struct.Struct("!Q")


class Call(NamedTuple):
    """A method of the child's role. An `urgent` one is called at once, on another thread, and has no reply."""

    method: str
    arguments: tuple[Any, ...]
    urgent: bool = False


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None


class Report(NamedTuple):
    progress: Progress
    shards: int


class Began(NamedTuple):
    """A runner has prepared its job. Its first report may be a long generation away."""

    seconds: float | None
    """The job's stop. None for the owner's objective, whose evaluations are never broken off."""


class NeedsRay:
    """A runner waits for the ticket to the server's embedded Ray."""


class Standing(NamedTuple):
    """Where a job stands after a runner's turn, or after an ask or a tell."""

    progress: Progress
    result: str | None = None
    """As JSON."""
    finished: bool = False
    error: str | None = None
    """Why a finished job did not succeed."""


def framed(message: Any) -> bytes:
    payload = pickle.dumps(message)
    return LENGTH.pack(len(payload)) + payload
