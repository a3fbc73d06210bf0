"""What is stored of a session, beside its messages and events."""

from pathlib import Path

from pydantic import Field

from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.signals import Interrupted, Paused
from goalgate.engine.goal.state import GateState, GoalState
from goalgate.protocol.types import Approval, Draft, Mode, Role, State, Usage, Wire

SERVER_STOPPED = Paused("The server stopped. /goal resume carries on.")


class SessionRecord(Wire):
    id: str
    workspace: Path
    mode: Mode
    goal: GoalState | None = None
    staged_gates: tuple[GateState, ...] = ()
    draft: Draft | None = None
    usage: dict[Role, Usage] = Field(default_factory=dict)
    updated_at: float = 0

    def state(self, busy: bool = False, approval: Approval | None = None) -> State:
        return State(
            session_id=self.id,
            cwd=str(self.workspace),
            busy=busy,
            mode=self.mode,
            goal=self.goal.public() if self.goal else None,
            gates=self.staged_gates,
            draft=self.draft,
            approval=approval,
            usage=self.usage,
            updated_at=self.updated_at,
        )

    def goal_after_restart(self) -> GoalState | None:
        if self.goal is None:
            return None
        paused, _ = advance(self.goal, SERVER_STOPPED)
        return advance(paused, Interrupted())[0]
