"""What a snapshot needs to know of the user's repository. It is only ever read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.git import Git
from goalgate.protocol.types import Wire

LIBRARY_FOLDERS = ("node_modules", ".venv", "site-packages", "dist-packages")
_USUALLY_IGNORED = (*LIBRARY_FOLDERS, "__pycache__", ".DS_Store")
_OPERATIONS = {  # by the file that git keeps while one is under way
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_PLACES = ("index", "config", "info/exclude", "objects")
_DEFAULT_EXCLUDES = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")


@dataclass
class Repository:
    root: Path  # the workspace itself outside git
    in_git: bool = False
    tracked: set[str] = field(default_factory=set)  # relative to the workspace
    excludes: tuple[str, ...] = ()
    index: Path | None = None
    objects: Path | None = None

    def prefix_of(self, workspace: Path) -> str:
        """What its files' paths start with, as seen from the root."""
        return "".join(f"{part}/" for part in workspace.relative_to(self.root).parts)


async def repository_root(workspace: Path) -> Path | None:
    """Return None outside git, and in a folder that the repository around it ignores."""
    git = Git.at(workspace)
    try:
        root = Path(os.fsdecode(await git.output("rev-parse", "--show-toplevel")).removesuffix("\n"))
        is_inside = root == workspace or (root in workspace.parents and not await git.ignores_cwd())
    except GitFailed:
        return None
    return root if is_inside else None


class Position(Wire):
    """Where a repository stands."""

    branch: str = ""  # empty for a detached HEAD
    head: str = ""  # empty before the first commit
    operation: str = ""  # that is under way, such as a merge


async def read_position(workspace: Path) -> Position | None:
    """Return None outside git."""
    git, names = Git.at(workspace), [word for file in _OPERATIONS for word in ("--git-path", file)]
    found, branch = await together(
        git.attempt("rev-parse", *names, "--verify", "--quiet", "HEAD"),
        git.attempt("symbolic-ref", "--quiet", "--short", "HEAD"),
    )
    if not (lines := os.fsdecode(found.stdout).splitlines()):
        return None
    under_way = (
        name for name, file in zip(_OPERATIONS.values(), lines, strict=False) if (workspace / file).exists()
    )
    return Position(
        branch=branch.stdout.decode(errors="replace").strip(),
        head="".join(lines[len(_OPERATIONS) :]),
        operation=next(under_way, ""),
    )


class RepositoryReader:
    """Reads the repository again only when its index, config or an exclude file has changed."""

    def __init__(self, workspace: Path) -> None:
        self._git = Git.at(workspace)
        self._repository = Repository(workspace)
        self._read_at: object = None
        self._global_excludes = _DEFAULT_EXCLUDES

    async def read(self, skipped: tuple[str, ...]) -> tuple[Repository, str | None]:
        """Return the repository, as the same object while it is unchanged, and its HEAD.

        Paths that start with one of `skipped` do not count as tracked.
        """
        places = [word for name in _PLACES for word in ("--git-path", name)]
        found = await self._git.attempt(
            "rev-parse", "--show-toplevel", *places, "--verify", "--quiet", "HEAD"
        )
        lines = os.fsdecode(found.stdout).splitlines()
        files = [self._git.cwd / line for line in lines[1:5]]
        stamp = (skipped, lines[:5], [_stamp(file) for file in files[:3]])
        if (stamp, _stamp(self._global_excludes)) != self._read_at:
            inside = bool(files) and not await self._git.ignores_cwd()
            self._repository = await (self._read(Path(lines[0]), files) if inside else self._outside_git())
            if skipped:
                tracked = self._repository.tracked
                tracked -= {path for path in tracked if path.startswith(skipped)}
            self._read_at = stamp, _stamp(self._global_excludes)
        return self._repository, "".join(lines[5:]) if self._repository.in_git else None

    async def _read(self, root: Path, places: list[Path]) -> Repository:
        index, _, local_excludes, objects = places
        configured = os.fsdecode((await self._git.attempt("config", "--path", "core.excludesFile")).stdout)
        self._global_excludes = root / configured.strip() if configured else _DEFAULT_EXCLUDES
        return Repository(
            root,
            in_git=True,
            tracked=await self._git.paths("ls-files", "--recurse-submodules"),
            excludes=_from_files(self._global_excludes, local_excludes),
            index=index,
            objects=objects,
        )

    async def _outside_git(self) -> Repository:
        usual = (f"--exclude={pattern}" for pattern in _USUALLY_IGNORED)
        return Repository(self._git.cwd, excludes=(*usual, *_from_files(_DEFAULT_EXCLUDES)))


def _from_files(*files: Path) -> tuple[str, ...]:
    return tuple(f"--exclude-from={file}" for file in files if file.is_file())


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
