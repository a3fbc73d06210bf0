"""Copies of the ignored files that tools have changed. No snapshot holds them, so the blob store does."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.blob_store import BlobStore, digest_of
from goalgate.engine.workspace.rewind import Rewound, remove_files, restore_file
from goalgate.protocol.types import FileChange

States = dict[str, tuple[int, str] | None]  # each path's whole mode and digest, or None for no file


class IgnoredFiles:
    def __init__(self, workspace: Path, blobs: BlobStore) -> None:
        self._workspace = workspace
        self._blobs = blobs

    def load(self, digest: str | None) -> States:
        stored = self._blobs.get_json(digest) if digest else {}
        return {path: (state[0], state[1]) if state else None for path, state in stored.items()}

    def copy(self, paths: Iterable[str]) -> States:
        """Put the files into the blob store as they are now."""
        return {path: self._copy(self._workspace / path) for path in paths}

    def changes_since(self, earlier: States) -> list[FileChange]:
        return [
            FileChange(
                path=well_formed(path),
                change="added" if not earlier[path] else "changed" if state else "deleted",
            )
            for path, state in sorted(self.copy(earlier).items())
            if state != earlier[path]
        ]

    def put_back(self, wanted: States, saved: States, done: Rewound) -> None:
        """`saved` is what the checkpoint that undoes this holds."""
        for path, present in sorted(self.copy(wanted).items()):
            if (state := wanted[path]) == present:
                continue
            if state:
                is_saved = present is not None and present == saved.get(path)
                restore_file(self._workspace, path, state[0], self._blobs.stream(state[1]), is_saved, done)
            elif present == saved.get(path):
                remove_files(self._workspace, [path], done)
            else:
                done.left.append(path)

    def _copy(self, file: Path) -> tuple[int, str] | None:
        """A folder, an unreadable file and one beyond a link count as no file, and are never replaced."""
        if not os.path.lexists(file) or file.parent.resolve() != file.parent:
            return None
        mode = file.lstat().st_mode
        if stat.S_ISLNK(mode):
            return mode, self._blobs.put(os.fsencode(os.readlink(file)))
        if stat.S_ISREG(mode) and os.access(file, os.R_OK):
            return mode, self._blobs.put_file(file, digest_of(file))
        return None
