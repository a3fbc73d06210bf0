"""The files that differ between the tree before the work and the tree after it."""

import functools
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from goalgate.engine.protect.names import (
    CACHE_FOLDERS,
    ENVIRONMENT_FOLDERS,
    is_source,
    is_trace,
    may_configure,
)
from goalgate.engine.syntax.parsing import LARGEST_FILE, Code, parse
from goalgate.engine.workspace.repository import LIBRARY_FOLDERS
from goalgate.engine.workspace.trees import Entry, Trees, as_seen

_MOST_READ = 3000  # of the files that are neither code nor configuration


@dataclass
class File:
    path: str
    old: Entry | None
    new: Entry | None
    before: bytes = b""  # empty too if it is very large
    after: bytes = b""

    @functools.cached_property
    def old_code(self) -> Code | None:
        return parse(self.path, self.before) if self.old else None

    @functools.cached_property
    def new_code(self) -> Code | None:
        return parse(self.path, self.after) if self.new else None


@dataclass
class Change:
    trees: Trees
    before: str
    after: str
    files: dict[str, File]
    _listing: dict[str, Entry] | None = None

    @classmethod
    async def between(cls, trees: Trees, before: str, after: str, outputs: Collection[str] = ()) -> "Change":
        """New files among `outputs` are the gates' own. Installed packages are checked apart."""
        changed = await trees.entries_changed(before, after) if before != after else {}
        environments = tuple(
            os.path.join(os.path.dirname(path), folder, "")
            for path in changed
            if os.path.basename(path) == "pyvenv.cfg"
            for folder in ENVIRONMENT_FOLDERS
        )
        files = [
            File(path, old, new)
            for path, (old, new) in sorted(changed.items())
            if not is_installed_or_cached(path)
            and (old or not (path in outputs or path.startswith(environments)))
        ]
        code = [file for file in files if is_source(file.path) or may_configure(file.path)]
        entries = (entry for file in [*code, *files[:_MOST_READ]] for entry in (file.old, file.new) if entry)
        contents = await trees.small_contents((blob for _, blob in entries), LARGEST_FILE)
        for file in files:
            file.before, file.after = (
                contents.get(entry[1], b"") if entry else b"" for entry in (file.old, file.new)
            )
        return cls(trees, before, after, {file.path: file for file in files})

    async def listing(self) -> dict[str, Entry]:
        """Every file before the work."""
        if self._listing is None:
            self._listing = {
                as_seen(path): entry for path, entry in (await self.trees.entries(self.before)).items()
            }
        return self._listing

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """As they were before the work."""
        listing = await self.listing()
        blobs = {path: listing[path][1] for path in paths if path in listing}
        contents = await self.trees.small_contents(blobs.values(), LARGEST_FILE)
        return {path: contents[blob] for path, blob in blobs.items() if blob in contents}


def is_installed_or_cached(path: str) -> bool:
    return any(part in LIBRARY_FOLDERS or part in CACHE_FOLDERS or is_trace(part) for part in path.split("/"))


def as_text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")
