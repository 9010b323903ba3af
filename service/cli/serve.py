"""`cellswarm serve`."""

from pathlib import Path

import click

from cellswarm.engine.on_ray.address import default_address
from service.limits import MAX_GENES, MAX_QUEUE, MAX_WORKERS

_POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Put a TLS proxy in front of any other.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where jobs, checkpoints and the token are kept. Default: CELLSWARM_DATA, or the user's data folder.",
)
@click.option(
    "--address",
    metavar="RAY",
    default=default_address,
    show_default="RAY_ADDRESS",
    help="Run shards and workers on this Ray cluster.",
)
@click.option(
    "--objectives",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file with a table per python or command objective, which jobs may name as `registered`.",
)
@click.option("--cpus", type=_POSITIVE, help="How many of this machine's CPUs jobs may use. Default: all.")
@click.option("--max-queue", type=_POSITIVE, default=MAX_QUEUE, help="The most jobs that may wait.")
@click.option("--max-genes", type=_POSITIVE, default=MAX_GENES, help="The most cells x variables of a job.")
@click.option("--max-workers", type=_POSITIVE, default=MAX_WORKERS, help="The most workers of a job on this machine.")
def serve(
    host: str,
    port: int,
    data: Path | None,
    address: str | None,
    objectives: Path | None,
    cpus: int | None,
    max_queue: int,
    max_genes: int,
    max_workers: int,
) -> None:
    """Take jobs over HTTP, and show them on a dashboard.

    Clients need the token: CELLSWARM_TOKEN, or one that the server makes and prints. Ctrl-C checkpoints the running
    jobs, and the next start takes them up.

    \b
    Examples:
      cellswarm serve
      cellswarm serve --port 9000 --data jobs --objectives objectives.toml
      cellswarm serve --address auto
    """
    from cellswarm.api.tokens import default_data
    from cellswarm.engine.on_ray import cluster
    from service.config import Config
    from service.registered import read_registered
    from service.server import run_server

    config = Config(
        data=(data or default_data()).absolute(),
        cpus=cpus or cluster.cpus(),
        address=address,
        registered=read_registered(objectives) if objectives else {},
        registered_folder=objectives.absolute().parent if objectives else None,
        max_genes=max_genes,
        max_workers=max_workers,
        max_queue=max_queue,
    )
    run_server(config, host, port)
