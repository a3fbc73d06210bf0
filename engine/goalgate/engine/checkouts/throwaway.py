"""Copies of a checkout with other files in them, prepared as a worktree is and then removed."""

import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.checkouts.checkout import Checkout, Checkouts
from goalgate.engine.checkouts.preparation import prepare, run_setup
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.checkouts.worktrees import Worktrees
from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import Settings
from goalgate.engine.process.sandbox import Sandbox
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workspace.repository import repository_root
from goalgate.engine.workspace.trees import Trees
from goalgate.protocol.errors import Refused


@dataclass
class Copy:
    checkout: Checkout
    top: Path
    shell: Shell


@dataclass
class Throwaways:
    """A copy has a repository of its own, so the user's never hears of it."""

    source: Checkout
    source_top: Path  # of the files that the trees hold
    environment: Mapping[str, str] = field(repr=False)
    settings: Settings
    setup: str
    home: Home
    checkouts: Checkouts
    _worktrees: Worktrees

    @property
    def subfolder(self) -> Path:
        return self.source.folder.relative_to(self.source_top)

    @asynccontextmanager
    async def of_tree(self, trees: Trees, tree: str, exact: Collection[str] = ()) -> AsyncIterator[Copy]:
        """Raises Refused if it cannot be prepared. That adds no `exact` path which the tree lacks."""
        async with self.empty() as top:
            try:
                await trees.check_out(tree, top, self.subfolder)
                wanted = (top / self.subfolder / path for path in exact)
                copy = await self.prepare(top, [file for file in wanted if not os.path.lexists(file)])
            except (GitFailed, OSError) as error:
                raise Refused(f"A copy of the workspace could not be made: {error}") from None
            yield copy

    @asynccontextmanager
    async def empty(self) -> AsyncIterator[Path]:
        """Yield its top. In git it has the source's history and HEAD, and no file yet."""
        top = self._worktrees.throwaway_top(self.source_top)
        try:
            top.mkdir(mode=0o700, parents=True)
            git = UsersGit.of(self.source_top, self.environment)
            if await repository_root(self.source_top) == self.source_top and (
                head := await git.resolve("HEAD")
            ):
                await git.output(
                    "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", ".", str(top)
                )
                await git.within(top).output("update-ref", "HEAD", head)
                await git.within(top).output("read-tree", "HEAD")
            yield top
        except GitFailed as error:
            raise Refused(f"git failed in a copy of the workspace: {error}") from None
        finally:
            await self._worktrees.remove(top)

    async def prepare(self, top: Path, absent: Sequence[Path] = ()) -> Copy:
        source = self.source.isolation
        environment = source.variables(self.environment) if source else self.environment
        borrowed = (*source.borrowed, source.top.parent) if source else ()
        # The worker may have changed the source's Python, which is asked for its folders.
        sandbox = Sandbox(
            self.checkouts.at(top.parent).folder, self.home, self.settings, environment, _nothing
        )
        sandbox.also_readable = (*borrowed, self.source_top, top.parent)
        confinement = await sandbox.command() if self.settings.sandbox else []
        await prepare(
            await self._source_git(top), top, self.home, environment, self.setup, confinement, borrowed
        )
        for file in (
            file
            for file in absent
            if file.is_file() and top in file.parent.resolve().joinpath(file.name).parents
        ):
            file.unlink()
        checkout = self.checkouts.at(top / self.subfolder)
        shell = checkout.shell(environment, self.settings, _nothing)
        if self.setup:
            await run_setup(self.setup, shell)
        checkout.end_setup()
        return Copy(checkout, top, shell)

    async def _source_git(self, top: Path) -> UsersGit:
        """Outside git, an index of the copy's files tells which of the source's it lacks."""
        git = UsersGit.of(self.source_top, self.environment)
        if (top / ".git").exists():
            return git
        variables = {"GIT_DIR": str(top.with_name(f"{top.name}.git"))}
        own = git.within(top, **variables, GIT_WORK_TREE=str(top))
        await own.output("init", "--quiet", "--template=", "--initial-branch=main")
        await own.output("-c", f"core.excludesFile={os.devnull}", "add", "--all", "--intent-to-add")
        return git.within(self.source_top, **variables, GIT_WORK_TREE=str(self.source_top))


async def _nothing() -> list[str]:
    return []
