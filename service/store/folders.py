"""Each job's folder holds a copy of its record, so that a lost store can be made again."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from cellswarm.errors import BadInput, RunError
from cellswarm.files.atomic import replacing
from cellswarm.job import read_job
from cellswarm.record.result_data import Progress, ResultData
from service import logs
from service.config import CHECKPOINT_FILE, JOB_FILE, RESULT_FILE
from service.models import State
from service.store.records import Record

RECORD_FILE = "status.json"
_RECORD = TypeAdapter(Record)


def keep_copy(folder: Path, record: Record) -> None:
    """The store has the record, so a copy that cannot be written is no reason to refuse a request."""
    with suppress(RunError), replacing(folder / RECORD_FILE, durable=False) as file:
        file.write(json.dumps(record._asdict() | {"progress": record.progress.model_dump(mode="json")}).encode())


def unlisted(jobs: Path, listed: Collection[str], *, without_copy: bool) -> Iterator[Record]:
    """The jobs that have a folder, but are not `listed`. `without_copy`: also those of a folder without a record."""
    for folder in (path.parent for path in jobs.glob(f"*/{JOB_FILE}") if path.parent.name not in listed):
        if record := _copy_in(folder):
            yield record
        # Beside an intact store, a folder that holds nothing but its job is left of a request that got no answer.
        elif without_copy and (not listed or any((folder / name).exists() for name in (RECORD_FILE, CHECKPOINT_FILE))):
            try:
                yield _inferred(folder)
            except (BadInput, OSError) as error:
                logs.warning("job not recovered", job=folder.name, cause=str(error))


def result_in(folder: Path) -> str | None:
    """As one line of JSON."""
    try:
        text = (folder / RESULT_FILE).read_bytes()
        ResultData.model_validate_json(text)
        return json.dumps(json.loads(text))
    except (OSError, ValueError):
        return None


def _copy_in(folder: Path) -> Record | None:
    try:
        return _RECORD.validate_json((folder / RECORD_FILE).read_bytes())._replace(id=folder.name)
    except (OSError, ValueError):
        return None


def _inferred(folder: Path) -> Record:
    """The first release kept no copy. A job without a final result is queued, and goes on from its checkpoint."""
    job, text = read_job(folder / JOB_FILE), result_in(folder)
    result = ResultData.model_validate_json(text) if text else None
    state = _state_after(result)
    return Record(
        number=0,
        id=folder.name,
        name=job.name,
        state=state,
        objective=job.objective.kind,
        method=job.method.name,
        shards=job.shards,
        created=(folder / JOB_FILE).stat().st_mtime,
        updated=(folder / (RESULT_FILE if result else JOB_FILE)).stat().st_mtime,
        progress=Progress.model_validate(result, from_attributes=True) if result else Progress(),
        error=result.message if result and state == "failed" else None,
        idempotency_key=None,
        body_digest=None,
    )


def _state_after(result: ResultData | None) -> State:
    if result is None or result.stopped in ("interrupted", "running"):
        return "queued"
    if result.stopped == "cancelled":
        return "cancelled"
    return "succeeded" if result.success else "failed"
