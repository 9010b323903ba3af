"""The files of a job's code. They travel with it, so that a worker on another node has them too."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.files.source_hash import digest

MOST_BYTES, MOST_FILES = 256 << 20, 10_000
SPARE_FOLDER = ".imported"
"""Holds a folder for each package from elsewhere on the import path, for a node that lacks that package."""


class Packed(NamedTuple):
    origin: Path
    content: bytes
    executable: bool


@dataclass
class Bundle:
    home: Path
    """The job's folder."""
    files: dict[str, Packed] = field(default_factory=dict)
    _bytes: int = 0

    def add(self, files: Files, name: str, setting: str) -> str:
        """Take in a file or a folder, and return its name in the bundle. One from outside goes in at the top."""
        path = Path(name)
        inside = Path(path.name) if path.is_absolute() or ".." in path.parts else path
        if inside.name == "..":
            raise BadInput(f"name the files or folders in {name!r} that are needed", setting)
        members = list(_members(files, self.home, name))
        if members != [name]:  # a file that is removed from a folder leaves no digest of its own
            files.digests[f"the list of files in {name}"] = digest(repr(members).encode())
        for member in members:
            self.add_file(files, member, (inside / Path(member).relative_to(path)).as_posix(), setting)
        return inside.as_posix()

    def add_file(self, files: Files, name: str, inside: str, setting: str) -> None:
        origin = self.home / name
        if inside in self.files:
            if self.files[inside].origin.resolve() != origin.resolve():
                raise BadInput(f"{name!r} and {str(self.files[inside].origin)!r} would both be {inside!r}", setting)
            return
        status = origin.stat() if name not in files.carried and is_file(origin) else None
        self._bytes += status.st_size if status else 0
        if self._bytes > MOST_BYTES or len(self.files) >= MOST_FILES:
            limit = f"a job ships at most {MOST_FILES:,} files and {MOST_BYTES >> 20} MB"
            raise BadInput(f"{limit}; open {name!r} by an absolute path that every node has", setting)
        content = files.read(name, setting)
        executable = bool(status.st_mode & 0o100) if status else content.startswith(b"#!")
        self.files[inside] = Packed(origin, content, executable)

    def is_at_home(self) -> bool:
        """Whether this machine has the very files where the job found them."""
        return all(is_file(origin) and origin.read_bytes() == content for origin, content, _ in self.files.values())

    @contextmanager
    def unpacked(self, scratch: str | None) -> Iterator[Path]:
        """A fresh folder with a copy of each file."""
        with tempfile.TemporaryDirectory(prefix="cellswarm-", dir=scratch, ignore_cleanup_errors=True) as folder:
            for name, (_, content, executable) in self.files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o700 if executable else 0o600)
            yield Path(folder)


def is_file(path: Path) -> bool:
    """A command's argument may be any text, such as a script too long to be a name."""
    try:
        return path.is_file()
    except OSError:
        return False


def _members(files: Files, home: Path, name: str) -> Iterator[str]:
    carried = [key for key in files.carried if Path(key).is_relative_to(name) and ".." not in Path(key).parts]
    yield from carried
    if name not in files.carried and (home / name).is_dir():
        yield from _walk(home, Path(name))
    elif not carried:
        yield name


def _walk(home: Path, folder: Path) -> Iterator[str]:
    """Leaves out what changes by itself and so would keep a run from resuming: caches, and runs' own folders."""
    for path in sorted((home / folder).iterdir()):
        if path.is_file():
            yield str(folder / path.name)
        elif path.is_dir() and not (path.name.startswith((".", "__pycache__")) or _holds_results(path)):
            yield from _walk(home, folder / path.name)


def _holds_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("checkpoint.zip", "trials.sqlite", "runs.sqlite"))
