"""Before a worktree is removed, keep what no commit can hold: ignored files, and nested repositories."""

import filecmp
import os
import re
import shutil
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.commits import uncommitted
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.protect.names import CACHE_FOLDERS, is_trace

_BUILT = re.compile(
    r"node_modules|target|htmlcov|coverage|.*\.(egg-info|pyc|o|so|class)|\.(tox|nox|gradle|next|turbo|cache)"
)


async def own_ignored_files(git: UsersGit, source: Path) -> set[str]:
    """List those that the user's folder lacks, but for what a build or an install makes again."""
    ignored = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored -= {f"{folder}/" for path in ignored for folder in Path(path).parents}
    paths = {path.rstrip("/") for path in ignored if not _is_made_again(git.cwd, path)}
    return {path for path in paths if not await run_sync(_is_same, git.cwd / path, source / path)}


async def keep_leftovers(git: UsersGit, source: Path, start: str, aside: Path) -> list[str]:
    """Move them `aside`, and return their paths."""
    nested = {path for path in await uncommitted(git) if path.endswith("/")}
    for path, commit in (await git.submodules(start)).items():
        inner = git.within(git.cwd / path)
        if (inner.cwd / ".git").exists() and (
            await inner.resolve("HEAD") != commit or await uncommitted(inner)
        ):
            nested.add(path)
    kept = sorted(await own_ignored_files(git, source) | {path.rstrip("/") for path in nested})
    for path in kept:
        (aside / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        await run_sync(shutil.move, git.cwd / path, aside / path)
    return kept


def _is_made_again(top: Path, path: str) -> bool:
    return any(
        _BUILT.fullmatch(part.name)
        or part.name in CACHE_FOLDERS
        or is_trace(part.name)
        or any(os.path.exists(top / part / sign) for sign in ("pyvenv.cfg", "CACHEDIR.TAG"))
        for part in [Path(path), *Path(path).parents[:-1]]
    )


def _is_same(own: Path, users: Path) -> bool:
    if own.is_dir() and not own.is_symlink():
        return all(_is_same(inner, users / inner.name) for inner in own.iterdir())
    return own.is_file() and users.is_file() and filecmp.cmp(own, users, shallow=False)
