"""A run on disk: a zip file of JSON and NumPy arrays, in pieces that do not depend on the shards.

Each member has a checksum, and the header lists them all, so that no damage goes unseen.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from cellswarm.engine.state.growth import Growth
from cellswarm.engine.state.known import KnownPoints
from cellswarm.engine.state.run import Bookmark, Run
from cellswarm.engine.state.tally import Tally
from cellswarm.errors import BadInput, RunError
from cellswarm.job import Job
from cellswarm.method import Cells, Stream
from cellswarm.objectives.weights import Weights
from cellswarm.plans.search import Piece
from cellswarm.record.known import Known

FORMAT = 2
NAME = "checkpoint.zip"
_HEADER = "run.json"


def write(run: Run, file: IO[bytes]) -> None:
    """Cells are not written before their first generation, since they follow from the job."""
    problem, tally, search = run.problem, vars(run.tally), run.search
    arrays = {name: value for name, value in tally.items() if isinstance(value, np.ndarray)}
    groups = {"tally": _whole(arrays)}
    if run.tally.growth:
        groups["growth"] = _whole(run.tally.growth.arrays())
    if len(run.recovered.points):
        groups["recovered"] = _whole(run.recovered._asdict())
    if not isinstance(run.plan, Stream) and (paid := run.known_points.remembered()):
        groups["paid"] = _whole(paid)  # a stream's come back with its replay
    if search and (run.generation or not isinstance(run.plan, Cells)):
        groups["search"] = search.pieces()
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
            "tally": {name: value for name, value in tally.items() if name not in (*arrays, "growth")},
            "weights": problem.weights.as_json(),
            "mark": vars(run.mark),
            "stream": isinstance(run.plan, Stream),
            "proposed": not search or search.proposed,
            "members": archive.namelist(),
        }
        archive.writestr(_HEADER, json.dumps(header))


def _whole(arrays: dict[str, np.ndarray]) -> Iterator[Piece]:
    return ((name, 0, array) for name, array in arrays.items())


class Checkpoint:
    """A checkpoint, open for reading."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        self._source = source
        with self._reading():
            self._archive = zipfile.ZipFile(source)
            self._header = json.loads(self._archive.read(_HEADER))
            self.format: int = self._header["format"]
        if self.format > FORMAT:
            raise RunError(f"{source} has format {self.format}, from a newer cellswarm; this one reads {FORMAT}")
        self.job = Job.parse(self._header["job"])
        self.folder: Path | None = self._header["folder"] and Path(self._header["folder"])
        """Where the job's paths lead from."""
        self.digests: dict[str, str] = self._header["files"]
        self.proposed: bool = self._header["proposed"]
        self.found_noise = bool(self._header.get("mark", {}).get("noise"))

    def close(self) -> None:
        self._archive.close()

    def verify(self) -> None:
        """Make sure that it is whole."""
        for member in self._header["members"]:
            self._read(member)

    def restore_tally(self, run: Run) -> None:
        """Put all but the search into a run that has not advanced."""
        arrays = {"point": run.tally.point} | {name: array for name, _, array in self.pieces("tally")}
        run.tally, run.mark = Tally(**self._header["tally"] | arrays), Bookmark(**self._header.get("mark", {}))
        if growth := {name: array for name, _, array in self.pieces("growth")}:
            run.tally.growth = Growth.from_arrays(growth)
        if "weights" in self._header:
            run.problem.weights = Weights.from_json(self._header["weights"])
        else:  # its scores are plain sums
            run.problem.weights = Weights(np.ones(len(run.tally.labels)), np.ones(len(run.problem.constraints.labels)))
        if recovered := {name: array for name, _, array in self.pieces("recovered")}:
            run.recovered = Known(**recovered)
        untested = self.job.noisy is False or self.format == 1
        if adopted := untested and run.problem.job.noisy is None:  # a test for noise would break the replay
            run.problem.job = run.problem.job.model_copy(update={"noisy": False})
        if run.mark.restart_nfev or run.problem.earlier or adopted:
            run.replan()
        if paid := {name: array for name, _, array in self.pieces("paid")}:
            run.known_points = KnownPoints(run.problem)
            run.known_points.restore(**paid)
        was_stream = self._header.get("stream", False)
        if (was_stream or isinstance(run.plan, Stream)) and self.job.workers != run.problem.job.workers:
            run.mark.stale = True

    def restore_search(self, run: Run) -> None:
        """Raises Diverged if the search does not fit the present code."""
        if not run.mark.stale and any(member.startswith("search/") for member in self._header["members"]):
            run.begin().load(self.pieces("search"), run.generation, self.proposed)

    def pieces(self, group: str) -> Iterator[Piece]:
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
            advice = "if its folder has trials, a run in another folder can take them as `known`"
            raise RunError(f"the checkpoint {self._source} is damaged: {error}; {advice}") from error


def stored_job(folder: Path) -> tuple[Job, Path | None]:
    """The job of the checkpoint in a folder, and the folder that its paths lead from."""
    if not (folder / NAME).is_file():
        raise BadInput(f"{folder} holds no {NAME}; a run keeps one when it is given --out")
    with closing(Checkpoint(folder / NAME)) as stored:
        return stored.job, stored.folder
