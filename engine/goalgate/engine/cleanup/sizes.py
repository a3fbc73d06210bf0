"""Measure the disk space that the home alone holds."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.config.home import Home
from goalgate.engine.state.checkpoints import KEPT_DAYS

_BLOCK = 512


@dataclass
class HomePart:
    name: str
    size: int
    how_it_is_freed: str


def measure_home(home: Home) -> list[HomePart]:
    """Return the parts that take any space, largest first."""
    when_old = f"freed {KEPT_DAYS} days after their last use"
    ways = {
        home.snapshots: f"checkpoints, freed {KEPT_DAYS} days after their workspace is gone",
        home.worktrees: "goals' worktrees, which `goalgate goals drop` frees",
        home.kept: "files of yours from worktrees, which stay until you delete them",
        home.outputs: f"logs, {when_old}, and copies of your files, which stay",
        home.scratch: f"the sandbox's temporary files, {when_old}",
        home.hidden: "the files of hidden gates, freed once no goal or landing needs them",
        home.cron_output.parent: "the output of each scheduled job's latest runs",
        home.database: "sessions and goals, which /sessions delete erases",
    }
    sizes = {path: _own_size(path) for path in home.state.glob("*")}
    for suffix in ("-wal", "-shm"):
        log = home.database.with_name(home.database.name + suffix)
        sizes[home.database] = sizes.get(home.database, 0) + sizes.pop(log, 0)
    parts = [HomePart(path.name + "/" * path.is_dir(), sizes.pop(path, 0), way) for path, way in ways.items()]
    parts.append(HomePart("the rest", sum(sizes.values()), "the server's log, and other small files"))
    return sorted((part for part in parts if part.size), key=lambda part: -part.size)


def _own_size(top: Path) -> int:
    """A file with a second link, such as a pack of the user's repository, would not be freed with it."""
    size, paths = 0, [str(top)]
    while paths:
        with suppress(OSError):  # the server may be removing it
            status = os.lstat(path := paths.pop())
            if stat.S_ISDIR(status.st_mode):
                paths += (os.path.join(path, name) for name in os.listdir(path))
            elif status.st_nlink == 1:
                size += status.st_blocks * _BLOCK
    return size
