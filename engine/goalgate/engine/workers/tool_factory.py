"""Gathers what a session's tools work with: its shell, its files, its jobs and its MCP servers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from goalgate.engine.agent.approvals import Approvals
from goalgate.engine.agent.tools.base import GoalLink, ToolContext
from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.throwaway import Copy
from goalgate.engine.config.home import Home
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.mcp.toolbox import Toolbox, servers_for
from goalgate.engine.memory.library import Library
from goalgate.engine.process.shell import Shell
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.journal import Journal
from goalgate.engine.state.session_record import SessionRecord
from goalgate.engine.state.session_settings import SessionSettings
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.workspace.buffers import Buffers, Editors
from goalgate.engine.workspace.seen import SeenFiles
from goalgate.protocol.types import McpServer, Role


@dataclass
class ToolFactory:
    _checkout: Checkout
    _current: CurrentGoal
    _settings: SessionSettings
    _journal: Journal
    _approvals: Approvals
    _buffers: Buffers
    _jobs: Jobs
    _guard: Guard
    _checkpoints: Checkpoints
    _home: Home
    _runtime: Runtime
    delegate: Callable[[str], Awaitable[str]] | None = None
    goal: GoalLink | None = None
    _skills_read: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.seen = SeenFiles(self._outputs / "seen")
        self.workers_toolbox = self.new_toolbox("worker")

    @property
    def _outputs(self) -> Path:
        return self._home.outputs / self._journal.session_id

    def context(self) -> ToolContext:
        return ToolContext(
            self.shell(),
            self._outputs,
            self._approvals.permit,
            self._buffers,
            self._jobs,
            self.delegate,
            self.workers_toolbox,
            self._guard,
            self.library(),
            self._checkpoints,
            self.seen,
            self._checkout.gate_results.log_folder(self._checkout.folder),
        )

    def context_in(self, copy: Copy) -> ToolContext:
        """For tools that work in a throwaway checkout, where there is no goal, editor or job."""
        own, journal = copy.checkout, self._journal
        no_goal = CurrentGoal(
            SessionRecord(id=journal.session_id, workspace=own.folder, choices=self._settings.choices),
            None,
            journal,
        )
        checkpoints = Checkpoints(no_goal, own.folder, own.snapshots, journal, self._runtime.clock)
        return replace(
            self.context(),
            shell=copy.shell,
            outputs=copy.top.with_name(f"{copy.top.name}.outputs"),
            buffers=Buffers(Editors(), set()),
            guard=Guard(no_goal, checkpoints, own.gate_results, Editors(), self._home, journal),
            checkpoints=checkpoints,
            seen=SeenFiles(),
            jobs=None,
            delegate=None,
            mcp=None,
        )

    def shell(self) -> Shell:
        variables = self._settings.environment.variables
        shell = self._checkout.shell(variables, self._settings.read(), self._guard.read_only_paths)
        if shell.sandbox and (goal := self._current.state):
            shell.sandbox.also_hidden = tuple(Path(source) for source, _ in goal.proof.hidden_files)
        return shell

    async def isolated_shell(self) -> Shell:
        await self._checkout.isolate(self._settings.environment.variables)
        return self.shell()

    def sandbox_mounts(self) -> object:
        """Return a value that changes whenever a new sandbox would have other mounts."""
        return self._settings.read().sandbox and (
            self._guard.globs,
            self._guard.protected_paths,
            self._current.state and self._current.state.proof,
        )

    def library(self) -> Library:
        variables = self._settings.environment.variables
        return Library(
            self._home,
            self._checkout.folder,
            variables,
            self._skills_read,
            remembered_as=self._checkout.users_folder,
            is_closed=bool(self._current.state and self._current.state.group_id),
        )

    def mcp_servers(self, role: Role) -> dict[str, McpServer]:
        return servers_for(role, self._settings.read().mcp, self._settings.environment.mcp_servers)

    def new_toolbox(self, role: Role) -> Toolbox:
        logs, notice = self._outputs / f"mcp-{role}", self._journal.notice
        return Toolbox(lambda: self.mcp_servers(role), self.shell, logs, self._runtime, notice)
