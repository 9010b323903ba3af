"""cellswarm trials."""

import sys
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

    if Path(source).exists():
        pieces = (line.encode(errors="backslashreplace") for line in trials_in(Path(source)).csv_lines())
    elif source.isalnum() and len(source) == 16:
        pieces = (piece for piece in client.trials_csv(source))
    else:
        raise BadInput(f"{source!r} is neither a folder nor a job's id")
    with suppress(BrokenPipeError):  # as under `| head`
        sys.stdout.buffer.writelines(pieces)
