"""Commit what a goal's worktree holds now, whether or not it was judged."""

from contextlib import suppress

from goalgate.engine.checkouts.commits import files_differing, is_within, tree_with_files
from goalgate.engine.checkouts.isolation import Isolation
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.home import Home
from goalgate.engine.goal_runner.branch import gate_outputs
from goalgate.engine.queue.listing import Listed
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused


async def commit_present_work(one: Listed, git: UsersGit, home: Home, with_outputs: bool) -> str | None:
    """No ref moves. Return None if it has no branch yet."""
    entry = one.entry
    assert entry is not None
    tip = await git.resolve(f"refs/heads/{entry.branch}") if entry.start else None
    if not (entry.has_worktree and entry.start and entry.top.is_dir()):
        return tip
    own, made = git.within(entry.top), tuple[str, ...]()
    with suppress(Refused):
        made = isolation.made if (isolation := Isolation.around(entry.top, home)) else ()
    head = await own.line("rev-parse", "HEAD")
    paths = await files_differing(own, head) | await own.changed_paths(entry.start, head)
    paths -= await gate_outputs(one.attempt, own) if one.attempt and not with_outputs else set()
    left_out = [*made, *await own.submodules(entry.start)]
    tree = await tree_with_files(own, entry.start, (path for path in paths if not is_within(path, left_out)))
    parents = [tip or head, head]
    staged = (await own.attempt("write-tree")).stdout.decode().strip()
    if with_outputs and staged not in ("", tree, await own.resolve(f"{head}^{{tree}}")):
        parents.append(await own.commit(staged, [head], "What was staged\n"))
    if len(set(parents)) == 1 and tree == await own.resolve(f"{head}^{{tree}}"):
        return head
    message = (
        f"{headline(entry.goal.text, 72)}\n\nThese files were not judged done.\n\nGoalgate-Goal: "
        f"{entry.name}\n"
    )
    return await own.commit(tree, parents, message)
