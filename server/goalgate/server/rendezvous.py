"""Where clients and the server meet, and the few bytes that they exchange around a dialect."""

import os
import stat
from pathlib import Path

from goalgate.engine.config.home import Home
from goalgate.protocol.errors import Refused

# JSON never holds this byte raw. A line of it ends the client's input, which tells that from its death.
# From the server it is the last word, followed by the client's exit code as one digit.
END = b"\x04"
LOST_ELECTION = 3
PROGRESS_NOTIFICATION = "goalgate/progress"  # only for our own terminals, which ask for it as they connect


def socket_path(home: Home) -> Path:
    # Not TMPDIR or XDG_RUNTIME_DIR: an editor and a terminal often disagree on those, and would not meet.
    folder = Path(f"/tmp/goalgate-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise Refused(f"{folder} must be a folder that only you can enter. Remove it and try again.")
    return folder / f"{home.key}.sock"
