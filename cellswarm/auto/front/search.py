"""Shares the evaluations among the ways to propose a point, by what each has lately gained."""

from collections import deque

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.auto.front.archive import FrontArchive
from cellswarm.auto.front.ends import WeightedSearch, aims
from cellswarm.auto.front.guided import Guided
from cellswarm.coding import Coding
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.scores import VALUE
from cellswarm.search.box import Box
from cellswarm.search.distinct import Distinct
from cellswarm.search.state import Stateful

_REACHES = 0.3, 1.0, 3.0  # of the ways that a model guides
_MUTATION, _DIFFERENCE, _FIRST_AIM = range(len(_REACHES), len(_REACHES) + 3)
_OPENING = -1
# In the order of the ways.
_LEAST_SHARES, _LEAST_SHARE_OF_AIMS = (0.05, 0.05, 0.05, 0.06, 0.02), 0.1
_HOPES, _HOPE_OF_AN_AIM = (0.4, 0.15), 1.0  # the gain that a blind way may bring, once in as many draws as it has had
_FIRST_DRAWS = 50
_LEAST_HOPE = 0.1
_GREED, _PRIOR_USES = 2, 0.5
_MEMORY, _MEMORY_GROWTH = 30, 0.1  # in evaluations, and per evaluation so far
_OPENING_PER_GENE = 1.5
_MODELS_ALONE = 4  # times the opening: until then, the models have every evaluation
_SEVERAL_GENES = 0.25  # the chance that a mutation changes more than one
_MOST_MODELLED_GENES = 150
_EVALUATIONS_PER_PROPOSAL, _MOST_PROPOSALS = 100, 12  # of one model: more as the run goes on, to bound its cost


class FrontSearch(Distinct):
    """A `Proposer`. Its snapshot leaves out the searches toward the ends, which begin again from the best points."""

    saved = (*Distinct.saved, "rules")  # type: ignore[assignment]

    def __init__(self, problem: Problem, coding: Coding, budget: Budget, workers: int) -> None:
        self.rules = _Rules(problem, coding, workers)
        super().__init__(problem, coding, self.rules)

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        self.rules.record(genome, score, margins)
        super().observe(trial, genome, score, margins)


class _Rules(Stateful):
    """A note holds the way that drew a genome, and for a search toward an end, its id there."""

    saved = ("archive", "rng", "payoffs", "uses", "owed", "drawn", "misses")
    members = 0

    def __init__(self, problem: Problem, coding: Coding, workers: int) -> None:
        self._problem, self._workers, self._box = problem, workers, Box(problem.space)
        box, known, objectives = self._box, problem.known, len(problem.signs)
        self.archive = FrontArchive(box.size, objectives)
        self.rng = np.random.default_rng([problem.seed, len(known.points)])
        self._aims = aims(objectives)
        self._searches: dict[int, WeightedSearch] = {}
        self._asked_of_searches: set[tuple[int, int]] = set()
        ways = _FIRST_AIM + len(self._aims)
        self.payoffs, self.uses, self.owed = np.zeros(ways), np.zeros(ways), np.zeros(ways)
        """The recent gains and evaluations of each way, and how far it is behind its share."""
        self.drawn = np.zeros(ways)
        """The evaluations of each way in the whole run."""
        self.misses = 0.5
        """The recent share of the models' proposals that gained nothing."""
        self._floors = np.array([*_LEAST_SHARES, *[_LEAST_SHARE_OF_AIMS / len(self._aims)] * len(self._aims)])
        self._allowed = (np.arange(ways) >= _MUTATION) | (box.size <= _MOST_MODELLED_GENES)
        self._opening: deque[Floats] = deque()
        self._opening_size = min(max(int(_OPENING_PER_GENE * box.size) + 2, 8), 50)
        self._ready: list[deque[tuple[Floats, Floats]]] = [deque() for _ in _REACHES]
        self._awaited: deque[Floats] = deque(maxlen=256)
        self._latest: tuple[Floats, float] | None = None
        """The margins and the gain of the result that `record` has just taken."""
        self._lost = True
        rows = np.linspace(0, len(known.points) - 1, min(len(known.points), 3000)).astype(int)
        for genome, row in zip(box.snapped(coding.genomes_of(known.points[rows])), rows, strict=True):
            self.archive.add(genome / box.width, known.scores[row], known.margins[row])

    def draw(self, under_way: int) -> tuple[Genomes, Floats]:
        archive, box = self.archive, self._box
        while len(self._awaited) > under_way:
            self._awaited.popleft()
        if self._is_lost():
            if not self._opening:
                self._opening.extend(box.genomes(box.latin(self.rng, max(self._opening_size, self._workers))))
            return self._opening.popleft(), np.array([_OPENING, 0.0])
        archive.rescale()
        way = self._next_way()
        if way >= _FIRST_AIM and (drawn := self._search(way).draw()):
            self._asked_of_searches.add((way, drawn[1]))
            return drawn[0], np.array([way, drawn[1]], float)
        point = self._guided(way) if way < _MUTATION else self._varied(way)
        return box.genomes(point[None])[0], np.array([way, -1.0])

    def _is_lost(self) -> bool:
        """Until there are enough results to go by, and two of them differ."""
        if self._lost and self.archive.count >= self._opening_size:
            scores = self.archive.scores
            self._lost = not (scores != scores[0]).any()
        return self._lost

    def _next_way(self) -> int:
        allowed = self._allowed.copy()
        allowed[_MUTATION:] &= self.archive.seen > _MODELS_ALONE * self._opening_size or not allowed[0]
        usual = self.payoffs.sum() / (self.uses.sum() + 1e-9) + 1e-300
        rates = (self.payoffs + _PRIOR_USES * usual) / (self.uses + _PRIOR_USES)
        # A way that needs no model may yet find another basin. That hope fades with its evaluations,
        # and is greater where the models miss.
        hopes = np.array([*[0.0] * len(_REACHES), *_HOPES, *[_HOPE_OF_AN_AIM] * len(self._aims)])
        rates += hopes * (_LEAST_HOPE + self.misses**2) / (self.drawn + _FIRST_DRAWS)
        shares = allowed * (rates / rates.max()) ** _GREED
        floors = allowed * self._floors
        self.owed += floors + (1 - floors.sum()) * shares / max(shares.sum(), 1e-300)
        way = int(np.where(allowed, self.owed, -np.inf).argmax())
        self.owed[way] -= 1
        self.drawn[way] += 1
        return way

    def _search(self, way: int) -> WeightedSearch:
        if way not in self._searches:
            weights, workers = self._aims[way - _FIRST_AIM], max(1, self._workers // 10)
            self._searches[way] = WeightedSearch(self._problem, self.archive, self._box, weights, workers)
        return self._searches[way]

    def _guided(self, way: int) -> Floats:
        ready = self._ready[way]
        if not ready:
            count = min(1 + self.archive.seen // _EVALUATIONS_PER_PROPOSAL, _MOST_PROPOSALS)
            awaited = [*self._awaited, *(values for queue in self._ready for _, values in queue)]
            ready.extend(Guided(self.archive, self._box, self.rng, _REACHES[way]).proposals(count, awaited))
        point, values = ready.popleft()
        if np.isfinite(values).all():
            self._awaited.append(values)
        return point

    def _varied(self, way: int) -> Floats:
        """Without a model: some genes of a point of the front change at random, or by the difference of two others."""
        archive, box, rng = self.archive, self._box, self.rng
        parent, one, other = (archive.points[archive.row_at(archive.anchor(rng), rng)] for _ in range(3))
        if way == _DIFFERENCE:
            other = other if rng.random() < 0.5 else archive.points[rng.integers(archive.count)]
            crossed = rng.random(box.size) < rng.random()
            moved = one if rng.random() < 0.5 else parent + rng.random() * (one - other)
            if (crossed & (moved != parent)).any():
                return np.where(crossed, moved, parent)
        child, gene = parent.copy(), rng.integers(box.size)
        if rng.random() < _SEVERAL_GENES:
            return box.around(rng, parent, 1)[0]
        if box.levels[gene] or rng.random() < 0.3:
            child[gene] = box.uniform(rng, 1)[0, gene]
        else:
            child[gene] += rng.standard_normal() * 0.3 * 0.01 ** rng.random()
        return child

    def record(self, genome: Genomes, score: Floats, margins: Floats) -> None:
        box = self._box
        self._latest = margins, self.archive.add(box.snapped(genome[None])[0] / box.width, score, margins)

    def learn(self, genome: Genomes, score: Floats, note: Floats, changed: bool) -> None:
        """It follows `record`, unless the genome was drawn a second time."""
        way, trial, archive = int(note[0]), int(note[1]), self.archive
        if self._latest:
            (margins, gain), self._latest = self._latest, None
        else:
            margins, gain = archive.margins[np.abs(archive.points - genome / self._box.width).sum(axis=1).argmin()], 0.0
        if (way, trial) in self._asked_of_searches:
            self._asked_of_searches.remove((way, trial))
            self._searches[way].learn(
                trial, genome, score, margins if score[VALUE] < np.inf else np.full(archive.margins.shape[1], np.inf)
            )
        if way != _OPENING:
            fading = 1 - 1 / (_MEMORY + _MEMORY_GROWTH * archive.seen)
            self.payoffs *= fading
            self.uses *= fading
            self.payoffs[way] += gain
            self.uses[way] += 1
            if way < _MUTATION:
                self.misses += (1 - fading) * ((gain == 0) - self.misses)

    def adopt(self, genome: Genomes, score: Floats) -> None:
        self._latest = None

    def arrays(self) -> Arrays:
        return {}
