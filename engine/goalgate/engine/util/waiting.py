"""Sleeping until something changes, so that nothing has to poll."""

import logging
import math
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio

from goalgate.engine.util.clock import Clock

One = TypeVar("One")
Other = TypeVar("Other")


class Signal:
    """Wakes whoever waits at that moment. Waiters check their condition again."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = anyio.Event()

    def next(self) -> anyio.Event:
        """Set by the next notice. Take it before any `await`, and none is missed."""
        return self._event


class Watchers(list[Callable[[], None]]):
    def notify(self) -> None:
        for watcher in self[:]:
            try:
                watcher()
            except Exception:  # one editor's trouble must not reach whoever made the change
                logging.getLogger(__name__).exception("a watcher failed")


class Activity:
    """Counts what keeps the server alive: its clients and its work."""

    def __init__(self) -> None:
        self.count = 0
        self.released = Signal()  # a client has left, or some work has ended
        self._changed = Signal()

    @contextmanager
    def hold(self) -> Iterator[None]:
        self.count += 1
        self._changed.notify()
        try:
            yield
        finally:
            self.count -= 1
            self.released.notify()
            self._changed.notify()

    async def wait_until_idle(self) -> None:
        while self.count:
            await self._changed.next().wait()

    async def wait_until_idle_for(self, seconds: float, clock: Clock) -> None:
        while True:
            await self.wait_until_idle()
            changed = self._changed.next()
            async with clock.move_on_after(seconds):
                await changed.wait()
            if not changed.is_set():
                return


def is_cancelled() -> bool:
    """Say whether this task's next wait will be cancelled, unless it is shielded."""
    return anyio.current_effective_deadline() == -math.inf


async def together(one: Coroutine[Any, Any, One], other: Coroutine[Any, Any, Other]) -> tuple[One, Other]:
    """Await both at once. The first failure cancels the rest, and is raised as it is."""
    try:
        async with anyio.create_task_group() as tasks:
            first, second = tasks.create_task(one), tasks.create_task(other)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return first.return_value, second.return_value


class Versions:
    """Lets a client wait until something differs from what it was last shown."""

    def __init__(self) -> None:
        self.latest = 0
        self._changed = Signal()

    def advance(self) -> None:
        self.latest += 1
        self._changed.notify()

    async def after(self, version: int | None) -> int:
        while self.latest == version:
            await self._changed.next().wait()
        return self.latest
