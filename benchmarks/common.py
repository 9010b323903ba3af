"""What the benchmarks share."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as they are measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def stored(name: str, measure: Callable[[], Any]) -> Any:
    """A peer's result. If the command line names a JSON file, it is measured once and kept there."""
    if len(sys.argv) < 2:
        return measure()
    store = Path(sys.argv[1])
    results = json.loads(store.read_text()) if store.exists() else {}
    if name not in results:
        results[name] = measure()
        store.write_text(json.dumps(results))
    return results[name]


def fastest(call: Callable[[], object], repeats: int = 3) -> float:
    """The least seconds that a call takes, so that neither compiling nor a busy moment counts."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)
