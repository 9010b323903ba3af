"""The folders of a command's calls that a job's `keep` asks for, each under its trial's id."""

import shutil
from pathlib import Path

from cellswarm.calling.command.call_folder import AS_OUTPUT, CallFolder
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.tally import Tally
from cellswarm.engine.trials.logs import Chunk, rows_of
from cellswarm.files.atomic import storage_errors
from cellswarm.record.trial import KEPT, OK, kept_folder
from cellswarm.scores import VIOLATION

MOST_BYTES = 20 * 10**9  # of a run
_FULL = f"keep: the kept folders have reached {MOST_BYTES // 10**9} GB, so later ones were not kept"


class KeptFolders:
    """A folder is written before its trial is logged, and removed only after a better trial is."""

    def __init__(self, run: Run, out: Path) -> None:
        self.out = out
        self._run, self._path, self._keep = run, out / KEPT, run.problem.job.objective.keep
        self._bytes = sum(path.stat().st_size for path in self._path.rglob("*") if path.is_file())

    def store(self, chunk: Chunk) -> None:
        """Take the folders out of the chunk's outputs, and write those that may be wanted."""
        outputs = chunk.evaluations.outputs
        folders: dict[int, CallFolder] = {
            row: given.pop(AS_OUTPUT) for row, given in outputs.items() if AS_OUTPUT in given
        }
        for index, row in enumerate(rows_of(chunk, self._run.problem.constraints)):
            wanted = self._keep == "all" or (row.status == OK) == (self._keep == "best")
            if wanted and index in folders:
                self._write(row.id, folders[index])

    def _write(self, trial: int, folder: CallFolder) -> None:
        if self._keep != "best" and self._bytes + folder.size > MOST_BYTES:
            if _FULL not in self._run.notes:
                self._run.notes.append(_FULL)
            return
        unfinished, finished = self._path / ".unfinished", self._path / str(trial)
        with storage_errors(finished):
            shutil.rmtree(unfinished, ignore_errors=True)
            folder.write(unfinished)
            shutil.rmtree(finished, ignore_errors=True)  # of a call that a kill kept out of the log
            unfinished.rename(finished)
        self._bytes += folder.size

    def folder_of(self, trial: int) -> str | None:
        return kept_folder(self.out, trial)

    def prune(self, standing: Tally) -> None:
        """Within a generation, the order of infeasible trials may yet change with the weights of the constraints."""
        if self._keep == "best" and (standing is self._run.tally or standing.score[0, VIOLATION] == 0):
            front = standing.growth and standing.growth.latest
            best = set(front.ids.tolist()) if front else {standing.trial}
            for path in self._path.glob("[0-9]*"):
                if path.name.isdigit() and int(path.name) not in best:
                    shutil.rmtree(path, ignore_errors=True)
