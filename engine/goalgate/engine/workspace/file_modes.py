"""The permission bits that a git tree leaves out, followed without a look at every file."""

import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from goalgate.engine.workspace.stamps import may_change_unseen

_AS_GIT_HAS_THEM = (0o100644, 0o100755)
_UNSURE_SECONDS = 2  # git compares whole seconds, so it may miss a chmod that soon follows a look


class FileModes:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._unusual: dict[str, int] = {}
        self._to_check: set[str] = set()
        self._unsure: set[str] = set()  # as of their last look, which is enough for that snapshot
        self.has_seen_all = False

    def begin_snapshot(self) -> None:
        self._to_check |= self._unsure
        self._unsure = set()

    def note(self, paths: Iterable[str]) -> None:
        self._to_check.update(paths)

    def read(self) -> dict[str, int]:
        paths, self._to_check = self._to_check, set()
        self.look_at(paths)
        return dict(self._unusual)

    def look_at(self, paths: Iterable[str]) -> list[int | None]:
        """Return the files' sizes, which the same look gives. One that is missing or unsure has None."""
        sizes: list[int | None] = []
        start, recently = f"{self._workspace}/", time.time() - _UNSURE_SECONDS
        for path in paths:
            self._unusual.pop(path, None)
            try:
                status = os.lstat(start + path)
            except OSError:
                sizes.append(None)
                continue
            if (mode := status.st_mode) not in _AS_GIT_HAS_THEM and stat.S_ISREG(mode):
                self._unusual[path] = stat.S_IMODE(mode)
            if status.st_ctime > recently:
                self._unsure.add(path)
                if may_change_unseen(status, time.time_ns()):
                    sizes.append(None)
                    continue
            sizes.append(status.st_size)
        return sizes
