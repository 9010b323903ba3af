"""How a server is set up, and where it keeps a job."""

from dataclasses import dataclass, field
from pathlib import Path

from cellswarm.job import ObjectiveSettings
from service.limits import MAX_DISK, MAX_GENES, MAX_MEMORY, MAX_QUEUE, MAX_WORKERS

JOB_FILE = "job.json"
CHECKPOINT_FILE = "checkpoint.zip"
RESULT_FILE = "result.json"
HISTORY_FILE = "history.csv"


@dataclass(frozen=True, kw_only=True)
class Config:
    data: Path
    cpus: int
    """Those of this machine that jobs may use."""
    address: str | None = None
    root_path: str = ""
    """The prefix that a proxy removes from each path."""
    registered: dict[str, ObjectiveSettings] = field(default_factory=dict)
    registered_folder: Path | None = None
    """Where the paths of registered objectives lead from."""
    max_genes: int = MAX_GENES
    max_workers: int = MAX_WORKERS
    max_queue: int = MAX_QUEUE
    max_memory: int = MAX_MEMORY
    max_disk: int = MAX_DISK

    @property
    def jobs(self) -> Path:
        return self.data / "jobs"

    def folder(self, job_id: str) -> Path:
        return self.jobs / job_id
