"""The work that is running now, for clients to show and to cancel."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import anyio

from goalgate.engine.util.runtime import Runtime
from goalgate.engine.util.timers import Timer
from goalgate.engine.util.waiting import Watchers

# The client of the connection. Tasks inherit it, so work finds its way back to the terminal that began it.
ASKER: ContextVar[object] = ContextVar("asker", default=None)

# `work` is a goal's step, gates or a set-up. A `command` is mostly quick, so it shows only once it is slow.
# A `stage` is a part of a step that has no events, for clients that show events and not the step.
Kind = Literal["work", "command", "stage"]
ShowProgress = Callable[[str], AbstractContextManager[object]]  # it takes a title


@dataclass(eq=False)
class Progress:
    workspace: Path
    title: str
    cancel: Callable[[], object]
    doing: str = ""
    kind: Kind = "work"
    session_id: str | None = None
    asker: object = field(default_factory=ASKER.get)
    is_slow: bool = False  # it has run for over a second


class ProgressTracker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.running: list[Progress] = []
        self.watchers = Watchers()

    @contextmanager
    def show(self, work: Progress) -> Iterator[Callable[[str], None]]:
        """Yields a function that says what the work is doing."""

        def report(doing: str) -> None:
            work.doing = doing
            self.watchers.notify()

        async def note_once_slow() -> None:
            with self._runtime.clock.until_noticeable():
                await anyio.sleep_forever()
            work.is_slow = True
            self.watchers.notify()

        self.running.append(work)
        (timer := Timer(self._runtime)).set(work, note_once_slow)
        try:
            yield report
        finally:
            timer.set(None, note_once_slow)
            self.running.remove(work)
            if work.is_slow or work.kind == "work":
                self.watchers.notify()
