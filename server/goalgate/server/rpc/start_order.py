"""Starts a client's requests one at a time, in the order sent."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from anyio.abc import TaskGroup

from goalgate.engine.util.clock import Clock

_MOST_WAITING = 100


class StartOrder:
    """The connection reads on past a start that is slow, so that a cancel or a hang-up can reach it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: list[tuple[dict[str, Any], anyio.Event]] = []

    @property
    def starting(self) -> dict[str, Any] | None:
        """The request that holds up the others, if any."""
        return self._waiting[0][0] if self._waiting else None

    async def put(
        self, request: dict[str, Any], start: Callable[[], Awaitable[None]], tasks: TaskGroup
    ) -> None:
        """Return once the next message may be read."""
        if len(self._waiting) >= _MOST_WAITING:
            await self._waiting[0][1].wait()
        if self.put_soon(request, start, tasks):
            with self._clock.until_noticeable():
                await self.wait_for_all()

    def put_soon(
        self, request: dict[str, Any], start: Callable[[], Awaitable[None]], tasks: TaskGroup
    ) -> bool:
        """Return whether it is the first in line."""
        before, started = self._waiting[-1][1] if self._waiting else None, anyio.Event()

        async def start_in_turn() -> None:
            if before:
                await before.wait()
            await start()
            del self._waiting[0]
            started.set()

        self._waiting.append((request, started))
        tasks.start_soon(start_in_turn)
        return before is None

    async def wait_for_all(self) -> None:
        if self._waiting:
            await self._waiting[-1][1].wait()
