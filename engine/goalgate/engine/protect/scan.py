"""Read the protected files from the disk. Git is not asked, so nothing that it ignores can hide."""

import hashlib
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.protect.names import CACHE_FOLDERS, ENVIRONMENT_FOLDERS, is_trace
from goalgate.engine.protect.rules import Rules
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.engine.workspace.stamps import SETTLED_NS, Stamp, stamp_of

UNREADABLE = "unreadable"

Entry = tuple[int, str]  # the mode, and the digest of the content or of the link's target


@dataclass
class Scan:
    files: dict[str, Entry] = field(default_factory=dict)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    caches: set[str] = field(default_factory=set)
    # Digests of what links lead to, outside the workspace.
    beyond: dict[str, str] = field(default_factory=dict)
    # Folders whose last change was not to their entries.
    moved_at: dict[str, int] = field(default_factory=dict)


@dataclass
class _Listing:
    """What the rules pick out of one folder."""

    files: list[str] = field(default_factory=list)
    folders: list[tuple[str, bool]] = field(default_factory=list)  # each with whether it is covered
    caches: list[str] = field(default_factory=list)
    has_links: bool = False  # whose targets may change with no trace in this folder


class Scanner:
    def __init__(
        self, workspace: Path, own_folder: Path, skipped: Callable[[], tuple[str, ...]] = tuple
    ) -> None:
        self._skipped = skipped
        self._workspace = workspace
        self._own_folder = str(own_folder)
        self._settled: dict[str, tuple[Stamp, Entry]] = {}  # of files that cannot change unseen
        self._listings: dict[tuple[tuple[str, ...], str, Stamp], _Listing] = {}

    def scan(self, rules: Rules) -> Scan:
        found, root = Scan(), f"{self._workspace}/"
        settled, stamps, lstat = time.time_ns() - SETTLED_NS, found.stamps, os.lstat
        known = self._settled
        for path in self._walk(rules, found, settled):
            try:
                status = lstat(root + path)
            except OSError:
                continue
            stamps[path] = stamp = stamp_of(status)
            if (earlier := known.get(path)) and earlier[0] == stamp:
                found.files[path] = earlier[1]
                continue
            mode, digest = status.st_mode, _digest(root + path, status.st_mode)
            if stat.S_ISLNK(mode):
                mode = stat.S_IFLNK
                if self._workspace not in (real := Path(os.path.realpath(root + path))).parents:
                    found.beyond[path] = _digest(str(real), stat.S_IFREG) if real.is_file() else UNREADABLE
            elif status.st_ctime_ns < settled:
                known[path] = stamp, (mode, digest)
            found.files[path] = mode, digest
        if len(known) > len(stamps):
            self._settled = {path: known[path] for path in known.keys() & stamps.keys()}
        self._note_moves(found)
        return found

    def _note_moves(self, found: Scan) -> None:
        folders = {path.rpartition("/")[0] for path in found.files}
        for folder in {str(part) for last in folders for part in [Path(last), *Path(last).parents][:-1]}:
            with suppress(OSError):
                if (status := os.lstat(self._workspace / folder)).st_ctime_ns != status.st_mtime_ns:
                    found.moved_at[folder] = status.st_ctime_ns

    def _walk(self, rules: Rules, found: Scan, settled: int) -> list[str]:
        """A folder is listed again only if its own stamp has changed."""
        files, folders, listings = [], [("", False)], {}
        while folders:
            prefix, is_covered = folders.pop()
            try:
                status = os.stat(f"{self._workspace}/{prefix}")
                key = (rules.globs, prefix, stamp_of(status))
                listing = self._listings.get(key) or self._list(prefix, is_covered, rules)
            except OSError:
                if is_covered:
                    found.files[prefix.rstrip("/")] = (stat.S_IFDIR, UNREADABLE)
                continue
            if status.st_ctime_ns < settled and not listing.has_links:
                listings[key] = listing
            files += listing.files
            folders += listing.folders
            found.caches.update(listing.caches)
        self._listings = listings
        return files

    def _list(self, prefix: str, is_covered: bool, rules: Rules) -> _Listing:
        listing, skipped = _Listing(), self._skipped()
        for entry in list(os.scandir(f"{self._workspace}/{prefix}")):
            path = prefix + entry.name
            if path.startswith(skipped):
                continue
            listing.has_links |= entry.is_symlink()
            if entry.name in CACHE_FOLDERS:
                listing.caches += [path] * is_covered
            elif entry.is_dir(follow_symlinks=False):
                if self._enters(entry, path, is_covered, rules):
                    listing.folders.append((f"{path}/", is_covered or rules.names(path, True)))
            elif (is_covered or rules.names(path, entry.is_symlink())) and not _is_passed_over(entry):
                listing.files.append(path)  # a link may stand for a folder, so it matches as one
        if any(path.endswith(".py") for path in listing.files):
            listing.caches.append(f"{prefix}__pycache__")
        return listing

    def _enters(self, entry: os.DirEntry[str], path: str, is_covered: bool, rules: Rules) -> bool:
        if (_is_passed_over(entry) and entry.name.startswith(".")) or entry.path == self._own_folder:
            return False
        if is_covered:
            return not path.endswith(("node_modules/.cache", "node_modules/.vite"))
        if not rules.may_reach(path):
            return False
        # Installed packages have tests of their own, which `tests/` does not mean and no runner collects.
        owner = os.path.dirname(path) if entry.name in ENVIRONMENT_FOLDERS else ""
        if owner and os.path.lexists(f"{self._workspace}/{owner}/pyvenv.cfg"):
            return rules.mentions(os.path.basename(owner)) or rules.names(path, True)
        return entry.name != "node_modules" or rules.mentions(entry.name) or rules.names(path, True)


def _is_passed_over(entry: os.DirEntry[str]) -> bool:
    return entry.name == ".git" or (is_trace(entry.name) and not (entry.is_symlink() and entry.is_dir()))


def _digest(path: str, mode: int) -> str:
    try:
        if stat.S_ISLNK(mode):
            return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
        return digest_of(path) if stat.S_ISREG(mode) else UNREADABLE
    except OSError:
        return UNREADABLE
