"""When a checkpoint is written, and the nameless one of blocks on Ray that have no folder."""

import tempfile
import time
from contextlib import suppress
from typing import IO

from cellswarm.engine.saving import checkpoint
from cellswarm.engine.saving.checkpoint import Checkpoint
from cellswarm.engine.state.run import Run

CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.02  # of the run's time, at most
_SECONDS_PER_GENE = 5e-8  # a guess, until a checkpoint has been timed


class Saver:
    """Saves a run as often as it can afford."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._schedule(run.plan.count * run.plan.coding.width * _SECONDS_PER_GENE)

    def _schedule(self, cost: float) -> None:
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)

    def save(self) -> None:
        run, began = self.run, time.monotonic()
        # Blocks that ran past the target are not the state that the tally counts. The last checkpoint leads there.
        if run.search is None or run.search.generation <= run.generation:
            self._write()
        self._schedule(time.monotonic() - began)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def restore(self) -> None:
        """Take the run to where it was saved. The time that it has used stays as it is."""
        raise NotImplementedError

    def _write(self) -> None:
        raise NotImplementedError


class Scratch(Saver):
    """Lets a run replace a lost block. It leaves nothing behind, even if the process is killed."""

    _file: IO[bytes] | None = None

    def _write(self) -> None:
        with suppress(OSError):  # on a full disk, a loss only costs a longer replay
            file = tempfile.TemporaryFile()  # noqa: SIM115
            checkpoint.write(self.run, file)
            file.flush()
            self.close()
            self._file = file

    def restore(self) -> None:
        run, seconds = self.run, self.run.tally.seconds
        if self._file:
            stored = Checkpoint(self._file)
            stored.restore_tally(run)
            stored.restore_search(run)
        else:
            run.tally = run.first_tally(run.tally.labels, labelled=True)
        run.tally.seconds = seconds

    def close(self) -> None:
        if self._file:
            self._file.close()
