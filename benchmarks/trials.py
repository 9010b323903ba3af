"""What the record of trials costs: per trial, and for a million of them."""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import psutil

import cellswarm
from benchmarks.common import fastest, table
from cellswarm.arrays import Floats
from cellswarm.engine import trials as queues
from cellswarm.record.trials import page_of_trials

BOX = [(-1, 1)] * 10
MILLION = 1_000_000


def trivial(x: Floats) -> float:
    return x[0] * x[0] + x[1]


def seconds_each(method: str, evaluations: int, *, kept: bool = False) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = {"method": method, "evaluations": evaluations, "seed": 1, "out": folder if kept else None}
        return fastest(lambda: cellswarm.minimize(trivial, BOX, **options), 1) / evaluations


def cost_row(method: str, evaluations: int) -> tuple[object, ...]:
    """The least of five runs each, taken in turns."""
    without, in_memory = [], []
    seconds_each(method, 1000, kept=True)  # so that no module is first imported under the patch
    for _ in range(5):
        with patch.object(queues, "keeps_trials", lambda run: False):
            without.append(seconds_each(method, evaluations))
        in_memory.append(seconds_each(method, evaluations))
    on_disk = seconds_each(method, 20_000, kept=True) - min(without)
    return method, 1e6 * min(without), f"{min(in_memory) / min(without) - 1:+.0%}", 1e6 * on_disk


def million() -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = {"method": "adaptive-cla-ec", "seed": 1, "out": folder}
        memory = []
        for evaluations in MILLION // 4, MILLION:
            cellswarm.minimize(trivial, BOX, evaluations=evaluations, **options)
            memory.append(psutil.Process().memory_info().rss / 1e6)
        pages = [
            fastest(lambda first=first: list(page_of_trials(Path(folder), first, 1000)[0]))
            for first in (0, MILLION // 2, MILLION - 1000)
        ]
        began = time.perf_counter()
        cellswarm.minimize(trivial, BOX, evaluations=MILLION + 1, **options)
        resume = time.perf_counter() - began
        size = (Path(folder) / "trials.sqlite").stat().st_size / 1e6
    header = ["MB of memory at 250,000", "At a million", "Slowest page of 1,000, ms", "Resume, s", "MB on disk"]
    table(header, [(*memory, 1e3 * max(pages), resume, size)])


if __name__ == "__main__":
    cases = ("adaptive-cla-ec", 300_000), ("auto", 30_000)
    table(
        ["Method", "µs per evaluation, no record", "In memory", "In a folder, µs more"], (cost_row(*c) for c in cases)
    )
    million()
