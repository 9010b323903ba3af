"""A run's progress and result, in the user's names and sign."""

from copy import deepcopy
from typing import Any

import numpy as np

from cellswarm.engine.batch import Batch
from cellswarm.engine.run import Run, evaluate_compiled
from cellswarm.engine.tally import Tally
from cellswarm.objectives.base import Compiled
from cellswarm.plans.procedure import ProcedureRunner
from cellswarm.problem import Problem
from cellswarm.record.result_data import FailureSample, Progress, finite
from cellswarm.result import Result
from cellswarm.scores import CAUSES, VALUE, VIOLATION

_WHY = {
    "target": "reached the target",
    "evaluations": "used the budget of {nfev:,} evaluations",
    "generations": "ran {nit:,} generations",
    "seconds": "reached the time limit",
    "failures": "stopped early",
    "callback": "stopped by the callback",
    "cancelled": "cancelled; this is the best so far",
    "interrupted": "interrupted; this is the best so far",
    "running": "still running; this is the best so far",
}


def progress(run: Run) -> Progress:
    tally, stop = run.tally, run.stop
    limits = (tally.nfev, run.budget.evaluations), (tally.nit, stop.generations), (tally.seconds, stop.seconds)
    fraction = min(1.0, max(used / limit for used, limit in limits if limit))
    return Progress(
        nit=tally.nit,
        nfev=tally.nfev,
        fun=finite(run.problem.sign * tally.score[0, VALUE]),
        feasible=bool(tally.score[0, VIOLATION] == 0),
        seconds=tally.seconds,
        fraction=fraction,
        seconds_left=tally.seconds * (1 / fraction - 1) if fraction else None,
    )


def history(run: Run, tally: Tally | None = None) -> list[dict[str, Any]]:
    rows = (tally or run.tally).history
    return [
        {"nfev": int(nfev), "nit": int(nit), "fun": run.problem.sign * value, "feasible": violation == 0}
        for nfev, nit, violation, value in rows[rows[:, 0] > 0].tolist()
    ]


def result(run: Run, stopped: str | None = None, *, shards: int = 0, unfinished: Batch | None = None) -> Result:
    """`unfinished` is a generation that was broken off: what it found counts here, but is not yet told."""
    problem, space, tally = run.problem, run.problem.space, run.tally
    stopped = stopped or run.stopped() or "running"
    if unfinished and unfinished.done.any():
        tally = deepcopy(tally)
        points, evaluations = unfinished.finished_part()
        run.count(tally, points, evaluations, len(points))
    point, (violation, value) = tally.point, tally.score[0].tolist()
    procedure = run.search if run.begun and isinstance(run.search, ProcedureRunner) else None
    recommended = procedure and procedure.stepper.recommendation()
    if recommended:
        point = run.plan.coding.points(recommended[0][None].copy())[0].astype(float)
        violation, value = recommended[1][:2].tolist()
    failures = {cause: count for cause, count in zip(CAUSES, tally.failures.tolist(), strict=True) if count}
    samples = [
        FailureSample(cause=kept["cause"], x=space.named(np.array(kept["point"])), message=kept["message"])
        for kept in tally.samples
    ]
    why = str(procedure.ended) if procedure and stopped == "converged" else _WHY[stopped].format(**vars(tally))
    if stopped == "target" and value <= problem.least:
        why = "reached the best possible value"
    if not tally.found:
        why += _nothing_found(tally, failures, samples)
    elif violation > 0:
        why += f", but found no feasible point; x breaks the constraints least, by {violation:.6g} in all"
    return Result(
        x=space.named(point) if tally.found else None,
        fun=finite(problem.sign * value),
        nfev=tally.nfev,
        nit=tally.nit,
        success=violation == 0,
        message=why,
        feasible=violation == 0,
        failures=failures,
        seed=problem.seed,
        method=problem.job.method.name,
        shards=shards,
        seconds=tally.seconds,
        stopped=stopped,
        slack=_slack(problem, point, tally) if tally.found else {},
        failure_samples=samples,
        details=problem.objective.details(point) if tally.found else {},
        notes=problem.objective.notes,
        history=history(run, tally),
    )


def _nothing_found(tally: Tally, failures: dict[str, int], samples: list[FailureSample]) -> str:
    if not samples:
        return ", but nothing was evaluated"
    first = next((sample for sample in samples if sample.message), samples[0])
    counts = ", ".join(f"{count:,} {cause}" for cause, count in failures.items())
    last_line = first.message.strip().rpartition("\n")[2] or first.cause
    return f": all {tally.nfev:,} evaluations failed ({counts}). At x = {first.x!s:.500}: {last_line}"


def _slack(problem: Problem, point: Any, tally: Tally) -> dict[str, float | None]:
    objective, constraints = problem.objective, problem.constraints
    labels, margins = tally.labels, tally.margins.tolist()
    if isinstance(objective, Compiled) and objective.labels:
        labels, margins = list(objective.labels), evaluate_compiled(problem, point[None], 0).responses[0, 1:].tolist()
    if constraints.labels:
        responses = np.empty((1, 1 + len(constraints.labels)))
        constraints.kernel(point[None], responses, constraints.data, 0, 0, 0)
        labels, margins = [*labels, *constraints.labels], margins + responses[0, 1:].tolist()
    slack: dict[str, float] = {}
    for label, margin in zip(labels, margins, strict=True):
        slack[label] = min(slack.get(label, np.inf), 0.0 - margin)
    return {label: finite(amount) for label, amount in slack.items()}
