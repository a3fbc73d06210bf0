"""Start a private index from the user's, so that the first snapshot reads only what git cannot vouch for.

An entry is taken over only if its blob is the file's very bytes, as of the status that it records. From then
on it is an entry like any other: a file whose status differs is read again.
"""

import os
import re
import shutil
import unicodedata
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.file_modes import FileModes
from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.linked_objects import link_objects
from goalgate.engine.workspace.repository import Repository

# A file or a link, with no `assume-unchanged` or `skip-worktree` bit and no conflict.
_PLAIN = ("H 100", "H 120")
# The files with one of these attributes, which may change the bytes and keep the size. Line ends never do.
_CONVERTED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_PATH_START = len("H 100644 ") + 40 + len(" 0\t")


async def take_over_index(store: Git, repository: Repository, modes: FileModes) -> None:
    """`store` is in the workspace, and names the index. If that cannot be made, every file will be read.

    `modes` learns of each file that is taken over.
    """
    if not (repository.index and repository.objects):
        return
    index = Path(store.environment["GIT_INDEX_FILE"])
    draft = index.with_name(f"{index.name}.draft")
    try:
        if await _has_own_filter(store.cwd):
            return
        await run_sync(_copy_with_time, repository.index, draft)
        if not await run_sync(link_objects, repository.objects, index.with_name("objects")):
            return
        git = Git(repository.root, store.environment).with_environment(GIT_INDEX_FILE=str(draft))
        doubtful = await _doubtful(git, store.cwd, repository, modes)
        await git.update_index("--force-remove", "--stdin", lines=doubtful)
        draft.replace(index)
    except (GitFailed, OSError):  # such as an index in two parts, or one with SHA-256 names
        pass
    finally:
        draft.unlink(missing_ok=True)


async def _has_own_filter(workspace: Path) -> bool:
    """It may have cleaned a file under attributes that are gone. One that LFS has cleaned differs in size."""
    found = await Git.at(workspace).attempt("config", "--name-only", "--get-regexp", r"^filter\.")
    return any(not name.startswith(b"filter.lfs.") for name in found.stdout.splitlines())


def _copy_with_time(index: Path, draft: Path) -> None:
    """git reads a file again if it is as new as the index, since it may have changed within that second."""
    with index.open("rb") as source:
        with draft.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        status = os.fstat(source.fileno())
    os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))


async def _doubtful(git: Git, workspace: Path, repository: Repository, modes: FileModes) -> set[str]:
    """List the entries to drop, by their paths from the repository's root."""
    above = repository.prefix_of(workspace)
    listing, converted = await together(
        git.output("ls-files", "-z", "-v", "--stage"), Git.at(workspace).paths("ls-files", "--", _CONVERTED)
    )
    doubtful, paths, blobs = {above + path for path in converted}, [], []
    for line in os.fsdecode(listing).split("\0")[:-1]:
        whole = line[_PATH_START:]
        path = whole[len(above) :]
        if line.startswith(_PLAIN) and whole.startswith(above) and _is_tracked_as_spelt(path, repository):
            paths.append(path)
            blobs.append(line[9:49])
        else:
            doubtful.add(whole)
    asked = "\n".join(blobs).encode()
    stored, actual = await together(
        git.output("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked),
        run_sync(modes.look_at, paths),
    )
    for blob in re.findall(r"(?m)^(\w+) missing$", stored.decode()) if b"missing" in stored else ():
        # It may be a damaged file of the user's, which would keep git from storing a sound one.
        Path(git.environment["GIT_DIR"], "objects", blob[:2], blob[2:]).unlink(missing_ok=True)
    sizes = zip(paths, stored.decode().splitlines(), actual, strict=True)
    return doubtful | {above + path for path, in_store, size in sizes if in_store != str(size)}


def _is_tracked_as_spelt(path: str, repository: Repository) -> bool:
    """On macOS the user's git may spell an accent otherwise than the disk does."""
    return path in repository.tracked and (path.isascii() or unicodedata.is_normalized("NFD", path))
