"""The commands that steer a turn."""

from collections.abc import Awaitable, Callable
from functools import partial

from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.models.effort import LEVELS, effort_for
from goalgate.engine.models.endpoints import Endpoint
from goalgate.engine.sessions.inbox import TurnRequest
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.protocol import commands as c
from goalgate.protocol.describe import MODE_MEANINGS
from goalgate.protocol.errors import Refused


@handles(c.Stop)
async def stop(session: Session, client: Client, command: c.Stop) -> Answer:
    had_goal = session.goal.is_going
    if not (running := session.stop()):
        return "The goal is paused." if had_goal else "Nothing is running."
    return running.answered_with("Stopped. The goal is paused." if had_goal else "Stopped.")


@handles(c.SetMode)
async def set_mode(session: Session, client: Client, command: c.SetMode) -> Answer:
    if command.mode:
        session.record.choices.mode = command.mode
        session.journal.save()
    return f"The mode is {session.record.choices.mode}: {MODE_MEANINGS[session.record.choices.mode]}."


@handles(c.SetModel)
async def set_model(session: Session, client: Client, command: c.SetModel) -> Answer:
    if command.model:
        session.handoff.choose_model(
            session.models.endpoint("worker", command.model).name, keep_judge=bool(session.goal.unfinished)
        )
    current = session.models.endpoint("worker").name
    others = ", ".join(name for name in session.settings.model_names() if name != current)
    return f"The model is {current}." + (others and f" Also set up: {others}.")


@handles(c.SetEffort)
async def set_effort(session: Session, client: Client, command: c.SetEffort) -> Answer:
    if command.effort:
        session.record.choices.effort = None if command.effort == "default" else command.effort
        session.journal.save()
    endpoint = session.models.endpoint("worker")
    if not isinstance(endpoint, Endpoint):
        return "An outside agent has its own setting for effort."
    wanted, taken = endpoint.limits.effort, effort_for(endpoint)
    if not wanted:
        return f"{endpoint.name} thinks as its provider sets it. The levels are: {', '.join(LEVELS)}."
    instead = f"works at {taken}, the nearest that it takes" if taken else "has no such setting"
    return f"The effort is {wanted}." + (f" {endpoint.name} {instead}." if taken != wanted else "")


@handles(c.Handoff)
async def handoff(session: Session, client: Client, command: c.Handoff) -> Answer:
    name = session.models.endpoint("worker", command.model).name

    async def work() -> str:
        with session.showing_progress(f"Handing off to {name}"):
            return await session.handoff.hand_off(name)

    return _at_turn_boundary(session, client, work, f"The handoff to {name} follows when this turn ends.")


@handles(c.Compact)
async def compact(session: Session, client: Client, command: c.Compact) -> Answer:
    asked = session.agents.compactions_asked

    async def work() -> str:
        if not asked:
            return "The running turn has compacted it."
        if not isinstance(endpoint := session.models.endpoint("worker"), Endpoint):
            asked.clear()
            raise Refused("An outside agent keeps its own context, and compacts it by itself.")
        compactor, transcript = session.agents.compactor(endpoint), await session.worker.transcript()
        return await compactor.compact(transcript, mid_turn=False) or "There is nothing to compact."

    asked.append(command.focus)
    return _at_turn_boundary(session, client, work, "Compaction follows before the next model call.")


def _at_turn_boundary(
    session: Session, client: Client, work: Callable[[], Awaitable[str]], meanwhile: str
) -> Answer:
    if not (client.interactive and session.inbox.running):
        return session.inbox.put(TurnRequest(work, client))

    async def tell() -> str:
        session.journal.notice(await work())
        return ""

    session.inbox.put(TurnRequest(partial(session.tell_failure, tell)))
    return meanwhile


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
