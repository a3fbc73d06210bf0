"""Reading and writing files."""

import difflib
import io
import os
import re
import stat
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from goalgate.engine.workspace.partial_files import partial_file_for

Content = bytes | Callable[[BinaryIO], object]  # or what writes them to a file, without holding them all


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


def prepare_to_write(path: Path) -> os.stat_result | None:
    """Return the file's status, if it exists. Raises OSError for one that must not be replaced."""
    before = path.stat() if path.exists() else None
    if before and not stat.S_ISREG(before.st_mode):
        raise OSError("it is not a regular file")
    if before and not before.st_mode & 0o222:  # a rename would replace it all the same
        raise OSError(f"{path.name} is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    return before


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see all of the old bytes or all of the new. `path` must be resolved, or a link is replaced.

    The exception is a file that a rename would part from its hard links or its owner. It is written in place.
    """
    before = prepare_to_write(path)
    if before and (before.st_nlink > 1 or not _can_give_owner(before)):
        _overwrite(path, content, before)
    else:
        _replace(path, stat.S_IMODE(before.st_mode) if before else None, content, before)


def _can_give_owner(status: os.stat_result) -> bool:
    user = os.geteuid()
    return user == 0 or (status.st_uid == user and status.st_gid in (os.getegid(), *os.getgroups()))


def _overwrite(path: Path, content: bytes, before: os.stat_result) -> None:
    def rewrite(wanted: bytes) -> None:
        with path.open("r+b") as file:
            file.write(wanted)
            file.truncate()

    old = path.read_bytes()
    try:
        rewrite(content)
    except OSError:
        rewrite(old)  # the old bytes fit in the space that the file already has, even on a full disk
        raise
    with suppress(PermissionError):  # only the owner may set a file's time
        outdate_bytecode(path, path, before)


def _replace(path: Path, mode: int | None, content: Content, before: os.stat_result | None) -> None:
    with partial_file_for(path) as partial:
        with partial.open("xb") as file:
            if before:
                with suppress(OSError):  # some file systems and containers let nobody change an owner
                    os.fchown(file.fileno(), before.st_uid, before.st_gid)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            fill(file, content)
        outdate_bytecode(partial, path, before)
        partial.replace(path)


def fill(file: BinaryIO, content: Content) -> None:
    if isinstance(content, bytes):
        file.write(content)
    else:
        content(file)


def outdate_bytecode(written: Path, path: Path, before: os.stat_result | None) -> None:
    # Python keeps using cached bytecode while the source has the same size and the same whole second.
    if before and path.suffix == ".py" and int((after := written.stat()).st_mtime) <= int(before.st_mtime):
        os.utime(written, (after.st_atime, int(before.st_mtime) + 1))


def displayed(content: bytes) -> str:
    """Return the text as a model or a person is shown it, with no BOM and with Unix line ends."""
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))


def split_bom(content: bytes) -> tuple[bytes, bytes]:
    return BOM_UTF8 * content.startswith(BOM_UTF8), content.removeprefix(BOM_UTF8)


def same_text(one: str, other: str) -> bool:
    return comparable(one) == comparable(other)


def comparable(text: str) -> str:
    """Editors drop a BOM, and may change the line ends or add a last one."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).removesuffix("\n")


def place(path: Path, mode: int, content: Content) -> None:
    """Make `path` this very file or link, whatever file or link stands there."""
    before = path.lstat() if os.path.lexists(path) else None
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        fill(target := io.BytesIO(), content)
        path.unlink(missing_ok=True)
        path.symlink_to(os.fsdecode(target.getvalue()))
    else:
        _replace(path, stat.S_IMODE(mode), content, before)


def remove_empty_parents(path: Path, workspace: Path) -> None:
    with suppress(OSError):
        while (path := path.parent) != workspace:
            path.rmdir()


def edit_text(path: Path, text: str) -> None:
    real = path.resolve()
    write_atomically(real, in_style_of(real.read_bytes() if real.exists() else b"", text))


def in_style_of(before: bytes, text: str) -> bytes:
    """Reading hides a BOM and CRLF, so whoever rewrites a file cannot know to keep them."""
    bom, old = split_bom(before)
    if 0 < old.count(b"\r\n") == old.count(b"\n") == old.count(b"\r"):
        text = re.sub(r"\r?\n", "\r\n", text)
    elif b"\r" in old:
        earlier = old.decode(errors="replace")
        [(usual, _)] = Counter(re.findall(r"\r\n|\r|\n", earlier)).most_common(1)
        text = with_line_ends_of(earlier, text.replace("\r\n", "\n"), usual)
    return bom + text.encode().removeprefix(bom)


def with_line_ends_of(before: str, text: str, usual: str) -> str:
    """Give each line of `text` the end of the line that it repeats or replaces, or else the usual end."""
    parts = re.split(r"(\r\n|\r|\n)", before)
    old_lines, old_ends, lines = parts[::2], [*parts[1::2], usual], text.split("\n")
    if set(old_ends) == {usual}:
        return usual.join(lines)
    ends = [usual] * len(lines)
    for new, old in partners(old_lines, lines).items():
        ends[new] = old_ends[old]
    return "".join(map(str.__add__, lines, [*ends[:-1], ""]))


def partners(old_lines: list[str], new_lines: list[str]) -> dict[int, int]:
    """Map the index of each new line to that of the old line which it repeats or takes the place of."""
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
    return {
        new: old
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        for old, new in zip(range(old_start, old_end), range(new_start, new_end), strict=False)
    }
