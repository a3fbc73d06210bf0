"""Make trees in the user's repository, with an index of our own. Theirs is never touched."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from goalgate.engine.checkouts.users_git import UsersGit


@asynccontextmanager
async def _own_index(git: UsersGit, start: str) -> AsyncIterator[UsersGit]:
    with tempfile.TemporaryDirectory(prefix="goalgate-index-") as folder:
        own = git.within(git.cwd, GIT_INDEX_FILE=f"{folder}/index")
        await own.output("-c", "core.splitIndex=false", "read-tree", start)
        yield own


async def tree_with_files(git: UsersGit, start: str, paths: Iterable[str]) -> str:
    """Return the tree of `start`, with these files as they are on the disk. git's filters apply."""
    paths = set(paths)
    present = {path for path in paths if _is_file(git.cwd / path)}
    async with _own_index(git, start) as own:
        await own.update_index("--force-remove", "--stdin", lines=paths - present)
        await own.update_index("--add", "--replace", "--stdin", lines=present)
        return await own.line("write-tree")


async def tree_with_entries(git: UsersGit, start: str, source: str, paths: Iterable[str]) -> str:
    """Return the tree of `start`, with these files as `source` has them."""
    entries, paths = await git.entries(source), set(paths)
    async with _own_index(git, start) as own:
        await own.update_index("--force-remove", "--stdin", lines=paths - entries.keys())
        await own.update_index("--index-info", lines=(f"{entries[p]}\t{p}" for p in paths & entries.keys()))
        return await own.line("write-tree")


async def uncommitted(git: UsersGit) -> set[str]:
    """List what differs from HEAD in the index or on the disk. A nested repository ends with a slash."""
    options = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=none")
    return {line[3:] for line in await git.paths("status", *options)}


async def files_differing(git: UsersGit, commit: str) -> set[str]:
    """List the unignored files that differ from the commit, whatever git has been told to overlook."""
    async with _own_index(git, commit) as own:
        await own.attempt("update-index", "-q", "--refresh")
        edited = await own.paths("diff-files", "--name-only", "--ignore-submodules")
        new = await own.paths("ls-files", "--others", "--exclude-standard")
    # A file that was added in spite of the ignore rules is in the real index only.
    staged = await git.paths("diff-index", "--cached", "--name-only", "--ignore-submodules", commit)
    return {path for path in edited | new | staged if not path.endswith("/")}


def is_within(path: str, others: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{other.rstrip('/')}/") for other in others)


def _is_file(path: Path) -> bool:
    return (path.is_file() or path.is_symlink()) and os.path.realpath(path.parent) == str(path.parent)
