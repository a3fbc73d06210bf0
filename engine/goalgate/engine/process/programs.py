"""Run a short program of our own choosing. A goal's turn runs twenty, and there may be hundreds of goals."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen

import anyio
from anyio.lowlevel import RunVar, checkpoint_if_cancelled
from anyio.to_thread import run_sync

_USUAL_SLOTS: RunVar[anyio.Semaphore] = RunVar("usual slots")
_SLOTS_FOR_ANSWERS: RunVar[anyio.Semaphore] = RunVar("slots for answers")
_SLOTS = ContextVar("slots", default=_USUAL_SLOTS)
_MOST_AT_ONCE = min(16, 2 * max(2, os.cpu_count() or 1))  # more would take the server's share of the cores
_SLOT_SECONDS = 1  # a slow one goes on without its slot, and so holds up nobody


@contextmanager
def ahead_of_goals() -> Iterator[None]:
    """Somebody waits for these programs, so they do not queue behind those of running goals."""
    token = _SLOTS.set(_SLOTS_FOR_ANSWERS)
    try:
        yield
    finally:
        _SLOTS.reset(token)


async def run_program(
    command: Sequence[str], cwd: Path, environment: Mapping[str, str], stdin: bytes
) -> CompletedProcess[bytes]:
    """On threads, because to start a process holds up the event loop. A cancel returns once it is dead."""

    def start() -> Popen[bytes]:
        return Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=cwd, env=environment)

    async def oversee() -> None:
        try:
            await anyio.sleep(_SLOT_SECONDS)
            await slot.aclose()
            await anyio.sleep_forever()
        finally:
            if process.returncode is None:
                _kill_with_children(process)

    own_thread = anyio.CapacityLimiter(1)  # and none of the few that all sessions share
    async with AsyncExitStack() as slot:
        await slot.enter_async_context(_slots())
        process = await run_sync(start)
        async with anyio.create_task_group() as beside:
            beside.start_soon(oversee)
            with anyio.CancelScope(shield=True):
                output, errors = await run_sync(process.communicate, stdin, limiter=own_thread)
            beside.cancel_scope.cancel()
    await checkpoint_if_cancelled()
    return CompletedProcess(command, process.returncode, output, errors)


def _kill_with_children(process: Popen[bytes]) -> None:
    """A child, such as a filter of git's, would hold the pipes open, and the cancel would wait for it."""
    import psutil

    children: list[psutil.Process] = []
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with suppress(psutil.Error):
            child.kill()


def _slots() -> anyio.Semaphore:
    kind = _SLOTS.get()
    if not (slots := kind.get(None)):
        kind.set(slots := anyio.Semaphore(_MOST_AT_ONCE, fast_acquire=True))
    return slots
