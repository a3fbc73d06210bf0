"""`search`, through `git grep`, which knows the ignore rules and works outside git too."""

import re
import shlex
from dataclasses import replace

from pydantic import Field

from goalgate.engine.agent.tools.base import Tool, ToolContext, ToolFailed
from goalgate.engine.workspace.git import Git, GitFailed

_TIMEOUT = 60
_LINE_LIMIT = 400


class Search(Tool):
    """Find lines that match a pattern, or list files if there is no pattern. Skips ignored files."""

    name = "search"
    pattern: str = Field(default="", description="POSIX extended regular expression")
    path: str = Field(default=".", description="Folder or file")
    glob: str = Field(default="", description="Only such files, like *.py")

    async def run(self, context: ToolContext) -> str:
        target = await context.readable(self.path)
        if not target.exists():
            raise ToolFailed(f"There is no {self.path}.")
        git = Git.at(target if target.is_dir() else target.parent)
        try:
            if await git.ignores_cwd():  # it was asked for by name, so the outer rules do not apply
                git = git.with_environment(GIT_CEILING_DIRECTORIES=str(git.cwd.parent))
        except GitFailed as error:
            raise ToolFailed(str(error)) from error
        command = git.command(*self._arguments(None if target.is_dir() else target.name))
        shell = replace(context.shell, cwd=git.cwd, environment=git.environment)
        result = await shell.run(shlex.join(command), _TIMEOUT)
        if result.exit_code not in (0, 1):
            raise ToolFailed(result.error or result.output)
        inside = git.cwd.is_relative_to(context.workspace)
        folder = str(git.cwd.relative_to(context.workspace) if inside else git.cwd)
        prefix = "" if folder == "." else f"{folder}/"
        return (
            "\n".join(prefix + line[:_LINE_LIMIT] for line in result.output.split("\n") if line)
            or "No match."
        )

    def _arguments(self, file_name: str | None) -> list[str]:
        pattern = re.sub(r"\\(.)", lambda escape: "[0-9]" if escape[1] == "d" else escape[0], self.pattern)
        wanted = ["-I", "--line-number", "-e", pattern] if pattern else ["--files-without-match", "-e", "a^b"]
        if file_name:
            files = ["--", f":(literal){file_name}"]
        else:
            glob = self.glob if "/" in self.glob else f"**/{self.glob or '*'}"
            files = ["--exclude-standard", "--", f":(glob){glob}"]
        return ["grep", "--no-index", "--no-color", "--no-full-name", "--extended-regexp", *wanted, *files]
