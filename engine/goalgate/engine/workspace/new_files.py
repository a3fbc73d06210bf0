"""Find the files that a large index lacks, without reading the folders that have not changed.

Every folder that git does not ignore is watched, even an empty one. One is read again unless it has the stamp
with which it was last read.
"""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.stamps import SETTLED_NS, Stamp, stamp_of

_MOST_NAMED = 200  # git matches each name against each path, so a whole listing is faster than more


class NewFiles:
    """Folders are named with their last slash, and the workspace by an empty text."""

    def __init__(self, workspace: Path, root: Path, indexed: set[str], skipped: tuple[str, ...]) -> None:
        """No path that starts with one of `skipped` is looked at."""
        self._start = f"{workspace}/"
        self._users_git = Git.at(workspace).with_environment(GIT_CONFIG_PARAMETERS="'core.ignoreCase=false'")
        self._skipped = skipped
        self._rules_above = [
            f"{above}/.gitignore" for above in workspace.parents if above.is_relative_to(root)
        ]
        self.folders = {""}
        self._read: dict[str, Stamp] = {}  # of the folders whose files are all in the index, or ignored
        self._rules: dict[
            str, Stamp | None
        ] = {}  # of the ignore files by then. None is a stamp not yet settled
        self._pending = self._read, self._rules
        self.indexed = indexed
        self._add_folders_of(indexed)

    async def find(self, git: Git, excludes: Sequence[str]) -> set[str]:
        """As `git ls-files --others` would. It gives the same again until `note_stored` is called."""
        settled, files = time.time_ns() - SETTLED_NS, set[str]()
        rules = await run_sync(self._rules_of, self.folders, settled)
        known = self._read if rules == self._rules and all(rules.values()) else {}
        read, waiting = dict[str, Stamp](), set(self.folders)
        while waiting:
            entries = await run_sync(self._read_changed, waiting, known, read, settled)
            files |= {path for path in entries if not path.endswith("/")}
            if waiting := await self._unignored(entries - files):
                self.folders |= waiting
                rules |= await run_sync(self._rules_of, waiting, settled)
        self._pending = read, rules
        if not files:
            return set()
        may_name = len(files) <= _MOST_NAMED and not any(map(self._is_nested, files))
        names = [f":(literal){path}" for path in files if may_name]
        return await git.paths("ls-files", "--others", *excludes, "--", *names)

    def note_stored(self, present: set[str], gone: set[str]) -> None:
        """The index has been brought up to date with all that was found."""
        self._read, self._rules = self._pending
        self.indexed -= gone
        self.indexed |= present
        self._add_folders_of(present)  # an ignored folder may hold a tracked file
        for path in gone:  # it may come back with no trace in its folder, if one above was moved
            self._read.pop(_folder_of(path), None)

    def _add_folders_of(self, paths: set[str]) -> None:
        for folder in set(map(_folder_of, paths)):
            while folder not in self.folders:
                self.folders.add(folder)
                folder = _folder_of(folder[:-1])

    def _rules_of(self, folders: Iterable[str], settled: int) -> dict[str, Stamp | None]:
        files = [*self._rules_above, *(f"{self._start}{folder}.gitignore" for folder in folders)]
        stamps = ((file, _stamp(file)) for file in files if os.access(file, os.F_OK))
        return {file: stamp if stamp and stamp[3] < settled else None for file, stamp in stamps}

    def _read_changed(
        self, folders: Iterable[str], known: dict[str, Stamp], read: dict[str, Stamp], settled: int
    ) -> set[str]:
        """Return the files that the index lacks and the folders that are not watched. Fill in `read`."""
        entries: set[str] = set()
        for folder in folders:
            if not (stamp := _stamp(path := self._start + folder)):
                continue
            with suppress(OSError):
                if known.get(folder) != stamp:
                    if os.path.realpath(path) != path.rstrip("/"):  # git refuses a path beyond a link
                        continue
                    entries |= self._unknown_entries(folder)
                if stamp[3] < settled:
                    read[folder] = stamp
        return entries

    def _unknown_entries(self, folder: str) -> set[str]:
        with os.scandir(self._start + folder) as scan:
            paths = {
                f"{folder}{entry.name}/" if entry.is_dir(follow_symlinks=False) else folder + entry.name
                for entry in scan
                if entry.name != ".git"
            }
        return {path for path in paths - self.indexed - self.folders if not path.startswith(self._skipped)}

    async def _unignored(self, folders: set[str]) -> set[str]:
        """The user's git has the same rules. If it fails, they are all watched, which only costs time."""
        ignored = await self._users_git.ignored_among((f"./{one[:-1]}" for one in folders), "--no-index")
        return folders - {f"{path[2:]}/" for path in ignored}

    def _is_nested(self, path: str) -> bool:
        """git lists nothing for a name in a nested repository."""
        return any(os.path.lexists(f"{self._start}{folder}/.git") for folder in Path(path).parents[:-1])


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(os.lstat(path))
    except OSError:
        return None
