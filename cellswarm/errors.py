"""The two errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class _WithResult(Exception):
    result: Any = None
    """If it broke off a run that had found something: the result so far."""

    def _with_best(self, text: str) -> str:
        if self.result is None or self.result.x is None:
            return text
        best = f"{self.result.fun!r}, at {self.result.x!s:.1000}"
        return f"{text}\nThe best of {self.result.nfev:,} evaluations so far is {best}"


class BadInput(_WithResult, ValueError):
    """The job cannot run as given. `field` is the dotted path of the setting at fault."""

    def __init__(self, reason: str, field: str = "") -> None:
        super().__init__(reason, field)
        self.reason = reason
        self.field = field

    def __str__(self) -> str:
        return self._with_best(f"{self.field}: {self.reason}" if self.field else self.reason)


class Contradiction(BadInput):
    """What was asked or told does not agree with what the run has done."""


class RunError(_WithResult, RuntimeError):
    """The job is sound, but something around it broke: the cluster, the disk or a checkpoint."""

    def __str__(self) -> str:
        return self._with_best(super().__str__())


def unknown_choice(text: str, choices: Iterable[Any]) -> str:
    names = [str(choice) for choice in choices]
    if text in names:
        return f"the choice {text} is not text; write it without quotes"
    return unknown("choice", text, names)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Words for a name that is not among `known`, with the nearest one."""
    names = list(known)
    nearest = get_close_matches(name[:100].lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {', '.join(names[:30]) or 'none'}"
    return f"unknown {what} {name[:100]!r}; {hint}"
