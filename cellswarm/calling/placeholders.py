"""{name} in a command's arguments and input files. A value is put in once, and never read as a placeholder."""

import re
from collections.abc import Iterator
from typing import Any

PLACEHOLDER = re.compile(
    r"\{\{(?P<literal>[^\W\d][\w.-]*)\}\}"
    r"|\{(?P<name>[^\W\d][\w.-]*)(?:\[(?P<index>\d+)\])?(?::(?P<format>[+\d.]*[deEfFgG]))?\}"
)


def placeholders(text: str) -> Iterator[re.Match[str]]:
    return (match for match in PLACEHOLDER.finditer(text) if match["name"])


def filled(text: str, values: dict[str, Any]) -> str:
    """Braces around anything but a variable's name stay as they are."""
    return PLACEHOLDER.sub(lambda match: " ".join(words(match, values)), text)


def arguments_for(text: str, values: dict[str, Any]) -> list[str]:
    """A vector that is a whole argument becomes one argument per element."""
    match = PLACEHOLDER.fullmatch(text)
    return words(match, values) if match else [filled(text, values)]


def words(match: re.Match[str], values: dict[str, Any]) -> list[str]:
    if match["name"] not in values:
        return [f"{{{match['literal']}}}" if match["literal"] else match[0]]
    value = values[match["name"]]
    value = value.tolist() if hasattr(value, "tolist") else value
    if match["index"]:
        value = value[int(match["index"])]
    return [_word(part, match["format"]) for part in (value if isinstance(value, list) else [value])]


def _word(value: Any, form: str | None) -> str:
    if form:
        return format(value, form)
    return {True: "true", False: "false", None: "null"}[value] if isinstance(value, bool | None) else str(value)
