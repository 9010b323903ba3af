"""cellswarm trials and cellswarm front."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cellswarm.errors import BadInput
from service.cli.remote import with_client

if TYPE_CHECKING:
    from cellswarm.api.client import Client


@click.command()
@click.argument("source", metavar="DIR|ID")
@with_client
def trials(client: "Client", source: str) -> None:
    """Print every evaluation of a run as CSV, which `known` reads back.

    DIR is a run's --out folder, and ID a job on a server. The run may still be going.

    \b
    Examples:
      cellswarm trials results > trials.csv
      cellswarm trials 3f9a1c0e5b7d2468
    """
    from cellswarm.record.trials import trials_in

    if _is_folder(source):
        _print(map(_encoded, trials_in(Path(source)).csv_lines()))
    else:
        _print(client.trials_csv(source))


@click.command()
@click.argument("source", metavar="DIR|ID")
@with_client
def front(client: "Client", source: str) -> None:
    """Print the front of a run with several objectives as CSV, with its balanced point marked.

    DIR is a run's --out folder, and ID a job on a server. The run may still be going.
    """
    from cellswarm.record.front_file import FrontData, front_in

    found = front_in(Path(source)) if _is_folder(source) else FrontData(**client.front(source))
    _print(map(_encoded, found.csv_lines()))


def _encoded(line: str) -> bytes:
    return line.encode(errors="backslashreplace")


def _print(pieces: Iterable[bytes]) -> None:
    with suppress(BrokenPipeError):  # as under `| head`
        sys.stdout.buffer.writelines(pieces)


def _is_folder(source: str) -> bool:
    """Otherwise it is a job's id."""
    if not (Path(source).exists() or (source.isalnum() and len(source) == 16)):
        raise BadInput(f"{source!r} is neither a folder nor a job's id")
    return Path(source).exists()
