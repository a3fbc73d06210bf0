"""Put a goal's change on top of a newer commit, in a folder that is not the user's."""

from dataclasses import dataclass

from goalgate.engine.checkouts.commits import tree_with_entries, uncommitted
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.util.errors import GitFailed


@dataclass
class Change:
    base: str  # the user's commit, or that of the goal which this one follows
    start: str  # `base`, or a commit of the user's uncommitted changes on top of it
    end: str


async def still_included(git: UsersGit, tip: str, change: Change) -> set[str]:
    """List the files that the goal took along, and that the user has neither committed nor thrown away.

    `git` is in the user's own folder.
    """
    if not (taken := await git.changed_paths(change.base, change.start)):
        return set()
    return (taken - await git.changed_paths(change.base, tip)) & await uncommitted(git)


async def with_included(git: UsersGit, tip: str, change: Change) -> str:
    """Return a commit of those files on top of `tip`, as the goal took them."""
    if not (paths := await still_included(git, tip, change)):
        return tip
    if tip == change.base and paths == await git.changed_paths(change.base, change.start):
        return change.start
    tree = await tree_with_entries(git, tip, change.start, paths)
    return await git.commit(tree, [tip], await message_of(git, change.start))


async def apply_change(git: UsersGit, start: str, end: str) -> list[str]:
    """Apply it to the files and the index. Return the files in conflict, which get markers."""
    whole = await git.commit(f"{end}^{{tree}}", [start], "The goal's change")
    picked = await git.attempt("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", whole)
    conflicts = sorted(await git.paths("diff", "--name-only", "--diff-filter=U"))
    if picked.returncode and not conflicts:
        raise GitFailed(picked.stderr.decode(errors="replace").strip())
    return conflicts


async def commit_applied(git: UsersGit, tip: str, end: str) -> str:
    """Commit what `apply_change` left, under the goal's own message, unless it adds nothing."""
    tree = await git.line("write-tree")
    if tree == await git.resolve(f"{tip}^{{tree}}"):
        return tip
    if (tip, tree) == (await git.resolve(f"{end}^"), await git.resolve(f"{end}^{{tree}}")):
        return end
    return await git.commit(tree, [tip], await message_of(git, end))


async def message_of(git: UsersGit, commit: str) -> str:
    return (await git.output("cat-file", "commit", commit)).partition(b"\n\n")[2].decode(errors="replace")
