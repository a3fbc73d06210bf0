"""Move the user's branch and files to a newer commit, and leave their uncommitted work as it is."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import anyio

from goalgate.engine.checkouts.commits import tree_with_entries, tree_with_files, uncommitted
from goalgate.engine.checkouts.merging import Change
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.process.programs import run_program
from goalgate.engine.util.errors import GitFailed


async def work_in_the_way(
    git: UsersGit, tip: str, new: str, changes: Sequence[Change]
) -> tuple[list[str], dict[str, str]]:
    """Return the user's files that the move would touch, and apart those that are as a goal took them."""
    touched, dirty = await git.changed_paths(tip, new), await uncommitted(git)
    added = await git.paths("diff-tree", "-r", "--name-only", "--diff-filter=A", tip, new)
    in_the_way = touched & dirty
    for path in added:  # git would write over an ignored file
        there = next((p for p in [Path(path), *Path(path).parents[:-1]] if _blocks(git.cwd, p, path)), None)
        if there and (str(there) == path or str(there) not in touched):
            in_the_way.add(str(there))
    in_the_way -= {path for path in in_the_way if await _is_emptied(git, path, touched - added, dirty)}
    taken: dict[str, str] = {}
    for change in (change for change in changes if change.start != change.base):
        paths = in_the_way & await git.changed_paths(change.base, change.start)
        edited = await git.changed_paths(change.start, await tree_with_files(git, change.start, paths))
        staged = await git.paths("diff-index", "--cached", "--name-only", tip)
        staged &= await git.paths("diff-index", "--cached", "--name-only", change.start)
        taken |= dict.fromkeys(paths - edited - staged, change.start)
    return sorted(in_the_way - taken.keys()), taken


async def fast_forward(git: UsersGit, tip: str, new: str, taken: dict[str, str], why: str) -> None:
    """Raises GitFailed, with the files and the branch as they were."""
    present = tip
    for start in set(taken.values()):
        present = await tree_with_entries(git, present, start, (p for p in taken if taken[p] == start))

    def run(*arguments: str) -> str:
        return shlex.join(git.command(*arguments))

    files = ("read-tree", "-m", "-u", "--no-recurse-submodules")
    # One shell takes all the steps, so that they are finished even if the server is killed.
    script = f"""
        exec 2>&1; trap '' PIPE TERM HUP INT
        {run("update-index", "-z", "--add", "--remove", "--stdin")} || exit
        {run("update-index", "-q", "--ignore-submodules", "--refresh")} > /dev/null
        {run(*files, present, new)} || exit
        {run("update-ref", "-m", why, "HEAD", new, tip)} || {{ {run(*files, new, present)}; exit 1; }}
    """
    with anyio.CancelScope(shield=True):
        names = b"".join(os.fsencode(path) + b"\0" for path in taken)
        ran = await run_program(["/bin/sh", "-c", script], git.cwd, git.environment, names)
    if ran.returncode:
        raise GitFailed(ran.stdout.decode(errors="replace").strip())


def _blocks(top: Path, place: Path, new_file: str) -> bool:
    is_folder = (top / place).is_dir() and not (top / place).is_symlink()
    return os.path.lexists(top / place) and (str(place) == new_file or not is_folder)


async def _is_emptied(git: UsersGit, path: str, going: set[str], dirty: set[str]) -> bool:
    """Say whether this is a folder that a file takes the place of, with nothing of the user's in it."""
    if not (git.cwd / path).is_dir() or (git.cwd / path).is_symlink():
        return False
    return await git.paths("ls-files", "--cached", "--others", "--", path) <= going - dirty
