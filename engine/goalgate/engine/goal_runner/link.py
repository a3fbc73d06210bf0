"""What the worker can do with its goal during a turn: run the gates, and hear the user."""

import re
from dataclasses import dataclass, field

from goalgate.engine.goal import signals as s
from goalgate.engine.goal.state import OwnRun
from goalgate.engine.goal_runner.controller import GoalController
from goalgate.engine.goal_runner.gate_runs import GateRuns
from goalgate.engine.models.messages import Message
from goalgate.engine.protect.activity import Activity
from goalgate.engine.state.journal import Journal
from goalgate.engine.workspace.buffers import Buffers
from goalgate.protocol.events import MessageEvent
from goalgate.protocol.types import Image

_QUESTION = re.compile(r"(?im)^[ \t#*_]*NEEDS USER[*_]*:[*_]*")
_FENCE = re.compile(r"(?m)^\s*(```|~~~)")
_STEERING = "The user has written this while you work. It is part of the goal now:"
_UNSAVED = "The gates see only the disk, and your edits in the user's editor are not saved yet."


@dataclass
class WorkersGoal:
    _goal: GoalController
    _gates: GateRuns
    _activity: Activity
    _buffers: Buffers
    _journal: Journal
    images: list[Image] = field(default_factory=list)  # that came with steering; too large to store
    _own_run: tuple[OwnRun, int] | None = None  # with how much had begun to run by its end

    async def run_gates(self) -> str:
        alone = None if self._activity.running else self._activity.begun + 1
        said, own_run = await self._gates.run_for_worker()
        self._own_run = (own_run, alone) if own_run and alone else None
        return f"{said}\n\n{_UNSAVED}" if self._buffers.awaiting_save() else said

    def take_own_run(self) -> OwnRun | None:
        """Return the worker's last run of the gates, if nothing ran beside it or after it."""
        last, self._own_run = self._own_run, None
        return last[0] if last and last[1] == self._activity.begun else None

    @property
    def has_steering(self) -> bool:
        return bool(self._goal.is_active and self._goal.state and self._goal.state.steering)

    def take_steering(self) -> Message | None:
        """Call it as the message enters the transcript, so that both are stored as one."""
        if not (self.has_steering and (goal := self._goal.state)):
            return None
        parts = [_STEERING]
        for remark in goal.steering:
            parts += [remark.with_question(), remark.attachment]
            self._journal.emit(MessageEvent(role="user", source="user", text=remark.text))
        self._goal.apply(s.SteeringHeard())
        images, self.images = tuple(self.images), []
        return Message(role="user", source="goal", text="\n\n".join(filter(None, parts)), images=images)


def question_in(reply: str) -> str:
    """Return what follows a line's opening `NEEDS USER:`, unless that line is quoted as code."""
    for found in _QUESTION.finditer(reply):
        if len(_FENCE.findall(reply, 0, found.start())) % 2 == 0:
            question = reply[found.end() :].strip() or reply[: found.start()].strip()
            # Agents that follow a template fill it in even when they need nothing.
            return "" if re.fullmatch(r"(?i)(no|none|nothing|n/a)\W*", question) else question
    return ""
