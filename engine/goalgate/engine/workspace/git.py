"""Call git for Goalgate's own purposes."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.process.programs import run_program
from goalgate.engine.util.errors import GitFailed

# A repository's own config can name programs for git to run.
_NO_PROGRAMS = ["-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
_PROGRAM = shutil.which("git") or "git"  # found once, since the PATH may lead through the workspace
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME")


@dataclass
class Git:
    cwd: Path
    environment: Mapping[str, str]

    @classmethod
    def at(cls, cwd: Path) -> "Git":
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        return cls(cwd, {**inherited, "GIT_OPTIONAL_LOCKS": "0"})

    def with_environment(self, **variables: str) -> "Git":
        return Git(self.cwd, {**self.environment, **variables})

    def command(self, *arguments: str) -> list[str]:
        return [_PROGRAM, *_NO_PROGRAMS, "-c", "core.quotePath=false", *arguments]

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return await run_program(self.command(*arguments), self.cwd, self.environment, stdin)
        except OSError as error:
            raise GitFailed(f"git could not run: {error}") from error

    async def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = await self.attempt(*arguments, stdin=stdin)
        if result.returncode:
            raise GitFailed(result.stderr.decode(errors="replace").strip() or f"git {arguments[0]} failed")
        return result.stdout

    async def paths(self, subcommand: str, *arguments: str) -> set[str]:
        return set(os.fsdecode(await self.output(subcommand, "-z", *arguments)).split("\0")) - {""}

    async def update_index(self, *arguments: str, lines: Iterable[str]) -> None:
        if stdin := b"".join(os.fsencode(line) + b"\0" for line in sorted(lines)):
            await self.output("update-index", "-z", *arguments, stdin=stdin)

    async def ignored_among(self, paths: Iterable[str], *options: str) -> set[str]:
        """Each path starts with `./`, so that git takes none for a pattern. If git refuses, none is."""
        if not (asked := b"\0".join(map(os.fsencode, paths))):
            return set()
        answer = await self.attempt("check-ignore", "-z", "--stdin", *options, stdin=asked)
        return set(os.fsdecode(answer.stdout).split("\0")) - {""}

    async def ignores_cwd(self) -> bool:
        return (await self.attempt("check-ignore", "--quiet", "./")).returncode == 0
