"""{name} in a command's arguments and input files. A value is put in once, and never read as a placeholder."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

PLACEHOLDER = re.compile(
    r"\{\{(?P<literal>[^\W\d][\w.-]*)\}\}"
    r"|\{(?P<name>[^\W\d][\w.-]*)(?:\[(?P<index>\d+)\])?(?::(?P<format>[+\d.]*[deEfFgG]))?\}"
)
_OPTION = re.compile(r"--?[^\W\d][\w.-]*")


def placeholders(text: str) -> Iterator[re.Match[str]]:
    return (match for match in PLACEHOLDER.finditer(text) if match["name"])


def filled(text: str, values: dict[str, Any]) -> str:
    """Braces around anything but a variable's name stay as they are."""
    return PLACEHOLDER.sub(lambda match: " ".join(words(match, values)), text)


def kept_arguments(arguments: Sequence[str], absent: Collection[str]) -> dict[int, str]:
    """By position: the arguments of a call that lacks the `absent` variables.

    One that names only absent variables goes. If it is just a placeholder, so does an option such as --gamma before it.
    A script of several words is cut as a template is.
    """
    kept: dict[int, str] = {}
    for position, text in enumerate(arguments):
        if len(text.split()) > 1:
            kept[position] = kept_text(text, absent)
        elif not _names_only(text, absent):
            kept[position] = PLACEHOLDER.sub(lambda match: "" if match["name"] in absent else match[0], text)
        elif PLACEHOLDER.fullmatch(text) and _OPTION.fullmatch(kept.get(position - 1, "")):
            del kept[position - 1]
    return kept


def kept_text(text: str, absent: Collection[str]) -> str:
    """A line that names only absent variables goes. From a line that names others too, only their words go."""
    lines = []
    for line in text.splitlines(keepends=True):
        if not any(match["name"] in absent for match in placeholders(line)):
            lines.append(line)
        elif not _names_only(line, absent):
            parts = re.split(r"(\S+)", line)
            spaces, kept = parts[::2], kept_arguments(parts[1::2], absent)
            lines.append("".join(spaces[position] + word for position, word in kept.items()) + spaces[-1])
    return "".join(lines)


def _names_only(text: str, absent: Collection[str]) -> bool:
    names = [match["name"] for match in placeholders(text)]
    return bool(names) and all(name in absent for name in names)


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
