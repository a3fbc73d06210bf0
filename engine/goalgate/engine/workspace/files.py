"""Reading and writing files."""

import os
import secrets
import stat
from pathlib import Path


def read_text(path: Path) -> str:
    """Empty if it is no file, or cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def make_output_folder(folder: Path) -> None:
    """A folder in the home's `outputs`, which only the user may enter."""
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(exist_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see all of the old bytes or all of the new. `path` must be resolved, or a link is replaced."""
    before = path.stat() if path.exists() else None
    if before and not stat.S_ISREG(before.st_mode):
        raise OSError("it is not a regular file")
    if before and not before.st_mode & 0o222:  # a rename would replace it all the same
        raise OSError(f"{path.name} is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".goalgate-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if before:
                os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
            file.write(content)
        if before and path.suffix == ".py":
            _outdate_bytecode(draft, before)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _outdate_bytecode(draft: Path, before: os.stat_result) -> None:
    # Python keeps using cached bytecode while the source has the same size and the same whole second.
    after = draft.stat()
    if int(after.st_mtime) <= int(before.st_mtime):
        os.utime(draft, (after.st_atime, int(before.st_mtime) + 1))
