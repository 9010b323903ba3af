"""Finished evaluations since the last checkpoint, so that a replay pays for none of them twice."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.engine.batch import Batch
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.objectives.base import Evaluations

_SYNC_SECONDS = 0.05


class Journal:
    """A line of JSON per finished chunk. Outputs are kept as bytes, since a failure's NaN carries its cause."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[int, list[dict[str, Any]]] = {}
        self._synced = 0.0
        with storage_errors(path):
            lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines:
            try:
                entry = json.loads(line)
            except ValueError:  # torn by a crash: its evaluations were still under way
                continue
            self._entries.setdefault(entry["generation"], []).append(entry)
        self.drop_before(0)

    def recall(self, batch: Batch, generation: int) -> None:
        for entry in self._entries.get(generation, ()):
            rows = np.array(entry["rows"])
            if rows.max() < len(batch.points) and _digest(batch.points[rows]) == entry["points"]:
                responses = np.frombuffer(bytes.fromhex(entry["outputs"])).reshape(len(rows), -1)
                batch.add(rows, Evaluations(responses, tuple(entry["labels"]), dict(entry["messages"])))

    def record(self, generation: int, rows: Ints, points: Array, evaluations: Evaluations) -> None:
        entry = {
            "generation": generation,
            "rows": rows.tolist(),
            "points": _digest(points),
            "outputs": evaluations.responses.tobytes().hex(),
            "labels": evaluations.labels,
            "messages": list(evaluations.messages.items()),
        }
        self._entries.setdefault(generation, []).append(entry)
        with storage_errors(self.path), self.path.open("ab") as file:
            file.write(_line(entry))
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                file.flush()
                os.fsync(file.fileno())
                self._synced = time.monotonic()

    def drop_before(self, generation: int) -> None:
        """Forget what a checkpoint now holds."""
        self._entries = {kept: entries for kept, entries in self._entries.items() if kept >= generation}
        with replacing(self.path) as file:
            file.writelines(_line(entry) for entries in self._entries.values() for entry in entries)


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _digest(points: Array) -> str:
    return hashlib.blake2b(points.tobytes(), digest_size=8).hexdigest()
