"""Become the one server of a home. Clients start this module, and it returns to them once it listens."""

import fcntl
import gc
import linecache
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from goalgate.engine.config.home import Home
from goalgate.server.rendezvous import LOST_ELECTION, socket_path


@dataclass
class ServerLock:
    lock: TextIO
    listener: socket.socket
    after_crash: bool


def win_election(home: Home, waits: bool = False) -> ServerLock | None:
    home.prepare()
    lock = home.lock_file.open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
    except BlockingIOError:
        lock.close()
        return None
    path = socket_path(home)
    after_crash = path.exists()
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(socket.SOMAXCONN)
    return ServerLock(lock, listener, after_crash)


def main() -> None:
    home = Home(Path(sys.argv[1]), Path(sys.argv[2]))
    server_lock = win_election(home)
    if server_lock is None:
        sys.exit(LOST_ELECTION)
    if os.fork():
        os._exit(0)

    # The slow imports come after the client can connect. Modules last as long as the process, so any search
    # of them for garbage is time lost.
    gc.disable()
    from goalgate.server.host.dialects import dialect_named

    dialect_named(sys.argv[3])  # first, since ACP's library searches each module that is loaded before it
    from goalgate.server.host.host import run_host

    linecache.clearcache()  # pydantic has read the source of some models
    gc.freeze()
    gc.enable()
    run_host(home, server_lock, leaves_when_idle=True)


if __name__ == "__main__":
    main()
