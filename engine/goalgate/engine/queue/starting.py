"""Take an entry from the queue to a goal that awaits its first step. Each stage is done only once."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import anyio

from goalgate.engine.checkouts.preparation import prepare, run_setup
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.settings import load_settings
from goalgate.engine.goal.prompts import remarks
from goalgate.engine.judge.judge import require_fit
from goalgate.engine.models.endpoints import find_endpoint
from goalgate.engine.queue.attempts.sharing import join_group
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.sessions.readiness import require_ready
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.clients import Client
from goalgate.engine.state.goals import OnBranch
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.progress import Progress
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Mode

_IN_A_WORKTREE = (
    "You work in a git worktree of your own. Your changes are committed for you, so do "
    "not commit, stash or switch branches. Ignored files and installed packages are not committed, so "
    "declare "
    "each new dependency. If you need a port, use $GOALGATE_PORT."
)


def environment_for(entry: Entry, environment: Mapping[str, str]) -> dict[str, str]:
    """The models of whoever runs it win, so that a wrong one can be corrected. A sandbox stays."""
    kept = {
        name: value
        for name, value in entry.variables.items()
        if "SANDBOX" in name or not environment.get(name)
    }
    return {**environment, **kept}


async def start_goal(
    entries: Entries, entry: Entry, client: Client, mode: Mode | None, say: Callable[[str], None]
) -> Session:
    shared = entries.shared
    client = replace(client, environment=environment_for(entry, client.environment))
    settings = load_settings(shared.home.config_file, client.environment)
    find_endpoint("worker", settings, client.environment)
    if not entry.source.is_dir():
        raise Refused(f"{entry.source} is gone. Put it back, or drop the goal.")
    if not (entry.has_own_setup or entry.is_set_up):
        with suppress(Refused):  # it may have been trusted for one run
            entry.setup = (
                shared.checkouts.at(entry.source / entry.subfolder).trusted_project_file().setup or ""
            )
    progress = Progress(
        entry.source / entry.subfolder, f"Worktree for {entry.name}", (scope := anyio.CancelScope()).cancel
    )
    with scope, shared.progress.show(progress) as report:
        if not entry.has_worktree:
            await _make_worktree(entries, entry, client.environment)
            say(f"It works on the branch {entry.branch}, in {entry.folder}")
        if entry.setup and not entry.is_set_up:
            say(f"Setting up: {headline(entry.setup)}")
            report(entry.setup)
            checkout = shared.checkouts.at(entry.folder)
            await run_setup(entry.setup, await checkout.shell_without_goal(client.environment))
            checkout.end_setup()
            entry.is_set_up = True
            await entries.store(entry)
    if scope.cancelled_caught:
        raise Refused("Its set-up was cancelled from an editor.")
    session = await entries.sessions.create(entry.folder, client, mode or entry.mode)
    try:
        _begin(session, entry, entries.group(entry))
    except Refused:
        entries.sessions.erase(session, thoroughly=False)
        raise
    entry.session_id, entry.problem, entry.prepared = session.id, "", None
    entries.save(entry)
    return session


async def start_at_once(
    entries: Entries, entry: Entry, client: Client, say: Callable[[str], None]
) -> Session:
    """The client joins the goal's session. If the goal cannot begin, nothing of it is left."""
    try:
        with entries.claiming(entry, "starting"):
            session = await start_goal(entries, entry, client, None, say)
    except BaseException:
        with anyio.CancelScope(shield=True):
            await discard(entries, entry, client.environment)
        raise
    session.join(client)
    session.note_driver(client)
    return session


async def discard(entries: Entries, entry: Entry, environment: Mapping[str, str]) -> None:
    """Only for an entry in whose worktree nobody has worked."""
    for one in entries.members(group) if (group := entries.group(entry)) else [entry]:
        await remove_worktree(entries, one, UsersGit.of(one.source, environment))
        entries.erase(one)


async def remove_worktree(entries: Entries, entry: Entry, git: UsersGit) -> None:
    """Remove its folder and its branch. Whatever is in them is lost."""
    entries.shared.checkouts.at(entry.folder)  # so that its snapshots go too
    await entries.shared.worktrees.remove(entry.top)
    if entry.start:
        with suppress(GitFailed):
            await git.output(
                "worktree", "remove", "--force", str(entry.top)
            )  # if the user deleted the folder
        await git.attempt("update-ref", "-d", entry.start_ref)
        await git.attempt("branch", "--delete", "--force", "--", entry.branch)


async def _make_worktree(entries: Entries, entry: Entry, environment: Mapping[str, str]) -> None:
    git, worktrees = UsersGit.of(entry.source, environment), entries.shared.worktrees
    ref = f"refs/heads/{entry.branch}"
    await worktrees.remove(entry.top)  # what an interrupted try has left
    if (tip := await git.resolve(ref)) not in (None, entry.start):
        raise Refused(f"The branch {entry.branch} has been made meanwhile. Rename it, or drop the goal.")
    if not entry.start:
        base, parent, group = await _base(entries, entry, git), entries.parent(entry), entries.group(entry)
        for one in entries.members(group) if group else [entry]:  # all attempts start from one commit
            one.base = one.start = base
            one.after = parent.id if parent else None
            entries.save(one)
        await entries.shared.store.writer.commit()
    assert entry.start is not None
    await git.output("update-ref", "-m", "goalgate: start", ref, entry.start, tip or "")
    try:
        await worktrees.add(git, entry.top, entry.start, entry.branch)
        if not entry.folder.is_dir():
            raise Refused(f"The commit that it starts from has no folder {entry.subfolder}. Drop the goal.")
        await prepare(git, entry.top, entries.shared.home, environment, entry.setup)
    except BaseException:
        await worktrees.remove(entry.top)
        raise
    entry.has_worktree = True
    await entries.store(entry)


async def _base(entries: Entries, entry: Entry, git: UsersGit) -> str:
    parent = entries.parent(entry)
    if parent and parent.landing and parent.is_landed:
        return await git.resolve(parent.landing.branch) or parent.landing.commit
    if (
        parent
        and (session := await entries.session_of(parent))
        and session.goal.state
        and session.goal.state.commit
    ):
        return session.goal.state.commit
    if parent:
        raise Refused(f"It follows {parent.goal_name}, which is not done. Finish that goal first.")
    if not (tip := await git.resolve(entry.from_ref)):
        raise Refused(f"It was added on {entry.from_ref}, which is gone. Put that back, or drop the goal.")
    return tip


def _begin(session: Session, entry: Entry, group: AttemptGroup | None) -> None:
    assert entry.start is not None
    record, goal = session.record, entry.goal.model_copy(deep=True)
    goal.proof.setup = entry.setup
    attempt = goal.new_attempt(session.id, entry.folder)
    attempt.on_branch = OnBranch(start=entry.start, earlier_work=entry.earlier_work)
    attempt.state.usage = entry.earlier_usage
    attempt.state.branch, attempt.state.worktree = entry.branch, str(entry.top)
    record.title, record.notify, record.choices.effort = headline(goal.text), entry.notify, entry.effort
    if entry.model:  # the judge stays the usual one, so that all attempts meet the same
        record.choices.judge_model, record.choices.model = session.settings.read().model.strip(), entry.model
    if group:
        join_group(attempt.state, group, entry.prepared, session.checkout.snapshots.blobs)
        record.title = headline(f"{entry.name}: {goal.text}")
    require_ready(session, attempt.state)
    entry.worker = session.models.endpoint("worker").name
    require_fit(attempt.state, session.models.endpoint("judge"))
    goal.attempts = (attempt,)
    for note in filter(None, [_IN_A_WORKTREE, entry.note, remarks(attempt.state)]):
        session.worker.tell(note)
    session.goal.begin(goal)
    session.shared.store.add_text(session.id, goal.text)
