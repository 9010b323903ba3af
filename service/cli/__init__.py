"""The `cellswarm` command. Its modules import what is heavy inside each command, so that --help is quick."""

import atexit
import gc
import sys
from importlib import import_module

import click

from cellswarm.errors import BadInput, RunError

# Each command, in the order of --help, with its module.
_COMMANDS = {
    "run": "local",
    "resume": "local",
    "check": "local",
    "trials": "trials",
    "front": "trials",
    "report": "report",
    "study": "study",
    "serve": "serve",
    "submit": "remote",
    "status": "remote",
    "jobs": "remote",
    "cancel": "remote",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{_COMMANDS[name]}"), name) if name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="cellswarm")
def cellswarm() -> None:
    """Find the best input of a function that you can only evaluate.

    \b
    Examples:
      cellswarm run job.toml --workers 8 --out results
      cellswarm run formula.cnf --seconds 1
      cellswarm serve

    Exit status: 0 success, 1 the run did not succeed, 2 bad input.
    """


def main() -> None:
    # numba makes a million lasting objects. Searching them for garbage costs a fifth of a small job's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        cellswarm()
    except (BadInput, RunError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, BadInput) else 1)
