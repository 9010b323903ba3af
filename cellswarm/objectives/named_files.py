"""Fingerprints the files that a command names but that do not travel with it."""

import os
import re
import shutil
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from cellswarm.calling.bundle import is_file
from cellswarm.files.inputs import Files
from cellswarm.files.source_hash import file_digest
from cellswarm.objectives.imports import note_imports

SCRIPT_SUFFIXES = (".py", ".sh", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".jar")
# An update of the system should not end a run.
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/lib/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/dev/", "/proc/", "/sys/")
_ABSOLUTE_PATH = re.compile(r"""(?<![\w.}/])/[^\s'"<>|;&(){},:=]+""")
_OUTPUT_OPTION = re.compile(r"-o|--?(out|log)[\w-]*")
_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")


def note_named_files(files: Files, command: list[str], templates: list[str], *, program_travels: bool) -> None:
    """Programs and scripts go into `files.digests`. Any other file may be a log, and goes into `data_digests`."""
    program = None if program_travels else shutil.which(command[0])
    if program and _is_users(program):
        _note_code(files, command[0], program)
    names = [*command[1:], *(argument.partition("=")[2] for argument in command[1:])]
    for text in (*command[1:], *templates):
        names += _ABSOLUTE_PATH.findall(text) + _QUOTED_PATH.findall(text)
    started = {argument for before, argument in pairwise(command) if not _OUTPUT_OPTION.fullmatch(before)}
    for name in dict.fromkeys(names):
        if name.startswith("/") and is_file(Path(name)) and _is_users(name):
            with suppress(OSError):  # the command may be allowed to read what we may not
                if name in started and (_is_executable(name) or Path(name).suffix.lower() in SCRIPT_SUFFIXES):
                    _note_code(files, name, name)
                else:
                    files.data_digests[name] = file_digest(name)


def _is_users(path: str) -> bool:
    real = os.path.realpath(path)
    return not real.startswith(_SYSTEM_FOLDERS) and real != os.path.realpath(sys.executable)


def _is_executable(path: str) -> bool:
    """Some file systems mark every file as executable, so the content must say so too."""
    with Path(path).open("rb") as file:
        return os.access(path, os.X_OK) and file.read(4).startswith((b"#!", b"\x7fELF"))


def _note_code(files: Files, name: str, path: str) -> None:
    with suppress(OSError):  # a program may be executable without being readable
        files.digests[name] = file_digest(path)
        if path.endswith(".py"):
            note_imports(files, Path(path))
