"""A run on disk: a zip file of JSON and NumPy arrays, in pieces that do not depend on the shards."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Array
from cellswarm.engine.run import Run
from cellswarm.engine.shard import Piece
from cellswarm.engine.storage import replacing
from cellswarm.engine.tally import Tally
from cellswarm.errors import BadInput, RunError
from cellswarm.job import Job

FORMAT = 1
NAME = "checkpoint.zip"


def save(run: Run, folder: Path) -> None:
    problem, tally = run.problem, vars(run.tally)
    arrays = {name: value for name, value in tally.items() if isinstance(value, np.ndarray)}
    header = {
        "format": FORMAT,
        "job": problem.job.as_dict(),
        "folder": problem.files.folder and str(problem.files.folder),
        "files": problem.files.digests,
        "tally": {name: value for name, value in tally.items() if name not in arrays},
        "proposed": getattr(run.search, "proposed", True),
    }
    with replacing(folder / NAME) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.json", json.dumps(header))
        for name, array in arrays.items():
            _write(archive, f"tally/{name}/0.npy", array)
        for name, first, array in run.search.pieces():
            _write(archive, f"search/{name}/{first}.npy", array)


def stored_job(folder: Path) -> tuple[Job, Path | None]:
    """The job of a checkpoint, and the folder that its paths lead from."""
    if not (folder / NAME).is_file():
        raise BadInput(f"{folder} holds no {NAME}; a run keeps one when it is given --out")
    with _opened(folder) as (_, header):
        return Job.parse(header["job"]), header["folder"] and Path(header["folder"])


def restore(run: Run, folder: Path) -> None:
    """Put a checkpoint into a run of the same job. The run keeps its own stop, which may be a later one."""
    with _opened(folder) as (archive, header):
        stored, job = Job.parse(header["job"]), run.problem.job
        for name in Job.model_fields:
            if name not in ("name", "shards", "stop") and getattr(stored, name) != getattr(job, name):
                raise BadInput(f"{folder} holds a run with another {name!r}; choose another folder, or remove it")
        for name, digest in run.problem.files.digests.items():
            if header["files"].get(name) != digest:
                raise BadInput(f"{name!r} has changed since the run in {folder} began")
        run.tally = Tally(**header["tally"], **{name: array for name, _, array in _pieces(archive, "tally")})
        run.budget.spent = run.tally.nfev
        run.search.load(_pieces(archive, "search"), run.tally.nit, header["proposed"])
    if stored.stop != run.stop:
        run.set_stop(run.stop)


@contextmanager
def _opened(folder: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    path = folder / NAME
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("run.json"))
            if header["format"] > FORMAT:
                raise RunError(f"{path} has format {header['format']}, from a newer cellswarm; this one reads {FORMAT}")
            yield archive, header
    except BadInput:
        raise
    except (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError, NotImplementedError) as error:
        raise RunError(f"the checkpoint {path} is damaged: {error}") from error


def _write(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def _pieces(archive: zipfile.ZipFile, group: str) -> Iterator[Piece]:
    for entry in archive.namelist():
        if entry.startswith(f"{group}/"):
            name, _, first = entry.removeprefix(f"{group}/").removesuffix(".npy").rpartition("/")
            with archive.open(entry) as member:
                yield name, int(first), np.lib.format.read_array(member)
