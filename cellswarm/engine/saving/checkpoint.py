"""A run on disk: a zip file of JSON and NumPy arrays, in pieces that do not depend on the shards.

Each member has a checksum, and the header lists them all, so that no damage goes unseen.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from cellswarm.engine.run import Run
from cellswarm.engine.tally import Tally
from cellswarm.errors import BadInput, RunError
from cellswarm.job import Job
from cellswarm.plans.shard import Piece

FORMAT = 1
NAME = "checkpoint.zip"
_HEADER = "run.json"
_MAY_CHANGE = {"name", "shards", "stop"}


def write(run: Run, file: IO[bytes]) -> None:
    """Before the first generation the job says it all, and no array is written."""
    problem, tally = run.problem, vars(run.tally)
    arrays = {name: value for name, value in tally.items() if isinstance(value, np.ndarray)}
    groups = (
        {"tally": ((name, 0, array) for name, array in arrays.items()), "search": run.search.pieces()}
        if run.tally.nit
        else {}
    )
    with zipfile.ZipFile(file, "w") as archive:
        for group, pieces in groups.items():
            for name, first, array in pieces:
                with archive.open(f"{group}/{name}/{first}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        header = {
            "format": FORMAT,
            "job": problem.job.as_dict(),
            "folder": problem.files.folder and str(problem.files.folder),
            "files": problem.files.digests,
            "tally": {name: value for name, value in tally.items() if name not in arrays},
            "proposed": not run.tally.nit or getattr(run.search, "proposed", True),
            "members": archive.namelist(),
        }
        archive.writestr(_HEADER, json.dumps(header))


class Checkpoint:
    """A checkpoint, open for reading."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        self._source = source
        with self._reading():
            self._archive = zipfile.ZipFile(source)
            self._header = json.loads(self._archive.read(_HEADER))
            written = self._header["format"]
        if written != FORMAT:
            raise RunError(f"{source} has format {written}, from another version of cellswarm; this one reads {FORMAT}")
        self.job = Job.parse(self._header["job"])
        self.folder: Path | None = self._header["folder"] and Path(self._header["folder"])
        """Where the job's paths lead from."""

    def close(self) -> None:
        self._archive.close()

    def verify(self, run: Run) -> None:
        """Make sure that it is whole, and of this run's job and data."""
        stored, given = (job.model_dump(mode="json", exclude=_MAY_CHANGE) for job in (self.job, run.problem.job))
        for name in stored:
            if stored[name] != given[name]:
                raise BadInput(f"{self._source} holds a run with another {name!r}; choose another folder, or remove it")
        for name, digest in run.problem.files.digests.items():
            if self._header["files"].get(name) != digest:
                raise BadInput(f"{name!r} has changed since the run in {self._source} began")
        for member in self._header["members"]:
            self._read(member)

    def restore_tally(self, run: Run) -> None:
        arrays = {"point": run.tally.point} | {name: array for name, _, array in self._pieces("tally")}
        run.tally = Tally(**self._header["tally"] | arrays)
        run.budget.spent = run.tally.nfev

    def restore(self, run: Run) -> None:
        """Put it into a run that has not advanced. The run keeps its own stop, which may be a later one."""
        self.restore_tally(run)
        if run.tally.nit:
            run.search.load(self._pieces("search"), run.tally.nit, self._header["proposed"])
        if self.job.stop != run.stop:
            run.set_stop(run.stop)

    def _pieces(self, group: str) -> Iterator[Piece]:
        for member in self._header["members"]:
            if member.startswith(f"{group}/"):
                name, _, first = member.removeprefix(f"{group}/").removesuffix(".npy").rpartition("/")
                yield name, int(first), np.lib.format.read_array(io.BytesIO(self._read(member)))

    def _read(self, member: str) -> bytes:
        with self._reading():
            return self._archive.read(member)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # zipfile has an error of another type for nearly each damaged field
            raise RunError(f"the checkpoint {self._source} is damaged: {error}") from error


def stored_job(folder: Path) -> tuple[Job, Path | None]:
    """The job of the checkpoint in a folder, and the folder that its paths lead from."""
    if not (folder / NAME).is_file():
        raise BadInput(f"{folder} holds no {NAME}; a run keeps one when it is given --out")
    stored = Checkpoint(folder / NAME)
    stored.close()
    return stored.job, stored.folder
