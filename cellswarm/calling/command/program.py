"""An external program, run once per point in a fresh folder."""

import contextlib
import math
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from cellswarm.calling.answers import LONGEST_MESSAGE, Answer, Answering, Constrained, Failure, Unvalued
from cellswarm.calling.bundle import Bundle
from cellswarm.calling.child import describe_exit
from cellswarm.calling.command.call_folder import AS_OUTPUT, CallFolder, end_of
from cellswarm.calling.command.placeholders import arguments_for, filled, kept_arguments, kept_text, placeholders
from cellswarm.calling.command.reading import WINDOW, Output, read_line, read_output, scan
from cellswarm.errors import BadInput


@dataclass(frozen=True)
class Program:
    bundle: Bundle
    command: list[str]
    code: dict[int, str]
    """The arguments that name the program or its script, with their names in the bundle."""
    templates: dict[str, str]
    """Their text, by name in the bundle."""
    pattern: re.Pattern[str] | None
    outputs: dict[str, Output]
    has_value_formula: bool
    """If it has, the last line need not be a number."""
    keeps_folder: bool
    timeout: float | None
    """Set where the folder of a call that took too long is wanted. Otherwise the run ends the whole worker."""
    conditional: frozenset[str] = frozenset()
    """The variables that a call may lack."""
    start: "Callable[..., subprocess.Popen[bytes]]" = subprocess.Popen
    """Each worker puts its own here, which adds its environment and takes the error output."""
    kill: Callable[[], None] | None = None
    """The worker's way to kill the command that it started last, with all that the command started."""

    @contextlib.contextmanager
    def opened(self, scratch: str | None) -> Iterator[Answering]:
        # Where it can, code runs from its own place, and so finds its libraries.
        at_home = self.bundle.is_at_home()
        program = self.command[0]
        if 0 not in self.code and not any(placeholders(program)) and not shutil.which(program):
            raise BadInput(f"cannot find the program {program!r}", "objective.command")

        environment = dict(os.environ)  # copying it takes a tenth of a quick call

        def answers(points: Any) -> Iterator[Answer]:
            for values in points:
                with self.bundle.unpacked(scratch) as folder:
                    for name, text in self.templates.items():
                        kept = kept_text(text, absent) if (absent := self.conditional - values.keys()) else text
                        (folder / name).write_bytes(filled(kept, values).encode(errors="surrogateescape"))
                    arguments = list(self._arguments(values, folder, at_home))
                    answer = self._call(arguments, folder, scratch, environment | {"PWD": str(folder)})
                yield answer

        yield answers

    def _arguments(self, values: dict[str, Any], folder: Path, at_home: bool) -> Iterator[str]:
        for index, text in kept_arguments(self.command, self.conditional - values.keys()).items():
            if name := self.code.get(index):
                yield str(self.bundle.files[name].origin if at_home and name not in self.templates else folder / name)
            else:
                yield from arguments_for(text, values)

    def _call(self, arguments: list[str], folder: Path, scratch: str | None, environment: dict[str, str]) -> Answer:
        if not self.keeps_folder:
            return self._run(arguments, folder, env=environment)
        with tempfile.TemporaryFile(dir=scratch) as printed, tempfile.TemporaryFile(dir=scratch) as errors:
            answer = self._run(arguments, folder, printed, env=environment, stderr=errors)
            if isinstance(answer, Failure):
                before, _, summary = answer.message.rpartition("\n")
                ending = end_of(errors, LONGEST_MESSAGE).decode(errors="replace").strip()
                answer = answer._replace(message=f"{before}\n{ending}".strip() + f"\n{summary}")
            kept = CallFolder.read(folder, {"stdout.txt": printed, "stderr.txt": errors})
        return _with_outputs(answer, {AS_OUTPUT: kept})

    def _run(self, arguments: list[str], folder: Path, copy: IO[bytes] | None = None, **options: Any) -> Answer:
        """`copy` gets the standard output."""
        deadline = time.monotonic() + (self.timeout or math.inf)
        try:
            process = self.start(arguments, cwd=folder, stdout=subprocess.PIPE, process_group=0, **options)
        except (OSError, ValueError) as error:
            return Failure("crash", f"cannot start it: {error}")
        with process:
            patterns = [output.pattern for output in self.outputs.values() if output.file is None]
            try:
                printed, matched = scan(_output(process, deadline, copy), [*patterns, *filter(None, [self.pattern])])
            except TimeoutError:
                assert self.kill
                self.kill()
                return Failure("timeout", f"killed after {self.timeout:g} s")
        if process.returncode:
            answer: Answer = Failure("crash", describe_exit(process.returncode))
        else:
            answer = self._answer(printed, matched, folder)
        ending = printed[-LONGEST_MESSAGE // 4 :].strip()
        return answer._replace(message=f"{ending}\n{answer.message}") if isinstance(answer, Failure) else answer

    def _answer(self, printed: str, matched: dict[re.Pattern[str], str], folder: Path) -> Answer:
        outputs, faults = {}, []
        for name, (pattern, file) in self.outputs.items():
            try:
                found = matched if file is None else _matches_in(folder / file, pattern)
                outputs[name] = read_output(found[pattern])
            except OSError as error:
                faults.append(f"the output {name!r} is missing: cannot read {file}: {error.strerror}")
            except KeyError:
                where = file or "what it printed"
                faults.append(f"the output {name!r} is missing: nothing in {where} matches '{pattern.pattern}'")
        if faults:
            return Failure("no number", "; ".join(faults), outputs)
        if self.pattern and self.pattern not in matched:
            return Failure("no number", f"nothing in the output matches {self.pattern.pattern!r}", outputs)
        answer = read_line(matched[self.pattern] if self.pattern else (printed.strip().splitlines() or [""])[-1])
        is_json = isinstance(answer, Constrained) or (isinstance(answer, Failure) and answer.cause == "reported")
        if outputs and self.has_value_formula and not is_json:
            return Unvalued(math.nan, [], (), outputs)
        return _with_outputs(answer, outputs) if outputs else answer


def _with_outputs(answer: Answer, outputs: dict[str, Any]) -> Answer:
    given = answer if isinstance(answer, tuple) else Constrained(answer, [], ())
    return given._replace(outputs=given.outputs | outputs)


def _matches_in(path: Path, pattern: re.Pattern[str]) -> dict[re.Pattern[str], str]:
    with path.open("rb") as file:
        return scan(iter(partial(file.read, WINDOW), b""), [pattern])[1]


def _output(process: "subprocess.Popen[bytes]", deadline: float, copy: IO[bytes] | None) -> Iterator[bytes]:
    """What a process prints until it ends. What it left running is killed, and not waited for."""
    assert process.stdout
    pipe = process.stdout.fileno()
    readable = select.poll()
    readable.register(pipe, select.POLLIN)

    def read() -> bytes:
        block = os.read(pipe, WINDOW)
        if copy:
            copy.write(block)
        return block

    while process.poll() is None:
        if time.monotonic() > deadline:
            raise TimeoutError
        if readable.poll(50):
            if block := read():
                yield block
            else:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(None if deadline == math.inf else 0.05)
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    if readable.poll(0):
        yield read()
