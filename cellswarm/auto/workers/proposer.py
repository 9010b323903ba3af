"""The `Proposer` of `auto`: each free worker goes to the stage that is furthest behind its share."""

from collections import deque
from functools import partial

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.fit.fitter import Fitter
from cellswarm.auto.workers.fit import FitTracks
from cellswarm.auto.workers.stages import Stages
from cellswarm.auto.workers.track import Track
from cellswarm.auto.workers.trials import Trials, Waiter
from cellswarm.coding import Coding
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.search.context import SearchContext
from cellswarm.search.landmark import Landmark
from cellswarm.search.state import Stateful

_BLIND_ATTEMPTS = 12


class SideBySide(Stateful):
    saved = ("context", "landmark", "trials", "stages", "fitter", "given", "lost", "at_rest")

    def __init__(self, problem: Problem, coding: Coding, budget: Budget, workers: int) -> None:
        self.context = context = SearchContext(problem, budget, None, workers)
        self.landmark, self.trials = Landmark(problem, budget, context), Trials(context, workers)
        self.stages = Stages(problem, context, self.trials)
        self.calibration, self.fitter = context.calibration, Fitter(context, coding.starts)
        self._fit = FitTracks(context, self.trials, self.fitter)
        self._first_genomes = np.vstack([coding.starts, context.known.hints])
        self.given = 0
        """How many of the starts and hints have been handed out."""
        self.lost = True
        """True until there are enough results to go by, and two of them differ."""
        self.at_rest = False
        """Whether a spell has ended since the best point last moved elsewhere."""
        self._blind: deque[Floats] = deque()
        self._found_nothing_new = False
        for stage, tracks in enumerate(self.stages.tracks):
            for track in tracks:
                track.on_step = partial(self._after_step, stage)
        self._look_at_results()

    def propose(self, first: int, count: int) -> Genomes:
        genomes: list[Floats] = []
        with np.errstate(all="ignore"):  # failures score infinity, and the stages compute with scores
            while len(genomes) < count and (chosen := self._choose(len(genomes))):
                self.trials.hand_out(first + len(genomes), *chosen)
                genomes.append(chosen[0])
        self._found_nothing_new = len(genomes) < count and not self._fit.closing
        return np.array(genomes).reshape(len(genomes), self.context.box.size)

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        context, outcome, before = self.context, np.concatenate([score, margins]), self.context.best
        track = self.trials.record(trial, np.array(genome, float), outcome)
        if context.consider(context.archive.genomes[context.archive.count - 1], outcome):
            context.holder = track
            if isinstance(track, Track) and not context.is_at_best(before):
                track.moved_best = True
            if self.landmark.follow_best():
                self.at_rest = False
        self._look_at_results()

    @property
    def ended(self) -> str | None:
        if self.context.exhausted:
            return f"evaluated all {self.context.box.count:,.0f} possible points"
        if self._found_nothing_new and not self.trials.open:
            return "found no point that was not yet evaluated"
        return self.landmark.why_converged() if self.at_rest or self.calibration.present else None

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return None if self.lost else self.stages.recommendation()

    def _look_at_results(self) -> None:
        context = self.context
        if self.lost and context.spent + context.known.count >= self.stages.first_points:
            self.lost = not context.varied

    def _choose(self, proposed: int) -> tuple[Floats, Waiter | None] | None:
        while self.given < len(self._first_genomes):
            genome, self.given = self._first_genomes[self.given], self.given + 1
            if self.trials.is_new(genome):
                return genome, None
        if self.calibration.present and not self.lost:
            return self._for_a_fit(proposed)
        if found := self.stages.sum_test.next_point(self.trials):
            return found
        return (None if self.lost else self._from_a_stage()) or self._blindly()

    def _for_a_fit(self, proposed: int) -> tuple[Floats, Waiter | None] | None:
        if self._fit.is_closing(proposed):
            return self._fit.next_point() or (self._blindly() if self._fit.is_done() else None)
        if self.fitter.lends and (found := self._from_a_stage()):
            self.fitter.lent += 1
            return found
        return self._fit.next_point() or self._from_a_stage() or self._blindly()

    def _from_a_stage(self) -> tuple[Floats, Waiter] | None:
        """A track that has all the open points that it can use gets more only if no other wants a worker."""
        schedule, full = self.stages.schedule, []
        for stage in schedule.order():
            for track in self.stages.tracks[stage]:
                if track.full:
                    full.append(track)
                elif found := track.next_point(self.trials):
                    schedule.serve(stage, self.stages.cost(stage), self.context.workers)
                    return found
        return next(filter(None, (track.next_point(self.trials) for track in full)), None)

    def _blindly(self) -> tuple[Floats, None] | None:
        """A point of a Latin hypercube."""
        size = max(self.stages.first_points, self.context.workers)
        for attempt in range(_BLIND_ATTEMPTS):
            while self._blind:
                if self.trials.is_new(genome := self._blind.popleft()):
                    return genome, None
            self._blind.extend(self.context.new_genomes(size + (self.trials.open if attempt else 0)))
        return None

    def _after_step(self, stage: int, track: Track, spell_is_over: bool) -> None:
        if spell_is_over:
            self.stages.judge(stage, track)
            self.at_rest, track.moved_best = True, False
