"""The tasks that carry texts. They outlive all other work, so that a stopping server can say so."""

from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup, TaskStatus

LAST_WORD_SECONDS = 5.0


async def start_couriers(work: TaskGroup, last_word: Callable[[], Awaitable[None]]) -> TaskGroup:
    """Return a group whose tasks go on after `work` is cancelled, until `last_word` has returned."""
    is_cancelled = anyio.Event()

    async def watch(*, task_status: TaskStatus[None]) -> None:
        try:
            task_status.started()
            await anyio.sleep_forever()
        finally:
            is_cancelled.set()

    async def keep(*, task_status: TaskStatus[TaskGroup]) -> None:
        async with anyio.create_task_group() as couriers:
            couriers.cancel_scope.shield = True
            task_status.started(couriers)
            await is_cancelled.wait()
            # This is real time, since no clock may keep a process from ending.
            with anyio.move_on_after(LAST_WORD_SECONDS):
                await last_word()
            couriers.cancel_scope.cancel()

    await work.start(watch)
    couriers: TaskGroup = await work.start(keep)
    return couriers
