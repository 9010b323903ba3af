"""Runs a measurement in a process of its own, with all that this CPU can do or with AVX2 alone."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest.mock import patch

import numpy as np

from cellswarm.lanes.strip_type import HAS_AVX512

CPUS = {"own": "AVX-512" if HAS_AVX512 else "This CPU", "avx2": "AVX2"}


def avx2_environment() -> dict[str, str]:
    """What keeps numba, XLA, NumPy and the C library from AVX-512. pygmo's own code is built without it."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return {
        "NUMBA_CPU_NAME": "x86-64-v3",
        "NUMBA_CPU_FEATURES": "",
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in found if "512" in name or name == "X86_V4"),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD",
    }


def on_cpu(cpu: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """`cpu` is a key of CPUS. The libraries read their limits as they load, hence the new process."""
    with (
        patch.dict(os.environ, avx2_environment() if cpu == "avx2" else {}),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(_checked, cpu, function, *arguments).result()


def _checked(cpu: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if cpu == "avx2" and HAS_AVX512:
        raise RuntimeError("numba has ignored the limit to AVX2")
    return function(*arguments)
