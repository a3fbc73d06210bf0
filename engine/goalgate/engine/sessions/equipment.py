"""The models, shell and tools of a session, made from its client's environment."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from goalgate.engine.agent.tools.base import ToolContext
from goalgate.engine.background.jobs import Jobs
from goalgate.engine.models.client import Model
from goalgate.engine.models.endpoints import Endpoint, find_endpoint
from goalgate.engine.services import Services
from goalgate.engine.sessions.approvals import Approvals
from goalgate.engine.sessions.journal import Journal
from goalgate.engine.settings import Settings, load_settings
from goalgate.engine.workspace.buffers import Buffers
from goalgate.engine.workspace.shell import Shell
from goalgate.protocol.events import Source
from goalgate.protocol.types import Role, Usage


class Worker(Protocol):
    """Whatever takes a turn. The goal loop sees nothing else of it."""

    async def take_turn(self, prompt: Callable[[], str], source: Source) -> str:
        """Return the final reply, without reasoning. Raises Refused if the turn cannot go on.

        `prompt` is called as its text is stored, so that what it claims is stored with it. If it is empty,
        there is no turn.
        """

    def rest(self) -> None:
        """Nobody has the session open, so let go of what can be loaded again."""


class Equipment:
    def __init__(self, journal: Journal, approvals: Approvals, jobs: Jobs, services: Services) -> None:
        self._journal = journal
        self._approvals = approvals
        self._services = services
        self.environment: Mapping[str, str] | None = None  # never stored, so None after a restart
        self.jobs = jobs
        self.delegate: Callable[[str], Awaitable[str]] | None = None
        self.buffers = Buffers(services.editors, journal.record.edited_buffers)
        self.on_usage: Callable[[Usage], object] | None = None

    def settings(self) -> Settings:
        """Read afresh, so that a corrected config.toml counts from the next turn."""
        return load_settings(self._services.home.config_file, self.environment or {})

    def endpoint(self, role: Role) -> Endpoint:
        return find_endpoint(role, self.settings(), self.environment or {})

    def model(self, role: Role) -> Model:
        for_goal = self.on_usage

        def count(usage: Usage) -> None:
            record = self._journal.record
            record.usage = {**record.usage, role: record.usage.get(role, Usage()) + usage}
            self._journal.save()
            if for_goal:
                for_goal(usage)

        return Model(
            self.endpoint(role), self._services.transport(), self._services.clock, count, self._journal.notice
        )

    def shell(self) -> Shell:
        return self._services.shell(self._journal.record.workspace, self.environment or {})

    def tools(self) -> ToolContext:
        return ToolContext(
            self.shell(),
            self._services.home.outputs / self._journal.record.id,
            self._approvals.permit,
            self.buffers,
            self.jobs,
            self.delegate,
        )
