"""Reads numbers from what a program printed or wrote."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from cellswarm.calling.answers import Answer, Failure, read_answer
from cellswarm.errors import BadInput

WINDOW = 1 << 20  # bytes of output held at a time
# Fortran writes D for E, and leaves the letter out of an exponent of three digits.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD](?=[+-]?\d+$)|(?=[+-]\d{3}$))")
_LONGEST_TEXT = 1000
Patterns = Iterable[re.Pattern[str]]


class Output(NamedTuple):
    """Where a named output is found."""

    pattern: re.Pattern[str]
    file: str | None
    """In the call's folder; None for the standard output."""


def scan(blocks: Iterable[bytes], patterns: Patterns) -> tuple[str, dict[re.Pattern[str], str]]:
    """The end of the text, and each pattern's last match in all of it."""
    held = bytearray()
    matched: dict[re.Pattern[str], str] = {}
    for block in blocks:
        held += block
        if len(held) > 2 * WINDOW:
            matched |= _last_matches(held.decode(errors="replace"), patterns)
            del held[: held.rfind(b"\n", WINDOW // 2, WINDOW) + 1 or WINDOW]
    text = held.decode("utf-8-sig", errors="replace")
    return text, matched | _last_matches(text, patterns)


def _last_matches(text: str, patterns: Patterns) -> dict[re.Pattern[str], str]:
    text = text.replace("\r\n", "\n")
    return {pattern: matches[-1] for pattern in patterns if (matches := pattern.findall(text))}


def _number(text: str) -> float:
    return float(_FORTRAN_EXPONENT.sub("e", text.strip()))


def _numbers(text: str) -> float | list[float]:
    words = text.split()
    return list(map(_number, words)) if len(words) > 1 else _number(text)


def read_output(text: str) -> Any:
    """A number if it is one. Text is kept, and fails only a formula that needs it."""
    try:
        return _number(text)
    except ValueError:
        return text.strip()[:_LONGEST_TEXT]


def read_line(text: str) -> Answer:
    """A number, several with spaces between them, or an answer in JSON."""
    text = text.strip()
    try:
        answer = read_answer(json.loads(text) if text.startswith("{") else _numbers(text))
    except BadInput as error:
        return Failure("no number", str(error))
    except (ValueError, RecursionError):
        return Failure("no number", f"expected a number, but got {text!r:.200}" if text else "it printed nothing")
    if isinstance(answer, float) and not math.isfinite(answer):  # as a Failure, it keeps its output
        return Failure("nan" if math.isnan(answer) else "infinite", f"it printed {text:.200}")
    return answer._replace(message="it reported a failure") if isinstance(answer, Failure) else answer
