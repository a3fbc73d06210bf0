"""Learn from Linux that nothing in a large workspace has changed, without a look at every file.

Linux does not tell of a write from another machine, through a link elsewhere, or to mapped memory. So this
only saves looks on which neither `done` nor a checkpoint rests.
"""

import os
import select
import threading
from collections.abc import Set
from pathlib import Path

# All of inotify's events but those of reading: IN_MODIFY, IN_ATTRIB and IN_CLOSE_WRITE, and the moves,
# creations and deletions.
_ANY_CHANGE = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_SHARE = 4  # the user's editor needs most of them


class QuietWatch:
    def __init__(self, workspace: Path) -> None:
        self._start = f"{workspace}/"
        self._inotify = -1
        self._folders: Set[str] = frozenset()

    def begin(self, folders: Set[str]) -> None:
        """If they cannot all be watched, it is never quiet."""
        self.end()
        if not _LIMIT.exists() or len(folders) * _SHARE > int(_LIMIT.read_text()):
            return
        import ctypes  # it would slow the server's start

        libc = ctypes.CDLL(None)
        self._inotify, self._folders = libc.inotify_init1(os.O_CLOEXEC), frozenset(folders)
        for path in (os.fsencode(self._start + folder) for folder in self._folders):
            # The folder above one that is gone tells if it comes back.
            if libc.inotify_add_watch(self._inotify, path, _ANY_CHANGE) < 0 and os.path.lexists(path):
                self.end()
                return

    def has_been_quiet(self, folders: Set[str]) -> bool:
        if self._inotify < 0 or folders != self._folders:
            return False
        (events := select.poll()).register(self._inotify)
        return not events.poll(0)

    def end(self) -> None:
        inotify, self._inotify = self._inotify, -1
        if inotify >= 0:  # the kernel takes some 10 ms to close it
            threading.Thread(target=os.close, args=(inotify,), daemon=True).start()
