"""Takes a run to its end: decides where it runs, paces it, saves it, and replaces what is lost."""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.engine import cluster, outcome, placement
from cellswarm.engine.batch import Batch
from cellswarm.engine.evaluators import CHUNK_SECONDS, Local, Pool
from cellswarm.engine.folder import Folder
from cellswarm.engine.run import Run
from cellswarm.engine.sharded import Sharded
from cellswarm.engine.stopwatch import now
from cellswarm.engine.tally import Tally
from cellswarm.errors import BadInput
from cellswarm.method import Cells
from cellswarm.objectives.base import External
from cellswarm.recording import Recording
from cellswarm.result import Result

# A window's end is the point for progress, cancel and checkpoint. On Ray it also drains the pipeline.
_WINDOW_SECONDS, _WINDOW_GENERATIONS = 0.05, 20_000
_RAY_WINDOW_SECONDS, _RAY_WINDOW_STEPS = 0.5, 2_000


class Driver:
    """`out` is a folder to keep the run in, and to resume it from. `watch` is called after each window."""

    def __init__(
        self,
        run: Run,
        *,
        address: str | None = None,
        out: Path | None = None,
        watch: "Callable[[Driver], None] | None" = None,
        every_generation: bool = False,
    ) -> None:
        if isinstance(run.problem.objective, External):
            raise BadInput("an external job needs a client: submit it to a server", "objective.external")
        self.run, self.address, self.out, self.watch = run, address, out, watch
        self.shards = 0
        self.recording = Recording(run, out) if out else None
        self._window = 1
        self._longest_window = 1 if every_generation else _WINDOW_GENERATIONS
        self._fused = placement.fused(run)
        self._sharded: Sharded | None = None
        self._evaluator: Local | Pool | None = None
        self._folder: Folder | None = None
        self._halt: str | None = None
        self._unfinished: Batch | None = None
        self._evaluating = False

    def halt(self, reason: str) -> None:
        """Stop soon, with the best so far. Any thread may call this."""
        self._halt = reason

    def places(self) -> list[dict[str, Any]]:
        """Where each shard runs, and for a block, its first cell and the one past its last."""
        if self._sharded:
            bounds, places = self._sharded.bounds, self._sharded.crew.places
            return [place | {"first": bounds[i], "end": bounds[i + 1]} for i, place in enumerate(places)]
        return self._evaluator.crew.places if isinstance(self._evaluator, Pool) else []

    def result(self) -> Result:
        stopped = self.run.stopped() or self._halt
        return outcome.result(self.run, stopped, shards=self.shards, unfinished=self._unfinished)

    def execute(self) -> Result:
        with ExitStack() as self._resources, self._halting_on_signals():
            if self.out:
                self._folder = self._hold(self.out)
            if self.address:
                cluster.connect(self.address)
            self._resources.push(lambda error, *_: self._release(reuse=error is None))
            self.shards = placement.initial_shards(self.run, self.address)
            self._search_through_losses()
            result = self.result()
            if self._folder and self.out:
                self._folder.keep(result)
            return result

    def _hold(self, path: Path) -> Folder:
        folder = Folder(path, self.run)
        self._resources.callback(folder.close)
        return folder

    def _search_through_losses(self) -> None:
        """When a shard is lost, all are replaced, and replay from the last checkpoint."""
        run, losses, furthest = self.run, 0, 0
        while True:
            try:
                self._place()
                if self._folder:
                    self._folder.restore()
                    if self.out:
                        self._folder.save()
                self._search()
                if self._folder and self.out:
                    self._folder.save()
                return
            except cluster.WorkerLost:
                losses, furthest = 1 if run.tally.nit > furthest else losses + 1, max(furthest, run.tally.nit)
                if losses > cluster.MOST_LOSSES:
                    raise
                self._release(reuse=False)
                run.tally, run.search, run.budget.spent = Tally(point=run.tally.point), None, 0

    def _place(self) -> None:
        """Set up whoever does the work, for the present number of shards."""
        run = self.run
        if self.shards:
            cluster.connect(self.address)
        if self.shards and placement.shardable(run):
            assert isinstance(run.plan, Cells)
            self._sharded = Sharded(run.problem, run.plan, self.shards)
            if run.begun:
                self._sharded.load(run.search.pieces(), run.tally.nit, run.search.proposed)
            run.search, self._window = self._sharded, 1
            self._folder = self._folder or self._hold(
                Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
            )
        elif self.shards:
            self._fused, self._evaluator = False, Pool(run.problem, self.shards)
        elif not self._fused:
            self._evaluator = Local(run.problem)

    def _release(self, *, reuse: bool) -> None:
        sharded, evaluator, self._sharded, self._evaluator = self._sharded, self._evaluator, None, None
        if sharded:
            sharded.crew.dismiss(reuse=reuse)
        if evaluator:
            evaluator.close()

    def _search(self) -> None:
        run = self.run
        mover = placement.Mover(run) if not self.shards and placement.may_move(run) else None
        self._zero = now() - run.tally.seconds
        while not (self._halt or run.stopped()):
            if self._fused:
                self._advance_window()
            else:
                self._advance_generation()
            run.tally.seconds = now() - self._zero
            if self.recording:
                self.recording.take(self.places)
            if self._folder:
                self._folder.save_if_due()
            if self.watch:
                self.watch(self)
            if mover and (shards := mover.shards_that_pay(self._evaluator)):
                self._release(reuse=False)
                self.shards, mover = shards, None
                self._place()
                self._zero = now() - run.tally.seconds
        if self.recording:
            self.recording.take(self.places, last=True)

    def _advance_window(self) -> None:
        run, before, began = self.run, self.run.tally.nit, now()
        run.advance(min(self._window, self.recording.generations_to_next() if self.recording else self._window))
        pace = max(now() - began, 1e-6) / (run.tally.nit - before)
        seconds, longest = _WINDOW_SECONDS, self._longest_window
        if self.shards > 1:
            seconds, longest = _RAY_WINDOW_SECONDS, min(longest, max(4, _RAY_WINDOW_STEPS // self.shards))
        if run.stop.seconds:
            seconds = min(seconds, run.stop.seconds / 20, run.stop.seconds - (now() - self._zero))
        self._window = max(1, min(int(seconds / pace), 16 * self._window, longest))

    def _advance_generation(self) -> None:
        run, evaluator, journal = self.run, self._evaluator, self._folder and self._folder.journal
        assert evaluator is not None
        points, generation = run.ask(), run.tally.nit
        if not journal and isinstance(evaluator, Local) and evaluator.cost * len(points) < CHUNK_SECONDS:
            evaluations = self._interruptibly(evaluator.evaluate, points, generation)
            if evaluations and (list(evaluations.labels) == run.tally.labels):
                run.tell(points, evaluations)
                return
            finished: Any = iter([(np.arange(len(points)), evaluations)] if evaluations else [])
            batch = Batch(points, tuple(run.tally.labels))
        else:
            batch = Batch(points, tuple(run.tally.labels))
            if journal:
                journal.recall(batch, generation)
            rows = np.flatnonzero(~batch.done)
            finished = (
                evaluator.map(points, rows, generation, bool(journal), self._must_halt) if len(rows) else iter([])
            )
        while chunk := self._interruptibly(next, finished, None):
            batch.add(*chunk)
            if journal:
                journal.record(generation, chunk[0], points[chunk[0]], chunk[1])
        if batch.done.all():
            run.tell(points, batch.evaluations())
        else:
            self._unfinished = batch

    def _must_halt(self) -> bool:
        seconds = self.run.stop.seconds
        if seconds and now() - self._zero >= seconds:
            self._halt = self._halt or "seconds"
        return self._halt is not None

    def _interruptibly(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """A signal may break off an evaluation, which can take hours, but nothing that changes the run's state."""
        try:
            self._evaluating = True
            return call(*arguments)
        except KeyboardInterrupt:
            self._halt = self._halt or "interrupted"
            return None
        finally:
            self._evaluating = False

    @contextmanager
    def _halting_on_signals(self) -> Iterator[None]:
        """Ctrl-C ends the run in good order, as does SIGTERM where there is a folder. A second one does not wait."""
        received = []

        def handle(number: int, frame: Any) -> None:
            self._halt = self._halt or "interrupted"
            received.append(number)
            if self._evaluating or len(received) > 1:
                raise KeyboardInterrupt

        numbers = [signal.SIGINT, signal.SIGTERM] if self.out else [signal.SIGINT]
        main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in numbers if main}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)
