"""What follows from the log alone: the tally, and the known trials of a search that starts afresh."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cellswarm.engine.state.known import merged
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import Scored, with_formulas
from cellswarm.engine.state.tally import Tally
from cellswarm.engine.trials.logs import Log, evaluations_in
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.returned import conformed, with_all_residuals
from cellswarm.record.known import Known
from cellswarm.record.rows import DAMAGED
from cellswarm.record.trial import OPEN

_MOST_POINTS, _MOST_NUMBERS = 100_000, 2_000_000  # that a search starts from; each checkpoint holds them


def comparable(evaluations: Evaluations, tally: Tally) -> Evaluations:
    """With a failure for each value that lacks some of the run's constraints or residuals."""
    evaluations = conformed(evaluations, tuple(tally.labels))
    return with_all_residuals(evaluations, tally.observations) if evaluations.residuals else evaluations


def recount(run: Run, log: Log) -> None:
    """After a trial was amended, or the objective's constraints turned out to be others than was assumed."""
    old = run.tally
    tally = run.first_tally(old.labels, labelled=old.labelled)
    unlogged = old.nfev - sum(row.status not in (OPEN, DAMAGED) for row in log.rows())
    tally.nfev = max(0, unlogged)
    for scored in _scored(run, log, at_once=1):
        tally.nit = tally.nfev * old.nit // old.nfev
        tally.add(scored, generations=False)
    if unlogged > 0:
        tally.failures = np.maximum(tally.failures, old.failures)
    if tally.trial == old.trial and np.array_equal(tally.score, old.score):  # the log has forgotten them
        tally.residuals = old.residuals
    for name in ("observations", "nit", "seconds", "busy_seconds", "worker_seconds"):
        setattr(tally, name, getattr(old, name))
    vars(old).update(vars(tally))


def recovered(run: Run, log: Log) -> Known:
    """The best of the run's trials. A run that keeps no log has only its best point."""
    problem, tally = run.problem, run.tally
    known = problem.no_known()
    most = max(100, min(_MOST_POINTS, _MOST_NUMBERS // problem.space.size))
    if tally.growth and not log.keeps:
        front = tally.growth.latest.in_order()
        scores = np.hstack([np.zeros((len(front), 1)), front.values])
        return Known(front.points, scores, front.margins, known.hints) if front else known
    if tally.found and not log.keeps:
        own = tally.margins if len(tally.margins) == len(tally.labels) else np.zeros(len(tally.labels))
        responses = with_formulas(problem.constraints, tally.point[None], np.append(0.0, own)[None])
        return Known(tally.point[None], tally.score.copy(), responses[:, 1:], known.hints)
    for scored in _scored(run, log, at_once=most):
        more = Known(scored.points, scored.scores, scored.responses[:, 1:], known.hints)
        known = Known(*(array[:most] for array in merged(known, more, problem.job.noisy)))
    return known


def _scored(run: Run, log: Log, at_once: int) -> Iterator[Scored]:
    ended = (row for row in log.rows() if row.status not in (OPEN, DAMAGED))
    while rows := list(islice(ended, at_once)):
        evaluations = comparable(evaluations_in(rows), run.tally)
        ids, points = np.array([row.id for row in rows]), np.array([row.point for row in rows])
        yield Scored(run.problem, points, evaluations, ids)
