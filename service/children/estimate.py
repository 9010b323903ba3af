"""What a job will take of memory and disk, worked out before its arrays are made.

The estimate is rough. It gives a quick refusal that names the setting at fault, and the cap on each child process
(`service/processes.py`) catches what it misses.
"""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from cellswarm.engine import placement
from cellswarm.engine.state.planning import plan_for
from cellswarm.engine.state.run import Run
from cellswarm.engine.trials import keeps_trials
from cellswarm.errors import BadInput
from cellswarm.job import Job
from cellswarm.method import Cells, Plan
from cellswarm.objectives.base import Compiled
from cellswarm.registry import without_workers
from cellswarm.space.layout import size_of
from service.config import Config
from service.limits import in_words

_FLOAT = 8
_PROCESS_BYTES = 250_000_000  # Python, numba and the kernels
_SLOT_BYTES = 350  # for each number of a point: its bounds, and the best point as Python objects and as JSON
_FRONT_SLOT_BYTES, _FRONT_POINTS = 150, 1000
_CODE_BIT_BYTES = 12  # a method's own order of the bits
_TEXT_COPIES = 8  # of a result's text, on its way to the folder and to the server
_POINT_COPIES = 4  # of a batch or of the starts, as they are decoded, evaluated and counted
_SEARCH_COPIES = 8  # of a batch's genomes, in a search that is written in Python
_TRIAL_BYTES = 200  # of a row in the log, beside its point


def require_room_to_prepare(job: Job, config: Config) -> None:
    """For a job as it was written: laying out its variables can itself take gigabytes."""
    _require_memory(_settings_bytes(job), config)


def require_room_to_run(run: Run, shards: int, cpus: int, config: Config) -> None:
    """`cpus` are those that shards can have."""
    needs = _settings_bytes(run.problem.job, run.problem.space.size)
    plans = [run.plan, *_inner_ring_or_swarm(run)]
    state = sum(_state_bytes(plan, len(run.problem.signs)) for plan in plans)
    needs["method"] = state + _batch_bytes(run)
    if shards and config.address and placement.shardable(run):
        needs["method"] //= shards
    elif not (config.address or run.problem.job.objective.command):  # a command's pool shares one process
        # This machine is taken to have room for a shard per CPU.
        needs["shards"] = max(0, shards - cpus) * placement.ACTOR_BYTES
    if run.problem.job.objectives:  # the result holds each point of the front, and a first generation can fill it
        point = run.problem.space.size * _FRONT_SLOT_BYTES + _text_bytes(run.problem.job)
        needs["sense"] = min(run.plan.count, _FRONT_POINTS) * point
    _require_memory(needs, config)

    first_trials = run.plan.count * (run.problem.space.size * _FLOAT + _TRIAL_BYTES) if keeps_trials(run) else 0
    if state + first_trials > config.max_disk:
        raise _refusal(state + first_trials, "disk", config.max_disk, "method")


def _require_memory(needs: Counter[str], config: Config) -> None:
    """`needs` are bytes, by the setting that causes them."""
    if (total := _PROCESS_BYTES + needs.total()) > config.max_memory:
        [(largest, _)] = needs.most_common(1)
        raise _refusal(total, "memory", config.max_memory, largest)


def _refusal(needed: int, what: str, limit: int, setting: str) -> BadInput:
    reason = f"the job would take about {in_words(needed)} of {what}, and this server's limit is {in_words(limit)}"
    return BadInput(f"{reason} (--max-{what})", setting)


def _settings_bytes(job: Job, slots: int = 0) -> Counter[str]:
    """`slots` is the size of a point, where it is known already."""
    needs: Counter[str] = Counter()
    dimensions = job.objective.dimensions or 0
    sizes = {name: size_of(name, variable) or dimensions or 1 for name, variable in job.variables.items()}
    slots = max(slots, dimensions, sum(sizes.values()))
    needs["objective.dimensions" if dimensions else "variables"] = slots * _SLOT_BYTES
    for name, variable in job.variables.items():
        needs["variables"] += sizes[name] * (variable.bits or 0) * _CODE_BIT_BYTES
    needs["variables"] += _text_bytes(job)
    known = job.files.get(job.known, "").count("\n") if isinstance(job.known, str) else len(job.known or [])
    for setting, points in ("start", len(job.start)), ("known", known):
        needs[setting] = points * slots * _FLOAT * _POINT_COPIES
    return needs


def _text_bytes(job: Job) -> int:
    """Those that a point's choices and items take in a result, with the escapes that JSON may need."""
    length = 0
    for variable in job.variables.values():
        longest_choice = max((len(ascii(choice)) for choice in variable.choices or []), default=0)
        length += longest_choice * (variable.size or 1) + len(ascii(variable.items or ""))
    return length * _TEXT_COPIES


def _inner_ring_or_swarm(run: Run) -> list[Cells]:
    """With `workers` or `noisy`, a method wraps its cells in another plan, which does not show their number."""
    job = run.problem.job
    if isinstance(run.plan, Cells) or not (job.workers or job.noisy):
        return []
    plain = without_workers(run.problem)
    plain.job = plain.job.model_copy(update={"noisy": False})
    with suppress(BadInput):  # the job need not be valid in that form
        if isinstance(plan := plan_for(plain), Cells):
            return [plan]
    return []


def _state_bytes(plan: Plan, objectives: int) -> int:
    """Those of the arrays in `Shard`, or a guess for a search that is written in Python."""
    genome = plan.coding.width * np.dtype(plan.coding.dtype).itemsize
    if not isinstance(plan, Cells):
        return plan.count * genome * _SEARCH_COPIES
    scores = (1 + objectives) * _FLOAT
    # A model of no cells takes no memory, and shows the shape of its rows.
    model = sum(math.prod(array.shape[1:]) * array.itemsize for array in plan.model(0))
    with_halos = (plan.count + 2 * plan.radius) * (genome + scores + plan.shared * _FLOAT)
    return int(with_halos + plan.count * (genome + scores + model + _scratch_per_cell(plan)))


def _scratch_per_cell(plan: Cells) -> int:
    return _bytes_in(plan.scratch(1)) - _bytes_in(plan.scratch(0))


def _bytes_in(arrays: Any) -> int:
    return sum(map(_bytes_in, arrays)) if isinstance(arrays, tuple) else getattr(arrays, "nbytes", 0)


def _batch_bytes(run: Run) -> int:
    """Those of one generation's points and responses. The fused loop holds each once."""
    problem, coding = run.problem, run.plan.coding
    own_labels = problem.objective.labels if isinstance(problem.objective, Compiled) else ()
    responses = (len(problem.signs) + len(own_labels) + len(problem.constraints.labels)) * _FLOAT
    point = problem.space.size * _FLOAT
    if not placement.fused(run):
        return run.plan.count * (point + responses) * _POINT_COPIES
    no_genomes = coding.starts[:0]
    is_decoded = coding.room_for(no_genomes) is not no_genomes
    return run.plan.count * (responses + (point if is_decoded else 0))
