"""A request that takes long shows its progress, and can be cancelled. No handler has to see to that."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import anyio

from goalgate.engine.state.clients import Client
from goalgate.engine.util.progress import Progress, ProgressTracker
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.errors import REQUEST_CANCELLED, Refused

Outcome = TypeVar("Outcome")

# The second half of these is work too. That of any other request waits for a turn, a change or the user,
# or shows a progress of its own.
_TITLES_TO_THE_END: dict[type, str] = {
    c.GoalDiff: "Reading the changes",
    c.GoalReport: "Writing the report",
    c.GoalsShow: "Reading {name}",
    c.GoalsDiff: "Reading the changes of {name}",
    c.GoalsReport: "Writing the report on {name}",
    c.GoalsChoose: "Choosing {name}",
    c.GoalsLand: "Landing {name}",
    c.GoalsRework: "Handing back {name}",
    c.GoalsDrop: "Dropping {name}",
    c.Refine: "Reviewing the conversation",
    m.WorkspaceChanges: "Reading the changes of {name}",
}
_TITLES = _TITLES_TO_THE_END | {
    c.GoalSet: "Setting the goal",
    c.GoalLoad: "Setting the goal",
    c.GoalResume: "Resuming the goal",
    c.GoalRewind: "Preparing the rewind",
    c.ProtectRestore: "Restoring protected files",
    c.GoalsAdd: "Adding the goal",
    c.GoalsStart: "Adding the goal",
    c.GoalsRun: "Starting the queue",
    c.GoalsList: "Reading the goals",
}


@dataclass
class Asked:
    client: Client
    request: object
    folder: Path
    session_id: str | None = None

    @property
    def title(self) -> str:
        title = _TITLES.get(type(self.request), "Reading the workspace")
        return title.format(name=getattr(self.request, "goal_name", ""))


class SlowRequests:
    def __init__(self, tracker: ProgressTracker) -> None:
        self._tracker = tracker
        self._starting: list[Progress] = []
        self._finishing: list[Progress] = []

    async def start(self, asked: Asked, first_half: Awaitable[Outcome]) -> Outcome:
        """Raises Refused if it is cancelled."""
        return await self._run(asked, first_half, self._starting)

    def finish(
        self, asked: Asked, second_half: Callable[[], Awaitable[Outcome]]
    ) -> Callable[[], Awaitable[Outcome]]:
        if type(asked.request) not in _TITLES_TO_THE_END:
            return second_half
        return lambda: self._run(asked, second_half(), self._finishing)

    async def look_again(self, asked: Asked, look: Awaitable[None]) -> None:
        """The answer is ready, and stands even if this last look at the workspace is cancelled."""
        try:
            await self._run(replace(asked, request=None), look, self._finishing)
        except Refused as refusal:
            if refusal.code != REQUEST_CANCELLED:
                raise

    def cancel_start(self, client: Client, session_id: str | None) -> None:
        """With `session_id`, only if the request is for that session."""
        for work in self._starting:
            if work.asker is client and session_id in (None, work.session_id):
                work.cancel()

    def stop(self, client: Client, session_id: str) -> bool:
        """Cancel the client's requests in that session that show as slow. Return whether it had any."""
        shown = (work for work in (*self._starting, *self._finishing) if work.is_slow)
        own = [work for work in shown if work.asker is client and work.session_id == session_id]
        for work in own:
            work.cancel()
        return bool(own)

    async def _run(self, asked: Asked, half: Awaitable[Outcome], running: list[Progress]) -> Outcome:
        scope = anyio.CancelScope()
        work = Progress(
            asked.folder,
            asked.title,
            scope.cancel,
            kind="command",
            session_id=asked.session_id,
            asker=asked.client,
        )
        running.append(work)
        try:
            with scope, self._tracker.show(work):
                return await half
        finally:
            running.remove(work)
        raise Refused(f"{asked.title} was cancelled.", REQUEST_CANCELLED)
