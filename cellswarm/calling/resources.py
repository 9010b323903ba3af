"""How many evaluations with given `resources` fit on this machine, and the environment that each gets."""

import math
import os
import resource
import shutil
import subprocess

import psutil

from cellswarm.errors import BadInput
from cellswarm.job import Resources

SETTING = "objective.resources"
GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "JULIA_NUM_THREADS",
)
_PROCESS_BYTES = 8_000_000  # of a function's worker and its guard, before the function takes any
_FILES_PER_WORKER, _OTHER_FILES = 8, 256


def cpus_here() -> int:
    """Those that this process may use, within its affinity and its container's quota."""
    import joblib  # it takes a while to load, and most runs never ask

    return int(joblib.cpu_count())


def gpus_here() -> list[str]:
    """The names by which this process may use them."""
    if GPU_VARIABLE in os.environ:
        names = [name.strip() for name in os.environ[GPU_VARIABLE].split(",")]
        return [name for name in names if name not in ("", "-1", "NoDevFiles")]
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return [str(index) for index in range(sum(line.startswith("GPU ") for line in listed.splitlines()))]


def thread_variables(resources: Resources | None) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(resources.cpus)) if resources and resources.cpus else {}


def environments_here(resources: Resources | None, wanted: int) -> list[dict[str, str]]:
    """What to add to each worker's environment, for as many of the `wanted` as fit. Raises BadInput if none does."""
    if not resources:
        return [{}] * wanted
    if resources.cpus:
        wanted = min(wanted, _fitting(resources.cpus, cpus_here(), "CPUs"))
    if resources.memory:
        wanted = min(wanted, _fitting(resources.memory / 1e9, psutil.virtual_memory().total / 1e9, "GB of memory"))
    threads = thread_variables(resources)
    if resources.gpus is None:
        return [threads] * wanted
    shares = _gpu_shares(resources.gpus)[:wanted] if resources.gpus else [""] * wanted
    return [threads | {GPU_VARIABLE: share} for share in shares]


def _gpu_shares(each: float) -> list[str]:
    gpus, whole = gpus_here(), math.ceil(each)
    fitting = _fitting(whole, len(gpus), f"GPUs (see {GPU_VARIABLE})" if GPU_VARIABLE in os.environ else "GPUs")
    shares = [",".join(gpus[index * whole : (index + 1) * whole]) for index in range(fitting)]
    workers_per_share = int(whole / each)
    return shares * workers_per_share


def _fitting(needed: float, present: float, unit: str) -> int:
    if needed > present:
        raise BadInput(f"one evaluation needs {needed:g} {unit}, but this machine gives the run {present:.4g}", SETTING)
    return int(present / needed)


def require_memory_for_processes(workers: int) -> None:
    if workers > (fitting := psutil.virtual_memory().total // _PROCESS_BYTES):
        raise BadInput(f"each is a process, and this machine has memory for at most {fitting:,}", "workers")


def allow_open_files(workers: int) -> None:
    """Each worker has its connections, and the usual limit is 1,024 open files."""
    needed, (soft, hard) = _FILES_PER_WORKER * workers + _OTHER_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and needed > hard:
        raise BadInput(f"{workers:,} workers need {needed:,} open files, but `ulimit -Hn` allows {hard:,}", "workers")
    if soft != resource.RLIM_INFINITY and needed > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
