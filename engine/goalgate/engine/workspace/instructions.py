"""Find and read a project's instructions for agents: AGENTS.md, or CLAUDE.md in a folder without one."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.repository import LIBRARY_FOLDERS

FILE_NAMES = ("AGENTS.md", "CLAUDE.md")
_MOST_CHARACTERS_READ = 1_000_000


@dataclass(frozen=True)
class Instructions:
    path: str  # relative to the workspace, so one above it starts with ../
    text: str

    @property
    def is_readable(self) -> bool:
        """A file in UTF-16 is full of NULs, and a model could read nothing of it."""
        return "\0" not in self.text

    @property
    def is_nested(self) -> bool:
        return "/" in self.path and not self.path.startswith("../")

    def is_above(self, path: str) -> bool:
        return path.startswith(f"{os.path.dirname(self.path)}/")


def is_instructions_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() in map(str.lower, FILE_NAMES)


def from_root_down(root: Path, workspace: Path) -> list[Instructions]:
    """Return those of each folder from the repository's root down to the workspace."""
    folders = [folder for folder in (*reversed(workspace.parents), workspace) if folder.is_relative_to(root)]
    return list(_of_folders(folders, root, workspace))


def nested_above(paths: Iterable[Path], workspace: Path) -> list[Instructions]:
    """Return those of the workspace's subfolders that hold these paths, outermost first."""
    folders = {
        folder
        for path in paths
        for folder in (path, *path.parents)
        if workspace in folder.parents
        # An installed library's instructions are not the user's.
        and set(folder.relative_to(workspace).parts).isdisjoint(LIBRARY_FOLDERS)
    }
    return list(_of_folders(sorted(folders), workspace, workspace))


def _of_folders(folders: Iterable[Path], root: Path, workspace: Path) -> Iterator[Instructions]:
    for folder in filter(os.path.isdir, folders):
        candidates = (file for name in FILE_NAMES for file in _in_any_case(folder, name))
        for file in (file for file in candidates if _may_be_sent(file, root, workspace)):
            with file.open(encoding="utf-8-sig", errors="replace") as opened:
                text = opened.read(_MOST_CHARACTERS_READ).strip()
            if text:
                yield Instructions(well_formed(os.path.relpath(file, workspace)), text)
                break


def _in_any_case(folder: Path, name: str) -> Iterator[Path]:
    yield folder / name
    yield from sorted(folder.glob("".join(f"[{letter.upper()}{letter.lower()}]" for letter in name)))


def _may_be_sent(file: Path, root: Path, workspace: Path) -> bool:
    """A link to a file elsewhere would send that file to the model with nobody asked."""
    real = Path(os.path.realpath(file))
    is_the_projects = real.is_relative_to(workspace) or (real.is_relative_to(root) and real.suffix == ".md")
    return is_the_projects and os.path.isfile(real) and os.access(real, os.R_OK)
