"""Wait until a folder is deleted, moved or unmounted. Only Linux can tell without polling."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from goalgate.engine.util.inotify import (
    DELETE,
    MASK_ADD,
    MOVE_SELF,
    OVERFLOW,
    UNMOUNT,
    libc,
    open_instance,
    read_events,
)


@dataclass(eq=False)
class _Wait:
    folder: Path
    signs: set[tuple[int, bytes]]  # each is a watch, with the name in the event that means the folder is gone
    gone: anyio.Event = field(default_factory=anyio.Event)


class FolderWatch:
    """All waits share one inotify instance, since a user may have only 128."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._inotify = -1
        self._waits: list[_Wait] = []

    async def until_gone(self, folder: Path) -> None:
        """It also returns if another folder has taken the place at once. `folder` must be resolved."""
        self._waits.append(wait := _Wait(folder, self._watch(folder)))
        try:
            if os.path.isdir(folder):
                await wait.gone.wait()
        finally:
            self._waits.remove(wait)
            in_use = {watch for other in self._waits for watch, _ in other.signs}
            for watch in {watch for watch, _ in wait.signs} - in_use:
                libc().inotify_rm_watch(self._inotify, watch)

    def _watch(self, folder: Path) -> set[tuple[int, bytes]]:
        if not self._open():
            return set()
        # A folder hears of its own deletion only once no process is in it, so its parent is asked.
        wanted = [(one, MOVE_SELF, "") for one in (folder, *folder.parents)]
        signs = set()
        for place, kind, name in [*wanted, (folder.parent, DELETE, folder.name)]:
            watch = libc().inotify_add_watch(self._inotify, os.fsencode(place), kind | MASK_ADD)
            if watch >= 0:
                signs.add((watch, os.fsencode(name)))
        return signs

    def _open(self) -> bool:
        if self._inotify < 0 and sys.platform == "linux":
            self._inotify = open_instance()
            if self._inotify >= 0:
                self._tasks.start_soon(self._listen)
        return self._inotify >= 0

    async def _listen(self) -> None:
        try:
            while True:
                await anyio.wait_readable(self._inotify)
                for watch, kind, name in read_events(self._inotify):
                    for wait in self._waits:
                        is_told = kind & (DELETE | MOVE_SELF | UNMOUNT) and (watch, name) in wait.signs
                        if is_told or (kind & OVERFLOW and not os.path.isdir(wait.folder)):
                            wait.gone.set()
        finally:
            os.close(self._inotify)
            self._inotify = -1
