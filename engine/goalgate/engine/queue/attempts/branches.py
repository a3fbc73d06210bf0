"""An attempt's commits reach its branch only when the others have stopped. The chosen one's is the goal's."""

from contextlib import suppress
from pathlib import Path

from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal.signals import Renamed
from goalgate.engine.goal_runner.branch import GOING_BACK, publish
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.util.errors import GitFailed
from goalgate.protocol.errors import Refused


async def settle_branches(entries: Entries, project: Path) -> None:
    """Finish what a kill has interrupted."""
    groups = (group for entry in entries.of(project) if (group := entries.group(entry)))
    for group in {group.id: group for group in groups if group.branches_are_due}.values():
        with suppress(Refused):  # the attempts keep their own branches, and land all the same
            await bring_in_line(entries, group)


async def bring_in_line(entries: Entries, group: AttemptGroup) -> None:
    """Each step can be repeated. The branch's name is freed before another attempt takes it."""
    async with entries.adding:
        members = [entry for entry in entries.members(group) if entry.has_worktree and not entry.dropped]
        try:
            for entry in sorted(members, key=lambda entry: entry.id == group.chosen):
                await _name_branch(entries, entry, is_chosen=entry.id == group.chosen)
                await publish_work(entries, entry)
        except GitFailed as error:
            raise Refused(f"The branches of {group.name} could not be brought up to date: {error}") from None
        group.branches_are_due = False
        entries.shared.groups.save(group)


async def _name_branch(entries: Entries, entry: Entry, is_chosen: bool) -> None:
    assert entry.member is not None
    git, wanted = UsersGit.of(entry.source, {}), entry.model_copy(deep=True)
    assert wanted.member is not None
    wanted.member.has_goals_branch = is_chosen
    if wanted.branch != entry.branch and await git.resolve(f"refs/heads/{entry.branch}"):
        await git.output("branch", "--move", "--", entry.branch, wanted.branch)
    entry.member.has_goals_branch = is_chosen
    if session := await entries.session_of(entry):
        session.goal.apply(Renamed(entry.branch))
    await entries.store(entry)


async def publish_work(entries: Entries, entry: Entry) -> None:
    """Put its last commit on its branch. Whatever else has been committed there stays in the history."""
    session = await entries.session_of(entry)
    goal = session.goal.state if session else None
    commit = goal and (
        (None if goal.unfinished else goal.commit) or (goal.metric and goal.metric.commit) or goal.commit
    )
    if not (goal and isinstance(commit, str)):
        return
    git, ref = (
        UsersGit.of(entry.top if entry.top.is_dir() else entry.source, {}),
        f"refs/heads/{entry.branch}",
    )
    if (tip := await git.resolve(ref)) and await git.descends(tip, commit):
        if tip != commit or not entry.top.is_dir() or not await _has_first_index(git, entry):
            return
    elif tip and not await git.descends(commit, tip):
        commit = await git.commit(f"{commit}^{{tree}}", [tip, commit], GOING_BACK)
    await (publish(git, goal, commit) if entry.top.is_dir() else git.output("update-ref", ref, commit))


async def _has_first_index(git: UsersGit, entry: Entry) -> bool:
    """A kill may have come between the branch's move and that of the index."""
    return not (await git.attempt("diff-index", "--cached", "--quiet", entry.start or "HEAD")).returncode
