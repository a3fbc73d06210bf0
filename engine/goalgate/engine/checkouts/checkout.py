"""A folder of a project in which work is done. It owns its shells, its snapshots and its lease."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.isolation import Isolation
from goalgate.engine.checkouts.lease import Lease, Leases
from goalgate.engine.checkouts.preparation import layer_search_path
from goalgate.engine.checkouts.project import Project
from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.config.project_file import FILE_NAME, ProjectFile, Untrusted, read_project_file
from goalgate.engine.config.settings import Settings, load_settings
from goalgate.engine.gates.results import GateResults
from goalgate.engine.process.shell import Shell
from goalgate.engine.process.shell_factory import ReadOnlyPaths, ShellFactory
from goalgate.engine.storage.grants import Grants
from goalgate.engine.workspace.private_files import PrivateFiles
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.protocol.errors import Refused


@dataclass
class Checkout:
    folder: Path
    snapshots: Snapshots
    lease: Lease
    gate_results: GateResults
    _shells: ShellFactory
    _grants: Grants
    _private: PrivateFiles
    _outside: Snapshots | None = None

    @property
    def top(self) -> Path:
        """The top of the repository around it, as the last snapshot found it, or else the folder itself.

        A repository that holds a home directory keeps settings, and is no project that this is a part of.
        """
        root = self.snapshots.repository.root if self.snapshots.repository else self.folder
        return self.folder if self._private.prefixes(root) else root

    async def outside_tree(self, top: Path) -> str:
        """Name the repository's contents outside this folder. Raises GitFailed."""
        own = (f"{self.folder.relative_to(top)}/",)
        if not self._outside or self._outside.skipped() != own:
            self._outside = Snapshots(top, self._shells.home, lambda: own, owner=self.folder)
        return (await self._outside.take()).tree

    @property
    def project(self) -> Project:
        return Project.around(self.folder, self._grants)

    def shell(self, environment: Mapping[str, str], settings: Settings, read_only: ReadOnlyPaths) -> Shell:
        if not (isolation := self.isolation):
            return self._shells.shell(self.folder, environment, settings, read_only)
        shell = self._shells.shell(self.folder, isolation.variables(environment), settings, read_only)
        if shell.sandbox:
            shell.sandbox.also_readable = (*isolation.borrowed, isolation.top.parent)
            shell.sandbox.also_writable = tuple(isolation.layers.values())
        return shell

    @property
    def isolation(self) -> Isolation | None:
        """None for a folder of the user's own."""
        return Isolation.around(self.folder, self._shells.home)

    @property
    def users_folder(self) -> Path:
        """The folder that this one stands for."""
        isolation = self.isolation
        return isolation.source / self.folder.relative_to(isolation.top) if isolation else self.folder

    async def isolate(self, environment: Mapping[str, str]) -> None:
        """A client may bring another active environment than the one that the worktree was made for."""
        isolation = self.isolation
        if isolation and environment.get("PATH", os.defpath) not in isolation.search_paths:
            await run_sync(layer_search_path, isolation, environment)
            isolation.save()

    def end_setup(self) -> None:
        """Raises Refused if the gates could still test the user's checkout."""
        if isolation := self.isolation:
            isolation.end_setup()

    async def shell_without_goal(self, environment: Mapping[str, str]) -> Shell:
        """Raises Refused if a sandbox is asked for and cannot be had."""

        async def read_only() -> list[str]:
            return [FILE_NAME]

        await self.isolate(environment)
        shell = self.shell(environment, load_settings(self._shells.home.config_file, environment), read_only)
        if shell.sandbox:
            await shell.sandbox.require()
        return shell

    def trusted_project_file(self, trust_once: bool = False) -> ProjectFile:
        """Read goalgate.toml, or raise Untrusted. The results of gates that have left it are cleared."""
        file = read_project_file(self.folder)
        if (
            file.commands
            and not trust_once
            and not self.project.is_granted(self.folder, "trust", file.digest())
        ):
            raise Untrusted(self.folder, file)
        self.gate_results.follow_project_file(self.folder, {gate.command for gate in file.gates})
        return file

    def trust_project_file(self, digest: str | None) -> ProjectFile:
        """`digest` is that of the content which the user was shown."""
        if not (self.folder / FILE_NAME).exists():
            raise Refused(f"There is no {FILE_NAME} in {self.folder}. Run this in the folder that holds it.")
        file = read_project_file(self.folder)
        if digest not in (None, file.digest()):
            raise Untrusted(self.folder, file)
        self.project.grant(self.folder, "trust", file.digest())
        return file


@dataclass
class Checkouts:
    """One checkout for each folder, whichever sessions and clients use it."""

    _home: Home
    _gate_results: GateResults
    _shells: ShellFactory
    _grants: Grants
    _leases: Leases = field(default_factory=Leases)
    private_files: PrivateFiles = field(default_factory=PrivateFiles)
    _known: dict[Path, Checkout] = field(default_factory=dict)

    def at(self, folder: Path) -> Checkout:
        if folder not in self._known:
            snapshots = Snapshots(folder, self._home, partial(self.private_files.prefixes, folder))
            lease = Lease(folder, self._leases)
            self._known[folder] = Checkout(
                folder, snapshots, lease, self._gate_results, self._shells, self._grants, self.private_files
            )
        return self._known[folder]

    @property
    def folders(self) -> list[Path]:
        """Those that this server has looked at."""
        return list(self._known)

    def forget(self, top: Path) -> None:
        """Free all that is kept for the folders of a worktree that goes."""
        # After a crash no checkout is known, so the disk and the gates' results name them.
        named = {*self._known, *(workspace for workspace, _ in self._gate_results.red), top, *top.glob("*/")}
        for folder in (folder for folder in named if folder.is_relative_to(top)):
            self._known.pop(folder, None)
            self._gate_results.clear(folder)
            for own in (self._home.snapshots, self._home.scratch):
                shutil.rmtree(own / short_digest(folder), ignore_errors=True)
            shutil.rmtree(self._gate_results.log_folder(folder), ignore_errors=True)
