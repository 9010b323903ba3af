"""What a job with several objectives may state, and the values that its objective must give."""

import math

from cellswarm.calling.answers import Answer, Constrained, Failure, Unvalued, shown
from cellswarm.errors import BadInput
from cellswarm.job import Job, Stop


def check_objectives(job: Job) -> None:
    settings = job.objective
    for key in ("formula", "value"):
        formulas_of(job, key)
    if not job.objectives:
        return
    if settings.kind in ("benchmark", "fit", "instance"):
        raise BadInput(f"a {settings.kind} gives one value, so it takes one sense and no table", "sense")
    if job.noisy:
        raise BadInput("it does not go with several objectives; average some runs within the objective", "noisy")
    check_stop(job, job.stop)


def check_stop(job: Job, stop: Stop) -> None:
    if job.objectives and stop.target is not None:
        reason = "several objectives have no one target; stop by `patience`, and state what must be met as constraints"
        raise BadInput(reason, "stop.target")


def formulas_of(job: Job, key: str) -> dict[str, str]:
    """The objective's `formula` or `value`: the texts in the order of the objectives, by their settings' names."""
    given, setting, names = getattr(job.objective, key), f"objective.{key}", list(job.objectives)
    if given is None:
        return {}
    if not names and isinstance(given, dict):
        example = ", ".join(f'{name} = "minimize"' for name in list(given)[:6])
        raise BadInput(f"a table of formulas needs a table of senses, such as {{ {example} }}", "sense")
    if not names:
        return {setting: given}
    if not isinstance(given, dict) or given.keys() != set(names):
        raise BadInput(f"it must be a table with the keys of `sense`: {', '.join(names)}", setting)
    return {f"{setting}.{name}": given[name] for name in names}


def with_values_of(names: tuple[str, ...], answer: Answer) -> Answer:
    """The answer with a value for each objective, in their order; or the failure that says why it has none."""
    if isinstance(answer, Failure):
        return answer
    if isinstance(answer, Unvalued):
        return answer.as_failure()
    given = answer if isinstance(answer, Constrained) else Constrained(answer, [], ())
    if not given.values and not (names and math.isfinite(given.value)):
        return answer
    by_name = dict(zip(given.value_names or names, given.values, strict=False))
    if not names or len(given.values) != len(names) or by_name.keys() != set(names):
        expected = f"a value for each of {', '.join(names)}" if names else "one real number"
        got = by_name if given.value_names else list(given.values) or given.value
        return Failure("no number", f"expected {expected}, but got {shown(got)}", given.outputs)
    for name in names:
        if not math.isfinite(value := by_name[name]):
            return Failure("nan" if math.isnan(value) else "infinite", f"{name!r} is {value}", given.outputs)
    values = tuple(by_name[name] for name in names)
    return Constrained(*given)._replace(value=values[0], values=values, value_names=())
