"""Learn from Linux that nothing in a large workspace has changed, without a look at every file.

Linux does not tell of a write from another machine, through a link elsewhere, or to mapped memory. So this
only saves looks on which neither `done` nor a checkpoint rests.
"""

import os
import select
import threading
from collections.abc import Set
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.util import inotify as i

_ANY_CHANGE = i.MODIFY | i.ATTRIB | i.CLOSE_WRITE | i.MOVED_FROM | i.MOVED_TO | i.CREATE | i.DELETE
_OF_ITSELF = i.DELETE_SELF | i.MOVE_SELF
_MAY_LOSE_A_FOLDER = _OF_ITSELF | i.IS_DIR | i.UNMOUNT | i.OVERFLOW | i.IGNORED
_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_MOST_READS = 3  # past that, to watch afresh is quicker
_SHARE = 4  # the user's editor needs most of them


class QuietWatch:
    def __init__(self, workspace: Path) -> None:
        self._start = f"{workspace}/"
        self._inotify = -1
        self._folders: Set[str] = frozenset()

    @property
    def is_on(self) -> bool:
        return self._inotify >= 0

    async def begin(self, folders: Set[str]) -> None:
        """If they cannot all be watched, it is never quiet. Watches that still fit are used again."""
        if self.is_on and folders == self._folders and self._discard_events():
            return
        self.end()
        self._folders = frozenset(folders)
        self._inotify = await run_sync(self._open, self._folders)

    def _discard_events(self) -> bool:
        """Say whether each folder is still the one that is watched."""
        try:
            for _ in range(_MOST_READS):
                if any(kind & _MAY_LOSE_A_FOLDER for _, kind, _ in i.read_events(self._inotify)):
                    break
        except BlockingIOError:
            return True
        return False

    def _open(self, folders: Set[str]) -> int:
        if not _LIMIT.exists() or len(folders) * _SHARE > int(_LIMIT.read_text()):
            return -1
        if (inotify := i.open_instance()) < 0:
            return -1
        for path in (os.fsencode(self._start + folder) for folder in folders):
            # The folder above one that is gone tells if it comes back.
            if i.libc().inotify_add_watch(inotify, path, _ANY_CHANGE | _OF_ITSELF) < 0 and os.path.lexists(
                path
            ):
                os.close(inotify)
                return -1
        return inotify

    def has_been_quiet(self, folders: Set[str]) -> bool:
        if not self.is_on or folders != self._folders:
            return False
        (events := select.poll()).register(self._inotify)
        return not events.poll(0)

    def end(self) -> None:
        inotify, self._inotify = self._inotify, -1
        if inotify >= 0:  # the kernel takes some 10 ms to close it
            threading.Thread(target=os.close, args=(inotify,), daemon=True).start()
