"""The bubblewrap command that confines the worker's commands and the gates."""

import errno
import os
import shutil
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.config.settings import Settings
from goalgate.protocol.errors import Refused

SCRATCH_INSIDE = Path("/tmp")
_MOST_READ_ONLY = 2500  # bubblewrap takes 9,000 arguments
_MOST_LINKS = 40  # that Linux follows in one path
_WAY_OUT = "Put that right, or leave out --sandbox and `sandbox` in config.toml in a new session."


@dataclass
class Sandbox:
    workspace: Path
    home: Home
    settings: Settings
    environment: Mapping[str, str]
    protected: Callable[[], Awaitable[Iterable[str]]]
    # A goal's worktree lies in the home, and needs the repository and packages that it borrows.
    also_readable: tuple[Path, ...] = ()
    also_writable: tuple[Path, ...] = ()
    also_hidden: tuple[Path, ...] = ()  # the files of hidden gates, where the user keeps them

    async def require(self) -> None:
        tried = await anyio.run_process([*await self.command(), "/bin/sh", "-c", ":"], check=False, env={})
        if tried.returncode:
            cause = tried.stderr.decode(errors="replace").strip().rstrip(".")
            raise Refused(f"The sandbox cannot start: {cause}. {_WAY_OUT}")

    def hides(self, path: Path) -> bool:
        is_shown = any(path.is_relative_to(folder) for folder in (*self._shown_in_home(), self._scratch))
        is_secret = any(map(path.is_relative_to, self.also_hidden))
        return is_secret or (not is_shown and any(path.is_relative_to(folder) for folder in self._hidden()))

    def lets_write(self, path: Path) -> bool:
        return not self.hides(path) and any(map(path.is_relative_to, (*self._writable(), self._scratch)))

    def resolve(self, path: Path) -> Path:
        """Return the real file that a command means by this whole path. Links lead where they do inside."""
        mounted = [*self._writable(), *self._needed_from_masked(), *self._hidden(), *self.also_hidden]

        def real(inside: Path) -> Path:
            if inside.is_relative_to(SCRATCH_INSIDE) and not any(map(inside.is_relative_to, mounted)):
                return self.scratch() / inside.relative_to(SCRATCH_INSIDE)
            return inside

        reached, ahead, links = Path("/"), list(path.parts), 0
        while ahead:
            step = Path(os.path.normpath(reached / ahead.pop(0).replace("//", "/")))
            if not os.path.islink(real(step)):
                reached = step
            elif (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
            else:
                ahead[:0] = real(step).readlink().parts
        return real(reached)

    def scratch(self) -> Path:
        """The folder that commands see as SCRATCH_INSIDE."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        return self._scratch

    @property
    def _scratch(self) -> Path:
        return self.home.scratch / short_digest(self.workspace)

    async def command(self) -> list[str]:
        # /tmp and /run hold sockets, ours among them, and a read-only mount does not stop a connection.
        mounts: list[str | Path] = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        mounts += ["--bind", self.scratch(), SCRATCH_INSIDE, "--tmpfs", "/run"]
        for path in self._needed_from_masked():
            mounts += ["--ro-bind-try", path, path]
        for folder in filter(self.workspace.is_relative_to, self._hidden()):
            mounts += ["--tmpfs", folder]
        for folder in self._shown_in_home():
            mounts += ["--ro-bind", folder, folder]
        for folder in self._writable():
            mounts += ["--bind-try", folder, folder]
        mounts += self._git_mounts()
        protected = list(await self.protected())
        holders = sorted({folder for name in protected for folder in Path(name).parents[:-1]})
        if len(protected) + len(holders) > _MOST_READ_ONLY:
            raise Refused(
                f"The sandbox can hold {_MOST_READ_ONLY:,} protected paths. Protect their folders instead."
            )
        for folder in (self.workspace / name for name in holders):  # so that none is renamed out of the way
            mounts += ["--bind-try", folder, folder]
        for path in (self.workspace / name for name in protected):
            mounts += ["--ro-bind-try", path, path]
        for folder in self._hidden():
            if not self.workspace.is_relative_to(folder):
                mounts += ["--tmpfs", folder]
            mounts += ["--remount-ro", folder]
        for path in filter(self._would_show, self.also_hidden):
            mounts += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        isolation = ["--unshare-all", *["--share-net"] * self.settings.sandbox_network, "--cap-drop", "ALL"]
        place = ["--chdir", self.workspace, "--setenv", "TMPDIR", "/tmp", "--remount-ro", "/run"]
        return list(
            map(str, [self._program(), *mounts, *place, *isolation, "--die-with-parent", "--new-session"])
        )

    def _would_show(self, path: Path) -> bool:
        is_masked = path.parts[1:2] in (("tmp",), ("run",)) and not any(
            map(path.is_relative_to, self._needed_from_masked())
        )
        return path.exists() and not is_masked and not any(map(path.is_relative_to, self._hidden()))

    def _program(self) -> str:
        # Not from a folder that the worker can write to, such as the workspace's virtual environment.
        folders = [f for f in self._path() if f.is_absolute() and not self.lets_write(f.resolve())]
        if not (program := shutil.which("bwrap", path=os.pathsep.join(map(str, folders)))):
            raise Refused(
                f"The sandbox needs bubblewrap, on Linux, and `bwrap` is not on the PATH. {_WAY_OUT}"
            )
        return program

    def _path(self) -> list[Path]:
        return list(map(Path, self.environment.get("PATH", os.defpath).split(os.pathsep)))

    def _writable(self) -> list[Path]:
        return [
            self.workspace,
            *self.also_writable,
            *(Path(folder).expanduser().resolve() for folder in self.settings.sandbox_writable),
        ]

    def _hidden(self) -> list[Path]:
        folders = {self.home.state, self.home.config_file.parent.resolve()}
        if not self._shown_in_home() and any(self.workspace.is_relative_to(folder) for folder in folders):
            raise Refused(f"The sandbox hides Goalgate's home, and the workspace is inside it. {_WAY_OUT}")
        return sorted(folder for folder in folders if folder.is_dir())

    def _shown_in_home(self) -> list[Path]:
        return [folder for folder in self.also_readable if folder.is_relative_to(self.home.worktrees)]

    def _needed_from_masked(self) -> list[Path]:
        """The repository, installations on the PATH, and the name server's address."""
        prefixes = [folder.parent if len(folder.parts) > 3 else folder for folder in self._path()]
        wanted = [self._repository(), *prefixes, *self.also_readable, Path("/etc/resolv.conf").resolve()]
        return [path for path in wanted if path.parts[1:2] in (("tmp",), ("run",)) and len(path.parts) > 2]

    def _repository(self) -> Path:
        """Return the top of the workspace's repository, or else the workspace.

        One that holds a whole home directory, or Goalgate's home, is not this project's.
        """
        homes = [self.home.state, SCRATCH_INSIDE, Path(self.environment.get("HOME", "/")).resolve()]
        if not self.workspace.is_relative_to(self.home.state):
            for folder in (self.workspace, *self.workspace.parents):
                if any(home.is_relative_to(folder) for home in homes):
                    break
                if os.path.lexists(folder / ".git"):
                    return folder
        return self.workspace

    def _git_mounts(self) -> list[str | Path]:
        git = self._repository() / ".git"
        if not git.is_dir():
            return ["--ro-bind-try", git, git]
        mounts: list[str | Path] = ["--bind", git, git]  # a mount cannot be renamed out of the way
        for folder in (git, *(config.parent for config in git.glob("modules/*/config"))):
            (folder / "hooks").mkdir(exist_ok=True)
            for name in ("hooks", "config"):
                mounts += ["--ro-bind-try", folder / name, folder / name]
        return mounts
