"""For a noisy objective on workers: contests among the best points, in which no worker waits for a result."""

import math

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.auto.noise import FINAL_SHARE, FIRST_CONTEST, INTERIM_SHARE, Lucky, contest_size, mean_outcome
from cellswarm.coding import Coding
from cellswarm.method import Budget, Proposer
from cellswarm.record.known import Known
from cellswarm.scores import VALUE
from cellswarm.search.archive import MARGINS, joined, ranking
from cellswarm.search.context import evaluations_left
from cellswarm.search.state import Stateful, under, within

_SEARCH, _CHOOSING, _FRESH = range(3)  # what a trial is for
_FRESH_DRAW = -1  # in place of an entrant's number


class Contest(Stateful):
    """Draws that choose a winner, by halving the field, and then fresh draws that measure it."""

    saved = ("field", "agenda", "handed", "sums", "counts", "winner", "fresh", "trials")

    def __init__(self, field: Genomes, size: int, pause: int) -> None:
        """`pause` trials of the search are mixed in, so that results arrive before they are needed."""
        fresh = size if len(field) <= 1 else math.ceil(size / 3)
        choosing = np.full(size - fresh + pause // 2, _SEARCH)
        choosing[np.linspace(0, len(choosing), size - fresh, endpoint=False).astype(int)] = _CHOOSING
        self.agenda = np.concatenate([choosing, np.full(pause - pause // 2, _SEARCH), np.full(fresh, _FRESH)])
        """What the next trials are for."""
        self.field, self.winner = field, -1
        self.handed, self.counts = np.zeros(len(field), int), np.zeros(len(field), int)
        self.sums, self.fresh = np.zeros((len(field), MARGINS)), np.empty((0, MARGINS))
        self.trials = np.empty((0, 2), int)
        """Each trial of the contest, and its entrant."""

    def next_genome(self, trial: int) -> Genomes | None:
        """None if the trial is the search's."""
        purpose = self.agenda[0] if len(self.agenda) else _SEARCH
        self.agenda = self.agenda[1:]
        if purpose == _SEARCH:
            return None
        if purpose == _FRESH and self.winner < 0:
            self.winner = int(ranking(self._means(unmeasured=np.inf))[0])
        entrant = self.winner if purpose == _FRESH else self._least_tried_survivor()
        self.trials = np.vstack([self.trials, [trial, _FRESH_DRAW if purpose == _FRESH else entrant]])
        return self.field[entrant]

    def take(self, trial: int, genome: Genomes, outcome: Floats) -> bool:
        """Returns whether the result was the contest's. It is not if the user has changed the point."""
        entrants = self.trials[self.trials[:, 0] == trial, 1].tolist()
        if not entrants:
            return False
        asked = self.field[self.winner if entrants[0] == _FRESH_DRAW else entrants[0]]
        if not np.allclose(genome, asked, rtol=1e-14, atol=0):  # a genome that was recovered from its point is rounded
            return False
        if entrants[0] == _FRESH_DRAW:
            self.fresh = joined(self.fresh, outcome[None])
        elif outcome[VALUE] < np.inf:
            self.sums[entrants[0]] += outcome[:MARGINS]
            self.counts[entrants[0]] += 1
        return True

    @property
    def decided(self) -> bool:
        """Whether most of the fresh draws are in. The others may never be told."""
        planned = np.count_nonzero(self.trials[:, 1] == _FRESH_DRAW) + np.count_nonzero(self.agenda == _FRESH)
        return bool(len(self.fresh) > planned // 2)

    def _least_tried_survivor(self) -> int:
        done, to_come = self.handed.sum(), 1 + np.count_nonzero(self.agenda == _CHOOSING)
        halvings = math.ceil(math.log2(len(self.field))) * done // (done + to_come)
        survivors = ranking(self._means(unmeasured=0.0))[: math.ceil(len(self.field) / 2**halvings)]
        entrant = int(survivors[self.handed[survivors].argmin()])
        self.handed[entrant] += 1
        return entrant

    def _means(self, unmeasured: float) -> Floats:
        """An entrant without a result has the violation `unmeasured`, and otherwise ranks first."""
        measured = self.counts[:, None] > 0
        return np.where(measured, self.sums / np.maximum(self.counts, 1)[:, None], [unmeasured, -np.inf])


class Contests(Stateful):
    """A `Proposer` that mixes contests into another's trials: now and then, and with the end of the budget."""

    saved = ("lucky", "contest", "champion", "champion_score", "next_contest", "final_of", "closing")

    def __init__(self, search: Proposer, coding: Coding, known: Known, budget: Budget, workers: int) -> None:
        self._search, self._budget, self._workers, self._starts = search, budget, workers, len(coding.starts)
        self.lucky, self.contest = Lucky(coding, known), Contest(coding.starts[:0], 0, 0)
        self.champion, self.champion_score = coding.starts[:0], np.full(MARGINS, np.inf)
        self.next_contest = max(FIRST_CONTEST, self._starts, 4 * workers)
        self.final_of = 0
        """The budget whose last contest has begun."""
        self.closing = False
        """Whether the search has ended by itself, and the contest after that has begun."""

    def propose(self, first: int, count: int) -> Genomes:
        genomes = [self.champion[:0]]
        for offset in range(count):
            self._begin_contest_if_due(self._budget.spent + offset, evaluations_left(self._budget) - offset)
            genome = self.contest.next_genome(first + offset)
            genomes.append(self._search.propose(first + offset, 1) if genome is None else genome[None])
            if not len(genomes[-1]):
                break
        return np.concatenate(genomes)

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        contest = self.contest
        if not contest.take(trial, genome, np.concatenate([score, margins])):
            self.lucky.keep(genome[None], score[None])
            self._search.observe(trial, genome, score, margins)
        elif contest.decided and (outcome := mean_outcome(contest.fresh[:, None]))[VALUE] < np.inf:
            self.champion, self.champion_score = contest.field[contest.winner, None], outcome

    @property
    def ended(self) -> str | None:
        return self._search.ended if self.closing and not len(self.contest.agenda) else None

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return (self.champion[0], self.champion_score) if len(self.champion) else None

    def snapshot(self) -> Arrays:
        return super().snapshot() | under(self._search.snapshot(), "search")

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._search.restore(within(arrays, "search"))

    def _begin_contest_if_due(self, spent: int, left: int) -> None:
        if spent < self._starts or not (len(self.lucky.genomes) or len(self.champion)):
            return
        final, pause = contest_size(spent + left, FINAL_SHARE), min(2 * self._workers, (spent + left) // 6)
        if 0 < left <= final + pause and self.final_of != spent + left:
            self.final_of = spent + left
            self._begin(min(final, left), max(left - final, 0))
        elif len(self.contest.agenda) or left <= final + pause:
            return
        elif self._search.ended and not self.closing:
            self.closing = True
            self._begin(contest_size(spent, FINAL_SHARE), 2 * self._workers)
        elif self.next_contest <= spent < left:
            self.next_contest, self.closing = 2 * spent, False
            self._begin(contest_size(spent, INTERIM_SHARE), 2 * self._workers)

    def _begin(self, size: int, pause: int) -> None:
        self.contest = Contest(self.lucky.field(self._search.recommendation(), self.champion, size), size, pause)
