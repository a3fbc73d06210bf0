"""An attempt's commits reach its branch only when the others have stopped. The chosen one's is the goal's."""

from contextlib import suppress
from pathlib import Path

from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal.signals import Renamed
from goalgate.engine.goal_runner.branch import publish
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
                await _publish_work(entries, entry)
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


async def _publish_work(entries: Entries, entry: Entry) -> None:
    session = await entries.session_of(entry)
    if not (session and (goal := session.goal.state) and entry.top.is_dir()):
        return
    git = UsersGit.of(entry.top, {})
    for commit in filter(None, [goal.metric.commit if goal.metric else None, goal.commit]):
        tip = await git.resolve(f"refs/heads/{entry.branch}")
        # Whatever has been committed there since stays.
        if (tip is None or await git.descends(commit, tip)) and (
            tip != commit or await _has_first_index(git, entry)
        ):
            await publish(git, goal, commit)


async def _has_first_index(git: UsersGit, entry: Entry) -> bool:
    """A kill may have come between the branch's move and that of the index."""
    return not (await git.attempt("diff-index", "--cached", "--quiet", entry.start or "HEAD")).returncode
