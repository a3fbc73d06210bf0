"""What the engine needs of a protocol between agents, and what it offers to one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from goalgate.engine.util.errors import ToolFailed
from goalgate.protocol.events import Event, ToolEvent
from goalgate.protocol.types import ContextUse, Image, McpServer, Usage


class AgentError(Exception):
    """The agent answered with an error."""


class TurnOver(ToolFailed):
    """The agent's request came, or was still open, after its turn was cancelled."""


@dataclass
class OpenedSession:
    id: str
    is_restored: bool  # the id cannot tell, since some agents give a new session the id of an old one


@dataclass
class TurnEnd:
    usage: Usage
    cut_short: str = ""  # why, unless the agent came to its own end


class Host(Protocol):
    """Serves the agent during a turn. Each request raises ToolFailed for a no."""

    def show(self, event: Event | ContextUse) -> None: ...

    async def permit(self, call: ToolEvent) -> None: ...

    async def read(self, path: str, first_line: int, limit: int | None) -> str: ...

    async def write(self, path: str, text: str) -> None: ...


class Link(Protocol):
    def take_line(self, line: bytes) -> bool:
        """Take a line of the agent's output. False if it is no message."""

    async def open_session(
        self, workspace: Path, servers: Mapping[str, McpServer], earlier: str | None
    ) -> OpenedSession:
        """Restore the session `earlier` if the agent still has it, or else begin a new one."""

    async def prompt(self, text: str, images: Sequence[Image]) -> TurnEnd: ...

    async def cancel(self) -> None: ...


LinkAgent = Callable[[Callable[[bytes], Awaitable[None]], Host], AbstractAsyncContextManager[Link]]
