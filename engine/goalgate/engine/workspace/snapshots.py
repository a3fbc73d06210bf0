"""Name the workspace's contents by a git tree, in a private index and object store.

The store holds each file's very bytes and relies on nothing of the user's, so their `git gc`,
`assume-unchanged` bits and line-end conversions cannot reach it.
"""

import functools
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.goal.state import Snapshot
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.blob_store import BlobStore
from goalgate.engine.workspace.file_modes import FileModes
from goalgate.engine.workspace.first_index import take_over_index
from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.linked_objects import follow_packs
from goalgate.engine.workspace.new_files import NewFiles
from goalgate.engine.workspace.repository import Repository, RepositoryReader
from goalgate.engine.workspace.spelling import may_have_other_spellings, spelling_check
from goalgate.engine.workspace.stamps import may_change_unseen
from goalgate.engine.workspace.trees import EMPTY_TREE, LARGEST_IN_MEMORY, Trees

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
# Many files go much faster into a pack than into a file each, but git's time for a pack grows as the square.
_FEWEST_FOR_A_PACK = 200
_MOST_FOR_A_PACK = 3000
FEWEST_TO_TAKE_OVER = 1000  # fewer files are soon read, and need no link to a whole history
FEWEST_FOR_A_SPLIT_INDEX = 5000  # with one, git writes only the entries that changed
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
        self._index = self._folder / "index"
        self._modes = FileModes(workspace)
        self.blobs = BlobStore(self._folder / "vault")
        self._last: tuple[Repository, str] | None = None
        self._new_files: NewFiles | None = None  # only a large index gains from it
        self._tracked_but_hidden: set[str] = set()  # ignore rules keep these out of the listing of new files
        self._unsure: set[str] = set()  # files that the next snapshot reads again, whatever git thinks

    async def take(self) -> Snapshot:
        """Raises GitFailed: a snapshot that failed must never read as unchanged."""
        async with self._in_use:
            last, self._last = self._last if self._index.exists() else None, None
            if not self._workspace.is_dir():
                raise GitFailed(f"{self._workspace} is gone. Put it back")
            repository, head = await self._reader.read(self.skipped())
            git = self._open_index(repository, create=last is None)
            if len(repository.tracked) >= FEWEST_TO_TAKE_OVER and not self._index.exists():
                await take_over_index(git, repository, self._modes)
                self._modes.has_seen_all = True  # the other files are about to be found as new
            is_known = last is not None and last[0] is repository
            changed = await self._changed_paths(git, repository) if is_known else set()
            if not is_known or any(path.endswith(".gitignore") for path in changed):
                await self._follow_ignore_rules(git, repository)
                changed = await self._changed_paths(git, repository)
                last = None
            changed |= await self._respelt(git, changed) | self._unsure
            if self._tracked_but_hidden:
                changed |= await anyio.to_thread.run_sync(self._files_among, self._tracked_but_hidden)
            self._modes.note(changed)
            present = await anyio.to_thread.run_sync(self._files_among, changed) if changed else set()
            gone = changed - present
            began = time.time_ns()
            tree = last[1] if last and not changed else await self._write_tree(git, repository, present, gone)
            self._unsure = (
                await anyio.to_thread.run_sync(self._unsure_among, present, began) if present else set()
            )
            if self._new_files:
                self._new_files.note_stored(present, gone)
            self._last = repository, tree
            return Snapshot(tree=tree, head=head)

    def stored_for(self, folder: Path) -> Trees | None:
        """Return the store of another folder, if a snapshot has ever been taken there."""
        store = self._home.snapshots / short_digest(folder)
        return Trees(self._workspace, store, tuple) if store.exists() else None

    @property
    def repository(self) -> Repository | None:
        """As the last snapshot found it."""
        return self._last[0] if self._last else None

    async def permissions(self) -> dict[str, int]:
        """Of the last snapshot's files that are neither 644 nor 755."""
        async with self._in_use:
            if not self._modes.has_seen_all and self._last:
                self._modes.note(await self.entries(self._last[1]))
                self._modes.has_seen_all = True
            return await anyio.to_thread.run_sync(self._modes.read)

    async def ignored(self) -> list[str]:
        """The files and folders that the last snapshot left out."""
        async with self._in_use:
            if not self._last:
                return []
            git, excludes = self._open_index(self._last[0], create=False), self._excludes(self._last[0])
            paths = await git.paths("ls-files", "--others", "--ignored", "--directory", *excludes)
        # git also lists a folder that merely holds nothing else.
        return sorted(paths - {f"{folder}/" for path in paths for folder in Path(path).parents})

    async def leaves_out(self, path: str) -> bool:
        """Say whether this file, which must exist, is one that no snapshot would hold."""
        async with self._in_use:
            repository = self._last[0] if self._last else (await self._reader.read(self.skipped()))[0]
            if path in repository.tracked or (self._new_files and path in self._new_files.indexed):
                return False
            listing = ("ls-files", "--cached", "--others", *self._excludes(repository))
            git = self._open_index(repository, create=False)
            return path not in await git.paths(*listing, "--", f":(literal){path}")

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
            for left in (
                self._folder / "packed-refs",
                *self._folder.glob("*.lock"),
            ):  # by a git that was killed
                left.unlink(missing_ok=True)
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
            git = self._open_index(repository, create=True)
            in_use = os.fsdecode(await git.output("rev-parse", "--shared-index-path")).strip()
            for part in self._folder.glob("sharedindex.*"):
                if part.name != os.path.basename(in_use):
                    part.unlink()
            await git.output("gc", "--quiet", "--prune=now")

    def _open_index(self, repository: Repository, create: bool) -> Git:
        index = self._index = self._folder / f"{self._index_name}-{short_digest(repository.root)}"
        if create or not self._folder.exists():
            try:
                self._home.snapshots.mkdir(mode=0o700, exist_ok=True)
                for name in ("objects", "refs", "info"):
                    (self._folder / name).mkdir(parents=True, exist_ok=True)
                for name, content in _STORE_FILES.items():
                    (self._folder / name).write_text(content)
                # The lock of a git that was cancelled, or the index for an earlier root.
                for stale in set(self._folder.glob(f"{self._index_name}-*")) - {index}:
                    stale.unlink()
            except OSError as error:
                raise GitFailed(str(error)) from error
        return self._store.with_environment(GIT_WORK_TREE=str(repository.root), GIT_INDEX_FILE=str(index))

    def _excludes(self, repository: Repository) -> list[str]:
        above = "".join(f"{part}/" for part in self._workspace.relative_to(repository.root).parts)
        own = [f"--exclude=/{_literal(above + start)}*" for start in self.skipped()]
        if self._home.state.is_relative_to(self._workspace):
            own.append(f"--exclude=/{_literal(str(self._home.state.relative_to(repository.root)))}/")
        return ["--exclude-standard", *repository.excludes, *own]

    def _left_out(self) -> tuple[str, ...]:
        """What the paths start with that no rule of the user's need ignore."""
        state = self._home.state
        home = [f"{state.relative_to(self._workspace)}/"] if state.is_relative_to(self._workspace) else []
        return (*self.skipped(), *home)

    async def _respelt(self, git: Git, changed: set[str]) -> set[str]:
        """Return the entries that differ from a changed path only in case, which git finds unchanged."""
        folded = await anyio.to_thread.run_sync(
            lambda: {path.casefold() for path in changed if may_have_other_spellings(self._workspace, path)}
        )
        return (
            {path for path in await git.paths("ls-files") if path.casefold() in folded} if folded else set()
        )

    async def _changed_paths(self, git: Git, repository: Repository) -> set[str]:
        entered: set[str] = set()
        excludes = self._excludes(repository)
        while True:
            new, edited = await together(
                self._new_files.find(git, excludes)
                if self._new_files
                else git.paths("ls-files", "--others", *excludes),
                git.paths("diff-files", "--name-only", "--relative"),
            )
            nested_repositories = {path for path in new if path.endswith("/")}
            if nested_repositories <= entered:
                return (new - entered) | edited
            # git walks into a nested repository once the index holds a path in it. The next update drops it.
            prefix = self._workspace.relative_to(repository.root)
            stand_ins = (
                f"100644 {_EMPTY_BLOB}\t{prefix / path / '.goalgate'}" for path in nested_repositories
            )
            await git.update_index("--index-info", lines=stand_ins)
            entered |= nested_repositories

    async def _follow_ignore_rules(self, git: Git, repository: Repository) -> None:
        ignored, indexed = await together(
            git.paths("ls-files", "--cached", "--ignored", *self._excludes(repository)), git.paths("ls-files")
        )
        await git.update_index("--force-remove", "--stdin", lines=ignored - repository.tracked)
        indexed -= ignored - repository.tracked
        is_large = len(repository.tracked) >= FEWEST_FOR_A_SPLIT_INDEX
        self._new_files = (
            NewFiles(self._workspace, repository.root, indexed, self._left_out()) if is_large else None
        )
        if unlisted := repository.tracked - indexed:
            unlisted -= await git.paths("ls-files", "--others", *self._excludes(repository))
        self._tracked_but_hidden = unlisted | (ignored & repository.tracked)

    async def _write_tree(self, git: Git, repository: Repository, present: set[str], gone: set[str]) -> str:
        await git.update_index("--force-remove", "--stdin", lines=gone | self._unsure)
        if len(present) >= _FEWEST_FOR_A_PACK:
            git = git.with_environment(GIT_CONFIG_PARAMETERS="'core.bigFileThreshold=1'")
        elif len(repository.tracked) >= FEWEST_FOR_A_SPLIT_INDEX:
            git = git.with_environment(GIT_CONFIG_PARAMETERS="'core.splitIndex=true'")
        in_order = sorted(present)
        for start in range(0, len(present), _MOST_FOR_A_PACK):
            batch = in_order[start : start + _MOST_FOR_A_PACK]
            await git.update_index("--add", "--remove", "--replace", "--stdin", lines=batch)
        tree = (await git.output("write-tree")).decode().strip()
        if repository.root == self._workspace or tree == EMPTY_TREE:
            return tree
        subtree = f"{tree}:{self._workspace.relative_to(repository.root)}"
        return (await git.output("rev-parse", subtree)).decode().strip()

    def _unsure_among(self, paths: set[str], since_ns: int) -> set[str]:
        unsure = set()
        for path in paths:
            with suppress(OSError):
                if may_change_unseen(os.lstat(f"{self._workspace}/{path}"), since_ns):
                    unsure.add(path)
        return unsure

    def _files_among(self, paths: set[str]) -> set[str]:
        """As git sees them: files and links, but none that lies beyond a link."""
        is_real = functools.cache(lambda folder: os.path.realpath(folder) == folder)
        is_spelt_so = spelling_check(self._workspace)
        full_paths = ((path, os.path.join(self._workspace, path)) for path in paths)
        return {
            path
            for path, full in full_paths
            if (os.path.isfile(full) or os.path.islink(full))
            and is_real(os.path.dirname(full))
            and is_spelt_so(path)
        }


def _literal(path: str) -> str:
    """Escape it for a line of .gitignore."""
    return re.sub(r"([][*?\\ ])", r"\\\1", path)
