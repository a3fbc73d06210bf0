"""Wait until a folder is deleted, moved or unmounted. Only Linux can tell without polling."""

import os
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

_DELETE, _MOVE_SELF, _UNMOUNT, _OVERFLOW, _ADD_TO_MASK = 0x200, 0x800, 0x2000, 0x4000, 0x20000000
_HEADER = struct.Struct("iIII")  # the watch, the kind of event, a cookie, and the length of the name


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
                self._libc.inotify_rm_watch(self._inotify, watch)

    def _watch(self, folder: Path) -> set[tuple[int, bytes]]:
        if not self._open():
            return set()
        # A folder hears of its own deletion only once no process is in it, so its parent is asked.
        wanted = [(one, _MOVE_SELF, "") for one in (folder, *folder.parents)]
        signs = set()
        for place, kind, name in [*wanted, (folder.parent, _DELETE, folder.name)]:
            watch = self._libc.inotify_add_watch(self._inotify, os.fsencode(place), kind | _ADD_TO_MASK)
            if watch >= 0:
                signs.add((watch, os.fsencode(name)))
        return signs

    def _open(self) -> bool:
        if self._inotify < 0 and sys.platform == "linux":
            import ctypes  # it would slow the server's start

            self._libc = ctypes.CDLL(None)
            self._inotify = self._libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
            if self._inotify >= 0:
                self._tasks.start_soon(self._listen)
        return self._inotify >= 0

    async def _listen(self) -> None:
        try:
            while True:
                await anyio.wait_readable(self._inotify)
                for watch, kind, name in _events(os.read(self._inotify, 1 << 16)):
                    for wait in self._waits:
                        is_told = kind & (_DELETE | _MOVE_SELF | _UNMOUNT) and (watch, name) in wait.signs
                        if is_told or (kind & _OVERFLOW and not os.path.isdir(wait.folder)):
                            wait.gone.set()
        finally:
            os.close(self._inotify)
            self._inotify = -1


def _events(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    end = 0
    while end < len(data):
        watch, kind, _, length = _HEADER.unpack_from(data, end)
        end += _HEADER.size + length
        yield watch, kind, data[end - length : end].rstrip(b"\0")
