"""The limit on a job's folder: its checkpoint, its trials and the folders that `keep` kept."""

import os
import time
from contextlib import suppress
from pathlib import Path

from cellswarm.errors import Contradiction
from service.limits import in_words

_PASSING = "-wal", "-shm", "-journal", ".partial"  # files that are gone when the run has stopped
_LEAST_SECONDS = 0.2  # between two measurements
_REST_FACTOR = 50  # measuring many kept folders takes at most a fiftieth of the time


def excess(folder: Path, limit: int) -> str | None:
    """Words for a folder that is over the limit."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # the run may have replaced it meanwhile
                size += 0 if name.endswith(_PASSING) else Path(parent, name).lstat().st_size
    if size <= limit:
        return None
    return (
        f"the job's files take {in_words(size)}, and this server's limit is {in_words(limit)} (--max-disk); "
        "its trials are kept, and it can go on under a higher limit"
    )


def require_room(folder: Path, limit: int) -> None:
    if reason := excess(folder, limit):
        raise Contradiction(reason)


class DiskWatch:
    """For a running job, which asks far more often than its folder can be measured."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit, self._due = folder, limit, 0.0
        self.excess: str | None = None

    def is_over(self) -> bool:
        began = time.monotonic()
        if not self.excess and began >= self._due:
            self.excess = excess(self._folder, self._limit)
            self._due = began + max(_LEAST_SECONDS, _REST_FACTOR * (time.monotonic() - began))
        return bool(self.excess)
