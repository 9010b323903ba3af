"""The queue of a plan with generations: one batch is open at a time."""

from copy import deepcopy

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.engine.state.known import first_growth
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import ByGeneration, Scored
from cellswarm.engine.state.tally import Tally
from cellswarm.engine.trials.logs import Chunk, Log
from cellswarm.engine.trials.queue import Points, TrialQueue, labels_after
from cellswarm.engine.trials.recounting import comparable
from cellswarm.job import Stop
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.returned import joined, most_residuals, reordered
from cellswarm.record.rows import Event, Row


class Batch:
    """One generation's trials, as they come in. They are counted together, so their order does not matter."""

    __slots__ = "done", "first", "handed", "ids", "parts", "points", "waiting"

    def __init__(self, first: int, points: Array) -> None:
        self.first, self.points, self.waiting = first, points, len(points)
        self.ids = np.arange(first, first + len(points))
        self.done = np.zeros(len(points), bool)
        self.handed = 0
        """The rows before this one have been handed out."""
        self.parts: list[Chunk] = []

    def finished(self) -> Chunk:
        """In the order of their ids."""
        ids = np.concatenate([part.ids for part in self.parts])
        points = np.concatenate([part.points for part in self.parts])
        order = ids.argsort()
        return Chunk(ids[order], points[order], reordered(joined([part.evaluations for part in self.parts]), order))


class GenerationQueue(TrialQueue):
    """The checkpoint's bookmark stays at the start of the open batch, whose results the log then brings back.

    When the search goes stale, the batch's open trials become `run.open`. It starts afresh once they are told.
    """

    def __init__(self, run: Run, log: Log) -> None:
        super().__init__(run, log)
        self.batch: Batch | None = None
        self._position = 0
        """Of the last event that was used."""

    def open_batch(self) -> Batch | None:
        """The present generation, or else the next. None while older trials are open, and at the search's end."""
        run = self.run
        if self.batch is None and not run.open:
            if run.mark.stale:
                self.refresh()
            points = run.ask()
            if len(points):
                self._position = run.mark.position
                self.batch = Batch(run.mark.next_id, points.copy() if self.log.keeps else points)
        return self.batch

    def take(self, count: int) -> Points:
        batch = self.open_batch()
        if batch is None:
            return Points(np.empty(0, np.int64), np.empty((0, self.run.problem.space.size)))
        rows = batch.handed + np.flatnonzero(~batch.done[batch.handed :])[:count]
        taken = Points(batch.ids[rows], batch.points[rows])
        if len(rows):
            self.log.handed_out(*taken)
            batch.handed, self._position = int(rows[-1]) + 1, self.log.position
        return taken

    def handed_out(self) -> Points:
        if self.batch is None:
            return super().handed_out()
        rows = np.flatnonzero(~self.batch.done[: self.batch.handed])
        return Points(self.batch.ids[rows], self.batch.points[rows])

    def point_of(self, trial: int) -> Floats | None:
        """A trial of the open batch may be told even if it was not taken: its id follows from the others'."""
        batch = self.batch
        if batch and 0 <= trial - batch.first < len(batch.ids) and not batch.done[trial - batch.first]:
            return batch.points[trial - batch.first].astype(float)
        return super().point_of(trial)

    def free_id(self) -> int:
        batch = self.batch
        if batch is None:
            return super().free_id()
        return batch.first + max(batch.handed, int(np.flatnonzero(batch.done).max(initial=-1)) + 1)

    def is_whole_batch(self, ids: Ints) -> bool:
        batch = self.batch
        return bool(batch and not batch.parts and len(ids) == len(batch.ids) and ids[0] == batch.first)

    def tell_whole(self, batch: Batch, evaluations: Evaluations) -> None:
        """`tell` for a batch that was evaluated in one piece, at a fraction of its cost."""
        chunk = Chunk(batch.ids, batch.points, evaluations)
        self.log.ended(Event.TOLD, chunk)
        self._position = self.log.position
        self._close(chunk)
        if self._miscounted:
            self._recount()

    def count_window(self, chunk: Chunk, summaries: Floats) -> None:
        """Count whole generations, a row of `summaries` for each, whose scores the search has already been told."""
        run = self.run
        self.log.ended(Event.TOLD, chunk)
        run.mark.next_id += len(chunk.ids)
        if run.tally.add(ByGeneration(Scored(run.problem, chunk.points, chunk.evaluations, chunk.ids), summaries)):
            self.log.holds_best(chunk, run.tally.trial)
        self._heed_noise()

    def cut_batch(self) -> None:
        """End the open generation after its first rows, as the end of a budget does."""
        batch = self.batch
        if batch and batch.parts and batch.done[: len(batch.ids) - batch.waiting].all():
            self._close(batch.finished())

    def told(self) -> int:
        return self.run.tally.nfev + (len(self.batch.ids) - self.batch.waiting if self.batch else 0)

    def standing(self) -> Tally:
        tally = self.run.tally
        if not (self.batch and self.batch.parts):
            return tally
        tally, (ids, points, evaluations) = deepcopy(tally), self.batch.finished()
        labels = labels_after(tally, evaluations)
        if labels is not None and list(labels) != tally.labels:
            tally.labels, tally.score[:] = list(labels), np.inf  # the best so far did not have these constraints
            tally.growth = tally.growth and first_growth(self.run.problem, tally.labels)
        if 0 < tally.observations < most_residuals(evaluations):
            tally.score[:] = np.inf  # the best so far had too few residuals
        tally.observations = max(tally.observations, most_residuals(evaluations))
        tally.add(Scored(self.run.problem, points, comparable(evaluations, tally), ids))
        return tally

    def change_stop(self, stop: Stop) -> None:
        """The budget may now cut the open batch elsewhere, so it is asked for again and gets back its results."""
        super().change_stop(stop)
        if (old := self.batch) is None:
            return
        points = self.run.ask()
        if self.free_id() > old.first + len(points):
            self.discard_search()
        elif len(points):
            self.batch = Batch(old.first, points.copy())
            self.batch.handed = old.handed
            for part in old.parts:
                self._use(part, Event.TOLD, self._position)
        else:
            self.batch = None

    def discard_search(self) -> None:
        run, batch = self.run, self.batch
        super().discard_search()
        if batch is None:
            return
        ids, points = self.handed_out()
        run.open = dict(zip(ids.tolist(), points.astype(float), strict=True))
        run.mark.next_id, run.mark.position, self.batch = self.free_id(), self._position, None
        if batch.parts:
            self._count_alone(batch.finished(), Event.TOLD, self._position)
            run.tally.nit += 1

    def _use(self, chunk: Chunk, event: Event, position: int) -> None:
        if event in (Event.ADDED, Event.AMENDED) or self.batch is None:
            self.discard_search()
        batch, self._position = self.batch, position
        if batch is None:
            self._count_alone(chunk, event, position)
            return
        batch.parts.append(chunk)
        batch.done[chunk.ids - batch.first] = True
        batch.waiting -= len(chunk.ids)
        if not batch.waiting:
            self._close(batch.finished())

    def _close(self, chunk: Chunk) -> None:
        run, self.batch = self.run, None
        evaluations = self._with_the_runs_labels(chunk.evaluations)
        if run.mark.stale:
            self._count_alone(chunk, Event.TOLD, self._position)
            run.tally.nit += 1
            return
        run.mark.next_id += len(chunk.ids)
        run.mark.position = self._position
        if run.tell(chunk.points, evaluations, chunk.ids):
            self.log.holds_best(chunk, run.tally.trial)
        self._heed_noise()

    def _replay_handing_out(self, event: Event, row: Row, position: int) -> None:
        if event is Event.HANDED_OUT and (batch := self._batch_with(np.array([row.id]), row.point)):
            batch.handed, self._position = max(batch.handed, row.id - batch.first + 1), position
        else:
            self.discard_search()
            super()._replay_handing_out(event, row, position)

    def _replay_result(self, chunk: Chunk, event: Event, position: int) -> None:
        if event not in (Event.ADDED, Event.AMENDED):
            self._batch_with(chunk.ids, chunk.points[0] if event is Event.TOLD else None)
        self._use(chunk, event, position)

    def _batch_with(self, ids: Ints, point: Floats | None) -> Batch | None:
        """The open batch, if the search proposes this trial again. If it does not, it has gone stale."""
        batch = None if self.run.mark.stale else self.open_batch()
        asked = self.point_of(int(ids[0])) if batch else None
        if asked is not None and (point is None or np.array_equal(asked, point)):
            return batch
        self.discard_search()
        return None
