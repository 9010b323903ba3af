"""A Proposer around a method's own rules. It sees to the starts and to known trials, and never repeats a point."""

import hashlib
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Genomes
from cellswarm.coding import Coding
from cellswarm.problem import Problem
from cellswarm.scores import VALUE
from cellswarm.search.state import Stateful, under, within
from cellswarm.space.enumeration import every_point

MEMORY = 2**16  # at least so many of the latest points are remembered
_DRAWS, _MUTANTS, _UNIFORM_DRAWS = 4, 12, 2_000  # the attempts to find a new point in each way
_NO_NOTE = np.empty(0)


class Rules(Protocol):
    """A search that can have any number of trials under way, and need not hear of each again."""

    members: int
    """How many of the best known points it can use."""

    def draw(self, under_way: int) -> tuple[Genomes, Floats]:
        """A genome, and a note of what `learn` must know about it. Both are new arrays."""

    def learn(self, genome: Genomes, score: Floats, note: Floats, changed: bool) -> None:
        """Take the result of a draw. If it was `changed`, the genome is not the one that was drawn."""

    def adopt(self, genome: Genomes, score: Floats) -> None:
        """Take the result of a point that came from elsewhere."""

    def arrays(self) -> Arrays:
        """Its whole state, as arrays that can be written to."""


class _Open(NamedTuple):
    key: int  # of the point that was handed out
    drawn_key: int  # of the point that the rules drew
    note: Floats


class Distinct(Stateful):
    """Under noise, points may repeat."""

    saved = ("_random", "_given_used", "_enumerated", "_exhausted")

    def __init__(self, problem: Problem, coding: Coding, rules: Rules) -> None:
        self._space, self._coding, self._rules, self._noisy = problem.space, coding, rules, problem.job.noisy
        self._random = np.random.default_rng(problem.seed)
        known = problem.known
        self._given, self._given_used = np.vstack([coding.starts, coding.genomes_of(known.hints)]), 0
        self._point_type = coding.points(self._given[:0]).dtype
        self._known = dict(zip(map(self._key, known.points), map(tuple, known.scores.tolist()), strict=True))
        self._scores: dict[int, tuple[float, ...]] = {}
        self._open: dict[int, _Open] = {}
        self._open_keys: set[int] = set()
        # The number of points in a discrete space that fits in the memory, and otherwise 0.
        levels = problem.space.levels
        self._size = (
            math.prod(levels.tolist()) if levels.all() and np.log2(levels).sum() <= math.log2(2 * MEMORY) else 0
        )
        self._points = every_point(problem.space) if problem.space.structured else None
        if problem.space.structured:
            self._size = 0 if self._points is None else len(self._points)
        self._enumerated, self._exhausted = 0, False
        best = slice(min(rules.members, int((known.scores[:, VALUE] < np.inf).sum())))
        for genome, score in zip(coding.genomes_of(known.points[best]), known.scores[best], strict=True):
            rules.adopt(genome, score)

    def propose(self, first: int, count: int) -> Genomes:
        genomes: list[Genomes] = []
        while len(genomes) < count and (found := self._next_given() or self._next_drawn()):
            genome, trial = found
            self._open[first + len(genomes)] = trial
            self._open_keys.add(trial.key)
            genomes.append(genome)
        return np.array(genomes, self._coding.dtype).reshape(len(genomes), self._coding.width)

    def reserve(self, trial: int, genome: Genomes) -> None:
        """Take note of a trial that someone else has proposed, so as not to repeat it."""
        key = self._key_of(genome)
        self._open[trial] = _Open(key, key, _NO_NOTE)
        self._open_keys.add(key)

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        genome, score = np.array(genome, self._coding.dtype), np.array(score, float)
        key, asked = self._key_of(genome), self._open.pop(trial, None)
        self._remember(key, score)
        if asked:
            self._open_keys.discard(asked.key)
            if asked.key != key:  # the point that was handed out is free again
                self._enumerated, self._exhausted = 0, False
        if asked and len(asked.note):
            self._rules.learn(genome, score, asked.note, changed=key != asked.drawn_key)
        else:
            self._rules.adopt(genome, score)

    @property
    def ended(self) -> str | None:
        if 0 < self._size <= len(self._known) + len(self._scores) and not self._noisy:
            return f"evaluated all {self._size:,} possible points"
        return "found no point that is yet to be evaluated" if self._exhausted and not self._open else None

    def recommendation(self) -> None:
        return None

    def snapshot(self) -> Arrays:
        trials = self._open.values()
        own = {
            "keys": np.array(list(self._scores), np.int64),
            "scores": np.array(list(self._scores.values())),
            "open": np.array([(at, t.key, t.drawn_key, len(t.note)) for at, t in self._open.items()], np.int64),
            "notes": np.concatenate([_NO_NOTE, *(trial.note for trial in trials)]),
        }
        rules = {name: array.copy() for name, array in self._rules.arrays().items()}
        return super().snapshot() | own | under(rules, "rules")

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._scores = dict(zip(arrays["keys"].tolist(), map(tuple, arrays["scores"].tolist()), strict=True))
        self._open, notes = {}, arrays["notes"]
        for trial, key, drawn_key, length in arrays["open"].tolist():
            self._open[trial], notes = _Open(key, drawn_key, notes[:length].copy()), notes[length:]
        self._open_keys = {trial.key for trial in self._open.values()}
        stored = within(arrays, "rules")
        for name, array in self._rules.arrays().items():
            array[...] = stored[name]

    def _next_given(self) -> tuple[Genomes, _Open] | None:
        """The job's starts, and then the hints."""
        while self._given_used < len(self._given):
            genome = self._given[self._given_used]
            self._given_used += 1
            if self._is_new(key := self._key_of(genome)):
                return genome, _Open(key, key, _NO_NOTE)
        return None

    def _next_drawn(self) -> tuple[Genomes, _Open] | None:
        """The rules learn from a remembered point at no cost. If they keep drawing old points, the last is changed."""
        if self._exhausted:
            return None
        for _ in range(_DRAWS):
            genome, note = self._rules.draw(len(self._open))
            drawn_key = self._key_of(genome)
            if self._is_new(drawn_key):
                return genome, _Open(drawn_key, drawn_key, note)
            if score := self._known.get(drawn_key) or self._scores.get(drawn_key):
                self._rules.learn(genome, np.array(score), note, changed=False)
        for other in self._substitutes(genome):
            if self._is_new(key := self._key_of(other)):
                return other, _Open(key, drawn_key, note)
        self._exhausted = True
        return None

    def _substitutes(self, genome: Genomes) -> Iterator[Genomes]:
        """Ever stronger mutations of a genome. After them comes the rest of a small space, or uniform genomes."""
        width = len(genome)
        for step in range(_MUTANTS):
            genes = self._random.integers(width, size=round(width ** (step / (_MUTANTS - 1))))
            mutant = genome.copy()
            mutant[genes] = self._uniform()[genes]
            yield mutant
        yield from (self._uniform() for _ in range(_MUTANTS if self._size else _UNIFORM_DRAWS))
        while self._enumerated < self._size:
            self._enumerated += 1
            yield self._numbered(self._enumerated - 1)

    def _uniform(self) -> Genomes:
        if self._coding.dtype == np.uint8:
            return self._random.integers(2, size=self._coding.width, dtype=np.uint8)
        low, high = self._space.low, self._space.high
        return np.minimum(low + self._random.random(len(low)) * (high - low), high)

    def _numbered(self, number: int) -> Genomes:
        """The genome of that point of a discrete space."""
        if self._points is not None:
            return np.asarray(self._coding.genomes_of(self._points[number, None])[0])
        slots, steps = self._space.slots, np.zeros(self._space.size)
        steps[self._space.free] = np.unravel_index(number, tuple(self._space.levels))
        point = np.clip((slots.origin + steps * slots.step) / slots.scale, slots.low, slots.high)
        return np.asarray(self._coding.genomes_of(point[None])[0])

    def _is_new(self, key: int) -> bool:
        return self._noisy or not (key in self._scores or key in self._open_keys or key in self._known)

    def _remember(self, key: int, score: Floats) -> None:
        if self._noisy or key in self._known:
            return
        self._scores[key] = tuple(score.tolist())
        if len(self._scores) > 2 * MEMORY:
            self._scores = dict(itertools.islice(self._scores.items(), MEMORY, None))

    def _key_of(self, genome: Genomes) -> int:
        return self._key(self._coding.points(genome[None])[0])

    def _key(self, point: Array) -> int:
        content = (point + 0).astype(self._point_type).tobytes()  # adding 0 turns -0.0 into 0.0
        return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
