"""The protected files as the user left or accepted them, and how the disk differs from that."""

import hashlib
import os
import shutil
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from goalgate.engine.protect.names import is_runner_config, is_source, is_test, may_be_added
from goalgate.engine.protect.rules import Rules
from goalgate.engine.protect.scan import UNREADABLE, Entry, Scan
from goalgate.engine.workspace.blob_store import BlobStore
from goalgate.engine.workspace.files import comparable, place, remove_empty_parents

Change = Literal["changed", "deleted", "added", "rewritten"]
_MOST_LINKS = 40
_EMPTY = hashlib.sha256().hexdigest()


@dataclass
class Baseline:
    files: dict[str, Entry] = field(default_factory=dict)
    link_targets: list[str] = field(default_factory=list)  # protected along with their links
    rewritten: list[str] = field(default_factory=list)  # that the user lets the gates write afresh
    beyond: dict[str, str] = field(default_factory=dict)  # as in a scan
    # The next two hold how files differ from `files`, with None for one that is gone.
    users: dict[str, Entry | None] = field(default_factory=dict)  # until the user accepts or undoes them
    suspects: dict[str, Entry | None] = field(default_factory=dict)  # that the worker may have caused
    outputs: list[str] = field(default_factory=list)  # that the gates write, and that are never compared
    generated: list[str] = field(default_factory=list)  # tests that the gates write, and that only they may
    extended: dict[str, Entry] = field(
        default_factory=dict
    )  # as they are with the worker's new tests in them
    accepted: list[str] = field(default_factory=list)  # whose changes the user has made their own

    @classmethod
    def load(cls, blobs: BlobStore, digest: str) -> "Baseline":
        stored = blobs.get_json(digest)
        for name in ("files", "users", "suspects", "extended"):
            stored[name] = {path: entry and tuple(entry) for path, entry in stored.get(name, {}).items()}
        return cls(**stored)

    def copy(self) -> "Baseline":
        return Baseline(**{name: value.copy() for name, value in vars(self).items()})

    def with_users_changes(self) -> "Baseline":
        """Return the files as the worker must leave them."""
        if not self.users:
            return self
        return replace(
            self, files={path: entry for path, entry in (self.files | self.users).items() if entry}
        )

    def take_in(self, workspace: Path, files: dict[str, Entry], blobs: BlobStore) -> None:
        self.files |= {path: kept_copy(workspace / path, entry, blobs) for path, entry in files.items()}

    def compare(self, scan: Scan, rules: Rules) -> tuple[dict[str, Change], list[str]]:
        """Return what differs, and the new files that are allowed."""
        changes: dict[str, Change] = {}
        allowed = []
        differing = () if self.files == scan.files else self.files.items() ^ scan.files.items()
        for path in sorted({path for path, _ in differing} - set(self.outputs)):
            if path not in scan.files:
                if rules.covers(path, stat.S_ISLNK(self.files[path][0])):
                    changes[path] = "deleted"
            elif self.extended.get(path) == scan.files[path] and may_be_extended(path, rules):
                allowed.append(path)
            elif path in self.files:
                changes[path] = "changed"
            elif self._is_copy(path, scan.files[path]):
                pass
            elif stat.S_ISREG(scan.files[path][0]) and is_allowed(path, scan.files[path][1] == _EMPTY, rules):
                allowed.append(path)
            else:
                changes[path] = "added"
        for path, digest in self.beyond.items():
            if scan.beyond.get(path, digest) != digest:
                changes[path] = "changed"
        return changes, allowed

    def _is_copy(self, path: str, entry: Entry) -> bool:
        """Of a protected folder's file, as a build makes under `build/lib/tests/`."""
        parts = path.split("/")
        originals = (self.files.get("/".join(parts[start:])) for start in range(1, len(parts) - 1))
        return stat.S_ISREG(entry[0]) and any(original and original[1] == entry[1] for original in originals)

    def put_back(self, workspace: Path, paths: list[str], blobs: BlobStore, aside: Path) -> list[str]:
        """Return what stood in their place. It is moved `aside`, as no checkpoint holds an ignored file."""
        displaced = []
        for path in sorted(paths, key=lambda path: path in self.files):
            mode, digest = self.files.get(path, (0, ""))
            if digest == UNREADABLE:
                continue
            content = blobs.stream(digest) if digest else None
            for part in [*reversed(Path(path).parents[:-1]), Path(path)]:
                there = workspace / part
                if os.path.lexists(there) and (
                    part == Path(path) or there.is_symlink() or not there.is_dir()
                ):
                    _set_aside(there, aside / part, keep=part == Path(path) and content is not None)
                    displaced.append(str(part))
                    break
            if content is None:
                remove_empty_parents(workspace / path, workspace)
            else:
                place(workspace / path, mode, content)
        return displaced


def kept_copy(file: Path, entry: Entry, blobs: BlobStore) -> Entry:
    mode, digest = entry
    if stat.S_ISLNK(mode):
        return mode, blobs.put(os.fsencode(os.readlink(file)))
    return mode, digest if digest == UNREADABLE else blobs.put_file(file, digest)


def is_allowed(path: str, is_empty: bool, rules: Rules) -> bool:
    return not rules.closed.covers(path) and may_be_added(path, is_empty)


def may_be_extended(path: str, rules: Rules) -> bool:
    return not rules.closed.covers(path) and is_source(path) and not is_runner_config(path) and is_test(path)


def only_adds_tests(path: str, before: Entry, content: bytes, blobs: BlobStore) -> bool:
    from goalgate.engine.syntax.additions import is_pure_addition  # tree-sitter would slow the server's start

    if before[1] == UNREADABLE or not stat.S_ISREG(before[0]):
        return False
    old, new = (comparable(one.decode(errors="replace")).encode() for one in (blobs.get(before[1]), content))
    return is_pure_addition(path, old, new)


def link_targets(workspace: Path, scan: Scan, rules: Rules) -> list[str]:
    """A folder that is only linked to from a protected one, such as the source, is not meant."""
    targets = []
    for path in (path for path, (mode, _) in scan.files.items() if stat.S_ISLNK(mode)):
        target = Path(os.path.realpath(workspace / path))
        is_named = "/" not in path or not rules.covers(os.path.dirname(path), True)
        if workspace in target.parents and (target.is_file() or is_named):
            targets.append(str(target.relative_to(workspace)))
        targets += [
            str(link.relative_to(workspace))
            for link in _links_on_the_way(workspace / path)[1:]
            if workspace in link.parents
        ]
    return targets


def _links_on_the_way(path: Path) -> list[Path]:
    links: list[Path] = []
    reached, rest = Path("/"), list(path.parts)
    while rest and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(reached / rest.pop(0)))
        if os.path.islink(step):
            links.append(step)
            rest[:0] = step.readlink().parts
        else:
            reached = step
    return links


def _set_aside(there: Path, aside: Path, keep: bool) -> None:
    aside.parent.mkdir(parents=True, exist_ok=True)
    if there.is_dir() and not there.is_symlink():
        shutil.move(there, aside)
        return
    if there.is_symlink() or there.is_file():
        shutil.copy2(there, aside, follow_symlinks=False)
    if not keep:  # one that is kept gets replaced in one step
        there.unlink()
