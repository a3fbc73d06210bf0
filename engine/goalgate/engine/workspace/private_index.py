"""Bring a store's index up to date with the workspace, under one state of the user's repository."""

import functools
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from anyio.to_thread import run_sync

from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.git import Git
from goalgate.engine.workspace.new_files import NewFiles
from goalgate.engine.workspace.quiet_watch import QuietWatch
from goalgate.engine.workspace.repository import Repository
from goalgate.engine.workspace.spelling import may_have_other_spellings, spelling_check
from goalgate.engine.workspace.stamps import may_change_unseen
from goalgate.engine.workspace.trees import EMPTY_TREE

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
# Many files go much faster into a pack than into a file each, but git's time for a pack grows as the square.
_FEWEST_FOR_A_PACK = 200
_MOST_FOR_A_PACK = 3000
FEWEST_FOR_A_SPLIT_INDEX = 5000  # with one, git writes only the entries that changed

WatchUse = Literal["begin", "trust"] | None


class PrivateIndex:
    def __init__(
        self, git: Git, repository: Repository, left_out: tuple[str, ...], watch: QuietWatch, unsure: set[str]
    ) -> None:
        """`left_out` is what the paths start with that it never holds. It keeps `unsure` up to date."""
        self.repository = repository
        self.tree = ""  # as of the last update
        self._git = git
        self._workspace = git.cwd
        self._left_out = left_out
        self._watch = watch
        self._unsure = unsure  # files that the next update reads again, whatever git thinks
        self._new_files: NewFiles | None = None  # only a large index gains from it
        self._tracked_but_hidden: set[str] = set()  # ignore rules keep these out of the listing of new files
        self._above = repository.prefix_of(git.cwd)
        own = (f"--exclude=/{_literal(self._above + start)}*" for start in left_out)
        self._excludes = ["--exclude-standard", *repository.excludes, *own]

    async def update(self, watch: WatchUse) -> set[str]:
        """Return the paths that were read. With "trust" none is, if all has been quiet since "begin"."""
        if watch == "trust" and self.has_been_quiet:
            return set()
        changed = await self._changed_paths(watch) if self.tree else set()
        if has_new_rules := not self.tree or any(path.endswith(".gitignore") for path in changed):
            await self._follow_ignore_rules()
            changed = await self._changed_paths(watch)
        changed |= await self._respelt(changed) | self._unsure
        if self._tracked_but_hidden:
            changed |= await run_sync(self._files_among, self._tracked_but_hidden)
        present = await run_sync(self._files_among, changed) if changed else set()
        if changed or has_new_rules:
            began = time.time_ns()
            self.tree = await self._write_tree(present, changed - present)
            unsure = await run_sync(self._unsure_among, present, began)
            self._unsure.clear()
            self._unsure |= unsure
        if self._new_files:
            self._new_files.note_stored(present, changed - present)
        return changed

    @property
    def has_been_quiet(self) -> bool:
        return self._new_files is not None and self._watch.has_been_quiet(self._new_files.folders)

    async def ignored(self) -> list[str]:
        paths = await self._git.paths("ls-files", "--others", "--ignored", "--directory", *self._excludes)
        # git also lists a folder that merely holds nothing else.
        return sorted(paths - {f"{folder}/" for path in paths for folder in Path(path).parents})

    async def leaves_out(self, path: str) -> bool:
        if path in self.repository.tracked or (self._new_files and path in self._new_files.indexed):
            return False
        listing = ("ls-files", "--cached", "--others", *self._excludes)
        return path not in await self._git.paths(*listing, "--", f":(literal){path}")

    async def _changed_paths(self, watch: WatchUse) -> set[str]:
        if watch == "begin" and self._new_files:
            await self._watch.begin(self._new_files.folders)
        git, entered = self._git, set[str]()
        while True:
            new, edited = await together(
                self._new_files.find(git, self._excludes)
                if self._new_files
                else git.paths("ls-files", "--others", *self._excludes),
                git.paths("diff-files", "--name-only", "--relative"),
            )
            nested_repositories = {path for path in new if path.endswith("/")}
            if nested_repositories <= entered:
                return (new - entered) | edited
            # git walks into a nested repository once the index holds a path in it. The next update drops it.
            stand_ins = (
                f"100644 {_EMPTY_BLOB}\t{self._above}{path}.goalgate" for path in nested_repositories
            )
            await git.update_index("--index-info", lines=stand_ins)
            entered |= nested_repositories

    async def _follow_ignore_rules(self) -> None:
        git, tracked = self._git, self.repository.tracked
        ignored, indexed = await together(
            git.paths("ls-files", "--cached", "--ignored", *self._excludes), git.paths("ls-files")
        )
        await git.update_index("--force-remove", "--stdin", lines=ignored - tracked)
        indexed -= ignored - tracked
        self._unsure &= indexed
        if len(tracked) >= FEWEST_FOR_A_SPLIT_INDEX:
            self._new_files = NewFiles(self._workspace, self.repository.root, indexed, self._left_out)
        if unlisted := tracked - indexed:
            unlisted -= await git.paths("ls-files", "--others", *self._excludes)
        self._tracked_but_hidden = unlisted | (ignored & tracked)

    async def _respelt(self, changed: set[str]) -> set[str]:
        """Return the entries that differ from a changed path only in case, which git finds unchanged."""

        def folded() -> set[str]:
            return {path.casefold() for path in changed if may_have_other_spellings(self._workspace, path)}

        wanted = await run_sync(folded) if changed else set()
        return (
            {path for path in await self._git.paths("ls-files") if path.casefold() in wanted}
            if wanted
            else set()
        )

    async def _write_tree(self, present: set[str], gone: set[str]) -> str:
        git = self._git
        await git.update_index("--force-remove", "--stdin", lines=gone | self._unsure)
        if len(present) >= _FEWEST_FOR_A_PACK:
            git = git.with_environment(GIT_CONFIG_PARAMETERS="'core.bigFileThreshold=1'")
        elif len(self.repository.tracked) >= FEWEST_FOR_A_SPLIT_INDEX:
            git = git.with_environment(GIT_CONFIG_PARAMETERS="'core.splitIndex=true'")
        in_order = sorted(present)
        for start in range(0, len(present), _MOST_FOR_A_PACK):
            batch = in_order[start : start + _MOST_FOR_A_PACK]
            await git.update_index("--add", "--remove", "--replace", "--stdin", lines=batch)
        tree = (await git.output("write-tree")).decode().strip()
        if not self._above or tree == EMPTY_TREE:
            return tree
        return (await git.output("rev-parse", f"{tree}:{self._above[:-1]}")).decode().strip()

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
