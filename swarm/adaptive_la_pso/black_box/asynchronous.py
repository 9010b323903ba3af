"""The swarm without a barrier. Even one particle keeps all the workers busy, with many trials under way."""

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.scores import VALUE
from swarm.adaptive_la_pso.black_box import overlapping
from swarm.adaptive_la_pso.black_box.choosing import Rules
from swarm.adaptive_la_pso.black_box.merging import CHANGE
from swarm.adaptive_la_pso.black_box.particle import begin_all, first_memory, first_swarm


class AsynchronousSwarm:
    """The `Rules` of a `Distinct` proposer."""

    members = 1

    def __init__(self, rules: Rules, seed: int) -> None:
        particles, bits = rules.particles, len(rules.cycle)
        self._rules, self._seed, self._draws = rules, seed, np.zeros(1, np.int64)
        self._note = np.empty(overlapping.FLIPPED + bits)
        progress = np.zeros(particles, overlapping.PROGRESS)
        progress["seen_best"], progress["merger_size"] = np.inf, bits
        swarm = first_swarm(particles, bits, particles)._replace(memory=first_memory(1, 1))
        swarm.state["violation"] = swarm.state["value"] = np.inf
        begin_all(swarm)
        self._knowledge = overlapping.Knowledge(
            swarm=swarm,
            progress=progress,
            changes=np.zeros((particles, 2, bits), CHANGE),
            best=np.zeros(bits, np.uint8),
            best_score=np.full(2, np.inf),
            points=np.empty((2, bits), np.uint8),
        )

    def draw(self, under_way: int) -> tuple[Genomes, Floats]:
        self._draws += 1
        if self._knowledge.best_score[VALUE] == np.inf:  # so the first trials start before the rules are compiled
            random = np.random.default_rng([self._seed, self._draws[0]])
            return random.integers(2, size=len(self._rules.cycle), dtype=np.uint8), np.empty(0)
        each = under_way / self._rules.particles
        length = overlapping.draw(self._knowledge, self._rules, self._seed, self._draws[0], each, self._note)
        return self._knowledge.points[0].copy(), self._note[:length].copy()

    def learn(self, genome: Genomes, score: Floats, note: Floats, changed: bool) -> None:
        if changed:
            self.adopt(genome, score)
        else:
            overlapping.learn(self._knowledge, genome, score, note)

    def adopt(self, genome: Genomes, score: Floats) -> None:
        overlapping.adopt(self._knowledge, genome, score)

    def arrays(self) -> Arrays:
        knowledge = self._knowledge
        own = {
            "progress": knowledge.progress,
            "changes": knowledge.changes,
            "best": knowledge.best,
            "best_score": knowledge.best_score,
        }
        return knowledge.swarm._asdict() | own | {"draws": self._draws}
