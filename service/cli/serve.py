"""`cellswarm serve`."""

from pathlib import Path

import click

from cellswarm.engine.on_ray.address import default_address
from service.limits import MAX_DISK, MAX_GENES, MAX_MEMORY, MAX_QUEUE, MAX_WORKERS, in_step_with_genes, in_words

_POSITIVE = click.IntRange(min=1)
_LEAST_MEMORY = 500_000_000  # a child process takes half of this before it has a job


def _size(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter  # here, so that --help stays quick

    try:
        size = TypeAdapter(ByteSize).validate_python(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a size such as 8GB") from None
    return int(size)


def _memory(text: str) -> int:
    if (size := _size(text)) < _LEAST_MEMORY:
        raise ValueError(f"{in_words(size)} is too little for any job; give at least {in_words(_LEAST_MEMORY)}")
    return size


def _prefix(text: str) -> str:
    from service.proxying import PLAIN_PREFIX

    if not PLAIN_PREFIX.fullmatch(prefix := text.rstrip("/")):
        raise ValueError(f"{text!r} is not a path such as /optimizer")
    return prefix


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Put a TLS proxy in front of any other.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option("--root-path", type=_prefix, metavar="PATH", help="The prefix that a proxy removes from each path.")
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
@click.option(
    "--max-memory",
    type=_memory,
    metavar="SIZE",
    help=f"The most memory of a job. Default: {MAX_MEMORY // 10**9} GB, or more in step with --max-genes.",
)
@click.option(
    "--max-disk",
    type=_size,
    metavar="SIZE",
    help=f"The most disk of a job. Default: {MAX_DISK // 10**9} GB, or more in step with --max-genes.",
)
def serve(
    host: str,
    port: int,
    root_path: str | None,
    data: Path | None,
    address: str | None,
    objectives: Path | None,
    cpus: int | None,
    max_queue: int,
    max_genes: int,
    max_workers: int,
    max_memory: int | None,
    max_disk: int | None,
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
        root_path=root_path or "",
        registered=read_registered(objectives) if objectives else {},
        registered_folder=objectives.absolute().parent if objectives else None,
        max_genes=max_genes,
        max_workers=max_workers,
        max_queue=max_queue,
        max_memory=max_memory or in_step_with_genes(MAX_MEMORY, max_genes),
        max_disk=in_step_with_genes(MAX_DISK, max_genes) if max_disk is None else max_disk,
    )
    run_server(config, host, port)
