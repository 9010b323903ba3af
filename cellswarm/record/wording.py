"""Durations, outputs and fronts, as people read them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `cellswarm --help` loads this module, and must not wait for pydantic
    from cellswarm.record.result_data import ResultData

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


def spanning(count: int, most: int) -> list[int]:
    """At most that many indices below `count`, evenly spread from the first to the last."""
    return list(range(count)) if count <= most else [step * (count - 1) // (most - 1) for step in range(most)]


def front_rows(result: "ResultData", most: int) -> list[list[str]]:
    """About that many of the front's points, each as its id, its values, and a word for the balanced one."""
    front = result.front_without_circumstances()
    shown: dict[Any, Any] = {front[row].id: front[row]["fun"] for row in spanning(len(front), most)}
    if front:
        shown[result.balanced] = result.fun
    descending = next(iter(result.objectives.values()), "") == "maximize"
    return [
        [str(trial), *(f"{value:.6g}" for value in values), "balanced" if trial == result.balanced else ""]
        for trial, values in sorted(shown.items(), key=lambda point: point[1][0], reverse=descending)
    ]


def value_rows(result: "ResultData") -> list[tuple[str, Any]]:
    """The best value, or with several objectives the size of the front and the values at x."""
    if result.front is None:
        return [("best value", result.fun)]
    values = result.fun if isinstance(result.fun, list) else []
    return [("points on the front", f"{len(result.front):,}"), *zip(result.objectives, values, strict=False)]
