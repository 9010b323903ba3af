"""Takes the fused loop forward, a window of generations at a time."""

from typing import Any

from cellswarm.engine.on_ray.blocks import BlockRooms
from cellswarm.engine.on_ray.sharded import Sharded
from cellswarm.engine.state.run import Run
from cellswarm.method import Cells
from cellswarm.native.stopwatch import now
from cellswarm.plans.shard import Shard

# A window's end is the point for progress, cancel and checkpoint.
_WINDOW_SECONDS, _WINDOW_GENERATIONS = 0.05, 20_000
_RAY_WINDOW_SECONDS, _RAY_WINDOW_STEPS, _DIRECT_WINDOW_STEPS = 0.5, 2_000, 1_000_000
WINDOW_SECONDS_PER_SHARD = 0.01  # at least, since the driver calls each shard once in a window


class Windows:
    """Runs a compiled objective's cells, here or on an actor in each of the `rooms`."""

    def __init__(self, run: Run, rooms: BlockRooms | None) -> None:
        assert isinstance(run.plan, Cells)
        self.run, self._generations = run, 1
        self._seconds, self._most = _WINDOW_SECONDS, _WINDOW_GENERATIONS
        self._sharded = Sharded(run.problem, run.plan, rooms) if rooms else None
        shards = len(self.places())
        if self._sharded and shards > 1:
            self._seconds = max(_RAY_WINDOW_SECONDS, WINDOW_SECONDS_PER_SHARD * shards)
            steps = _DIRECT_WINDOW_STEPS if self._sharded.direct else _RAY_WINDOW_STEPS
            self._most = min(self._most, max(4, steps // shards))
        if run.search and (shards or isinstance(run.search, Sharded)):
            search = self._sharded or Shard(run.problem, run.plan)
            try:
                search.load(run.search.pieces(), run.generation, run.search.proposed)
            except BaseException:
                self.close(reuse=False)
                raise
            run.search = search
        elif shards:
            run.search = self._sharded

    def advance(self, most_generations: int) -> bool:
        run, before, began = self.run, self.run.tally.nit, now()
        run.advance(min(self._generations, most_generations))
        took, seconds = max(now() - began, 1e-6), self._seconds
        if run.stop.seconds:
            seconds = min(seconds, run.stop.seconds / 20, run.stop.seconds - run.tally.seconds - took)
        fitting = int(seconds / took * (run.tally.nit - before))
        self._generations = max(1, min(fitting, 16 * self._generations, self._most))
        return True

    def wind_down(self) -> None:
        pass

    def places(self) -> list[dict[str, Any]]:
        return self._sharded.places() if self._sharded else []

    def close(self, *, reuse: bool) -> None:
        if self._sharded:
            self._sharded.close(reuse=reuse)
