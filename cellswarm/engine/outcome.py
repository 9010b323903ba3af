"""A run's progress and result, in the user's names and sign."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import evaluate_compiled, with_formulas
from cellswarm.engine.state.tally import Tally
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.method import Cells
from cellswarm.objectives.base import Called, Compiled
from cellswarm.problem import Problem
from cellswarm.record.front import Front, FrontTrials
from cellswarm.record.result_data import FailureSample, Progress, finite
from cellswarm.record.trials import Naming, Trials, slack_of
from cellswarm.record.wording import duration
from cellswarm.result import Result
from cellswarm.scores import CAUSES, VALUE, VIOLATION

_WHY = {
    "target": "reached the target",
    "evaluations": "used the budget of {nfev:,} evaluations",
    "generations": "ran {nit:,} generations",
    "seconds": "reached the time limit",
    "patience": "found no better point in the last {stop.patience:,} evaluations",
    "failures": "stopped early",
    "callback": "stopped by the callback",
    "cancelled": "cancelled; this is the best so far",
    "interrupted": "interrupted; this is the best so far",
    "error": "broken off by an error; this is the best so far",
    "running": "still running; this is the best so far",
}
_MOST_NAMED = 10
_IDLE_SHARE = 0.5
_LONG_SECONDS = 30.0
_TRIALS_TIMED = 100
_NOTABLE_SECONDS, _NOTABLE_SECONDS_EACH = 2.0, 0.01  # below these, idle workers cost nothing that matters


def progress(queue: TrialQueue) -> Progress:
    run, tally, stop = queue.run, queue.standing(), queue.run.stop
    limits = (tally.nfev, run.limit), (run.tally.nit, stop.generations), (tally.seconds, stop.seconds)
    fraction = min(1.0, max(used / limit for used, limit in limits if limit))
    recommended = run.recommendation() if run.problem.job.noisy else None
    score = recommended[1] if recommended else tally.score[0]
    front = tally.growth.latest if tally.growth else None
    return Progress(
        nit=run.tally.nit,
        nfev=tally.nfev,
        fun=_balanced_values(run.problem, front) if front is not None else finite(run.problem.sign * score[VALUE]),
        front=None if front is None else len(front),
        feasible=bool(score[VIOLATION] == 0),
        failures=_failures(tally),
        seconds=tally.seconds,
        fraction=fraction,
        seconds_left=tally.seconds * (1 / fraction - 1) if fraction else None,
    )


def _balanced_values(problem: Problem, front: Front) -> list[float] | None:
    return list((problem.signs * front.values[front.balanced()]).tolist()) if front else None


def history(run: Run, tally: Tally) -> list[dict[str, Any]]:
    """A known trial that was never beaten stands at 0 evaluations. The `fun` of a front is its hypervolume."""
    if tally.growth:
        moments = tally.growth.history(tally.nfev, tally.nit)
        return [{"nfev": nfev, "nit": nit, "fun": volume, "feasible": True} for nfev, nit, volume in moments]
    rows = tally.history[tally.history[:, 0] > 0].tolist()
    if tally.found and not rows:
        rows = [[0, 0, *tally.score[0].tolist()]]
    return [
        {"nfev": int(nfev), "nit": int(nit), "fun": run.problem.sign * value, "feasible": violation == 0}
        for nfev, nit, violation, value in rows
    ]


def naming(run: Run, tally: Tally) -> Naming:
    labels = tally.labels if tally.labelled or tally.found else None
    return Naming(
        run.problem.space,
        run.problem.constraints.labels,
        labels,
        observations=tally.observations,
        objectives=run.problem.objective.names,
    )


def result(queue: TrialQueue, stopped: str | None = None, *, shards: int = 0, lasting: bool = False) -> Result:
    """`lasting`: its trials stay when the run's folder is removed."""
    run, tally = queue.run, queue.standing()
    problem, space = run.problem, run.problem.space
    stopped = stopped or run.stopped() or "running"
    point, (violation, value), margins, outputs = tally.point, tally.score[0].tolist(), tally.margins, tally.outputs
    if recommended := run.recommendation():
        point, (violation, value) = recommended[0], recommended[1][:2].tolist()
        margins = recommended[1][2:][: len(tally.labels)] if len(recommended[1]) > 2 else margins
        outputs = _outputs_at(point, queue) if outputs else outputs
    trial, front = tally.trial, _front(run, tally)
    fun: float | list[float] | None
    if front:
        row, fun = front.balanced(), _balanced_values(problem, front)
        point, margins, trial = front.points[row], front.margins[row, : len(tally.labels)], int(front.ids[row])
        outputs = front.outputs.get(trial, {})
    elif front is not None:
        fun = _values_at(problem, tally)
    else:
        fun = finite(problem.sign * value)
    samples = [
        FailureSample(cause=kept["cause"], x=space.named(np.array(kept["point"])), message=kept["message"])
        for kept in tally.samples
    ]
    why = str(run.ended) if stopped == "converged" else _WHY[stopped].format(stop=run.stop, **vars(tally))
    if stopped == "patience" and front:
        why = f"the front has not advanced in the last {run.stop.patience:,} evaluations"
    if stopped == "target" and value <= problem.least:
        why = "reached the best possible value"
    slack = _slack(problem, point, tally.labels, margins) if tally.found else {}
    if not tally.found:
        why += _nothing_found(tally, samples)
    elif violation > 0:
        breach = -sum(min(amount, 0.0) for amount in slack.values() if amount is not None)
        why += f", but found no feasible point; x breaks the constraints least, by {breach or violation:.6g} in all"
    busy = min(1.0, tally.busy_seconds / tally.worker_seconds) if tally.worker_seconds else None
    notes = [*problem.objective.notes, *(problem.earlier.notes if problem.earlier else ()), *run.notes]
    details = _details(run, tally, point) if tally.found else {}
    found = Result(
        x=space.named(point) if tally.found else None,
        fun=fun,
        objectives=problem.job.objectives,
        balanced=trial if front else None,
        nfev=tally.nfev,
        nit=tally.nit,
        success=violation == 0,
        message=why,
        feasible=violation == 0,
        failures=_failures(tally),
        seed=problem.job.seed or 0,
        method=problem.job.method.name,
        shards=shards,
        workers=problem.job.workers,
        busy=busy,
        seconds=tally.seconds,
        stopped=stopped,
        slack=slack,
        files=queue.kept.folder_of(trial) if queue.kept and (front or np.array_equal(point, tally.point)) else None,
        outputs=outputs,
        failure_samples=samples,
        details=details,
        notes=notes + _noise_note(run) + _fit_notes(problem, details, stopped) + _idle_note(tally, shards, busy),
        history=history(run, tally),
    )
    found.trials = Trials(
        queue.log.rows(lasting=lasting), replace(naming(run, tally), out=queue.kept.out if queue.kept else None)
    )
    found.set_sign(problem.sign)
    if front is not None:
        found.front = FrontTrials(front, problem.signs, found.trials)
    return found


def _front(run: Run, tally: Tally) -> Front | None:
    """In the users' order. Cells of the fused loop have no ids, and are numbered in that order."""
    if not tally.growth:
        return None
    front = tally.growth.latest.in_order()
    if not (isinstance(run.plan, Cells) and isinstance(run.problem.objective, Compiled)):
        return front
    return replace(front, ids=np.where(front.ids < 0, front.ids, np.arange(len(front))))


def _values_at(problem: Problem, tally: Tally) -> list[float] | None:
    """Those of the point that breaks the constraints least, where none is feasible."""
    if not tally.found:
        return None
    if isinstance(problem.objective, Compiled):
        return list(evaluate_compiled(problem, tally.point[None], 0).values[0])
    return list(tally.values)


def budget_note(queue: TrialQueue) -> str | None:
    """For a slow objective whose job has no stop, once it has shown its speed."""
    run = queue.run
    if not isinstance(run.problem.objective, Called) or not run.limit:
        return None
    job, levels = run.problem.job, run.problem.space.levels
    count = run.limit if job.noisy or not levels.all() else min(run.limit, math.prod(levels[:64].tolist()))
    each = _seconds_per_trial(queue)
    seconds = each * count / (job.workers or job.shards or 1)
    if each < _NOTABLE_SECONDS_EACH or seconds < _LONG_SECONDS:
        return None
    return (
        f"No stop was given, so the budget is {run.limit:,} evaluations. At {duration(each)} each, that takes up to "
        f"about {duration(seconds)}. To choose, set `evaluations`, `seconds` or `patience`."
    )


def _seconds_per_trial(queue: TrialQueue) -> float:
    """By the latest trials. The run's own clock would add the time in which the method imports its libraries."""
    rows = queue.log.rows()
    latest = (rows[index].seconds for index in range(max(0, len(rows) - _TRIALS_TIMED), len(rows)))
    return fmean([seconds for seconds in latest if seconds is not None] or [0.0])


def resumed_note(folder: Path, nfev: int) -> str:
    return f"resumed: this continued the run in {folder}, from its {nfev:,} evaluations"


def _details(run: Run, tally: Tally, point: Floats) -> dict[str, Any]:
    if not tally.observations:
        return run.problem.objective.details(point)
    from cellswarm.engine.state.uncertainty import fit_details  # brings the formula compiler

    return fit_details(run, tally)


def _noise_note(run: Run) -> list[str]:
    if not run.mark.noise:
        return []
    found = f"the objective is noisy: two evaluations at one point differed by {run.mark.noise:.2g}"
    if not run.recommendation():
        return [f"{found}. The run has not measured its best point again, so `fun` may be a lucky draw"]
    return [f"{found}. The run went on as with `noisy = true`, so `fun` is the mean of fresh draws at `x`"]


def _fit_notes(problem: Problem, details: dict[str, Any], stopped: str) -> list[str]:
    if names := details.get("undetermined"):
        listed = ", ".join(names[:_MOST_NAMED]) + (" and others" if names[_MOST_NAMED:] else "")
        return [f"the data do not determine {listed}: other values fit as well, so there is no standard error"]
    if details.get("standard_errors", {}) is not None or stopped == "running" or problem.space.levels.all():
        return []
    if problem.job.method.name != "auto" or problem.job.noisy or problem.sign < 0:
        return ["there are no standard errors: only the method 'auto' measures them, when it minimizes without `noisy`"]
    return ["there are no standard errors: the run ended before it had measured the slopes at its best point"]


def _failures(tally: Tally) -> dict[str, int]:
    return {cause: count for cause, count in zip(CAUSES, tally.failures.tolist(), strict=True) if count}


def _outputs_at(point: Floats, queue: TrialQueue) -> dict[str, Any]:
    """Those of the latest draw there."""
    rows = queue.log.rows()
    latest = (rows[index] for index in range(len(rows) - 1, max(-1, len(rows) - 5000), -1))
    return next((row.outputs for row in latest if row.outputs and np.array_equal(row.point, point)), {})


def _idle_note(tally: Tally, shards: int, busy: float | None) -> list[str]:
    notable = tally.seconds > _NOTABLE_SECONDS and tally.busy_seconds > _NOTABLE_SECONDS_EACH * tally.nfev
    if shards < 2 or busy is None or busy >= _IDLE_SHARE or not notable:
        return []
    advice = f"With `workers = {shards}` in place of `shards`, none waits for another"
    return [f"the {shards} shards were idle for {1 - busy:.0%} of the time. {advice}"]


def _nothing_found(tally: Tally, samples: list[FailureSample]) -> str:
    if not samples:
        return "; nothing was evaluated"
    first = next((sample for sample in samples if sample.message), samples[0])
    counts = ", ".join(f"{count:,} {cause}" for cause, count in _failures(tally).items())
    last_line = first.message.strip().rpartition("\n")[2] or first.cause
    return f": all {tally.nfev:,} evaluations failed ({counts}). At x = {first.x!s:.500}: {last_line}"


def _slack(problem: Problem, point: Floats, labels: list[str], margins: Floats) -> dict[str, float | None]:
    if isinstance(problem.objective, Compiled) and problem.objective.labels:  # the fused loop keeps no margins
        labels, margins = list(problem.objective.labels), evaluate_compiled(problem, point[None], 0).responses[0, 1:]
    responses = with_formulas(problem.constraints, point[None], np.append(0.0, margins)[None])
    return slack_of([*labels, *problem.constraints.labels], responses[0, 1:].tolist())
