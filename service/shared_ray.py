"""The Ray that the runners share. The server is never its driver: losing the head ends a driver's process."""

import asyncio
from collections.abc import Callable

from cellswarm.errors import RunError
from service import logs
from service.config import Config
from service.processes import ChildLost, Pool

_CENSUS_SECONDS = 2.0
_ANSWER_SECONDS = 90.0


class SharedRay:
    """`on_loss` is called when the cluster is gone: the embedded one ends with the child that owns it."""

    def __init__(self, config: Config, on_loss: Callable[[], None]) -> None:
        self.cpus = config.cpus
        """The cluster's, as last counted."""
        self.trouble: str | None = None
        """Why a cluster given by address cannot be reached."""
        self._keeper = Pool("cluster", config, least=0, most=1)
        self._on_loss = on_loss
        self._owner: object = None

    async def ticket(self) -> dict[str, str]:
        """What a runner needs to join the embedded Ray, which starts now if it is not running."""
        async with self._keeper.lend() as keeper:
            if keeper is not self._owner:
                self._owner = keeper
                keeper.life.add_done_callback(lambda _: self._on_loss())
            return dict(await keeper.call("share"))

    async def count_cpus(self) -> None:
        """Of a cluster given by address."""
        async with self._keeper.lend() as keeper:
            try:
                self.cpus, self.trouble = await asyncio.wait_for(keeper.call("cpus"), _ANSWER_SECONDS), None
            except TimeoutError:
                raise RunError(f"the Ray cluster has not answered for {_ANSWER_SECONDS:g} s") from None
            except RunError:
                keeper.close()  # the next attempt starts afresh
                raise

    async def reachable(self) -> bool:
        try:
            await self.count_cpus()
        except ChildLost:  # that says nothing about the cluster; the next keeper will
            return False
        except RunError as error:
            if not self.trouble:
                logs.warning("cluster lost", cause=str(error))
                self._on_loss()
            self.trouble = str(error)
        return not self.trouble

    async def keep_counting(self) -> None:
        while True:
            await asyncio.sleep(_CENSUS_SECONDS)
            await self.reachable()

    async def close(self) -> None:
        await self._keeper.close()
