"""Keeps count of a session's tools, jobs and gates. While none runs, only the user changes files."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio


class Activity:
    def __init__(
        self, before_first: Callable[[], Awaitable[None]], after_last: Callable[[], Awaitable[None]]
    ) -> None:
        self.running = 0
        self.begun = 0  # so far, which shows whether anything has run between two moments
        self.lock = anyio.Lock()  # while it is held, nothing begins or ends
        self._before_first = before_first
        self._after_last = after_last

    @asynccontextmanager
    async def during(self) -> AsyncIterator[None]:
        async with self.lock:
            if not self.running:
                await self._before_first()
            self.running += 1
            self.begun += 1
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with self.lock:
                    self.running -= 1
                    if not self.running:
                        await self._after_last()

    @asynccontextmanager
    async def unless_apart(self, is_apart: Callable[[], bool]) -> AsyncIterator[None]:
        """A change that cannot reach a protected file needs no look, and does not count as running."""
        async with self.lock:
            needs_looks = not is_apart()
            self.begun += not needs_looks
        if needs_looks:
            async with self.during():
                yield
            return
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with self.lock:
                    self.begun += 1  # for whatever began meanwhile
                    if not (self.running or is_apart()):  # the user has just protected its file
                        await self._after_last()
