"""The files that a job names: those it carries first, then those in its folder."""

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from cellswarm.errors import BadInput


@dataclass
class Files:
    carried: dict[str, str]
    folder: Path | None
    """None for a job that came over HTTP: it may open no path."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of what was read, so that a run is not resumed on other data."""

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


def unzipped(content: bytes, name: str, setting: str, most: int) -> bytes:
    """The content, unpacked if it is gzip. What is longer than `most` bytes is unpacked no further than to show it."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{name} is a truncated or damaged gzip file: {error}", setting) from None


def text_of(content: bytes) -> str:
    """Bytes that are not UTF-8, as in a title from an old spreadsheet, do no harm: no number or name holds one."""
    return content.decode("utf-8-sig", errors="replace")
