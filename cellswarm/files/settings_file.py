"""Reads settings from TOML or JSON."""

import json
import tomllib
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from cellswarm.errors import BadInput
from cellswarm.files.inputs import text_of

_LOOK_ALIKES = {"\u00a0": "no-break spaces", "\u201c": "curly quotation marks", "\u2212": "typographic minus sign"}


def parse_settings(content: bytes, *, is_toml: bool) -> Any:
    """What a TOML or JSON document holds. Raises ValueError."""
    text = text_of(content).replace("\r\n", "\n").replace("\r", "\n")
    try:
        if is_toml:
            return tomllib.loads(text)
        from_json(text)  # unlike json.loads, it refuses half of a surrogate pair, which could not be saved
        return json.loads(text, object_pairs_hook=_with_distinct_keys)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        pasted = " or ".join(what for mark, what in _LOOK_ALIKES.items() if mark in text)
        raise ValueError(f"{error}; the cause may be its {pasted}" if pasted else str(error)) from None


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise ValueError(f"the key {key!r:.100} is given twice")
        settings[key] = value
    return settings


def read_settings(path: Path) -> Any:
    """The content of a JSON file, by its name, or else of a TOML file."""
    try:
        return parse_settings(path.read_bytes(), is_toml=path.suffix.lower() != ".json")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
