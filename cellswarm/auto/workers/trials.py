"""The trials that were handed out: which are still open, and who waits for each."""

from hashlib import blake2b
from typing import Any, NamedTuple, Protocol

import numpy as np

from cellswarm.arrays import Arrays, Floats, Ints
from cellswarm.method import Told
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import SearchContext
from cellswarm.search.state import Stateful

FAILED = np.full(MARGINS, np.inf)
_PATIENCE = 12  # results per worker, after which nobody waits for a trial any longer
_MOST_RECENT = 2**15


class Request(Protocol):
    """A batch or an offer."""

    open: int

    def receive(self, note: Any, genome: Floats, outcome: Floats, *, changed: bool = False) -> None: ...


class Waiter(NamedTuple):
    request: Request
    note: Any
    track: object


class _Open(NamedTuple):
    genome: Floats
    due: int
    waiters: list[Waiter]
    """The first one asked for the trial."""


class Digests:
    """A set of genomes in eight bytes each, so that none is repeated after the archive has forgotten it."""

    def __init__(self) -> None:
        self._sorted = np.empty(0, np.int64)
        self._recent: set[int] = set()

    def __contains__(self, genome: Floats) -> bool:
        digest = _digest(genome)
        place = self._sorted.searchsorted(digest)
        return digest in self._recent or bool(place < len(self._sorted) and self._sorted[place] == digest)

    def add(self, genome: Floats) -> None:
        self._recent.add(_digest(genome))
        if len(self._recent) > _MOST_RECENT:
            self.load(self.array())

    def array(self) -> Ints:
        return np.sort(np.append(self._sorted, np.fromiter(self._recent, np.int64)), kind="stable")

    def load(self, array: Ints) -> None:
        self._sorted, self._recent = np.array(array), set()


def _digest(genome: Floats) -> int:
    return int.from_bytes(blake2b(genome.tobytes(), digest_size=8).digest(), "little", signed=True)


class Trials(Stateful):
    def __init__(self, context: SearchContext, workers: int) -> None:
        self._context, self._patience = context, _PATIENCE * workers
        self._open: dict[int, _Open] = {}
        self._trial_of: dict[bytes, int] = {}
        self._tried = Digests()

    @property
    def open(self) -> int:
        return len(self._open)

    def open_genomes(self) -> Floats:
        return np.array([trial.genome for trial in self._open.values()]).reshape(-1, self._context.box.size)

    def is_new(self, genome: Floats) -> bool:
        context = self._context
        return context.noisy or not (genome in self._tried or context.archive.holds(genome.tobytes()))

    def answer(self, genome: Floats, waiter: Waiter) -> None:
        """Give a point that is not new its outcome: now, or when it arrives. A forgotten one counts as failed."""
        key = genome.tobytes()
        if key in self._trial_of:
            self._wait(self._open[self._trial_of[key]], waiter)
        else:
            outcome = self._context.archive.outcome_of(key)
            waiter.request.receive(waiter.note, genome, FAILED if outcome is None else outcome)

    def hand_out(self, trial: int, genome: Floats, waiter: Waiter | None) -> None:
        self._open[trial] = _Open(genome, self._context.spent + self._patience + len(self._open), [])
        if not self._context.noisy:
            self._trial_of[genome.tobytes()] = trial
            self._tried.add(genome)
        if waiter:
            self._wait(self._open[trial], waiter)

    def record(self, trial: int, genome: Floats, outcome: Floats) -> object:
        """Archive a result and pass it on. Returns the track that asked for it, if any."""
        context, asked = self._context, self._open.get(trial)
        changed = asked is None or genome.tobytes() != asked.genome.tobytes()
        if changed:
            genome = context.box.snapped(genome[None])[0]
            self._tried.add(genome)
        context.archive.make_room(keep_best=True)
        context.archive.add(genome[None], Told(outcome[None, :MARGINS], outcome[None, MARGINS:]))
        context.spent += 1
        if asked:
            self._close(trial, genome, outcome, changed=changed)
        self._give_up_on_overdue()
        return asked.waiters[0].track if asked and asked.waiters else None

    def snapshot(self) -> Arrays:
        return {"tried": self._tried.array(), "open": np.array(list(self._open), int), "genomes": self.open_genomes()}

    def restore(self, arrays: Arrays) -> None:
        for trial, genome in zip(arrays["open"].tolist(), np.array(arrays["genomes"]), strict=True):
            self.hand_out(trial, genome, None)
        self._tried.load(arrays["tried"])

    def _wait(self, trial: _Open, waiter: Waiter) -> None:
        trial.waiters.append(waiter)
        waiter.request.open += 1

    def _close(self, trial: int, genome: Floats, outcome: Floats, *, changed: bool) -> None:
        closed = self._open.pop(trial)
        self._trial_of.pop(closed.genome.tobytes(), None)
        for request, note, _ in closed.waiters:
            request.open -= 1
            request.receive(note, genome, outcome, changed=changed)

    def _give_up_on_overdue(self) -> None:
        """A trial may never be told. If it is told after all, it counts as one that was measured unasked."""
        while self._open:
            trial, oldest = next(iter(self._open.items()))
            if oldest.due > self._context.spent:
                return
            self._close(trial, oldest.genome, FAILED, changed=False)
