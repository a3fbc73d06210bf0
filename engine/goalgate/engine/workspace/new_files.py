"""Find the files that a large index lacks, without reading the folders that have not changed."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.stamps import SETTLED_NS, Stamp, stamp_of

_MOST_NAMED = 200  # git matches each name against each path, so a whole listing is faster than more


class NewFiles:
    """Folders are named with their last slash, and the workspace by an empty text."""

    def __init__(
        self, workspace: Path, root: Path, indexed: set[str], now: Callable[[], int] = time.time_ns
    ) -> None:
        self._start = f"{workspace}/"
        self._rules_above = [
            f"{above}/.gitignore" for above in workspace.parents if above.is_relative_to(root)
        ]
        self._now = now
        self._folders = {""}  # that hold a file of the index, or once did
        self._others: set[str] = set()  # that hold none, and are not ignored
        self._stamps: dict[str, Stamp] = {}  # of folders and ignore rules, before the last stored listing
        self._pending: tuple[dict[str, Stamp], set[str]] = {}, set()
        self.indexed = indexed
        self._add_folders(indexed)

    async def find(self, git: Git, excludes: Sequence[str]) -> set[str]:
        """As `git ls-files --others` would. It gives the same again until `note_stored` is called."""

        async def listed(among: set[str] | None, *options: str) -> set[str]:
            if among is not None and not among:
                return set()
            may_name = among and len(among) <= _MOST_NAMED and not any(map(self._is_nested, among))
            names = [f":(literal){path}" for path in among or () if may_name]
            return await git.paths("ls-files", "--others", *options, *excludes, "--", *names)

        stamps, entries = await run_sync(self._look)
        found = await listed(entries, "--directory")
        others = {path for path in found if path.endswith("/")}
        others |= {path for path in self._others - self._folders if os.path.lexists(self._start + path)}
        self._pending = stamps, others
        return (found - others) | await listed(others)

    def note_stored(self, present: set[str], gone: set[str]) -> None:
        """The index has been brought up to date with all that was found."""
        self._stamps, self._others = self._pending
        self.indexed -= gone
        self.indexed |= present
        self._add_folders(present)

    def _add_folders(self, paths: Iterable[str]) -> None:
        for folder in {path[: path.rfind("/") + 1] for path in paths}:
            while folder not in self._folders:
                self._folders.add(folder)
                folder = folder[: folder.rfind("/", 0, -1) + 1]

    def _look(self) -> tuple[dict[str, Stamp], set[str] | None]:
        """Return the settled stamps, and the entries of changed folders. None stands for everything."""
        settled, stamps = self._now() - SETTLED_NS, {}
        folders = {self._start + folder: folder for folder in self._folders}
        rules = [*self._rules_above, *(f"{folder}.gitignore" for folder in folders)]
        for path in (*folders, *rules):
            with suppress(OSError):
                stamps[path] = stamp_of(os.lstat(path))
        kept = {path: stamp for path, stamp in stamps.items() if stamp[3] < settled}
        changed = {path for path, _ in stamps.items() ^ self._stamps.items()}
        if not self._stamps or not changed <= folders.keys():
            return kept, None
        entries: set[str] = set()
        for path in changed & stamps.keys():
            with suppress(OSError):
                entries.update(self._unknown_entries(path, folders[path]))
            if len(entries) > _MOST_NAMED:
                return kept, None
        return kept, entries

    def _unknown_entries(self, path: str, folder: str) -> list[str]:
        if os.path.realpath(path) != path.rstrip("/"):  # git refuses a path that lies beyond a link
            return []
        return [
            folder + entry.name
            for entry in list(os.scandir(path))
            if entry.name != ".git" and not self._is_known(folder + entry.name, entry)
        ]

    def _is_known(self, path: str, entry: os.DirEntry[str]) -> bool:
        return f"{path}/" in self._folders if entry.is_dir(follow_symlinks=False) else path in self.indexed

    def _is_nested(self, path: str) -> bool:
        """git lists nothing for a name in a nested repository."""
        folders = [path, *Path(path).parents[:-1]]
        return any(os.path.lexists(f"{self._start}{folder}/.git") for folder in folders)
