"""Keeps a folder's run from being resumed with another function."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from cellswarm.api.fingerprint import fingerprint
from cellswarm.calling.function import Call
from cellswarm.engine.evaluators import Local
from cellswarm.engine.run import Run
from cellswarm.engine.saving import checkpoint
from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.problem import Problem
from cellswarm.scores import VALUE

_NAME = "function.txt"


@contextmanager
def same_function(call: Call, problem: Problem, out: Path) -> Iterator[None]:
    """The folder lists the function's fingerprints from before and after each run, since it may keep state."""
    path, now = out / _NAME, fingerprint(call)
    known: list[str | None] = []
    if (out / checkpoint.NAME).exists():
        stored = Run(problem)
        with closing(checkpoint.Checkpoint(out / checkpoint.NAME)) as kept:
            kept.verify(stored)
            kept.restore_tally(stored)
        known += path.read_text().split() if path.exists() else []
        if now not in known and not _gives_the_best_again(stored):
            raise BadInput(f"{out} holds a run of another function, or other data; choose another folder, or remove it")
    elif out.is_file():
        raise BadInput(f"{out} is not a folder", "out")
    _note(path, [*known, now])
    yield
    _note(path, [*known, now, fingerprint(call)])


def _gives_the_best_again(stored: Run) -> bool:
    """An edit need not change the values, so a function that looks different gets one call to show that."""
    tally, problem = stored.tally, stored.problem
    if not tally.found or problem.job.noisy:
        return False
    with closing(Local(problem)) as local:
        responses = local.evaluate(tally.point[None], 0).responses[0]
    return np.array_equal(responses, [problem.sign * tally.score[0, VALUE], *tally.margins])


def _note(path: Path, fingerprints: list[str | None]) -> None:
    with storage_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write("\n".join(dict.fromkeys(filter(None, fingerprints))).encode())
