"""The Ray that the runners share. The server is never its driver: losing the head ends a driver's process."""

import asyncio
from collections.abc import Callable

from cellswarm.errors import BadInput, RunError
from service.config import Config
from service.processes import Pool

_CENSUS_SECONDS = 2.0


class SharedRay:
    """`on_loss` is called when the embedded Ray has ended with the child that owned it."""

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
        async with self._keeper.lend() as keeper:
            try:
                self.cpus, self.trouble = await keeper.call("cpus"), None
            except (BadInput, RunError):
                keeper.close()  # a driver cannot join a second time
                raise

    async def keep_counting(self) -> None:
        while True:
            await asyncio.sleep(_CENSUS_SECONDS)
            try:
                await self.count_cpus()
            except (BadInput, RunError) as error:
                self.trouble = str(error)

    async def close(self) -> None:
        await self._keeper.close()
