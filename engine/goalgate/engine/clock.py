"""The engine's only source of time, so that tests can replace it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    @asynccontextmanager
    async def move_on_after(self, seconds: float | None) -> AsyncIterator[anyio.CancelScope]:
        """Cancel the block after `seconds`. The scope's `cancelled_caught` says whether that happened."""
        scope = anyio.CancelScope()

        async def expire() -> None:
            if seconds is not None:
                await self.sleep(seconds)
                scope.cancel()

        async with anyio.create_task_group() as timer:
            timer.start_soon(expire)
            with scope:
                yield scope
            timer.cancel_scope.cancel()
