"""`/goal protect`. With an unfinished goal these act on its globs, and otherwise on the staged ones."""

import hashlib
import os
import re
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.commands.picking import pick, require_unfinished
from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.config.project_file import FILE_NAME, read_project_file
from goalgate.engine.goal.reasons import PROTECTION_WAYS
from goalgate.engine.goal.signals import ProtectionChanged
from goalgate.engine.protect.rules import read_glob, with_rules
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.protocol import commands as c
from goalgate.protocol.describe import headline, numbered, tamper_lines
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Protect, Tamper


@handles(c.ProtectAdd)
async def add(session: Session, client: Client, command: c.ProtectAdd) -> Answer:
    workspace, guard = session.record.workspace, session.guard
    whole = command.glob.strip()
    words = [whole] if os.path.exists(workspace / whole) else _words(whole)
    allow_new = command.allow_new or "--allow-new" in words
    rules = tuple(
        Protect(glob=read_glob(word, workspace), allow_new=allow_new)
        for word in words
        if word != "--allow-new"
    )
    for rule in rules:
        if rule.glob.isalpha() and not await guard.matches(rule.glob):
            raise Refused(
                f"No file matches {rule.glob!r}. For a folder that is yet to be made, write {rule.glob}/. "
                f"/goal protect remove N drops a glob. If you meant a goal: /goal set protect {whole}"
            )
    await change_rules(session, with_rules(guard.globs, rules))
    return f"{_listing(session)}\n{await unmatched_globs(session, rules)}".strip()


@handles(c.ProtectList)
async def list_rules(session: Session, client: Client, command: c.ProtectList) -> Answer:
    from_file = [] if session.goal.unfinished else read_project_file(session.record.workspace).protect
    goal = session.goal.unfinished
    now = await session.guard.inspect() if goal and not session.inbox.running else ()
    return _listing(session, now) + "".join(f"\nFrom {FILE_NAME}: {glob}" for glob in from_file)


@handles(c.ProtectRemove)
async def remove(session: Session, client: Client, command: c.ProtectRemove) -> Answer:
    rules = session.guard.globs
    removed = pick(rules, command.number, "protected glob", "/goal protect")
    await change_rules(session, tuple(rule for rule in rules if rule != removed))
    return f"No longer protected: {removed.glob}"


@handles(c.ProtectRestore)
async def restore(session: Session, client: Client, command: c.ProtectRestore) -> Answer:
    require_unfinished(session)
    await session.checkout.snapshots.take()  # the slow part comes first, while it can still be cancelled
    with anyio.CancelScope(shield=True):
        if restored := await session.guard.restore(lambda path: True, for_user=True):
            session.worker.tell(
                f"The user has restored these protected files: {headline(', '.join(restored), 1000)}"
            )
        await _review(session)
    if not restored:
        return "No protected file differs."
    return (
        f"Restored: {headline(', '.join(restored), 1000)}\nCheckpoint "
        f"{len(session.checkpoints.all) - 1} holds what was there."
    )


@handles(c.ProtectAccept)
async def accept(session: Session, client: Client, command: c.ProtectAccept) -> Answer:
    await require_as_shown(session, command.shown)
    require_unfinished(session)
    accepted = await session.guard.accept()
    await _review(session)
    if not accepted:
        return "No protected file differs."
    lines = ["Accepted as the new baseline:", *tamper_lines(accepted)]
    if rest := require_unfinished(session).tampered:
        lines += [
            "These may be the worker's doing, so they are put back unless you accept again:",
            *tamper_lines(rest),
        ]
    return "\n".join(lines)


def rules_for(terms: c.GoalTerms, rules: tuple[Protect, ...], workspace: Path) -> tuple[Protect, ...]:
    rules = with_rules(rules, (Protect(glob=read_glob(glob, workspace)) for glob in terms.protect))
    return tuple(Protect(glob=rule.glob, allow_new=rule.allow_new or terms.allow_new) for rule in rules)


async def change_rules(session: Session, rules: tuple[Protect, ...]) -> None:
    await session.guard.extend(rules)
    if goal := session.goal.unfinished:
        session.goal.apply(ProtectionChanged(rules, goal.tampered))
        await _review(session)
    else:
        session.goal.current.draft.protect = rules
        session.journal.save()


async def unmatched_globs(session: Session, rules: tuple[Protect, ...]) -> str:
    guard = session.guard
    globs = [rule.glob for rule in rules if rule.glob[0] != "!" and not await guard.matches(rule.glob)]
    return f"No file matches {', '.join(globs)} yet, so that only keeps new ones out." if globs else ""


async def refuse_undecided_changes(session: Session) -> None:
    """The goal would only pause for them again, after a turn."""
    if not (goal := session.goal.unfinished) or goal.is_going or session.inbox.running:
        return
    tampered = await session.guard.inspect()
    if own := [tamper for tamper in tampered if tamper.by_user]:
        session.goal.apply(ProtectionChanged(goal.protect, tampered))
        raise Refused(f"You changed protected files: {', '.join(tamper_lines(own, 5))}. {PROTECTION_WAYS}")


async def _review(session: Session) -> None:
    tampered = await session.guard.inspect()
    if not session.conflicting_goal() or tampered:
        session.goal.apply(ProtectionChanged(session.guard.globs, tampered))


def _words(text: str) -> list[str]:
    """Apart at spaces and commas, outside quotes. A backslash stays, since patterns use it."""
    found = re.findall(r""""([^"]*)"|'([^']*)'|((?:\\.|\[[^]]*\]|[^\s,])+)""", text)
    return [double or single or bare for double, single, bare in found]


def _listing(session: Session, tampered: tuple[Tamper, ...] = ()) -> str:
    goal = session.goal.unfinished
    rules = numbered(rule.glob + " (new tests allowed)" * rule.allow_new for rule in session.guard.globs)
    if not rules:
        rules = f"Only {FILE_NAME} is protected. /goal protect GLOB adds to it."
    elif not goal:
        rules = f"Staged for the next goal:\n{rules}"
    return "\n".join([rules, *tamper_lines(tampered or (goal.tampered if goal else ()))])


async def present_changes(session: Session) -> tuple[tuple[Tamper, ...], str]:
    """Also return a digest of their contents."""
    tampered = await session.guard.inspect()
    files = (session.record.workspace / tamper.path for tamper in tampered)
    contents = await run_sync(lambda: [digest_of(file) if file.is_file() else "" for file in files])
    return tampered, hashlib.sha256(ascii((tampered, contents)).encode()).hexdigest()


async def require_as_shown(session: Session, digest: str | None) -> None:
    if digest and digest != (await present_changes(session))[1]:
        raise Refused(
            "Protected files have changed again, so nothing was accepted. /goal protect accept shows them."
        )
