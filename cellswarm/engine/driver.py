"""Takes a run to its end: places it, saves it, and replaces what is lost."""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from cellswarm.engine import outcome, placement
from cellswarm.engine.advancing import Batches, Windows
from cellswarm.engine.halting import Halt, Halted
from cellswarm.engine.moving import Mover
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import MOST_LOSSES, WorkerLost
from cellswarm.engine.recording import Recording, illustrate
from cellswarm.engine.run import Run
from cellswarm.engine.saving.folder import Folder, Scratch
from cellswarm.errors import BadInput, RunError
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import External
from cellswarm.result import Result

_log = logging.getLogger("cellswarm")


class Driver:
    """`out` is a folder to keep the run in, and to resume it from.

    `watch` is called after each window of generations, or with `every_generation`, after each one.
    `cpus` limits the shards that a job without `shards` may take. It may be changed during the run.
    """

    def __init__(
        self,
        run: Run,
        *,
        address: str | None = None,
        out: Path | None = None,
        watch: "Callable[[Driver], None] | None" = None,
        every_generation: bool = False,
        cpus: int | None = None,
    ) -> None:
        if isinstance(run.problem.objective, External):
            raise BadInput("an external job needs a client: submit it to a server", "objective.external")
        self.run, self.address, self.out, self.watch, self.cpus = run, address, out, watch, cpus
        self.shards = 0
        self.recording = Recording(run, out) if out else None
        self._every_generation = every_generation
        self._halt = Halt()
        self._mover = Mover(run)
        self._work: Windows | Batches | None = None
        self._keeper: Folder | Scratch | None = None

    def halt(self, reason: str) -> None:
        """Stop soon, with the best so far. Any thread may call this."""
        self._halt.request(reason)

    def places(self) -> list[dict[str, Any]]:
        """Where each shard runs, and for a block, its first cell and the one past its last."""
        return self._work.places() if self._work else []

    def result(self) -> Result:
        stopped, unfinished = self.run.stopped() or self._halt.reason, self._work.unfinished if self._work else None
        return outcome.result(self.run, stopped, shards=self.shards, unfinished=unfinished)

    def execute(self) -> Result:
        signals = (signal.SIGINT, signal.SIGTERM) if self.out else (signal.SIGINT,)
        with self._halt.on_signals(*signals), ExitStack() as self._resources:
            folder = self._resources.enter_context(closing(Folder(self.out, self.run))) if self.out else None
            if folder:
                self._keeper = folder
                folder.begin()
            self._resources.push(lambda error, *_: self._close(reuse=error is None))
            with suppress(Halted):
                self._search_through_losses(placement.first_shards(self.run, self.address, self.cpus))
            result = self.result()
            illustrate(result, self.run, self.recording)
            if folder:
                folder.keep(result)
            return result

    def execute_for_program(self) -> Result:
        """For a user's program: a SIGTERM that the run put off until its checkpoint then reaches the program."""
        result = self.execute()
        if signal.SIGTERM in self._halt.signals:
            signal.raise_signal(signal.SIGTERM)
        return result

    def _search_through_losses(self, shards: int) -> None:
        """When a block is lost, all are replaced, and replay from the last checkpoint."""
        run, losses, furthest, stale = self.run, 0, 0, True
        while True:
            try:
                self._place(shards)
                if stale and self._keeper:
                    self._keeper.restore()
                stale = False
                return self._search()
            except WorkerLost as loss:
                losses, furthest = 1 if run.tally.nit > furthest else losses + 1, max(furthest, run.tally.nit)
                self._close(reuse=False)
                if self._halt():
                    return None
                if losses > MOST_LOSSES:
                    raise
                if placement.shardable(run):
                    run.search, stale = None, True
                shards = placement.shards_after_loss(max(shards, self.shards))
                _log.warning("%s; going on with %d shards", str(loss).partition("\n")[0].rstrip("."), shards)

    def _place(self, shards: int) -> None:
        """Set up whoever does the work from now on. If that fails, the run stays where it is."""
        run, before = self.run, self._work
        if placement.shardable(run) or (placement.fused(run) and not shards):
            self._work = Windows(run, shards, self._halt)
            if shards and not self._keeper:
                self._keeper = self._resources.enter_context(closing(Scratch(run)))
        else:
            journal = self._keeper.journal if isinstance(self._keeper, Folder) else None
            self._work = Batches(run, shards, self._halt, journal, before.unfinished if before else None)
        self.shards = shards
        if before:
            before.close(reuse=True)

    def _longest_window(self) -> int:
        return 1 if self._every_generation else self.recording.generations_to_next() if self.recording else sys.maxsize

    def _close(self, *, reuse: bool) -> None:
        if self._work:
            self._work.close(reuse=reuse)

    def _search(self) -> None:
        run, tally, may_move = self.run, self.run.tally, placement.may_move(self.run)
        zero = now() - tally.seconds
        self._mover.start_trial(on_ray=self.shards > 0)
        while self._work and not (self._halt.reason or run.stopped()):
            self._work.advance(self._longest_window())
            tally.seconds = now() - zero
            if not self._work.unfinished:
                self._after_window()
            if may_move and self._mover.trial_over() and not (self._halt.reason or run.stopped()):
                may_move = self._move_if_it_pays(self._work)
                zero = now() - tally.seconds
        if self.recording:
            self.recording.take(self.places, last=True)
        if isinstance(self._keeper, Folder):
            self._keeper.save()

    def _after_window(self) -> None:
        if self.recording:
            self.recording.take(self.places)
        if self._keeper:
            self._keeper.save_if_due()
        if self.watch:
            self.watch(self)

    def _move_if_it_pays(self, work: Windows | Batches) -> bool:
        """Return whether another move may follow."""
        if self.shards:
            if not self._mover.regrets():
                return False
            self._place(0)
        elif shards := self._mover.shards_that_pay(work, cluster.cpus() if self.cpus is None else self.cpus):
            try:
                placement.connect(self.run, self.address)
                if (shards := min(shards, cluster.free_cpus())) > 1:
                    self._place(shards)
            except (BadInput, RunError) as error:  # nobody asked for Ray, so the run must not depend on it
                _log.warning("staying in this process: %s", error)
                return False
            except Halted:
                return False
        self._mover.start_trial(on_ray=self.shards > 0)
        return True
