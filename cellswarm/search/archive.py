"""The latest evaluations of a search, in the order made, and by genome."""

import numpy as np

from cellswarm.arrays import Arrays, Floats, Ints
from cellswarm.method import Told
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.state import Stateful

MARGINS = 2  # an *outcome* is a row: violation, value, and from this column on the margins


def ranking(outcomes: Floats) -> Ints:
    """The rows from best to worst."""
    return np.lexsort((outcomes[:, VALUE], outcomes[:, VIOLATION]))


def widened(outcomes: Floats, columns: int) -> Floats:
    """Outcomes with that many columns. Margins that were not told are NaN."""
    missing = columns - outcomes.shape[1]
    return np.hstack([outcomes, np.full((len(outcomes), missing), np.nan)]) if missing else outcomes


def joined(*parts: Floats) -> Floats:
    """Outcomes below each other, although some were told before any margin was."""
    columns = max(part.shape[1] for part in parts)
    return np.concatenate([widened(part, columns) for part in parts])


class Archive(Stateful):
    """`known` holds the trials of earlier runs. They count as seen, and are neither forgotten nor saved."""

    saved = ("genomes", "outcomes", "count")

    def __init__(self, genes: int, capacity: int, known: "Archive | None" = None) -> None:
        columns = known.outcomes.shape[1] if known else MARGINS
        self.genomes = np.empty((0, genes))
        self.outcomes: Floats = np.empty((0, columns))
        self.count = 0
        self._capacity, self._key_type = capacity, np.dtype((np.void, 8 * genes))
        self._rows: dict[bytes, int] = {}
        self._known_rows: dict[bytes, int] = known._rows if known else {}
        self._known_outcomes: Floats = known.outcomes if known else self.outcomes

    @property
    def distinct(self) -> int:
        return len(self._rows) + len(self._known_rows)

    def all_unseen(self, keys: list[bytes]) -> bool:
        """Whether the keys differ from each other, and from all that are here."""
        own, known = self._rows.keys(), self._known_rows.keys()
        return own.isdisjoint(keys) and known.isdisjoint(keys) and len(set(keys)) == len(keys)

    def unseen(self, genomes: Floats) -> Floats:
        """The genomes that are not here, each once."""
        own, known = self._rows, self._known_rows
        rows = {key: row for row, key in enumerate(self.keys(genomes)) if key not in own and key not in known}
        return genomes if len(rows) == len(genomes) else genomes[list(rows.values())]

    def recall(self, genomes: Floats) -> Floats:
        if not self._known_rows:
            return self.outcomes.take([self._rows[key] for key in self.keys(genomes)], axis=0)
        return np.array([self.outcome_of(key) for key in self.keys(genomes)]).reshape(-1, self.outcomes.shape[1])

    def holds(self, key: bytes) -> bool:
        return key in self._rows or key in self._known_rows

    def outcome_of(self, key: bytes) -> Floats | None:
        if key in self._rows:
            return self.outcomes[self._rows[key]].copy()
        if key in self._known_rows:
            return widened(self._known_outcomes[self._known_rows[key], None], self.outcomes.shape[1])[0]
        return None

    def add(self, genomes: Floats, told: Told, keys: list[bytes] | None = None) -> None:
        """`keys` are those of the genomes, if the caller has them already."""
        first, end, columns = self.count, self.count + len(genomes), MARGINS + told.margins.shape[1]
        if end > len(self.genomes) or columns > self.outcomes.shape[1]:
            self._move(slice(0, first), 2 * end, columns)
        self.genomes[first:end] = genomes
        self.outcomes[first:end, :MARGINS] = told.scores[: len(genomes)]
        if columns > MARGINS:
            self.outcomes[first:end, MARGINS:columns] = told.margins[: len(genomes)]
        self._rows.update(zip(keys or self.keys(genomes), range(first, end), strict=True))
        self.count = end

    def make_room(self, *, keep_best: bool = False) -> None:
        """When full, forget all but the latest quarter."""
        if self.count > self._capacity:
            first = self.count - self._capacity // 4
            if keep_best and (best := ranking(self.outcomes[: self.count])[0]) < first:
                self.genomes[first], self.outcomes[first] = self.genomes[best], self.outcomes[best]
            self._move(slice(first, self.count), len(self.genomes), 0)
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
        self._rows = dict(zip(self.keys(self.genomes[: self.count]), range(self.count), strict=True))

    def keys(self, genomes: Floats) -> list[bytes]:
        return np.frombuffer(genomes.tobytes(), self._key_type).tolist()
