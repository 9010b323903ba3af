"""Keeps a folder's run from going on as another problem: by its job, its files, its code and its values."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.calling.answers import Failure
from cellswarm.engine.evaluators import Local
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.saving.checkpoint import Checkpoint
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.tally import NO_TRIAL
from cellswarm.engine.workers import open_workers
from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing
from cellswarm.files.source_hash import is_unchanged
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.returned import answer_at
from cellswarm.record.rows import Row
from cellswarm.record.sqlite_log import LogReader
from cellswarm.record.trial import OK
from cellswarm.scores import VALUE

FINGERPRINTS = "function.json"
_MAY_CHANGE: Any = dict.fromkeys(("name", "shards", "workers", "stop", "known"), True)
_MAY_CHANGE["objective"] = {"timeout", "resources", "keep"}
_FEW_POINTS, _FEW_SECONDS = 5, 0.2  # for the check that every resume makes
_MANY_POINTS, _MANY_SECONDS = 1000, 5.0  # for that of a function whose code was edited
_ROUNDING = 1e-7  # of a value, or of its usual distance from the best
_MOST_DRAWS, _JITTER_RANGES = 5, 10.0


def refusal(folder: Path, change: str) -> BadInput:
    way_on = f'give this run another folder. If the earlier results still hold, add known = "{folder}" to reuse them'
    return BadInput(f"{folder} holds another run: {change}. To go on, {way_on}")


def require_same_job(stored: Checkpoint, run: Run, folder: Path) -> None:
    before, now = (job.model_dump(mode="json", exclude=_MAY_CHANGE) for job in (stored.job, run.problem.job))
    # Left out, `noisy` agrees with a run that has found no noise, and with one that has found it by itself.
    if now["noisy"] is None and (stored.found_noise or not before["noisy"]):
        now["noisy"] = before["noisy"]
    elif before["noisy"] is None:
        before["noisy"] = stored.found_noise
    for name in before:
        # As text, since 0 == False. A point's slots follow the order of the variables, and values that of the senses.
        texts = {json.dumps(settings[name], sort_keys=name not in ("variables", "sense")) for settings in (before, now)}
        if len(texts) > 1:
            raise refusal(folder, f"it has another {name!r}{_difference(before[name], now[name])}")
    if run.problem.job.objective.keep == "best" and (kept := stored.job.objective.keep) not in (None, "best"):
        raise refusal(folder, f'it has keep = "{kept}", and "best" would remove those folders')


def _difference(before: Any, now: Any) -> str:
    if not isinstance(before, dict):
        return f", {before!r:.100}"
    names = [name for name in before | now if before.get(name) != now.get(name)]
    return f" (see {', '.join(names[:5])})" if names else ""


def require_same_files(stored: Checkpoint, run: Run, folder: Path) -> None:
    digests = run.problem.files.digests
    names = stored.digests if stored.format == 1 else stored.digests | digests  # format 1 looked at fewer files
    changed = [name for name in names if stored.digests.get(name) != digests.get(name)]
    if changed:
        raise refusal(folder, f"{', '.join(map(repr, changed[:5]))} has changed since it began")


def require_same_objective(run: Run, log: LogReader | None, folder: Path, address: str | None) -> None:
    """Fingerprints always miss some edits, such as one to a file that a function reads. So values are checked too."""
    rows, seen = _valid_rows(run, log, _FEW_POINTS), _read_fingerprints(folder)
    if not rows:
        return
    code, data = run.problem.objective.fingerprints()
    files = run.problem.files.data_digests
    edited = [name for name, digest in (code | files).items() if digest not in seen["code"].get(name, [digest])]
    changed = [name for name, digest in (data | files).items() if digest not in seen["data"].get(name, [digest])]
    names = ", ".join((edited or changed)[:5])
    cause = (
        f"it was of another function, since {names} has changed" if names else "its objective gives other values now"
    )
    each = max(float(np.mean([row.seconds or 0.0 for row in rows])), 1e-9)
    if run.problem.job.noisy and names:
        raise refusal(folder, cause)
    if edited:
        # The edit may matter far from the best point. Only if nearly all values are the same is the run the same.
        if log is None or each * min(run.tally.nfev + 1, _MANY_POINTS) > _MANY_SECONDS:
            raise refusal(folder, cause)
        rows = _valid_rows(run, log, _MANY_POINTS)
    else:
        rows = rows[: max(1, int(_FEW_SECONDS / each))]
    scale = np.median([np.abs(np.subtract(row.values, rows[0].values)) for row in _valid_rows(run, log, 20)], axis=0)
    with _evaluator(run, address) as evaluate:
        for row in rows:
            if difference := _what_differs(row, evaluate, scale):
                raise refusal(folder, f"{cause}. At {run.problem.space.named(row.point)!s:.200}, {difference}")


def _valid_rows(run: Run, log: LogReader | None, count: int) -> list[Row]:
    """The best trial, and then others."""
    tally, rows = run.tally, log.spread(4 * count) if log else []
    rows = [row for row in rows if row.status == OK]
    rows = [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int))]
    best = log.row(tally.trial) if log and tally.trial != NO_TRIAL else None
    if best is None and tally.found and not (rows or run.problem.earlier or tally.growth):
        value = run.problem.sign * tally.score[0, VALUE]
        best = Row(NO_TRIAL, tally.point, OK, value, tally.margins.tolist(), tally.labels)
    if best is None or best.status != OK:
        return sorted(rows, key=lambda row: run.problem.sign * row.values[0])
    return [best, *(row for row in rows if row.id != best.id)][:count]


def _what_differs(row: Row, evaluate: Callable[[Floats], Evaluations], scale: Floats) -> str | None:
    """A function that does not repeat its own values is allowed to differ by a multiple of that jitter."""
    recorded, draws, failures = np.array([*row.values, *row.margins[: len(row.labels)]]), [], 0
    room = _ROUNDING * np.maximum(np.abs(np.nan_to_num(recorded, posinf=0, neginf=0)), [*scale, *[0] * len(row.labels)])
    for _ in range(_MOST_DRAWS):
        answer = answer_at(evaluate(row.point), 0)
        if isinstance(answer, Failure):
            failures += 1
            if failures > 1:
                return f"it now fails ({answer.cause}) {answer.message.strip()[-300:]}".strip()
            continue
        if list(answer.labels) != list(row.labels):
            return f"it gave the constraints {list(row.labels)}, and now gives {list(answer.labels)}"
        draws.append([*(answer.values or [answer.value]), *answer.margins])
        with np.errstate(invalid="ignore"):  # a margin may be infinite
            jitter = np.nan_to_num(np.ptp(draws, axis=0))
            same = (recorded == draws[-1]) | (np.abs(recorded - draws[-1]) <= room + _JITTER_RANGES * jitter)
        if same.all():
            return None
        if len(draws) > 1 and not jitter.any():
            break
    return _described(row, draws[-1], int(same.argmin()))


def _described(row: Row, now: list[float], column: int) -> str:
    """The columns are the values, and then the margins."""
    names = ["the value"] * len(row.values) + list(map(repr, row.labels))
    return f"{names[column]} was {[*row.values, *row.margins][column]:.12g}, and is now {now[column]:.12g}"


@contextmanager
def _evaluator(run: Run, address: str | None) -> Iterator[Callable[[Floats], Evaluations]]:
    """One that runs where the run's own evaluations will: a program may be installed only on the cluster."""
    problem = run.problem
    job = problem.job
    on_cluster = (address or job.shards) and cluster.is_elsewhere(address)
    if not isinstance(problem.objective, Called) or not (job.workers or job.objective.resources or on_cluster):
        with closing(Local(problem)) as local:
            yield lambda point: local.evaluate(point[None].copy(), 1)
        return
    with closing(open_workers(problem, 1, address, halted=lambda: False)) as workers:

        def evaluate(point: Floats) -> Evaluations:
            while not workers.free:
                workers.finished(1.0)
            workers.start(0, point)
            while not (finished := workers.finished(1.0)):
                pass
            return finished[0][1]

        yield evaluate


def _read_fingerprints(folder: Path) -> dict[str, dict[str, list[str]]]:
    try:
        return dict(json.loads((folder / FINGERPRINTS).read_bytes()))
    except (OSError, ValueError):
        return {"code": {}, "data": {}}


def note_fingerprints(run: Run, folder: Path, *, afresh: bool = False, evaluated: bool = False) -> None:
    """They are noted before and after evaluations, since a function may change its own data, such as a counter.

    A file that a command names counts as code once evaluations have left it as it was. Otherwise it may be a log.
    """
    (code, data), files = run.problem.objective.fingerprints(), run.problem.files.data_digests
    if not (code or data or files):
        return
    seen = {"code": {}, "data": {}} if afresh else _read_fingerprints(folder)
    if evaluated:
        code |= {name: digest for name, digest in files.items() if is_unchanged(name, digest)}
    else:
        code |= {name: digest for name, digest in files.items() if name in seen["code"]}
    noted = {
        "code": {name: [digest] for name, digest in code.items()},
        "data": {name: list({*seen["data"].get(name, []), digest}) for name, digest in (data | files).items()},
    }
    with replacing(folder / FINGERPRINTS) as file:
        file.write(json.dumps(noted).encode())
