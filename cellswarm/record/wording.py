"""Durations and outputs, as people read them."""

import re
from collections.abc import Iterable
from typing import Any

_COMPARISON = re.compile(r"\s*(<=|>=|==|<|>)\s*")
_SIGNS = {"<=": "≤", ">=": "≥", "==": "=", "<": "<", ">": ">"}
_MIRRORED = {"<=": "≥", ">=": "≤", "==": "=", "<": ">", ">": "<"}


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)):
        if seconds >= (2 * length if length > 1 else length):
            return f"{seconds / length:,.{0 if seconds >= 10 * length else 1}f} {unit}"
    return f"{seconds * 1e6:.2g} µs" if seconds < 1e-5 else f"{seconds * 1e6:.0f} µs"


def with_limits(outputs: dict[str, Any], slack: dict[str, float | None]) -> dict[str, Any]:
    """The outputs, with each that a constraint limits as text such as "70.4 (≥ 70)"."""
    shown = dict(outputs)
    for name, output in outputs.items():
        limits = [
            limit + ("" if (amount or 0) >= 0 else ", broken")
            for label, amount in slack.items()
            if (limit := ", ".join(_limits(name, label)))
        ]
        if limits and isinstance(output, int | float):
            shown[name] = f"{output:.6g} ({'; '.join(limits)})"
    return shown


def _limits(name: str, constraint: str) -> Iterable[str]:
    parts = _COMPARISON.split(constraint.strip())
    for left, sign, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if left.strip("`") == name:
            yield f"{_SIGNS[sign]} {right}"
        elif right.strip("`") == name:
            yield f"{_MIRRORED[sign]} {left}"
