"""Takes up a folder of format 1, which kept no trials. Those whose points can be proved become its first ones.

Its checkpoint has the best point. Its journal has later values, with only a digest of their points. A procedure's
state has an archive, and the scores that it was told since, without their points.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats
from cellswarm.engine.saving.checkpoint import Checkpoint
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Chunk
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.method import Budget, Cells, Procedure
from cellswarm.objectives.base import Compiled, Evaluations, External
from cellswarm.plans.procedure import Answered, ProcedureRunner, unpacked
from cellswarm.plans.search import Diverged
from cellswarm.record.rows import Event
from cellswarm.scores import VALUE, VIOLATION

OWN_FILES = "journal.jsonl", "function.txt"
_LARGEST_BATCH = 10_000  # of a procedure, unless its cells are more

Entry = dict[str, Any]
Paid = dict[int, tuple[Floats, Floats]]
"""By id: a point, and its row of violation, value and margins."""


def take_up_ending(run: Run, folder: Path) -> None:
    """How a finished run ended was known only to its search, which may not load. Its result.json says it too."""
    tally, mark, result = run.tally, run.mark, _stored_result(folder)
    tally.labelled, mark.next_id = tally.found or isinstance(run.problem.objective, Compiled), tally.nfev
    if result.get("nfev") != tally.nfev or not isinstance(run.plan, Procedure):
        return
    if result["stopped"] == "converged":
        mark.ended = result["message"].partition(", but ")[0]
    if run.plan.remeasures and result["fun"] is not None:
        point = run.problem.space.point_of(result["x"], "result.json")
        violation = 0.0 if result["feasible"] else tally.score[0, VIOLATION] or 1e-300
        mark.recommended = [point.tolist(), [violation, run.problem.sign * result["fun"]]]


def recover_trials(stored: Checkpoint, queue: TrialQueue, folder: Path) -> None:
    """Fill the new log. The search goes on only if it is proved to ask for the points that it asked for then."""
    run, tally = queue.run, queue.run.tally
    entries = [entry for entry in _journal(folder) if entry["generation"] >= tally.nit]
    told_in_all = tally.nfev + sum(len(entry["rows"]) for entry in entries)
    archived, replayed = _load_search(stored, queue)
    proved = bool(entries) and _open_batch_holds(queue, entries[0])
    paid = archived | (replayed if proved else _up_to_best(run, replayed))
    if tally.found:
        tally.trial = int(tally.history[:, 0].max()) - 1
        paid[tally.trial] = tally.point, np.append(tally.score[0], tally.margins)
    _log(queue, paid)
    if isinstance(queue, GenerationQueue):
        queue.batch = None  # it is opened again, after the trials that were just logged
    ids_hold = isinstance(run.plan, Cells) and stored.proposed and tally.nit > 0
    for entry in entries:
        if not _open_batch_holds(queue, entry):
            queue.discard_search()
            break
        assert isinstance(queue, GenerationQueue) and queue.batch
        rows = np.array(entry["rows"])
        responses = np.frombuffer(bytes.fromhex(entry["outputs"])).reshape(len(rows), -1).copy()
        evaluations = Evaluations(responses, tuple(entry["labels"]), dict(entry["messages"]))
        queue.tell(Chunk(queue.batch.ids[rows], queue.batch.points[rows], evaluations))
        ids_hold = queue.batch is not None
    if tally.nit and not (proved or isinstance(run.plan, Cells)):
        queue.discard_search()
    if run.mark.stale:
        _count_what_is_lost(queue, told_in_all, _stored_result(folder))
    if isinstance(run.problem.objective, External) and (run.mark.stale or not ids_hold) and not run.stopped():
        _skip_ids(queue, told_in_all)


def _stored_result(folder: Path) -> Entry:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "result.json").read_bytes()))
    return {}


def _journal(folder: Path) -> Iterator[Entry]:
    path = folder / OWN_FILES[0]
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):  # torn by a crash: its evaluations were still under way
            yield json.loads(line)


def _load_search(stored: Checkpoint, queue: TrialQueue) -> tuple[Paid, Paid]:
    """Returns the trials of a procedure's archive, and those of its replay, whose points are yet to be proved."""
    run = queue.run
    if not run.tally.nit:
        if isinstance(run.plan, Procedure) and not run.mark.stale:
            _replayed(run, {}, run.budget, [])
        return {}, {}
    try:
        if isinstance(run.plan, Cells):
            stored.restore_search(run)
            return {}, {}
        snapshot, budget, replay = unpacked(stored.pieces("search"))
    except (Diverged, KeyError):  # the second where cells have since become a procedure
        queue.discard_search()
        return {}, {}
    try:
        return _archived(run, snapshot, budget), _replayed(run, snapshot, budget, replay)
    except (Diverged, LookupError, ValueError, TypeError):
        queue.discard_search()
        return _archived(run, snapshot, budget), {}


def _archived(run: Run, snapshot: Arrays, budget: Budget) -> Paid:
    if "arena.archive.count" not in snapshot or run.problem.job.noisy:
        return {}
    count = int(snapshot["arena.archive.count"])
    points = run.plan.coding.points(snapshot["arena.archive.genomes"][:count].copy())
    return dict(enumerate(zip(points, snapshot["arena.archive.outcomes"], strict=False), budget.spent - count))


def _replayed(run: Run, snapshot: Arrays, budget: Budget, replay: list[Answered]) -> Paid:
    search = None if run.mark.stale else run.begin()
    paid: Paid = {}
    if not isinstance(search, ProcedureRunner):
        raise Diverged
    search.begin(snapshot or _first_snapshot(search.plan, budget), budget)
    for told, after, *_ in replay:
        if search.ended or len(search.ask()) != len(told.scores):
            raise Diverged
        points = run.plan.coding.points(search.ask()[: after.spent - budget.spent].copy())
        paid |= dict(enumerate(zip(points, np.hstack(told), strict=False), budget.spent))
        search.tell(told, budget := after)
    search.generation = run.generation
    return paid


def _first_snapshot(plan: Procedure, budget: Budget) -> Arrays:
    """Format 1 stored none at first. A search that is given no allowance for models opens as it did then."""
    fresh = plan.create(replace(budget)).snapshot()
    kept = {name: array for name, array in fresh.items() if "allowance." not in name}
    return kept if len(kept) < len(fresh) else {}


def _up_to_best(run: Run, replayed: Paid) -> Paid:
    """A replay that arrives at the stored best point has not strayed before it."""
    best = int(run.tally.history[:, 0].max()) - 1
    if best in replayed and np.array_equal(replayed[best][0], run.tally.point):
        return {trial: pair for trial, pair in replayed.items() if trial <= best}
    return {}


def _open_batch_holds(queue: TrialQueue, entry: Entry) -> bool:
    run = queue.run
    batch = queue.open_batch() if isinstance(queue, GenerationQueue) and not run.mark.stale else None
    if batch is None or entry["generation"] != run.tally.nit or max(entry["rows"]) >= len(batch.ids):
        return False
    return _digest(batch.points[entry["rows"]]) == entry["points"]


def _digest(points: Array) -> str:
    return hashlib.blake2b(points.tobytes(), digest_size=8).hexdigest()


def _log(queue: TrialQueue, paid: Paid) -> None:
    """The tally has counted these. Failures are left out, since their causes were not kept."""
    run, labels = queue.run, tuple(queue.run.tally.labels)
    ids = [trial for trial in sorted(paid) if paid[trial][1][VALUE] < np.inf]
    if ids:
        responses = np.array([paid[trial][1][VALUE : VALUE + 1 + len(labels)] for trial in ids])
        responses[:, 0] *= run.problem.sign
        points = np.array([paid[trial][0] for trial in ids])
        queue.log.ended(Event.TOLD, Chunk(np.array(ids), points, Evaluations(responses, labels)))
        queue.log.set_labels(run.tally.labels)
    run.mark.position = queue.log.position


def _count_what_is_lost(queue: TrialQueue, told_in_all: int, result: Entry) -> None:
    """Values of the journal whose points are not known were paid for all the same. result.json has their best."""
    run, tally = queue.run, queue.run.tally
    run.mark.next_id = max(run.mark.next_id, told_in_all)
    if tally.nfev < told_in_all and result.get("nfev") == told_in_all and result["fun"] is not None:
        point = run.problem.space.point_of(result["x"], "result.json")
        if not run.problem.job.noisy and not np.array_equal(point, tally.point):
            labels = tuple(label for label in result["slack"] if label not in run.problem.constraints.labels)
            responses = np.array([[result["fun"], *(-(result["slack"][label] or 0.0) for label in labels)]])
            queue.tell(Chunk(np.array([queue.free_id()]), point[None], Evaluations(responses, labels)), Event.ADDED)
    if tally.nfev < told_in_all:
        run.notes.append(f"{told_in_all - tally.nfev:,} evaluations from before the upgrade count, but have no points")
        tally.nfev = told_in_all


def _skip_ids(queue: TrialQueue, told_in_all: int) -> None:
    """A client may hold ids of a generation that was asked for and not told. They are never given to other points."""
    run = queue.run
    if isinstance(queue, GenerationQueue):
        queue.batch = None
    following = told_in_all + max(run.plan.count, len(run.problem.starts), _LARGEST_BATCH)
    run.mark.unmatched_ids, run.mark.next_id = [run.mark.next_id, following], following
