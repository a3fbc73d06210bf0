"""Pauses a goal as soon as its workspace is gone, and ends whatever could make the folder again."""

from typing import TYPE_CHECKING

from goalgate.engine.models.errors import MustPause
from goalgate.engine.util.timers import Timer
from goalgate.protocol.errors import Refused

if TYPE_CHECKING:
    from goalgate.engine.sessions.session import Session


class WorkspaceWatch:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._timer = Timer(session.shared.runtime)

    def review(self) -> None:
        """Watch the folder while the goal goes on, or while it has left jobs running."""
        goal = self._session.goal.unfinished
        is_at_work = goal and (goal.is_going or self._session.jobs.running)
        self._timer.set(goal.id if goal and is_at_work else None, self._stop_once_gone)

    def require_workspace(self) -> None:
        """Some systems cannot watch a folder, so each model call looks too. Raises MustPause."""
        if reason := self._why_gone():
            self._stop(reason)
            raise MustPause(reason)

    async def _stop_once_gone(self) -> None:
        folder = self._session.checkout.folder
        await self._session.shared.folders.until_gone(folder)
        self._stop(
            self._why_gone()
            or f"The workspace {folder} was deleted or moved, and a folder is in its place again. "
            "Look at what it holds, then /goal resume."
        )

    def _why_gone(self) -> str | None:
        try:
            self._session.inspector.require_workspace()
        except Refused as refusal:
            return str(refusal)
        return None

    def _stop(self, reason: str) -> None:
        session = self._session
        if request := session.stop(reason):
            request.outcome = reason
        for job in session.jobs.running:
            session.jobs.kill(job)
        session.heartbeat.pause("The workspace was deleted or moved.")
        session.agents.release()  # an outside agent or an MCP server would stay in the deleted folder
        session.changed()
