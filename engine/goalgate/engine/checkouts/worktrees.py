"""Make and remove git worktrees in the home: those of goals, and throwaway ones."""

import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.checkouts.checkout import Checkouts
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.home import Home
from goalgate.engine.util.errors import GitFailed
from goalgate.protocol.errors import Refused

_IN_PARALLEL = ("-c", "checkout.workers=4")  # a third faster among many files, even on two cores
_THROWAWAY = "throwaway."  # no goal's folder has a dot in its name


class Worktrees:
    """Each has a folder of its own in the home, which also holds its environment."""

    def __init__(self, home: Home, checkouts: Checkouts) -> None:
        self._home = home
        self._checkouts = checkouts
        self._one_at_a_time = anyio.Lock()  # git fails if it meets the half-written record of another

    def top_for(self, label: str, source: Path) -> Path:
        """It has the name of the user's folder, which some tools take for the project's."""
        if self._home.worktrees.is_relative_to(source):
            raise Refused(
                f"Worktrees are kept in {self._home.worktrees}, which lies inside this repository. "
                "Set GOALGATE_HOME to a folder outside it."
            )
        return self._home.worktrees / label / (source.name or "root")

    async def add(self, git: UsersGit, top: Path, commit: str, branch: str | None = None) -> None:
        """`git` is in the top of the user's working tree. The branch must exist."""
        top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with self._one_at_a_time:
            with anyio.CancelScope(shield=True):  # a git that is killed here leaves a locked record
                await git.output("worktree", "add", "--no-checkout", "--detach", str(top), commit)
        if branch:
            await git.within(top).output("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        await check_out(git, top, commit)

    async def remove(self, top: Path) -> None:
        """Whatever is there is lost. It also works on one that is half made or half removed."""
        record = _record_of(top)
        self._checkouts.forget(top.parent)
        with anyio.CancelScope(shield=True):
            async with self._one_at_a_time:
                if record:
                    await run_sync(remove_folder, record)
                    with suppress(OSError):
                        record.parent.rmdir()
            await run_sync(remove_folder, top.parent)

    def throwaway_top(self, source: Path) -> Path:
        return self.top_for(_THROWAWAY + secrets.token_hex(4), source)

    @asynccontextmanager
    async def throwaway(self, git: UsersGit, commit: str) -> AsyncIterator[Path]:
        top = self.throwaway_top(git.cwd)
        try:
            await self.add(git, top, commit)
            yield top
        finally:
            await self.remove(top)

    async def remove_what_a_crash_left(self) -> None:
        for place in list(self._home.worktrees.glob(f"{_THROWAWAY}*")):
            await self.remove(next((file.parent for file in place.glob("*/.git")), place / "none"))


async def check_out(git: UsersGit, top: Path, commit: str) -> None:
    """Submodules come from the user's own copies, so this needs no network."""
    own = git.within(top)
    await own.output(*_IN_PARALLEL, "reset", "--quiet", "--hard", "--no-recurse-submodules", commit)
    for path, wanted in (await own.submodules(commit)).items():
        if not (git.cwd / path / ".git").exists():  # the user does without it too
            continue
        try:
            if not (top / path / ".git").exists():
                await own.output(
                    "clone", "--quiet", "--shared", "--no-checkout", "--", str(git.cwd / path), path
                )
            await check_out(git.within(git.cwd / path), top / path, wanted)
        except GitFailed as error:
            raise Refused(
                f"The submodule {path} could not be checked out: {error}. Run `git submodule update` first."
            ) from None


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):  # Go's module cache and its like are read-only
        for inner in (parent, *(os.path.join(parent, name) for name in folders)):
            if not os.path.islink(inner):
                with suppress(OSError):
                    os.chmod(inner, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _record_of(top: Path) -> Path | None:
    """Return the repository's record of the worktree, if each of the two names the other."""
    with suppress(OSError, ValueError):
        record = top / (top / ".git").read_text().removeprefix("gitdir:").strip()
        if (
            record.parent.name == "worktrees"
            and (record / (record / "gitdir").read_text().strip()).resolve() == top / ".git"
        ):
            return record.resolve()
    return None
