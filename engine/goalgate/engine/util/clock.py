"""The engine's only source of time, so that tests can replace it."""

import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

_LONGEST_BLIND_SLEEP = 60.0
_TIMER_IS_ABSOLUTE = 1
_NOTICEABLE_SECONDS = 1.0


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def sleep_until(self, moment: float) -> None:
        """By the wall clock, which goes on while a laptop is suspended. `sleep` does not."""
        while (left := moment - self.now()) > 0:
            if sys.platform == "linux":
                await _wall_clock_timer(moment)
            else:
                await self.sleep(min(left, _LONGEST_BLIND_SLEEP))

    def until_noticeable(self) -> anyio.CancelScope:
        """Cancel the block once a person would wonder at the wait. That is real time, whatever `now` says."""
        return anyio.move_on_after(_NOTICEABLE_SECONDS)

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


async def _wall_clock_timer(moment: float) -> None:
    import ctypes  # `os` has timerfd only from Python 3.13

    libc = ctypes.CDLL(None, use_errno=True)
    if (timer := libc.timerfd_create(time.CLOCK_REALTIME, os.O_CLOEXEC)) < 0:
        return await anyio.sleep(1)  # out of file descriptors, for now
    try:
        setting = (ctypes.c_long * 4)(0, 0, int(moment), int(moment % 1 * 1e9))
        if libc.timerfd_settime(timer, _TIMER_IS_ABSOLUTE, setting, None):
            raise OSError(ctypes.get_errno(), "a timer cannot be set")
        await anyio.wait_readable(timer)
    finally:
        os.close(timer)
