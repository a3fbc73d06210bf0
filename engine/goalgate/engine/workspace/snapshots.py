"""Name the workspace's contents by a git tree, in a private index and object store.

The store holds each file's very bytes and relies on nothing of the user's, so their `git gc`,
`assume-unchanged` bits and line-end conversions cannot reach it.
"""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import anyio

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.goal.state import Snapshot
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace.blob_store import BlobStore
from goalgate.engine.workspace.file_modes import FileModes
from goalgate.engine.workspace.files import read_text
from goalgate.engine.workspace.first_index import take_over_index
from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.linked_objects import follow_packs
from goalgate.engine.workspace.private_index import PrivateIndex, WatchUse
from goalgate.engine.workspace.quiet_watch import QuietWatch
from goalgate.engine.workspace.repository import Repository, RepositoryReader
from goalgate.engine.workspace.trees import EMPTY_TREE, LARGEST_IN_MEMORY, Trees

FEWEST_TO_TAKE_OVER = 1000  # fewer files are soon read, and need no link to a whole history
_STORE_FILES = {
    "HEAD": "ref: refs/heads/none\n",
    "config": "[core]\nrepositoryformatversion = 0\ncompression = 1\nfsync = none\n"
    f"bigFileThreshold = {LARGEST_IN_MEMORY}\n"
    f"excludesFile = {os.devnull}\n"  # the user's comes with the repository's excludes
    "[splitIndex]\nsharedIndexExpire = never\n"  # git would remove the part that another index needs
    "[repack]\nwriteBitmaps = false\n",  # with them, a prune would copy the linked packs
    # Bytes go in as they are, and the workspace's attributes cannot hide a change from the diff.
    "info/attributes": "* -text -filter -ident -working-tree-encoding !diff\n",
}


class Snapshots(Trees):
    def __init__(
        self,
        workspace: Path,
        home: Home,
        skipped: Callable[[], tuple[str, ...]] = tuple,
        owner: Path | None = None,
    ) -> None:
        """With `owner`, the trees go into the store of that folder, which lies below this one."""
        super().__init__(workspace, home.snapshots / short_digest(owner or workspace), skipped)
        self._index_name = "outside" if owner else "index"
        self._workspace = workspace
        self._home = home
        self._reader = RepositoryReader(workspace)
        self._in_use = anyio.Lock()
        self._modes = FileModes(workspace)
        self.blobs = BlobStore(self._folder / "vault")
        self.watch = QuietWatch(workspace)
        self._last: PrivateIndex | None = None  # only if the last snapshot succeeded
        self._unsure: set[str] = set()

    async def take(self, watch: WatchUse = None) -> Snapshot:
        """Raises GitFailed: a snapshot that failed must never read as unchanged."""
        async with self._in_use:
            index, self._last = self._last, None
            if not self._workspace.is_dir():
                raise GitFailed(f"{self._workspace} is gone. Put it back")
            repository, head = await self._reader.read(self.skipped())
            self._modes.begin_snapshot()
            is_there = self._index_file(repository).exists()
            if not (index and index.repository is repository and is_there):
                git = self._prepare(repository)
                if not is_there and len(repository.tracked) >= FEWEST_TO_TAKE_OVER:
                    await take_over_index(git, repository, self._modes)
                    self._modes.has_seen_all = True  # the other files are about to be found as new
                index = self._new_index(git, repository)
            self._modes.note(await index.update(watch))
            self._last = index
            return Snapshot(tree=index.tree, head=head)

    def stored_for(self, folder: Path) -> Trees | None:
        """Return the store of another folder, if a snapshot has ever been taken there."""
        store = self._home.snapshots / short_digest(folder)
        return Trees(self._workspace, store, tuple) if store.exists() else None

    @property
    def repository(self) -> Repository | None:
        """As the last snapshot found it."""
        return self._last.repository if self._last else None

    @property
    def has_been_quiet(self) -> bool:
        """Since the snapshot that began the watch, as far as Linux can tell."""
        return self._last is not None and self._last.has_been_quiet

    async def permissions(self) -> dict[str, int]:
        """Of the last snapshot's files that are neither 644 nor 755."""
        async with self._in_use:
            if not self._modes.has_seen_all and self._last:
                self._modes.note(await self.entries(self._last.tree))
                self._modes.has_seen_all = True
            return await anyio.to_thread.run_sync(self._modes.read)

    async def ignored(self) -> list[str]:
        """The files and folders that the last snapshot left out."""
        async with self._in_use:
            return await self._last.ignored() if self._last else []

    async def leaves_out(self, path: str) -> bool:
        """Say whether this file, which must exist, is one that no snapshot would hold."""
        async with self._in_use:
            if self._last:
                return await self._last.leaves_out(path)
            repository, _ = await self._reader.read(self.skipped())
            return await self._new_index(self._prepare(repository), repository).leaves_out(path)

    def claim_prune(self, now: float) -> bool:
        """Say whether one is due, which it is at most once a day."""
        stamp = self._folder / "pruned"
        last = stamp.stat().st_mtime if stamp.exists() else None
        if self._folder.exists() and (last is None or now - last >= 86_400):
            stamp.touch()
            os.utime(stamp, (now, now))
        return last is not None and now - last >= 86_400

    async def prune(self, trees: set[str]) -> None:
        """Drop all but these trees, and what the workspace holds now."""
        async with self._in_use:
            shutil.rmtree(kept := self._folder / "refs/kept", ignore_errors=True)
            (self._folder / "packed-refs").unlink(missing_ok=True)
            for lock in self._folder.glob("*.lock"):  # of a git that was killed
                lock.unlink()
            kept.mkdir()
            found = await self._store.output(
                "cat-file", "--batch-check", stdin="\n".join([EMPTY_TREE, *trees]).encode()
            )
            for tree in re.findall(r"(\w+) tree", found.decode()):
                (kept / tree).write_text(f"{tree}\n")
            repository, _ = await self._reader.read(self.skipped())
            await anyio.to_thread.run_sync(follow_packs, repository.objects, self._folder / "objects")
            self._last = None
            for index in self._folder.glob("outside-*"):  # git keeps what only one index names
                index.unlink()
            git = self._prepare(repository)
            in_use = os.fsdecode(await git.output("rev-parse", "--shared-index-path")).strip()
            for part in self._folder.glob("sharedindex.*"):
                if part.name != os.path.basename(in_use):
                    part.unlink()
            await git.output("gc", "--quiet", "--prune=now")

    def _index_file(self, repository: Repository) -> Path:
        return self._folder / f"{self._index_name}-{short_digest(repository.root)}"

    def _prepare(self, repository: Repository) -> Git:
        """Make the store if it is missing, and return its git with this repository's index."""
        index = self._index_file(repository)
        try:
            self._home.snapshots.mkdir(mode=0o700, exist_ok=True)
            for name in ("objects", "refs", "info"):
                (self._folder / name).mkdir(parents=True, exist_ok=True)
            for name, content in _STORE_FILES.items():
                if read_text(self._folder / name) != content:  # another git may be reading it
                    (self._folder / name).write_text(content)
            # The lock of a git that was cancelled, or the index for an earlier root.
            for stale in set(self._folder.glob(f"{self._index_name}-*")) - {index}:
                stale.unlink()
        except OSError as error:
            raise GitFailed(str(error)) from error
        return self._store.with_environment(GIT_WORK_TREE=str(repository.root), GIT_INDEX_FILE=str(index))

    def _new_index(self, git: Git, repository: Repository) -> PrivateIndex:
        state = self._home.state
        home = [f"{state.relative_to(self._workspace)}/"] if state.is_relative_to(self._workspace) else []
        return PrivateIndex(git, repository, (*self.skipped(), *home), self.watch, self._unsure)
