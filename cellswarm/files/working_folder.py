"""The working folder belongs to the whole process, yet a job's function runs in a folder of its own."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.Lock()
_away: list[tuple[int, Path]] = []
"""The thread that has changed the folder, and the folder that it left."""


def absolute(path: str | os.PathLike[str]) -> Path:
    """As the calling thread means it, also while a job's function runs in another thread."""
    with _lock:
        if _away and _away[0][0] != threading.get_ident():
            return _away[0][1] / path
        return Path(path).absolute()


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Only one thread at a time may use this."""
    with _lock:
        left = Path.cwd()
        os.chdir(folder)
        _away.append((threading.get_ident(), left))
    try:
        yield
    finally:
        with _lock:
            os.chdir(_away.pop()[1])
