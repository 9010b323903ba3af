"""What a job asks for, as a table."""

from collections.abc import Iterator
from typing import Any

from cellswarm.job import Job, Variable
from cellswarm.pictures.tables import Table, table_of

_SHOWN_OTHERWISE = {"name", "seed", "sense", "objective", "variables", "constraints", "stop", "method", "files"}
_COUNTED = "evaluations", "generations", "seconds"
_MOST_ITEMS = 12


def job_table(job: Job, sign: float | None = None) -> Table:
    """`sign` is that of the run, which knows the sense that an instance's format implies."""
    return table_of("job", "Problem", [], _rows(job, sign))


def _rows(job: Job, sign: float | None) -> Iterator[tuple[str, str]]:
    objective = job.objective.model_dump(exclude_none=True)
    kind, sense = job.objective.kind, job.sense or ("maximize" if sign == -1 else "minimize")
    stated = objective.pop(kind)
    if kind == "external":
        stated = "the values that a client tells"
    elif kind == "fit":
        stated = f"the squared residuals of {stated}"
    elif kind != "formula":
        stated = f"{kind} {' '.join(stated) if isinstance(stated, list) else stated}"
    if isinstance(sense, str):
        yield "Optimize" if kind == "instance" and not (job.sense or sign) else sense.capitalize(), in_words(stated)
    else:
        yield from [("Objectives", in_words(stated)), ("Sense", in_words(sense))]
    yield from ((_heading(name), in_words(value)) for name, value in objective.items())
    if job.variables:
        yield "Variables", _lines([f"{name}: {_range(variable)}" for name, variable in job.variables.items()])
    if job.constraints:
        yield "Subject to", _lines(job.constraints)
    stops = [
        f"{in_words(value)} {name}" if name in _COUNTED else f"{name} {in_words(value)}"
        for name, value in job.stop.model_dump(exclude_none=True).items()
    ]
    yield "Stop at", ", or ".join(stops) or "the method's own budget"
    yield "Method", method_in_words(job)
    for name in type(job).model_fields:
        if name in job.model_fields_set - _SHOWN_OTHERWISE and (value := getattr(job, name)) not in (None, []):
            yield _heading(name), f"{len(value):,} given" if isinstance(value, list) else in_words(value)


def method_in_words(job: Job) -> str:
    options = in_words(job.method.model_extra or {})
    return f"{job.method.name} ({options})" if options else job.method.name


def _range(variable: Variable) -> str:
    settings = variable.model_dump(exclude_defaults=True)
    kind, choices = settings.pop("type", ""), settings.pop("choices", None)
    parts = [] if choices else [kind]
    if choices:
        parts.append(f"one of {in_words(choices)}")
    if "low" in settings and "high" in settings:  # shares may have just one
        low, high = in_words(settings.pop("low")), in_words(settings.pop("high"))
        parts.append(low if low == high else f"{low} to {high}")
    if settings.pop("log", False):
        parts.append("log scale")
    return ", ".join(filter(None, [*parts, in_words(settings)]))


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {in_words(part)}" for name, part in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(in_words, value[:_MOST_ITEMS]))}{', …' if len(value) > _MOST_ITEMS else ''}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _lines(lines: list[str], most: int = 40) -> str:
    return "\n".join([*lines[:most], f"and {len(lines) - most:,} more"] if len(lines) > most else lines)
