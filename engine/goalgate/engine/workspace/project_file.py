"""The workspace's `goalgate.toml`, and the user's trust in it."""

import hashlib
from pathlib import Path

from pydantic import Field

from goalgate.engine.settings import Table, read_toml
from goalgate.engine.store import Store
from goalgate.protocol.describe import numbered
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import GateSpec

FILE_NAME = "goalgate.toml"


class ProjectFile(Table):
    protect: list[str] = Field(default_factory=list)
    gates: list[GateSpec] = Field(default_factory=list)

    def digest(self) -> str:
        """Of what the file means, so that comments and line ends do not end the trust."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()


def read_project_file(workspace: Path) -> ProjectFile:
    return read_toml(workspace / FILE_NAME, ProjectFile)


async def read_trusted(workspace: Path, store: Store, trust_once: bool = False) -> ProjectFile:
    project = read_project_file(workspace)
    if project.gates and not trust_once and not await store.is_granted(workspace, "trust", project.digest()):
        raise Refused(
            f"{workspace / FILE_NAME} is new or has changed, and would run these commands:\n"
            f"{numbered(gate.command for gate in project.gates)}\n"
            "If you trust them, run `goalgate trust` in that folder, or pass --trust for one run."
        )
    return project


async def trust(workspace: Path, store: Store) -> ProjectFile:
    if not (workspace / FILE_NAME).exists():
        raise Refused(f"There is no {FILE_NAME} in {workspace}. Run this in the folder that holds it.")
    project = read_project_file(workspace)
    store.grant(workspace, "trust", project.digest())
    return project
