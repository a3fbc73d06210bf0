"""`/sessions`, `/resume` and `/new`."""

import os
import re

from goalgate.engine.commands.table import Answer, Moved, handles
from goalgate.engine.sessions.export import as_markdown
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.protocol import commands as c
from goalgate.protocol.describe import goal_outcome, headline, session_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import State

_MOST_LISTED = 50


@handles(c.SessionsList)
async def list_sessions(session: Session, client: Client, command: c.SessionsList) -> Answer:
    states = await session.registry.states(session.record.workspace, command.words)
    return _listing(session, states) or f"No session here has the words: {command.words}"


@handles(c.SessionsRename)
async def rename(session: Session, client: Client, command: c.SessionsRename) -> Answer:
    target = await _find(session, command.id)
    target.record.title, target.record.is_named = (
        headline(command.title.strip().strip('"'), 200) or command.title,
        True,
    )
    target.journal.save()
    return f"The title is now: {target.record.title}"


@handles(c.SessionsExport)
async def export(session: Session, client: Client, command: c.SessionsExport) -> Answer:
    typed = re.fullmatch(
        r"(?is)(?:([0-9a-f]{4,})(?:\s+|$))?(?:--to[= ]\s*(.+)|(.+\.md))?", (command.id or "").strip()
    )
    target = await _find(session, typed[1] if typed else command.id)
    name = command.file or (typed and (typed[2] or typed[3]))
    await target.journal.commit()
    text = as_markdown(target.state(), await session.shared.store.events(target.id))
    if not name:
        return text
    file = session.record.workspace / os.path.expanduser(name.strip("\"'"))
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write(text)
    except OSError as error:
        raise Refused(f"{file} cannot be written: {error.strerror}. Name another file.") from None
    return f"Exported to {file}."


@handles(c.SessionsDelete)
async def delete(session: Session, client: Client, command: c.SessionsDelete) -> Answer:
    target = await _find(session, command.id)

    async def erase() -> str | Moved:
        name = f"{target.id} ({target.record.title or 'empty'})"
        if client.confirm and not await client.confirm(
            session.id, f"Delete session {name} for good?", "Delete"
        ):
            return "Nothing was deleted."
        if target.has_work or target.clients.all - {client}:
            raise Refused(f"Session {name} is at work, or open elsewhere. Stop or close it first.")
        moved = await _move(session, client, await _fresh(session, client)) if target is session else None
        session.registry.erase(target)
        return Moved(moved.session, f"Deleted {name}. {moved.text}") if moved else f"Deleted {name}."

    return erase


@handles(c.Resume)
async def resume(session: Session, client: Client, command: c.Resume) -> Answer:
    if not command.id:
        listing = _listing(session, await session.registry.states(session.record.workspace))
        hint = " To carry on with this session's goal: /goal resume" if session.goal.unfinished else ""
        return f"{listing}\n/resume ID goes to one.{hint}"
    target = await session.registry.use((await _find(session, command.id)).id, client)
    target.adoption.offer(client, variables=True, mcp_servers=None)
    return "This is that session." if target is session else await _move(session, client, target)


@handles(c.NewSession)
async def new(session: Session, client: Client, command: c.NewSession) -> Answer:
    return await _move(session, client, await _fresh(session, client))


async def _fresh(session: Session, client: Client) -> Session:
    mode, servers = session.record.choices.mode, session.settings.environment.mcp_servers
    fresh = await session.registry.create(session.record.workspace, client, mode, servers)
    fresh.record.choices.sandbox |= session.record.choices.sandbox
    return fresh


async def _move(session: Session, client: Client, target: Session) -> Moved:
    pauses = session.goal.is_going and not session.is_another_clients(client)
    if pauses:  # with its turn, which would otherwise write beside the next goal's
        session.stop("You left the session. /goal resume carries on.")
    ends_beats = session.heartbeat.active and not session.is_another_clients(client)
    await session.shared.store.writer.is_delayed(session.journal.last_mark)  # its last events come first
    session.leave(client)
    target.join(client)
    parts = [
        f"Now in session {target.id}" + (f": {target.record.title}" if target.record.title else "."),
        goal_outcome(target.goal.state) if target.goal.state else "",
        f"The goal of {session.id} is paused." * pauses,
        f"The heartbeat of the session that you left has stopped. /resume {session.id} goes back to it."
        * bool(ends_beats),
    ]
    return Moved(target, "\n".join(filter(None, parts)))


async def _find(session: Session, typed: str | None) -> Session:
    if typed is None:
        return session
    start = typed.split()[0].lower()
    found = [
        state
        for state in await session.registry.states(session.record.workspace)
        if state.session_id.startswith(start)
    ]
    if len(found) != 1 or len(start) < 4:
        raise Refused(
            f"{typed.strip()!r} names no one session of this workspace. Give 4 or more characters of "
            f"an id from /sessions."
        )
    return await session.registry.find(found[0].session_id)


def _listing(session: Session, states: list[State]) -> str:
    now = session.shared.runtime.clock.now()
    lines = [
        ("* " if state.session_id == session.id else "  ") + session_line(state, now)
        for state in states[:_MOST_LISTED]
    ]
    older = len(states) - _MOST_LISTED
    return "\n".join(lines + [f"and {older:,} older. /sessions WORDS searches all."] * (older > 0))
