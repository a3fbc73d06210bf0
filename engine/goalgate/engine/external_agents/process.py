"""An outside agent's process: its start, its silence, its crash and its end."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import anyio
from anyio.abc import TaskStatus

from goalgate.engine.external_agents.link import (
    AgentError,
    Host,
    Link,
    LinkAgent,
    OpenedSession,
    TurnEnd,
    TurnOver,
)
from goalgate.engine.mcp.connection import with_variables
from goalgate.engine.models.errors import ModelFailed, MustPause
from goalgate.engine.process.pipes import InputPipe
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.util.text import plain
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.events import Event, ToolEvent
from goalgate.protocol.types import ContextUse, Image, McpServer
from goalgate.protocol.units import format_duration

START_SECONDS = 120.0  # npx may have to download it
CANCEL_SECONDS = 5.0
_KEPT_ERRORS = 2000
_LONGEST_LINE = 64 << 20

Answer = TypeVar("Answer")


class AgentProcess:
    """It is the link's host, and passes requests on to the host of the turn in hand."""

    def __init__(
        self,
        command: str,
        shell: Shell,
        servers: Mapping[str, McpServer],
        patience: float,
        runtime: Runtime,
        link_agent: LinkAgent,
    ) -> None:
        self.command = command
        self.servers = servers
        self.session_id: str | None = None
        self._shell = replace(shell, environment=shell.with_keys)
        self._patience = patience
        self._runtime = runtime
        self._link_agent = link_agent
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()
        self._link: Link | None = None
        self._host: Host | None = None
        self._line = bytearray()
        self._errors = bytearray()
        self._problem = "was stopped"
        self._heard_at = 0.0
        self._is_cancelled = False
        self._requests: set[anyio.CancelScope] = set()  # while we owe it an answer, its silence is no hang
        self._refusal: Refused | None = None

    def serves(self, command: str) -> bool:
        return command == self.command and not self._scope.cancel_called

    def close(self, problem: str = "was stopped") -> None:
        if not self._scope.cancel_called:
            self._problem = problem
        self._scope.cancel()

    async def start(self, earlier: str | None, notice: Callable[[str], None]) -> bool:
        """Return whether the agent has restored the session `earlier`, with all that was said in it."""
        if self._shell.sandbox and not self._shell.sandbox.settings.sandbox_network:
            notice("The agent runs in the sandbox, with no network. If it needs one, pass --allow-network.")
        servers = {}
        for name, server in self.servers.items():
            try:
                servers[name] = with_variables(server, self._shell.environment)
            except ValueError as error:
                notice(f"The MCP server {name} is left out: {error}.")
        try:
            with anyio.CancelScope(shield=True):
                link = self._link = await self._runtime.tasks.start(self._run)
            opened: OpenedSession = await self._watched(
                lambda: link.open_session(self._shell.cwd, servers, earlier),
                min(START_SECONDS, self._patience),
            )
        except BaseException:
            await self.end()
            raise
        self.session_id = opened.id
        return opened.is_restored

    async def end(self) -> None:
        self.close()
        if self._link:
            with anyio.CancelScope(shield=True):
                await self._ended.wait()

    async def prompt(self, text: str, images: Sequence[Image], host: Host) -> TurnEnd:
        link = self._link
        assert link is not None
        self._host, self._refusal, self._is_cancelled = host, None, False
        try:
            ended = await self._watched(lambda: link.prompt(text, images), self._patience)
        except Refused as failure:
            raise self._refusal or failure from None
        finally:
            self._host = None
            self._drop_requests()
        if self._refusal:
            raise self._refusal
        return ended

    def show(self, event: Event | ContextUse) -> None:
        if self._host:  # outside a turn it is replaying its history
            self._host.show(event)

    async def permit(self, call: ToolEvent) -> None:
        await self._serve(lambda host: host.permit(call))

    async def read(self, path: str, first_line: int, limit: int | None) -> str:
        return await self._serve(lambda host: host.read(path, first_line, limit))

    async def write(self, path: str, text: str) -> None:
        await self._serve(lambda host: host.write(path, text))

    async def _serve(self, request: Callable[[Host], Awaitable[Answer]]) -> Answer:
        scope = anyio.CancelScope()
        self._requests.add(scope)
        try:
            with scope:
                if self._host and not self._is_cancelled:
                    return await request(self._host)
        except Refused as refusal:  # nobody can approve, so the turn ends as the built-in worker's would
            self._refusal = refusal
            await self._cancel_prompt()
        finally:
            self._requests.remove(scope)
            self._heard_at = self._shell.clock.now()
        raise TurnOver("The turn is over.")

    def _drop_requests(self) -> None:
        for scope in self._requests:
            scope.cancel()

    async def _cancel_prompt(self) -> None:
        self._is_cancelled = True
        self._drop_requests()
        with suppress(OSError):
            if self._link:
                await self._link.cancel()

    async def _watched(self, request: Callable[[], Awaitable[Answer]], patience: float) -> Answer:
        """The request has a task of its own, because after a cancel the agent still owes its answer."""
        outcome: list[Answer | Exception] = []
        answered, clock = anyio.Event(), self._shell.clock

        async def ask() -> None:
            try:
                outcome.append(await request())
            except Exception as error:
                outcome.append(error)
            finally:
                answered.set()

        self._heard_at = clock.now()
        self._runtime.tasks.start_soon(ask)
        try:
            while not answered.is_set() and (left := self._quiet_left(patience)) > 0:
                async with clock.move_on_after(left):
                    await answered.wait()
        except anyio.get_cancelled_exc_class():
            await self._interrupt(answered)
            raise
        if not outcome:
            self.close(f"has said nothing for {format_duration(patience)} (agent_timeout in config.toml)")
        elif isinstance(outcome[0], AgentError):
            raise ModelFailed(self._report(f"answered with an error: {outcome[0]}"))
        elif not isinstance(outcome[0], Exception):
            return outcome[0]
        elif not isinstance(outcome[0], OSError):
            self.close(f"gave an answer that cannot be read: {headline(str(outcome[0]), 300)}")
        await self._ended.wait()
        raise MustPause(self._report(self._problem))

    def _quiet_left(self, patience: float) -> float:
        return patience if self._requests else self._heard_at + patience - self._shell.clock.now()

    async def _interrupt(self, answered: anyio.Event) -> None:
        with anyio.CancelScope(shield=True):
            if self.session_id:
                async with self._shell.clock.move_on_after(CANCEL_SECONDS):
                    await self._cancel_prompt()
                    await answered.wait()
            if not answered.is_set():
                await self.end()

    def _report(self, problem: str) -> str:
        errors = plain(bytes(self._errors)).strip()
        said = f" Its last error output:\n{errors}" if errors else ""
        return f"The agent `{headline(self.command)}` {problem.rstrip('.')}.{said}"

    async def _run(self, *, task_status: TaskStatus[Link]) -> None:
        stdin = InputPipe()
        try:
            async with self._link_agent(stdin.send, self) as link:
                task_status.started(link)
                with self._scope:
                    try:
                        code = await self._shell.serve(
                            self.command, stdin, self._take_output, self._take_errors
                        )
                        self.close(f"exited with code {code}")
                    except Exception as error:
                        cause = error if isinstance(error, OSError) else self._runtime.as_refusal(error)
                        self.close(f"could not run: {cause}")
        finally:
            self.close()
            stdin.close()
            self._ended.set()

    def _take_output(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = bytes(self._line + end), bytearray()
            if self._link and self._link.take_line(line):
                self._heard_at = self._shell.clock.now()
            else:
                self._take_errors(line + b"\n")
        self._line += rest
        if len(self._line) > _LONGEST_LINE:
            self.close("sent a line of over 64 MB")

    def _take_errors(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-_KEPT_ERRORS:]
