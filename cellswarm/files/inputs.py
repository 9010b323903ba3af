"""The files that a job names: those it carries first, then those in its folder."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellswarm.errors import BadInput
from cellswarm.files.workbook import workbook_text

PACKED_SUFFIXES = (".gz", ".xz", ".lzma", ".bz2")
_OPENER_BY_SIGNATURE: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ|\x5d\x00\x00": lzma.open,
    rb"BZh\d1AY": bz2.open,
}
_ZIP_SIGNATURE = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "is an .xls workbook, or one with a password; save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "is packed with zstd; unpack it, or pack it with gzip, xz or bzip2",
}


@dataclass
class Files:
    carried: dict[str, str]
    folder: Path | None
    """None for a job that came over HTTP: it may open no path."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of what was read, so that a run is not resumed on other data."""
    data_digests: dict[str, str] = field(default_factory=dict)
    """Of the files that a command names by an absolute path. A change may be the command's own, as to a log."""

    def read(self, name: str, setting: str) -> bytes:
        if name in self.carried:
            content = self.carried[name].encode(errors="replace")
        elif self.folder is None:
            raise BadInput(f"{name!r} is not among the job's 'files', and the server opens no path", setting)
        else:
            try:
                content = (self.folder / name).read_bytes()
            except (OSError, ValueError) as error:
                raise BadInput(f"cannot read {name!r}: {error}", setting) from None
        self.digests[name] = hashlib.sha256(content).hexdigest()
        return content

    def read_text(self, name: str, setting: str, most: int) -> str:
        """The text of a file that may be packed, or a workbook. It is refused if it is longer than `most` bytes."""
        content = self.read(name, setting)
        return text_of_file(content, name, setting, most, unpack=name not in self.carried)


def text_of_file(content: bytes, name: str, setting: str, most: int, *, unpack: bool = True) -> str:
    if unpack:
        content = _unpacked(content, name, setting, most)
    if len(content) > most:
        raise BadInput(f"{name} holds more than {most >> 20} MiB of text, which is the limit", setting)
    return text_of(content)


def _unpacked(content: bytes, name: str, setting: str, most: int) -> bytes:
    """What is longer than `most` bytes is unpacked no further than to show it."""
    for signature, advice in _OTHER_FORMATS.items():
        if content.startswith(signature):
            raise BadInput(f"{name} {advice}", setting)
    if content.startswith(_ZIP_SIGNATURE):
        return workbook_text(content, name, setting, most).encode()
    for signature, opener in _OPENER_BY_SIGNATURE.items():
        if re.match(signature, content):
            try:
                return bytes(opener(io.BytesIO(content)).read(most + 1))
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise BadInput(f"{name} is truncated or damaged: {error}", setting) from None
    return content


def text_of(content: bytes) -> str:
    """Text in the encoding of its byte-order mark, or else in UTF-8, or else in Windows-1252."""
    from bs4 import UnicodeDammit  # takes 40 ms, which a job without files does without

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
