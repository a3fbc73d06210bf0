"""A goal's diff and report, by name."""

from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal_runner.report import write_report
from goalgate.engine.queue import listing
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.listing import Listed
from goalgate.engine.sessions.session import Session
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import well_formed
from goalgate.protocol.errors import Refused
from goalgate.protocol.report import Report
from goalgate.protocol.types import GoalChanges

_ORDINARY = 0o100644
_KINDS = {0o100755: "executable", 0o120000: "a symbolic link"}
_PATCH = ("--patch", "--find-renames")


async def diff_of(entries: Entries, one: Listed) -> str:
    """For a goal in a worktree that is done, this is what would land."""
    entry, state = one.entry, one.state
    if entry and entry.start and (commit := _commit_of(one)):
        git = UsersGit.of(entry.source, {})
        patch = await git.output("diff-tree", "-r", "--no-ext-diff", *_PATCH, entry.start, commit)
        return redacted(patch.decode(errors="replace"))
    if not (state and state.baseline) or one.is_dropped:
        return ""
    session = await _session(entries, one)
    await session.checkpoints.require_kept(state.baseline)
    scope = session.inspector.scope
    assert scope is not None
    # In the user's own folder, what has changed since `done` is not the goal's doing.
    judged = None if state.unfinished or entry else state.left_by_gates
    return await session.checkout.snapshots.diff(state.baseline, (judged or await scope.take()).tree, *_PATCH)


async def changes_of(entries: Entries, one: Listed) -> GoalChanges:
    """For a goal that is done, they lead to the files that were judged."""
    state = one.state
    if not (state and state.baseline) or one.is_dropped:
        raise Refused(f"{one.name} has no changes to show, since it has not begun or has been dropped.")
    session = await _session(entries, one)
    await session.checkpoints.require_kept(state.baseline)
    scope, attempt = session.inspector.scope, one.attempt
    assert scope is not None
    assert attempt is not None
    is_judged = not state.unfinished and not (state.stale and one.entry and not one.entry.is_landed)
    after = ((state.left_by_gates if is_judged else None) or await scope.take()).tree
    outputs = state.gate_outputs - (attempt.on_branch.edited_outputs if attempt.on_branch else frozenset())
    files = await session.checkout.snapshots.files_changed(state.baseline, after)
    own = tuple(file for file in files if file.change != "added" or file.path not in outputs)
    changed = await session.checkout.snapshots.entries_changed(state.baseline, after)
    modes = {
        well_formed(path): f"It is now {_KINDS.get(new[0], 'an ordinary file')}."
        for path, (old, new) in changed.items()
        if new and new[0] != (old[0] if old else _ORDINARY)
    }
    name = one.entry.name if one.entry else one.name
    return GoalChanges(
        name=name, session_id=session.id, before=state.baseline, after=after, files=own, modes=modes
    )


async def report_of(entries: Entries, one: Listed) -> Report:
    report = await _own_report(entries, one)
    if not one.group:
        return report
    whole = await listing.public(entries, one)
    shared = ("status", "reason", "stale", "usage", "seconds", "budget", "attempts", "choice")
    return report.model_copy(update={name: getattr(whole, name) for name in shared})


async def _own_report(entries: Entries, one: Listed) -> Report:
    if one.entry and one.entry.dropped:
        if not one.entry.dropped.report:
            raise Refused(f"{one.name} was dropped before there was anything to report.")
        return one.entry.dropped.report
    session = await _session(entries, one)
    assert session.inspector.scope is not None
    return await write_report(session.inspector.scope, session.checkpoints, session.guard)


def _commit_of(one: Listed) -> str | None:
    entry = one.entry
    assert entry is not None
    if entry.dropped and entry.dropped.ref:
        return entry.dropped.ref
    if entry.landing and entry.is_landed:
        return entry.landing.work
    return one.state.commit if one.state and one.is_proven else None


async def _session(entries: Entries, one: Listed) -> Session:
    if not one.goal:
        raise Refused(f"{one.name} has not begun, so there is nothing to report. `goals run` starts it.")
    return await entries.sessions.reading(one.goal)
