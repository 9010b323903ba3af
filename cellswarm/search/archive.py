"""The latest evaluations of a search, in the order made, and by genome."""

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats
from cellswarm.method import Told
from cellswarm.search.state import Stateful

MARGINS = 2  # an *outcome* is a row: violation, value, and from this column on the margins


def widened(outcomes: Floats, columns: int) -> Floats:
    """Outcomes with that many columns. Margins that were not told are NaN."""
    missing = columns - outcomes.shape[1]
    return np.hstack([outcomes, np.full((len(outcomes), missing), np.nan)]) if missing else outcomes


class Archive(Stateful):
    saved = ("genomes", "outcomes", "count")

    def __init__(self, genes: int, capacity: int) -> None:
        self.genomes, self.outcomes = np.empty((0, genes)), np.empty((0, MARGINS))
        self.count = 0
        self._capacity, self._key_type = capacity, np.dtype((np.void, 8 * genes))
        self._rows: dict[bytes, int] = {}

    @property
    def distinct(self) -> int:
        return len(self._rows)

    def unseen(self, genomes: Floats) -> Floats:
        """The genomes that are not here, each once."""
        rows = {key: row for row, key in enumerate(self._keys(genomes)) if key not in self._rows}
        return genomes if len(rows) == len(genomes) else genomes[list(rows.values())]

    def recall(self, genomes: Floats) -> Floats:
        return self.outcomes[[self._rows[key] for key in self._keys(genomes)]]

    def add(self, genomes: Floats, told: Told) -> None:
        first, end, columns = self.count, self.count + len(genomes), MARGINS + told.margins.shape[1]
        if end > len(self.genomes) or columns > self.outcomes.shape[1]:
            self._move(slice(0, first), 2 * end, columns)
        self.genomes[first:end] = genomes
        self.outcomes[first:end, :MARGINS] = told.scores[: len(genomes)]
        if columns > MARGINS:
            self.outcomes[first:end, MARGINS:] = told.margins[: len(genomes)]
        self._rows.update(zip(self._keys(genomes), range(first, end), strict=True))
        self.count = end

    def make_room(self) -> None:
        """When full, forget all but the latest quarter."""
        if self.count > self._capacity:
            self._move(slice(self.count - self._capacity // 4, self.count), len(self.genomes), 0)
            self._index()

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._index()

    def _move(self, kept: slice, rows: int, columns: int) -> None:
        genomes, outcomes = self.genomes[kept], self.outcomes[kept]
        self.count = len(genomes)
        self.genomes = np.zeros((rows, genomes.shape[1]))
        self.outcomes = np.full((rows, max(columns, outcomes.shape[1])), np.nan)
        self.genomes[: self.count], self.outcomes[: self.count, : outcomes.shape[1]] = genomes, outcomes

    def _index(self) -> None:
        self._rows = dict(zip(self._keys(self.genomes[: self.count]), range(self.count), strict=True))

    def _keys(self, genomes: Floats) -> list[bytes]:
        keys: Array = np.ascontiguousarray(genomes).view(self._key_type)
        return keys.ravel().tolist()
