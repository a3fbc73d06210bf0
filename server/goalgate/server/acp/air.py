"""The goal extension of JetBrains AIR, as the Claude and Codex adapters document it."""

from typing import Any, Literal, Self, get_args

from acp import schema
from pydantic import BaseModel, Field, model_validator

from goalgate.engine.api import SessionHandle
from goalgate.protocol.describe import STALE
from goalgate.protocol.types import Goal
from goalgate.server.acp.editor import Editor

CONTROL_METHOD = "_session/goal"
Action = Literal["set", "pause", "resume", "clear"]


class GoalControl(BaseModel):
    session_id: str = Field(alias="sessionId")
    action: Action
    objective: str | None = None

    @model_validator(mode="after")
    def _require_objective(self) -> Self:
        if self.action == "set" and not (self.objective or "").strip():
            raise ValueError("set needs an objective that is not blank")
        return self

    def as_slash(self) -> str:
        """`/goal set` takes any text, so an objective is never read as options or as a subcommand."""
        return f"/goal set {self.objective}" if self.action == "set" else f"/goal {self.action}"


class Accepted(BaseModel):
    """The answer to a control request, which has no fields."""


def is_declared(capabilities: schema.ClientCapabilities) -> bool:
    match capabilities.field_meta:
        case {"jetbrains": {"air": {"version": version}}}:
            return type(version) is int and version >= 1
        case _:
            return False


def declaration() -> dict[str, Any]:
    goal = {"version": 1, "controlMethod": CONTROL_METHOD, "actions": list(get_args(Action))}
    return _meta(capabilities=[], goal=goal)


class GoalPublisher:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shown: dict[str, object] | None = None

    def publish(self, session: SessionHandle) -> None:
        """It reads the present state, since an earlier event may call a goal done that is stale by now."""
        goal = session.goal
        if (now := _snapshot(goal, session.is_goal_at_limit) if goal else None) != self._shown:
            self._shown = now
            self._editor.update(schema.SessionInfoUpdate(field_meta=_meta(goal=now)))


def _meta(**payload: object) -> dict[str, Any]:
    return {"jetbrains": {"air": {"version": 1, **payload}}}


def _snapshot(goal: Goal, is_at_limit: bool) -> dict[str, object]:
    return {
        "objective": goal.text,
        "status": _status(goal, is_at_limit),
        "iterations": goal.turns,
        "lastReason": STALE if goal.stale else goal.reason or None,
        "tokenBudget": goal.budget.max_tokens,
        "tokensUsed": goal.usage.tokens,
        "timeUsedSeconds": int(goal.seconds),
        "controlMethod": CONTROL_METHOD,
    }


def _status(goal: Goal, is_at_limit: bool) -> str:
    if goal.status == "done":  # AIR has no word for stale, and `resume` is what such a goal needs
        return "paused" if goal.stale else "complete"
    if goal.status == "blocked":
        return "blocked"
    return "active" if goal.is_going else "limited" if is_at_limit else "paused"
