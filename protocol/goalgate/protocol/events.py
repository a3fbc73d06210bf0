"""What happens in a session, in the order of `seq`."""

from typing import Any, Literal

from pydantic import Field

from goalgate.protocol.types import Approval, Gate, Goal, Job, Verdict, Wire

EVENTS_NOTIFICATION = "goalgate/events"

Source = Literal["user", "goal", "job", "heartbeat", "worker"]


class Event(Wire):
    seq: int = 0
    time: float = 0


class MessageEvent(Event):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant"]
    source: Source
    text: str


class DeltaEvent(Event):
    """A piece of the reply that is being written. It is never stored."""

    type: Literal["delta"] = "delta"
    text: str


class ToolEvent(Event):
    type: Literal["tool"] = "tool"
    call_id: str
    name: str
    subject: str
    status: Literal["started", "finished", "failed"]
    arguments: dict[str, Any] = Field(default_factory=dict)
    output: str = ""


class ApprovalEvent(Event, Approval):
    type: Literal["approval"] = "approval"
    status: Literal["pending", "approved", "denied", "withdrawn"] = "pending"


class GateEvent(Event):
    """A gate's run began (its status is `pending`), ended, or was replayed."""

    type: Literal["gate"] = "gate"
    gate: Gate


class VerdictEvent(Event, Verdict):
    type: Literal["verdict"] = "verdict"


class GoalEvent(Event):
    type: Literal["goal"] = "goal"
    goal: Goal | None


class JobEvent(Event):
    type: Literal["job"] = "job"
    job: Job


class NoticeEvent(Event):
    type: Literal["notice"] = "notice"
    text: str
