"""Finds out whether an objective repeats its values, for a job that does not say."""

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.coding import Coding
from cellswarm.scores import VALUE
from cellswarm.search.archive import joined, ranking
from cellswarm.search.context import SearchContext
from cellswarm.search.state import Stateful
from cellswarm.space import Space

_WATCHING, _TWIN, _REPEAT, _JITTERS, _DONE = range(5)
_FIRST_RESULTS, _DISCRETE_RESULTS = 4, 24
_HAIR = 1e-13  # of the box
_SMOOTH = 1e-10  # of a response's usual size: the most by which a hair may change it
_NOISY = 1e-6  # of a response's size; less than this is jitter, which the descents cope with
_TIE = 1e-13
_MOST_FAILURES = 3


class NoiseTest(Stateful):
    """It tries a *twin*, a hair away from a good point. Only if the twin's result differs is a point repeated.

    Without a real variable there is no twin. Values that are all whole, or that tie, then pass as exact.
    """

    saved = ("phase", "genomes", "outcomes", "tested", "expected", "spread", "jitter", "failures", "noise")

    def __init__(self, space: Space, coding: Coding, context: SearchContext | None) -> None:
        """The search's `context` is told of any jitter that the twin shows."""
        self._space, self._coding, self._context = space, coding, context
        self.phase, self.failures = _WATCHING, 0
        self.genomes, self.outcomes = coding.starts[:0], np.empty((0, 2))
        """The best results so far, best first."""
        self.tested, self.expected = coding.starts[:0], np.empty(0)
        """The genome to try, and the responses that an exact objective gives there."""
        self.spread = np.inf
        """Of the first values. It stands for their size where they share a large offset."""
        self.jitter = 0.0
        """By how much a value differed when it was repeated, if that was too little to matter at the time."""
        self.noise = 0.0
        """The same for a response that differed too much."""
        self._handed_out = False

    @property
    def done(self) -> bool:
        return self.phase == _DONE

    def propose(self, count: int) -> Genomes:
        if self.phase not in (_TWIN, _REPEAT) or self._handed_out:
            return self.tested[:0]
        self._handed_out = True
        return self.tested

    def observe(self, genome: Genomes, outcome: Floats) -> None:
        if self.phase in (_TWIN, _REPEAT) and self._handed_out and np.array_equal(genome, self.tested[0]):
            self._handed_out = False
            self._judge(outcome)
        elif self.phase != _DONE and outcome[VALUE] < np.inf:
            self._keep(genome, outcome)
            if self.phase == _WATCHING and len(self.genomes) >= _FIRST_RESULTS:
                self._begin()
            elif self.phase == _JITTERS and self.jitter > 10 * _NOISY * abs(self.outcomes[0, VALUE]):
                self._try(_REPEAT, self.genomes[0], self.outcomes[0])

    def _keep(self, genome: Genomes, outcome: Floats) -> None:
        if (self.genomes == genome).all(axis=1).any():
            return
        genomes, outcomes = np.vstack([self.genomes, genome]), joined(self.outcomes, outcome[None])
        best = ranking(outcomes)[:_DISCRETE_RESULTS]
        self.genomes, self.outcomes = genomes[best], outcomes[best]

    def _begin(self) -> None:
        """Not at the best point, which its twin would displace every second time."""
        self.spread = float(np.ptp(self.outcomes[:, VALUE])) or np.inf
        row = 1 + self.failures % (len(self.genomes) - 1)
        twin = self._twin_of(self.genomes[row])
        if twin is not None:
            self._try(_TWIN, twin, self.outcomes[row])
        elif len(self.genomes) == _DISCRETE_RESULTS and _look_exact(self.outcomes[:, VALUE:]):
            self.phase = _DONE
        elif len(self.genomes) == _DISCRETE_RESULTS:
            self._try(_REPEAT, self.genomes[row], self.outcomes[row])

    def _twin_of(self, genome: Genomes) -> Genomes | None:
        space = self._space
        if space.levels.all():
            return None
        hair = np.maximum(_HAIR * (space.high - space.low), np.spacing(np.abs(genome))) * (space.levels == 0)
        twin: Genomes = np.where(genome + hair > space.high, np.maximum(genome - hair, space.low), genome + hair)
        points = self._coding.points(np.array([genome, twin]))
        return None if np.array_equal(points[0], points[1], equal_nan=True) else twin

    def _try(self, phase: int, genome: Genomes, outcome: Floats) -> None:
        self.phase, self.tested, self.expected = phase, genome[None].copy(), outcome[VALUE:].copy()

    def _judge(self, outcome: Floats) -> None:
        responses = outcome[VALUE:]
        if outcome[VALUE] == np.inf or len(responses) != len(self.expected):
            self.failures += 1
            self.phase = _WATCHING if self.failures < _MOST_FAILURES else _DONE
            return
        with np.errstate(all="ignore"):  # a margin may be infinite
            changes = np.nan_to_num(np.abs(responses - self.expected), posinf=0.0)
            sizes = np.fmax(np.abs(responses), np.median(np.abs(self.outcomes[:, VALUE:]), axis=0))
        if self.phase == _TWIN and (changes > _SMOOTH * sizes).any():
            self._try(_REPEAT, self.tested[0], outcome)
            if context := self._context:
                errors = np.where(changes > _SMOOTH * sizes, changes, 0.0)
                context.exactness.note(errors, self.tested[0] / context.box.width, float(responses[0]))
        elif self.phase == _TWIN or not changes.any():
            self.phase = _DONE
        elif (too_large := changes > _NOISY * np.append(min(abs(responses[0]), self.spread), sizes[1:])).any():
            self.phase, self.noise = _DONE, float(changes[too_large.argmax()])
        else:
            self.phase, self.jitter = _JITTERS, float(changes[0])


def _look_exact(responses: Floats) -> bool:
    """Whether each response is whole, or is the same at two of these points. Noise would hardly allow either."""
    ordered = np.sort(responses, axis=0)
    ties = np.isclose(ordered[1:], ordered[:-1], rtol=_TIE, atol=0).any(axis=0)
    return bool((ties | (responses == responses.round()).all(axis=0)).all())
