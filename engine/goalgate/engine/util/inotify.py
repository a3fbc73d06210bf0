"""The calls and events of Linux's inotify."""

import functools
import os
import struct
from collections.abc import Iterator
from typing import Any

MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
DELETE_SELF, MOVE_SELF, UNMOUNT, OVERFLOW, IGNORED = 0x400, 0x800, 0x2000, 0x4000, 0x8000
MASK_ADD, IS_DIR = 0x20000000, 0x40000000
_HEADER = struct.Struct("iIII")  # the watch, the kind of event, a cookie, and the length of the name


@functools.cache
def libc() -> Any:
    import ctypes  # it would slow the server's start

    return ctypes.CDLL(None)


def open_instance() -> int:
    """Return a descriptor that never blocks, or -1."""
    return int(libc().inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK))


def read_events(instance: int) -> Iterator[tuple[int, int, bytes]]:
    """Yield the watch, kind and name of those that one read gives. Raises BlockingIOError if none waits."""
    data, end = os.read(instance, 1 << 16), 0
    while end < len(data):
        watch, kind, _, length = _HEADER.unpack_from(data, end)
        end += _HEADER.size + length
        yield watch, kind, data[end - length : end].rstrip(b"\0")
