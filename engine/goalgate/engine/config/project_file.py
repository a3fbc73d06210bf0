"""The workspace's `goalgate.toml`."""

import hashlib
from pathlib import Path

from pydantic import Field

from goalgate.engine.config.settings import Table, read_toml
from goalgate.protocol.describe import numbered
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import GateSpec, Seconds, Text

FILE_NAME = "goalgate.toml"


class ProjectFile(Table):
    setup: Text | None = None
    """A command that prepares each new [worktree](../concepts/queue.md#what-a-worktree-gets)"""
    strict: bool = False
    """Only you may excuse a [doubt](../concepts/proof.md#excusing-a-doubt)"""
    examine: bool = False
    """Each goal gets an [exam](../concepts/proof.md#an-exam)"""
    mutate: Seconds | None = None
    """How long to [look for changes that no gate notices](../concepts/proof.md#mutation)"""
    protect: list[str] = Field(default_factory=list)
    """Globs of [protected files](../concepts/protection.md)"""
    gates: list[GateSpec] = Field(default_factory=list)

    @property
    def commands(self) -> list[str]:
        return [*filter(None, [self.setup]), *(gate.command for gate in self.gates)]

    def digest(self) -> str:
        """Of what the file means, so that comments and line ends do not end the trust."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()


class Untrusted(Refused):
    def __init__(self, workspace: Path, project: ProjectFile) -> None:
        self.workspace, self.digest = workspace, project.digest()
        commands = numbered(project.commands)
        self.question = (
            f"{workspace / FILE_NAME} is new or has changed, and would run these commands:\n{commands}"
        )
        super().__init__(
            f"{self.question}\nIf you trust them, run `goalgate trust` there, or pass --trust for one run."
        )


def read_project_file(workspace: Path) -> ProjectFile:
    return read_toml(workspace / FILE_NAME, ProjectFile)
