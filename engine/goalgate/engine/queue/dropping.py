"""Free a goal's worktree and branch, after keeping all that is not landed."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress

import anyio

from goalgate.engine.checkouts.leftovers import keep_leftovers
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal_runner.branch import gate_outputs
from goalgate.engine.queue.attempts.branches import publish_work
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Dropped, Entry
from goalgate.engine.queue.landed import is_on_a_branch
from goalgate.engine.queue.listing import Listed
from goalgate.engine.queue.present_work import commit_present_work
from goalgate.engine.queue.reading import report_of
from goalgate.engine.queue.starting import remove_worktree
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.text import well_formed
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.report import Report


async def drop(entries: Entries, one: Listed, environment: Mapping[str, str]) -> list[str]:
    """Return where its work is kept. The caller holds the entry's claim."""
    entry, said = one.entry, []
    assert entry is not None
    if not entry.source.is_dir():
        raise Refused(f"{entry.source} is gone, so no ref can keep the goal's work. It is in {entry.top}.")
    git, report, unlanded = UsersGit.of(entry.source, environment), None, None
    if not entry.dropped:
        await _stop_its_work(entries, entry)
        report = await _report(entries, one)
        if entries.shared.groups.is_open(entry.goal_id) and entry.has_worktree:
            with suppress(GitFailed):  # git has pruned the commit, and the worktree has the same files
                await publish_work(entries, entry)
        work = await commit_present_work(one, git, entries.shared.home, with_outputs=True) or entry.start
        unlanded = work if work and await _is_unlanded(one, git, work) else None
    with anyio.CancelScope(shield=True):  # a cancel must not leave some files moved, and nobody told where
        if not entry.dropped:
            said = await _keep_its_work(entries, entry, git, unlanded, report)
        if not any(other.branch == entry.branch and not other.dropped for other in entries.of(entry.project)):
            await remove_worktree(entries, entry, git)
    if ref := entry.dropped and entry.dropped.ref:
        said.insert(0, f"Its work is kept as {ref}. `git switch -c NEW-BRANCH {ref}` brings it back.")
    return said


async def is_half_dropped(entry: Entry) -> bool:
    """Say whether a kill has left its branch. One with any other work on it is the user's by now."""
    git = UsersGit.of(entry.source, {})
    if not (
        entry.dropped and entry.source.is_dir() and (tip := await git.resolve(f"refs/heads/{entry.branch}"))
    ):
        return False
    return tip == entry.start or bool(entry.dropped.ref and await git.descends(entry.dropped.ref, tip))


async def _keep_its_work(
    entries: Entries, entry: Entry, git: UsersGit, unlanded: str | None, report: Report | None
) -> list[str]:
    """Store the entry as dropped, and return where the files are that no commit holds."""
    ref, said = await _keep(git, entry, unlanded) if unlanded else None, []
    if entry.has_worktree and entry.start and entry.top.is_dir():
        aside = entries.shared.home.kept / entry.top.parent.name
        if kept := await keep_leftovers(git.within(entry.top), entry.source, entry.start, aside):
            said.append(well_formed(f"What no commit can hold is kept in {aside}: {some_names(kept)}"))
    entry.dropped, entry.has_worktree = Dropped(ref=ref, report=report), False
    if (group := entries.group(entry)) and group.chosen == entry.id and not entry.is_landed:
        group.chosen, group.choice = None, ""
        entries.shared.groups.save(group)
    await entries.store(entry)
    return said


def refuse_if_awaited(entries: Entries, going: Sequence[Entry]) -> None:
    """`going` are of one goal, which is gone only with the last of its attempts."""
    first, project = going[0], entries.of(going[0].project)
    stays = any(one.goal_id == first.goal_id and not one.dropped and one not in going for one in project)
    waiting = {
        one.goal_name for one in project if one.after == first.goal_id and not (one.start or one.dropped)
    }
    if waiting and not (stays or any(one.is_landed for one in going)):
        raise Refused(
            f"These goals wait to start from {first.goal_name}: {some_names(sorted(waiting))}. Drop "
            "them first."
        )


async def _stop_its_work(entries: Entries, entry: Entry) -> None:
    for session in entries.sessions.working_below(entry.top):
        request = session.stop("Its worktree was dropped.")
        session.heartbeat.pause("Its worktree was dropped.")
        for job in session.jobs.running:
            session.jobs.kill(job)
            await session.jobs.wait(job)
        if request:
            await request.ended.wait()


async def _report(entries: Entries, one: Listed) -> Report | None:
    with suppress(Refused, GitFailed, OSError):
        return await report_of(entries, one)
    return None


async def _is_unlanded(one: Listed, git: UsersGit, work: str) -> bool:
    entry = one.entry
    assert entry is not None
    is_safe = entry.is_landed and await is_on_a_branch(git, entry)
    settled = entry.landing.work if entry.landing and is_safe else entry.base
    if not settled or work == settled:
        return not settled
    outputs = await gate_outputs(one.attempt, git) if one.attempt else set()
    newer = (await git.line("rev-list", work, f"^{settled}", f"^{entry.start}")).split()
    return len(newer) > 1 or bool(await git.changed_paths(settled, work) - outputs)


async def _keep(git: UsersGit, entry: Entry, work: str) -> str:
    stem = f"refs/goalgate/dropped/{entry.name.replace('/', '-')}"
    for ref in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2))):
        if not await git.resolve(ref):
            break
    await git.output("update-ref", ref, work, "")
    return ref
