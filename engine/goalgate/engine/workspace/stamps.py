"""What a file's status says of whether it has changed."""

import os

SETTLED_NS = 2 * 10**9  # a file that changed more lately may change again with no new time

Stamp = tuple[int, int, int, int]  # no program can set a file's ctime back


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def may_change_unseen(status: os.stat_result, since_ns: int) -> bool:
    """git compares whole seconds, and is wary only of a new mtime. So it can miss a second `cp -p`."""
    changed = status.st_ctime_ns
    return changed > since_ns - SETTLED_NS and status.st_mtime_ns // 10**9 < changed // 10**9
