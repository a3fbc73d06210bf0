"""What happens in a session, in the order of `seq`."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from goalgate.protocol.types import Approval, FileDiff, Gate, Goal, Job, Location, Verdict, Wire

EVENTS_NOTIFICATION = "goalgate/events"

Source = Literal["user", "goal", "job", "heartbeat", "worker"]
ToolKind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other"]


class Event(Wire):
    is_stored: ClassVar[bool] = True

    seq: int = 0
    time: float = 0


class MessageEvent(Event):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant"]
    source: Source
    text: str


class DeltaEvent(Event):
    """A piece of the reply that is being written."""

    is_stored = False
    type: Literal["delta"] = "delta"
    text: str


class ThoughtEvent(Event):
    """A piece of the model's reasoning."""

    is_stored = False
    type: Literal["thought"] = "thought"
    text: str


class PlanStep(Wire):
    text: str
    status: Literal["pending", "in_progress", "completed"]


class PlanEvent(Event):
    """The own to-do list of an outside agent."""

    type: Literal["plan"] = "plan"
    steps: tuple[PlanStep, ...]


class ToolEvent(Event):
    type: Literal["tool"] = "tool"
    call_id: str
    name: str
    subject: str
    status: Literal["started", "finished", "failed"]
    arguments: dict[str, Any] = Field(default_factory=dict)
    output: str = ""
    kind: ToolKind = "other"
    locations: tuple[Location, ...] = ()
    diffs: tuple[FileDiff, ...] = ()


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
    minor: bool = False  # not worth a phone's buzz


class StateEvent(Event):
    """Fields of the session's `State` that no other event speaks of have changed."""

    type: Literal["state"] = "state"
    changes: dict[str, Any]
