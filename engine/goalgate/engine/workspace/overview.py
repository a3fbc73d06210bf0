"""What the worker is told of its workspace at the start: the branch and a short map of the files."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.repository import LIBRARY_FOLDERS, repository_root

_MAP_CHARACTERS = 1200
_DEEPEST = 4
_MOST_FOLDERS_A_LEVEL = 40
_MOST_ENTRIES_AT_THE_TOP = 500
_MOST_ENTRIES_BELOW = 25
_LEFT_OUT = (*LIBRARY_FOLDERS, "__pycache__")


@dataclass
class Overview:
    root: Path | None  # None outside git
    branch: str  # empty if HEAD is detached
    paths: list[str]  # a folder whose files are not listed ends in a slash
    is_cut: bool  # true if even the top level did not fit


async def take_overview(workspace: Path) -> Overview:
    """The time does not depend on the repository's size, because only a few folders are opened."""
    root = await repository_root(workspace)
    git = Git.at(workspace) if root else None
    branch, (paths, is_cut) = await together(_branch(git), _map(workspace, git))
    return Overview(root, branch, paths, is_cut)


async def _branch(git: Git | None) -> str:
    if git:
        with suppress(GitFailed):
            return (await git.output("branch", "--show-current")).decode(errors="replace").strip()
    return ""


async def _map(workspace: Path, git: Git | None) -> tuple[list[str], bool]:
    """List the top level, and then open folders level by level for as long as their entries fit."""
    [top] = await _listings(workspace, [""], _MOST_ENTRIES_AT_THE_TOP, git)
    paths: list[str] = []
    for path in sorted(top, key=lambda path: (not path.endswith("/"), path)):
        if _size([*paths, path]) > _MAP_CHARACTERS:
            return paths, True
        paths.append(path)
    level = paths[:]
    for _ in range(_DEEPEST - 1):
        folders = [path for path in level if path.endswith("/")][:_MOST_FOLDERS_A_LEVEL]
        listings, level = await _listings(workspace, folders, 4 * _MOST_ENTRIES_BELOW, git), []
        for folder, entries in zip(folders, listings, strict=True):
            if 0 < len(entries) <= _MOST_ENTRIES_BELOW and _size([*paths, *entries]) <= _MAP_CHARACTERS:
                paths.remove(folder)
                paths += entries
                level += entries
    return sorted(paths), False


async def _listings(workspace: Path, folders: list[str], most: int, git: Git | None) -> list[list[str]]:
    listings = await run_sync(lambda: [_entries(workspace, folder, most) for folder in folders])
    ignored: set[str] = set()
    if git:
        # git searches its whole index for each path, so only those that a rule names are looked up there.
        asked = {f"./{path.rstrip('/')}" for entries in listings for path in entries}
        with suppress(GitFailed):
            ignored = await git.ignored_among(await git.ignored_among(asked, "--no-index"))
    return [[path for path in entries if f"./{path.rstrip('/')}" not in ignored] for entries in listings]


def _entries(workspace: Path, folder: str, most: int) -> list[str]:
    """A submodule is not opened, and neither is a subfolder with more than `most` entries."""
    try:
        with os.scandir(workspace / folder) as scan:
            entries = list(islice(scan, most + 1))
    except OSError:
        return []
    if folder and (len(entries) > most or any(entry.name == ".git" for entry in entries)):
        return []
    return sorted(
        folder + entry.name + "/" * entry.is_dir(follow_symlinks=False)
        for entry in entries
        if entry.name.isprintable() and not entry.name.startswith(".") and entry.name not in _LEFT_OUT
    )


def _size(paths: list[str]) -> int:
    return sum(len(path.encode()) + 2 for path in paths)
