"""What the pictures show of a run. It is bounded, however long the run or large the ring."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays
from cellswarm.engine.run import Run

MOST_CELLS, MOST_FRAMES = 200, 200


class Recording:
    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        self.cells = np.unique(np.linspace(0, run.plan.count - 1, MOST_CELLS).astype(np.int64))
        self.stride = 1
        self.frames: dict[int, Arrays] = {}

    def generations_to_next(self) -> int:
        return self.stride - self.run.tally.nit % self.stride

    def take(self, places: Callable[[], list[dict[str, Any]]], *, last: bool = False) -> None:
        generation = self.run.tally.nit
        if last or generation % self.stride == 0:
            self.frames[generation] = self.run.search.portrait(self.cells)
        if len(self.frames) > MOST_FRAMES:
            self.stride *= 2
            self.frames = {kept: frame for kept, frame in self.frames.items() if kept % self.stride == 0}
