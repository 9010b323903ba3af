"""The working folder belongs to the whole process, yet a job's function runs in a folder of its own."""

import os
import threading
from pathlib import Path

_lock = threading.Lock()
_away: list[tuple[int, str]] = []
"""The thread that has changed the folder, and the folder that it left."""


def absolute(path: str | os.PathLike[str]) -> Path:
    """As the calling thread means it, also while a job's function runs in another thread."""
    with _lock:
        if _away and _away[0][0] != threading.get_ident():
            return Path(_away[0][1], path)
        return Path(path).absolute()


class WorkingIn:
    """A context that only one thread at a time may be in. It is entered for each batch, so it avoids `Path`."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)

    def __enter__(self) -> None:
        with _lock:
            left = os.getcwd()  # noqa: PTH109
            if left != self._folder:
                os.chdir(self._folder)
            _away.append((threading.get_ident(), left))

    def __exit__(self, *_: object) -> None:
        with _lock:
            os.chdir(_away.pop()[1])
