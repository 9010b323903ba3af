"""A call's folder as data, so that it can travel from any node to the run that keeps it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

MOST_BYTES, MOST_FILES, MOST_STREAM_BYTES = 100_000_000, 10_000, 10_000_000
AS_OUTPUT = "\0folder"
"""The name under which it rides among an answer's outputs, until the run's queue takes it out."""
_LEFT_OUT = "left-out.txt"


class CallFolder(NamedTuple):
    files: dict[str, bytes]
    executables: set[str]

    @classmethod
    def read(cls, folder: Path, streams: dict[str, IO[bytes]]) -> "CallFolder":
        """The smallest files first, as far as the limits go, and the end of each stream. Links are not followed."""
        found = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
        sizes = {path: path.stat().st_size for path in found if path.is_file() and not path.is_symlink()}
        files, executables, room = {}, set(), MOST_BYTES
        for path in sorted(sizes, key=sizes.__getitem__)[:MOST_FILES]:
            if (room := room - sizes[path]) >= 0:
                with suppress(OSError):
                    name = str(path.relative_to(folder))
                    files[name] = path.read_bytes()
                    if os.access(path, os.X_OK):
                        executables.add(name)
        added = {name: end_of(stream, MOST_STREAM_BYTES) for name, stream in streams.items()}
        if left_out := [name for path in found if (name := str(path.relative_to(folder))) not in files]:
            why = f"These are links, unreadable, or past {MOST_BYTES // 10**6} MB and {MOST_FILES:,} files:"
            added[_LEFT_OUT] = os.fsencode("\n".join([why, *left_out[:MOST_FILES], ""]))
        for name, content in added.items():
            files[f"cellswarm-{name}" if (folder / name).exists() else name] = content
        return cls(files, executables)

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if name in self.executables:
                path.chmod(path.stat().st_mode | 0o100)


def end_of(stream: IO[bytes], most: int) -> bytes:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - most))
    return stream.read()
