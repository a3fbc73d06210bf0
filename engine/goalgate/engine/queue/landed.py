"""Ask git where a goal's landing is now. The user may have undone it, or rewritten it."""

import re

from goalgate.engine.checkouts.goal_names import BRANCH_PREFIX
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.queue.entry import Entry


async def has_landed_on(git: UsersGit, ref: str, entry: Entry) -> bool:
    """A rebase changes the commit, and keeps the goal's name in its message."""
    if not entry.landing:
        return False
    if await git.descends(ref, entry.landing.commit):
        return True
    messages = await git.attempt("log", "--format=%B", f"{entry.base}..{ref}", "--")
    trailer = rf"(?m)^Goalgate-Goal: {re.escape(entry.name)}$"
    return bool(re.search(trailer, messages.stdout.decode(errors="replace")))


async def is_on_a_branch(git: UsersGit, entry: Entry) -> bool:
    """Say whether one of the user's own branches holds the landing."""
    assert entry.landing is not None
    asked = ("for-each-ref", "--format=%(refname)", "--contains", entry.landing.commit)
    holders = (await git.attempt(*asked, "refs/heads", "refs/remotes")).stdout.splitlines()
    own = f"refs/heads/{BRANCH_PREFIX}".encode()
    return any(not ref.startswith(own) for ref in holders) or await has_landed_on(
        git, entry.landing.branch, entry
    )


async def is_undone(git: UsersGit, entry: Entry) -> bool:
    """A branch that is gone may have been squashed into another, so that does not count."""
    assert entry.landing is not None
    branch = entry.landing.branch
    if branch == "HEAD" or await git.descends(branch, entry.landing.commit) or not await git.resolve(branch):
        return False
    return not await is_on_a_branch(git, entry)
