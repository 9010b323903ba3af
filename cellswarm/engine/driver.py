"""Takes a run to its end: places it, saves it, and replaces what is lost."""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from cellswarm.engine import outcome, placement
from cellswarm.engine.advancing.batches import Batches
from cellswarm.engine.advancing.dispatch import Dispatch
from cellswarm.engine.advancing.windows import Windows
from cellswarm.engine.advancing.work import Work
from cellswarm.engine.halting import Halt, Halted
from cellswarm.engine.moving import Mover
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import MOST_LOSSES, WorkerLost
from cellswarm.engine.on_ray.blocks import BlockRooms
from cellswarm.engine.recording import Recording, illustrate
from cellswarm.engine.saving import sameness
from cellswarm.engine.saving.folder import Folder
from cellswarm.engine.saving.saver import Saver, Scratch
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials import queue_in_memory
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.errors import BadInput, RunError
from cellswarm.files.working_folder import absolute
from cellswarm.native.stopwatch import now
from cellswarm.objectives.base import External
from cellswarm.record.result_data import Progress
from cellswarm.result import Result

_log = logging.getLogger("cellswarm")
_FIRST_SECONDS = 0.5  # after which a run knows how long an evaluation takes


class Driver:
    """`out` is a folder to keep the run in, and to resume it from.

    `watch` is called after each window of generations, or with `every_generation`, after each one. `report` is
    called then too, and whenever a trial may have ended in between.
    `cpus` limits the shards that a job without `shards` may take. It may be changed during the run.
    `served`: this is one of the server's turns at a job, so nobody has edited the objective, and nobody reads trials.
    """

    def __init__(
        self,
        run: Run,
        *,
        address: str | None = None,
        out: Path | None = None,
        watch: "Callable[[Driver], None] | None" = None,
        report: "Callable[[Driver], None] | None" = None,
        every_generation: bool = False,
        cpus: int | None = None,
        served: bool = False,
    ) -> None:
        if isinstance(run.problem.objective, External):
            raise BadInput("an external job needs a client: submit it to a server", "objective.external")
        if run.problem.job.objective.keep and not out:
            raise BadInput(
                "the run has no folder to keep calls' files in; give it --out DIR, or `out`", "objective.keep"
            )
        self.run, self.address, self.out, self.cpus = run, address, out and absolute(out), cpus
        self.watch, self.report = watch, report
        self.shards = 0
        self.queue = queue_in_memory(run)
        self.folder: Folder | None = None
        self._every_generation, self._served = every_generation, served
        self._halt, self._mover = Halt(), Mover(run)
        self._recording: Recording | None = None
        self._work: Work | None = None
        self._rooms: BlockRooms | None = None
        self._saver: Saver | None = None
        self._zero, self._evaluated = 0.0, False
        self._in_parts = False
        """Whether a generation that the fused loop would run at once is evaluated in parts, to keep to `seconds`."""
        self._owes_budget_note = not (served or run.budget.stated)

    def halt(self, reason: str) -> None:
        """Stop soon, with the best so far. Any thread may call this."""
        self._halt.request(reason)

    def places(self) -> list[dict[str, Any]]:
        """Where each shard or worker runs, and for a block, its first cell and the one past its last."""
        return self._work.places() if self._work else []

    def progress(self) -> Progress:
        return outcome.progress(self.queue)

    def result(self, stopped: str | None = None, *, lasting: bool = False) -> Result:
        stopped = stopped or self.run.stopped() or self._halt.reason
        return outcome.result(self.queue, stopped, shards=self.shards, lasting=lasting and not self._served)

    def execute(self) -> Result:
        """An error that breaks the run off carries the result so far."""
        signals = (signal.SIGINT, signal.SIGTERM) if self.out else (signal.SIGINT,)
        with ExitStack() as self._resources:
            if self.out:
                self._open_folder(self.out)
            with self._halt.on_signals(*signals):
                try:
                    return self._run_to_the_end()
                except (BadInput, RunError) as error:
                    with suppress(BadInput, RunError):
                        error.result = self.result("error", lasting=True)
                    raise

    def execute_for_program(self) -> Result:
        """For a user's program: a SIGTERM that the run put off until its checkpoint then reaches the program."""
        result = self.execute()
        if signal.SIGTERM in self._halt.signals:
            signal.raise_signal(signal.SIGTERM)
        return result

    def _open_folder(self, out: Path) -> None:
        run = self.run
        self._saver = self.folder = folder = self._resources.enter_context(closing(Folder(out, run)))
        self.queue, self._recording = folder.queue, Recording(folder.queue, out)
        if self._served:
            return
        if folder.continued and run.problem.job.objective.runs_users_code:
            sameness.require_same_objective(run, folder.log, out, self.address)
        sameness.note_fingerprints(run, out, afresh=not folder.continued)
        self._resources.callback(self._note_fingerprints)

    def _note_fingerprints(self) -> None:
        if self.out and not self._served and self._evaluated:
            with suppress(RunError):  # those from before the run are there
                sameness.note_fingerprints(self.run, self.out, evaluated=True)

    def _run_to_the_end(self) -> Result:
        with ExitStack() as stack:
            stack.callback(self._release_rooms)
            stack.push(lambda error, *_: self._close(reuse=error is None))
            with suppress(Halted):
                self._search_through_losses()
            result = self.result(lasting=True)
            illustrate(result, self.run, self._recording)
            if self.folder:
                self.folder.keep(result)
            return result

    def _search_through_losses(self) -> None:
        """When a block is lost, or room has come back, all are replaced and go on from the last checkpoint."""
        run, losses, furthest = self.run, 0, 0
        in_blocks = placement.shardable(run)
        if not in_blocks:  # blocks are filled where they are placed, since one process may not hold them all
            self._restore()
        self._note_resuming()
        self._in_parts = placement.outlasts_clock(run)
        shards = 0 if self._in_parts else placement.first_shards(run, self.address, self.cpus)
        while True:
            try:
                self._place(shards)
                if in_blocks and not self._restore():
                    self._close(reuse=True)
                    continue
                if self._search():
                    return
                self._close(reuse=True)
                run.search, shards = None, self.shards
            except WorkerLost as loss:
                losses, furthest = 1 if run.tally.nit > furthest else losses + 1, max(furthest, run.tally.nit)
                self._close(reuse=False)
                if in_blocks:
                    run.search = None
                if self._halt():
                    return
                if losses > MOST_LOSSES:
                    raise
                shards = max(shards, self.shards)
                _log.warning("%s; the shards are replaced", str(loss).partition("\n")[0].rstrip("."))

    def _restore(self) -> bool:
        """Returns False if the fused loop's search had to start afresh, and so needs new blocks."""
        if self._saver:
            self._saver.restore()
        if self.run.mark.stale and placement.fused(self.run):
            self.queue.refresh()
            return False
        return True

    def _note_resuming(self) -> None:
        if self.folder and self.folder.continued and not self._served and (nfev := self.queue.standing().nfev):
            self.run.notes.append(outcome.resumed_note(self.folder.path, nfev))

    def _place(self, shards: int, *, moved: bool = False) -> None:
        """Set up whoever does the work from now on. If that fails, the run stays where it is."""
        run, before = self.run, self._work
        if placement.on_workers(run):
            self._work = None if run.stopped() else Dispatch(self.queue, self.address, self._halt, self._tick)
        elif not self._in_parts and (placement.shardable(run) or (placement.fused(run) and not shards)):
            if shards and not self._rooms:
                self._rooms = BlockRooms(shards, self._halt)
            self._work = Windows(run, self._rooms if shards else None)
            shards = len(self._work.places())
            if shards and not self._saver:
                self._saver = self._resources.enter_context(closing(Scratch(run)))
        else:
            assert isinstance(self.queue, GenerationQueue)
            self._work = Batches(self.queue, shards, self._halt, self._tick, moved=moved)
        self.shards = shards
        if before:
            before.close(reuse=True)

    def _longest_window(self) -> int:
        if self._every_generation:
            return 1
        return self._recording.generations_to_next() if self._recording else sys.maxsize

    def _close(self, *, reuse: bool) -> None:
        work, self._work = self._work, None
        if work:
            work.close(reuse=reuse)

    def _release_rooms(self) -> None:
        rooms, self._rooms = self._rooms, None
        if rooms:
            rooms.close()

    def _search(self) -> bool:
        """Returns False if it has saved the blocks, so that they can spread over more room."""
        run, tally, may_move = self.run, self.run.tally, placement.may_move(self.run) and not self._in_parts
        self._zero = now() - tally.seconds
        self._mover.start_trial(on_ray=self.shards > 0)
        while self._work and not (self._halt.reason or run.stopped()):
            completed = self._work.advance(self._longest_window())
            self._tick()
            if not self._evaluated and (completed or self.queue.told() > tally.nfev):
                self._evaluated = True
                self._note_fingerprints()
            if completed and self.watch:
                self.watch(self)
            if may_move and self._mover.trial_over() and not (self._halt.reason or run.stopped()):
                may_move = self._move_if_it_pays(self._work)
                self._zero = now() - tally.seconds
                if not self.shards:
                    self._release_rooms()
            if self._rooms and self._saver and self._rooms.has_grown() and not (self._halt.reason or run.stopped()):
                self._saver.save()
                return False
            if self._work and run.stop.patience and run.stopped() == "patience":
                self._work.wind_down()  # a late result may be a better point, and then the run goes on
        if self._work:
            self._work.wind_down()
        if self._recording:
            self._recording.take(self.places, last=True)
        if self.folder:
            self.folder.save()
        return True

    def _tick(self) -> None:
        self.run.tally.seconds = now() - self._zero
        if self._owes_budget_note and self.run.tally.seconds > _FIRST_SECONDS and self.queue.standing().nfev:
            self._owes_budget_note = False
            if note := outcome.budget_note(self.queue):
                _log.warning("%s", note)
        if self._recording:
            self._recording.take(self.places)
        if self._saver:
            self._saver.save_if_due()
        if self.report:
            self.report(self)

    def _move_if_it_pays(self, work: Work) -> bool:
        """Return whether another move may follow."""
        if self.shards:
            if not self._mover.regrets():
                return False
            self._place(0)
        elif shards := self._mover.shards_that_pay(work, cluster.cpus() if self.cpus is None else self.cpus):
            try:
                placement.connect(self.run, self.address)
                if (shards := min(shards, cluster.free_cpus())) > 1:
                    self._place(shards, moved=True)
            except (BadInput, RunError) as error:  # nobody asked for Ray, so the run must not depend on it
                _log.warning("staying in this process: %s", error)
                return False
            except Halted:
                return False
        self._mover.start_trial(on_ray=self.shards > 0)
        return True
