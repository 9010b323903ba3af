"""cellswarm report."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: DIR/report.html]")
def report(folder: Path, out: Path | None) -> None:
    """Write a run's pictures and tables as one HTML file.

    DIR is the run's --out folder; the run may still be going. The file opens without a server or a network.

    \b
    Examples:
      cellswarm run job.toml --out results
      cellswarm report results
      cellswarm report results --out vessel.html
    """
    from cellswarm.files.atomic import replacing
    from cellswarm.pictures import view
    from cellswarm.pictures.reading import scene_in

    page, out = view.report(scene_in(folder)), out or folder / "report.html"
    with replacing(out, durable=False) as file:
        file.write(page)
    click.echo(out)
