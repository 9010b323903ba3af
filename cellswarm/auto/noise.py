"""For a noisy objective: the luckiest draw is not the best point, so the best is chosen and measured apart."""

import math
from dataclasses import replace

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.auto.embedded import Embedded
from cellswarm.coding import Coding
from cellswarm.method import Budget, Cells, Stepper, Told
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS, joined, ranking
from cellswarm.search.context import Asking, evaluations_left
from cellswarm.search.state import Stateful, under, within

_LUCKY = 6  # draws that enter a contest
FIRST_CONTEST = 30  # evaluations; the next ones follow whenever their number has doubled
INTERIM_SHARE, FINAL_SHARE, _LARGEST_CONTEST = 0.04, 0.15, 3000


class Lucky(Stateful):
    """The best single draws since the last contest."""

    saved = ("genomes", "scores")
    stored_as = {"genomes": "lucky", "scores": "lucky_scores"}

    def __init__(self, coding: Coding, known: Known) -> None:
        self.genomes, self.scores = coding.starts[:0], np.empty((0, 2))
        self.keep(coding.genomes_of(known.points[:_LUCKY]), known.scores[:_LUCKY])

    def keep(self, genomes: Genomes, scores: Floats) -> None:
        genomes, scores = np.vstack([genomes, self.genomes]), np.vstack([scores, self.scores])
        best = ranking(scores)[:_LUCKY]
        best = best[scores[best, VALUE] < np.inf]
        self.genomes, self.scores = genomes[best], scores[best]

    def field(self, favourite: tuple[Genomes, Floats] | None, champion: Genomes, evaluations: int) -> Genomes:
        """The entrants of a contest of that size, the likeliest first. The lucky draws are then forgotten."""
        field = np.vstack([favourite[0] if favourite else self.genomes[:0], champion, self.genomes])
        self.genomes, self.scores = self.genomes[:0], self.scores[:0]
        return field[np.sort(np.unique(field, axis=0, return_index=True)[1])][: max(1, evaluations // 3)]


class Remeasured(Stateful):
    """Interrupts a search for contests among its best points: now and then, and with the end of the budget."""

    saved = ("lucky", "champion", "champion_score", "next_contest")
    stored_as = {"lucky": ""}

    def __init__(self, search: Stepper, coding: Coding, known: Known, budget: Budget, cells: int | None) -> None:
        self._search, self._budget, self._cells = search, budget, cells
        self.lucky = Lucky(coding, known)
        self.champion, self.champion_score = coding.starts[:0], np.full(2, np.inf)
        """The winner of the last contest, and its mean outcome: violation, value and margins."""
        self.next_contest = max(FIRST_CONTEST, len(coding.starts), 4 * (cells or 0))
        self._starts = len(coding.starts)

    def step(self) -> Asking[str | None]:
        steps, told = self._search.step(), None
        while True:
            try:
                batch = steps.send(told)  # type: ignore[arg-type]
            except StopIteration as end:
                if end.value:
                    yield from self._contest(contest_size(self._budget.spent, FINAL_SHARE))
                return end.value
            told = yield from self._between_contests(batch)

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return (self.champion[0], self.champion_score) if self.champion_score[VALUE] < np.inf else None

    def snapshot(self) -> Arrays:
        return super().snapshot() | under(self._search.snapshot(), "search")

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._search.restore(within(arrays, "search"))

    def _between_contests(self, batch: Genomes) -> Asking[Told]:
        """A search is told scores only: under noise it has no use for margins."""
        budget, scores = self._budget, np.empty((0, 2))
        while len(scores) < len(batch):
            yield from self._contest_if_due()
            before, part = budget.spent, batch[len(scores) :]
            part = part[: self._before_final()] if self._before_final() > 0 else part
            drawn = (yield part).scores[: budget.spent - before]
            self.lucky.keep(part[: len(drawn)], drawn)
            scores = np.vstack([scores, drawn])
        return Told(scores, scores[:, :0])

    def _contest_if_due(self) -> Asking[None]:
        spent, left = self._budget.spent, evaluations_left(self._budget)
        if self._before_final() <= 0 < left:
            yield from self._contest(left)
        elif self.next_contest <= spent < left:
            self.next_contest = 2 * spent
            yield from self._contest(contest_size(spent, INTERIM_SHARE))

    def _before_final(self) -> int:
        """How many evaluations the search may still make. The job's starts come before any contest."""
        spent, left = self._budget.spent, evaluations_left(self._budget)
        return max(left - contest_size(spent + left, FINAL_SHARE), max(self._starts, 1) - spent)

    def _contest(self, evaluations: int) -> Asking[None]:
        """Halve the field until one is left. Its score is the mean of draws that had no part in choosing it."""
        if not (len(self.lucky.genomes) or len(self.champion)):
            return
        field = self.lucky.field(self._search.recommendation(), self.champion, evaluations)
        draws, rounds = np.empty((0, len(field), MARGINS)), math.ceil(math.log2(len(field)))
        for rounds_left in range(rounds, 0, -1):
            repeats = max(1, evaluations // (rounds_left + 1) // len(field))
            draws = np.concatenate([draws, (yield from self._measure(field, repeats))[:, :, :MARGINS]])
            evaluations -= repeats * len(field)
            better = ranking(_means(draws))[: math.ceil(len(field) / 2)]
            field, draws = field[better], draws[:, better]
        score = mean_outcome((yield from self._measure(field, evaluations)))
        if score[VALUE] < np.inf:
            self.champion, self.champion_score = field, score

    def _measure(self, genomes: Genomes, repeats: int) -> Asking[Floats]:
        """Outcomes by repeat and genome."""
        rows, parts = np.tile(np.arange(len(genomes)), repeats), []
        at_once = self._cells or 64
        for first in range(0, len(rows), at_once):
            parts.append(np.hstack((yield genomes[rows[first : first + at_once]])))
        return joined(*parts).reshape(repeats, len(genomes), -1)


class Unbroken(Stateful):
    """Another method's cells as a whole search. Up to half of them start at the best known points."""

    saved = ("cells",)
    stored_as = {"cells": ""}

    def __init__(self, problem: Problem, plan: Cells) -> None:
        known, room = problem.known, (plan.count - len(plan.coding.starts) + 1) // 2
        seeds = np.vstack([known.points[known.scores[:, VALUE] < np.inf][:room], known.hints[:room]])[:room]
        self.cells = Embedded(problem, replace(plan, coding=plan.coding.seeded(seeds)) if len(seeds) else plan)

    def step(self) -> Asking[None]:
        return self.cells.advance(_scores, 10**9)

    def recommendation(self) -> tuple[Genomes, Floats]:
        cells = self.cells.shard.arrays()
        best = ranking(cells["scores"])[0]
        return cells["genomes"][best], cells["scores"][best]


def _scores(genomes: Genomes) -> Asking[Floats]:
    return (yield genomes).scores


def contest_size(evaluations: int, share: float) -> int:
    return min(max(round(share * evaluations), 3), _LARGEST_CONTEST)


def mean_outcome(draws: Floats) -> Floats:
    """Of one genome's draws. The violation is that of the mean margins, so that it agrees with the slack reported."""
    outcome = _means(draws)[0]
    if outcome[VALUE] < np.inf:
        outcome[VIOLATION] = np.fmin(np.maximum(outcome[MARGINS:], 0.0), 1e300).sum()
    return outcome


def _means(draws: Floats) -> Floats:
    """Of the draws that did not fail."""
    valid = draws[:, :, VALUE, None] < np.inf
    return np.where(valid.any(axis=0), np.where(valid, draws, 0.0).sum(axis=0) / valid.sum(axis=0), np.inf)
