"""An external program, run once per point in a fresh folder."""

import contextlib
import json
import math
import os
import re
import select
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellswarm.calling.answers import LONGEST_MESSAGE, Answer, Answering, Failure, read_answer
from cellswarm.calling.bundle import Bundle
from cellswarm.calling.child import describe_exit
from cellswarm.calling.placeholders import arguments_for, filled, placeholders
from cellswarm.errors import BadInput

_WINDOW = 1 << 20  # bytes of output held at a time
# Fortran writes D for E, and leaves the letter out of an exponent of three digits.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD](?=[+-]?\d+$)|(?=[+-]\d{3}$))")


@dataclass(frozen=True)
class Program:
    bundle: Bundle
    command: list[str]
    code: dict[int, str]
    """The arguments that name the program or its script, with their names in the bundle."""
    templates: dict[str, str]
    """Their text, by name in the bundle."""
    pattern: re.Pattern[str] | None
    start: "Callable[..., subprocess.Popen[bytes]]" = subprocess.Popen
    """Each worker puts its own here, which adds its environment and takes the error output."""

    @contextlib.contextmanager
    def opened(self, scratch: str | None) -> Iterator[Answering]:
        # Where it can, code runs from its own place, and so finds its libraries.
        at_home = self.bundle.is_at_home()
        program = self.command[0]
        if 0 not in self.code and not any(placeholders(program)) and not shutil.which(program):
            raise BadInput(f"cannot find the program {program!r}", "objective.command")

        def answers(points: Any) -> Iterator[Answer]:
            for values in points:
                with self.bundle.unpacked(scratch) as folder:
                    for name, text in self.templates.items():
                        (folder / name).write_bytes(filled(text, values).encode(errors="surrogateescape"))
                    answer = self._run(list(self._arguments(values, folder, at_home)), folder)
                yield answer

        yield answers

    def _arguments(self, values: dict[str, Any], folder: Path, at_home: bool) -> Iterator[str]:
        for index, text in enumerate(self.command):
            if name := self.code.get(index):
                yield str(self.bundle.files[name].origin if at_home and name not in self.templates else folder / name)
            else:
                yield from arguments_for(text, values)

    def _run(self, arguments: list[str], folder: Path) -> Answer:
        environment = os.environ | {"PWD": str(folder)}
        try:
            process = self.start(arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, process_group=0)
        except (OSError, ValueError) as error:
            return Failure("crash", f"cannot start it: {error}")
        with process:
            output, matched = self._scan(_output(process))
        ending = output[-LONGEST_MESSAGE // 4 :].strip()
        if process.returncode:
            return Failure("crash", f"{ending}\n{describe_exit(process.returncode)}")
        if self.pattern and matched is None:
            return Failure("no number", f"{ending}\nnothing in the output matches {self.pattern.pattern!r}")
        answer = _read(matched if matched is not None else (output.strip().splitlines() or [""])[-1])
        return answer._replace(message=f"{ending}\n{answer.message}") if isinstance(answer, Failure) else answer

    def _scan(self, blocks: Iterator[bytes]) -> tuple[str, str | None]:
        """The end of the output, and the pattern's last match in all of it."""
        held, matched = bytearray(), None
        for block in blocks:
            held += block
            if len(held) > 2 * _WINDOW:
                matched = self._last_match(held.decode(errors="replace"), matched)
                del held[: held.rfind(b"\n", _WINDOW // 2, _WINDOW) + 1 or _WINDOW]
        output = held.decode("utf-8-sig", errors="replace")
        return output, self._last_match(output, matched)

    def _last_match(self, text: str, earlier: str | None) -> str | None:
        matches = self.pattern.findall(text.replace("\r\n", "\n")) if self.pattern else []
        return matches[-1] if matches else earlier


def _output(process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """What a process prints until it ends. What it left running is killed, and not waited for."""
    assert process.stdout
    pipe = process.stdout.fileno()
    readable = select.poll()
    readable.register(pipe, select.POLLIN)
    while process.poll() is None:
        if readable.poll(50):
            if block := os.read(pipe, _WINDOW):
                yield block
            else:
                process.wait()
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    if readable.poll(0):
        yield os.read(pipe, _WINDOW)


def _read(text: str) -> Answer:
    text = text.strip()
    try:
        answer = read_answer(json.loads(text) if text.startswith("{") else float(_FORTRAN_EXPONENT.sub("e", text)))
    except BadInput as error:
        return Failure("no number", str(error))
    except (ValueError, RecursionError):
        return Failure("no number", f"expected a number, but got {text!r:.200}" if text else "it printed nothing")
    if isinstance(answer, float) and not math.isfinite(answer):  # as a Failure, it keeps its output
        return Failure("nan" if math.isnan(answer) else "infinite", f"it printed {text:.200}")
    return answer._replace(message="it reported a failure") if isinstance(answer, Failure) else answer
