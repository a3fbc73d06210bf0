"""The commands that steer a turn."""

from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.sessions.audience import Client
from goalgate.engine.sessions.session import Session
from goalgate.protocol import commands as c

_MODE_MEANINGS = {
    "ask": "writes and shell commands need your approval",
    "edits": "shell commands, and files outside the workspace, need your approval",
    "auto": "nothing needs your approval",
}


@handles(c.Stop)
async def stop(session: Session, client: Client, command: c.Stop) -> Answer:
    had_goal = session.goal.is_going
    if not (running := session.stop()):
        return "The goal is paused." if had_goal else "Nothing is running."
    return running.answered_with("Stopped. The goal is paused." if had_goal else "Stopped.")


@handles(c.SetMode)
async def set_mode(session: Session, client: Client, command: c.SetMode) -> Answer:
    if command.mode:
        session.record.mode = command.mode
        session.journal.save()
    return f"The mode is {session.record.mode}: {_MODE_MEANINGS[session.record.mode]}."


@handles(c.Approve)
async def approve(session: Session, client: Client, command: c.Approve) -> Answer:
    always = command.scope == "always"
    approval = session.approvals.answer(command.id, allowed=True, always=always)
    return f"Approved{', always in this workspace' if always else ''}: {approval.subject}"


@handles(c.Deny)
async def deny(session: Session, client: Client, command: c.Deny) -> Answer:
    return f"Denied: {session.approvals.answer(command.id, allowed=False, reason=command.reason).subject}"


@handles(c.Help)
async def help_(session: Session, client: Client, command: c.Help) -> Answer:
    return c.help_text()
