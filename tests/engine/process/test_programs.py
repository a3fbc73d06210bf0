"""The server's own short programs take turns."""

import math
import os

import anyio

from goalgate.engine.process import programs
from support.client import PATIENCE


async def test_one_that_somebody_waits_for_passes_those_of_running_goals(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_SLOT_SECONDS", math.inf)

    async def run(*command):
        return await programs.run_program(command, tmp_path, os.environ, b"")

    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as goals:
            for _ in range(programs._MOST_AT_ONCE):
                goals.start_soon(run, "sleep", "600")
            goals.start_soon(run, "touch", "queued")
            await anyio.wait_all_tasks_blocked()
            with programs.ahead_of_goals():
                assert (await run("echo", "answer")).stdout == b"answer\n"
            goals.cancel_scope.cancel()
    assert not (tmp_path / "queued").exists()
