"""The Ray that the runners share. The server is never its driver: losing the head ends a driver's process."""

import asyncio
from collections.abc import Callable
from typing import Any

from cellswarm.errors import RunError
from service import logs
from service.config import Config
from service.processes import Child, ChildLost, Pool

_RECOUNT_SECONDS = 2.0
_ANSWER_SECONDS = 90.0
_NOTICE_SECONDS = 1.0  # for the owner of the embedded Ray to see that a part of it has died


class SharedRay:
    """`on_loss` is called when the cluster is gone: the embedded one ends with the child that owns it."""

    def __init__(self, config: Config, on_loss: Callable[[], None]) -> None:
        self.cpus = config.cpus
        """The cluster's CPUs, as last counted."""
        self.trouble: str | None = None
        """Why a cluster given by address cannot be reached."""
        self._children = Pool("cluster", config, least=0, most=1)
        self._on_loss = on_loss
        self._owner: Child | None = None
        self._embedded = not config.address

    async def ticket(self) -> dict[str, str]:
        """What a runner needs to join the embedded Ray, which starts now if it is not running."""
        async with self._children.lend() as child:
            if child is not self._owner:
                self._owner = child
                child.life.add_done_callback(lambda _: self._lose_owner(child))
            return dict(await _answer(child, "share"))

    def _lose_owner(self, child: Child) -> None:
        if self._owner is child:
            self._owner = None
        self._on_loss()

    async def to_blame(self) -> bool:
        """After a run on it has failed: whether the cluster itself is gone."""
        if not self._embedded:
            return not await self._reachable()
        if owner := self._owner:
            await asyncio.wait([owner.life], timeout=_NOTICE_SECONDS)
        return bool(owner and not owner.alive)

    async def count_cpus(self) -> None:
        """Count the CPUs of a cluster given by address."""
        async with self._children.lend() as child:
            try:
                self.cpus, self.trouble = await _answer(child, "cpus"), None
            except RunError:
                child.close()  # the next attempt starts afresh
                raise

    async def _reachable(self) -> bool:
        try:
            await self.count_cpus()
        except ChildLost:  # that says nothing about the cluster; the next child will
            return False
        except RunError as error:
            if not self.trouble:
                logs.warning("cluster lost", cause=str(error))
                self._on_loss()
            self.trouble = str(error)
        return not self.trouble

    async def keep_counting(self) -> None:
        while True:
            await asyncio.sleep(_RECOUNT_SECONDS)
            await self._reachable()

    async def close(self) -> None:
        await self._children.close()


async def _answer(child: Child, method: str) -> Any:
    """Ray can hang. A child that does not answer is ended, so that the next attempt starts afresh."""
    try:
        return await asyncio.wait_for(child.call(method), _ANSWER_SECONDS)
    except TimeoutError:
        raise RunError(f"the Ray cluster has not answered for {_ANSWER_SECONDS:g} s") from None
