"""From studies to a folder of results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.job import MAX_SHARDS
from cellswarm.study import papers
from cellswarm.study.design import Study, read_study
from cellswarm.study.ledger import Ledger, fingerprint, open_ledger
from cellswarm.study.plots import plots
from cellswarm.study.runs import Record, Task, carry_out
from cellswarm.study.summary import Sample, summarise
from cellswarm.study.tables import Rows, as_csv, as_markdown

Watch = Callable[[int, int], None]


@dataclass
class Findings:
    runs: Rows
    tables: dict[str, Rows]
    """By title: each study's summary, and what a paper adds."""


def conduct(
    source: str | Path,
    out: Path,
    *,
    seeds: int | None = None,
    shards: int | None = None,
    address: str | None = None,
    watch: Watch = lambda done, total: None,
) -> Findings:
    """Run a study file, or a paper's studies, as far as `out` does not hold their runs, and write the results there."""
    if shards is not None and not 0 <= shards <= MAX_SHARDS:
        raise BadInput(f"must be from 0 to {MAX_SHARDS:,}", "shards")
    studies = [read_study(path, seeds) for path in papers.study_files(source)]
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out} is not a folder", "out")
    with storage_errors(out):
        out.mkdir(parents=True, exist_ok=True)
    with open_ledger(out) as ledger:
        _complete(studies, ledger, shards, address, watch)
        samples = {study.name: _samples(study, ledger) for study in studies}
        tables = {study.name: summarise(study, samples[study.name]) for study in studies}
        runs = [
            {"study": name, **sample.case.labels, **record}
            for name in samples
            for sample in samples[name]
            for record in sample.records
        ]
        first = ["study", *(axis for study in studies for axis in study.axes)]
        _write(out / "runs.csv", as_csv([_with_x_in_columns(run) for run in runs], [*first, "seed", "fun"]))
        _write(out / "summary.csv", as_csv([{"study": name} | row for name in tables for row in tables[name]], first))
        tables = papers.comparisons(source, samples) | tables
        _write(out / "summary.md", "\n".join(as_markdown(*table) for table in tables.items()).encode())
        for study in studies:
            for name, content in plots(study, samples[study.name]):
                _write(out / name, content)
    return Findings(runs, tables)


def _complete(studies: list[Study], ledger: Ledger, shards: int | None, address: str | None, watch: Watch) -> None:
    """Cases that are the same job share their runs."""
    cases = [case for study in studies for case in study.cases]
    keys = [fingerprint(case.problem) for case in cases]
    missing: dict[tuple[str, int], Task] = {}
    for index, (case, key) in enumerate(zip(cases, keys, strict=True)):
        ledger.adopt(key, case.problem)
        kept = ledger.records(key, case.problem.files)
        missing |= {(key, seed): (index, seed) for seed in case.seeds if seed not in kept}
    total = len({(key, seed) for case, key in zip(cases, keys, strict=True) for seed in case.seeds})
    done = total - len(missing)
    watch(done, total)
    for finished in carry_out([case.problem for case in cases], list(missing.values()), shards, address):
        ledger.add((keys[index], cases[index].problem.files, record) for (index, _), record in finished)
        done += len(finished)
        watch(done, total)


def _samples(study: Study, ledger: Ledger) -> list[Sample]:
    kept = (ledger.records(fingerprint(case.problem), case.problem.files) for case in study.cases)
    return [Sample(case, [runs[seed] for seed in case.seeds]) for case, runs in zip(study.cases, kept, strict=True)]


def _with_x_in_columns(run: Record) -> Record:
    """The best point becomes the last columns: x.rate, or x.weights[0] for an element of a vector."""
    row = {name: value for name, value in run.items() if name != "x"}
    for name, value in (run.get("x") or {}).items():
        if isinstance(value, list):
            row |= {f"x.{name}[{index}]": element for index, element in enumerate(value)}
        else:
            row[f"x.{name}"] = value
    return row


def _write(path: Path, content: bytes) -> None:
    with replacing(path, durable=False) as file:
        file.write(content)
