"""The files that a job names: those it carries first, then those in its folder."""

import hashlib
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


def text_of(content: bytes) -> str:
    """Bytes that are not UTF-8, as in a title from an old spreadsheet, do no harm: no number or name holds one."""
    return content.decode("utf-8-sig", errors="replace")
