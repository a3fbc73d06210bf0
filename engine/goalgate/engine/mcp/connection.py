"""One MCP server, from its start to its end. Whatever goes wrong with it is a tool's failure."""

import importlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.jobs.logs import log_tail
from goalgate.engine.process.marks import MARK_VARIABLE, kill_marked
from goalgate.engine.process.no_prompts import without_prompts
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.workspace.files import make_output_folder
from goalgate.protocol.describe import headline
from goalgate.protocol.types import Image, McpServer
from goalgate.protocol.units import format_duration

if TYPE_CHECKING:
    from goalgate.engine.mcp.sdk import Peer

_SIGN_OF_LIFE_SECONDS = 5.0


def taken_literally(server: McpServer) -> McpServer:
    return _with_texts(server, lambda text: text.replace("${", "$${"))


def with_variables(server: McpServer, environment: Mapping[str, str]) -> McpServer:
    """`${NAME}` keeps secrets out of config.toml. Raises ValueError for one that is not set."""

    def value(found: re.Match[str]) -> str:
        if not found[1]:
            return "${"
        if found[1] not in environment:
            raise ValueError(f"{found[1]} is not set. Set it where you start Goalgate")
        return environment[found[1]]

    return _with_texts(server, lambda text: re.sub(r"\$\$\{|\$\{(\w+)\}", value, text))


def _with_texts(server: McpServer, fill: Callable[[str], str]) -> McpServer:
    return server.model_copy(
        update={
            "url": server.url and fill(server.url.strip()),
            "env": {name: fill(text) for name, text in server.env.items()},
            "headers": {name: fill(text) for name, text in server.headers.items()},
        }
    )


class Connection:
    def __init__(self, name: str, server: McpServer, shell: Shell, log: Path, runtime: Runtime) -> None:
        self.server = server
        self._name = name
        self._shell = shell
        self._log = log
        self._scope = anyio.CancelScope()
        self._settled = anyio.Event()
        self._peer: Peer | None = None
        self._tools: list[dict[str, Any]] = []
        self._problem = "was stopped"
        runtime.tasks.start_soon(self._run)

    @property
    def is_closed(self) -> bool:
        return self._scope.cancel_called

    def close(self, problem: str = "") -> None:
        self._problem = problem if problem and not self.is_closed else self._problem
        self._peer = None
        self._scope.cancel()
        self._settled.set()

    async def tools(self) -> list[dict[str, Any]]:
        await self._ready()
        return [
            tool for tool in self._tools if self.server.tools is None or tool["name"] in self.server.tools
        ]

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, tuple[Image, ...]]:
        peer, failure = await self._ready(), None
        async with self._shell.clock.move_on_after(self.server.timeout):
            try:
                return await peer.call(tool, arguments)
            except ToolFailed as refusal:
                failure = refusal
            except Exception as error:
                self.close(f"failed: {_cause(error)}. The next call starts it again")
                failure = self._failure()
        raise failure or await self._after_timeout(peer)

    async def _after_timeout(self, peer: "Peer") -> ToolFailed:
        """A server with one slow tool keeps its state, such as a browser's pages. A frozen one is ended."""
        late = f"did not answer within {format_duration(self.server.timeout)}"
        async with self._shell.clock.move_on_after(_SIGN_OF_LIFE_SECONDS):
            with suppress(Exception):
                await peer.respond()
                return ToolFailed(f"The MCP server {self._name} {late}.")
        self.close(f"{late}, and answers nothing else either. The next call starts it again")
        return self._failure()

    async def _ready(self) -> "Peer":
        await self._settled.wait()
        if self._peer is None:
            raise self._failure()
        return self._peer

    def _failure(self) -> ToolFailed:
        said = headline(log_tail(self._log, 400), 400) if self.server.command else ""
        return ToolFailed(f"The MCP server {self._name} {self._problem}." + (said and f" It said: {said}"))

    async def _run(self) -> None:
        mark = self._shell.new_mark()
        with self._scope:
            try:
                await run_sync(importlib.import_module, "goalgate.engine.mcp.sdk")  # it takes a second
                async with anyio.create_task_group() as beside:
                    beside.start_soon(self._limit_start)
                    await self._serve(mark)
            except Exception as error:
                self.close(f"failed: {_cause(error)}")
        if self.server.command:
            await run_sync(kill_marked, mark)

    async def _serve(self, mark: str) -> None:
        from goalgate.engine.mcp.sdk import open_peer

        server = with_variables(self.server, self._shell.with_keys)
        environment = {**without_prompts(self._shell.environment), **server.env, MARK_VARIABLE: mark}
        make_output_folder(self._log.parent)
        with self._log.open("w") as errors:
            async with open_peer(server, self._shell.cwd, environment, errors) as peer:
                self._tools = await peer.tools()
                self._peer = peer
                self._settled.set()
                await anyio.sleep_forever()

    async def _limit_start(self) -> None:
        async with self._shell.clock.move_on_after(self.server.startup_timeout):
            await self._settled.wait()
        if not self._settled.is_set():
            waited = format_duration(self.server.startup_timeout)
            self.close(
                f"did not start within {waited}. If it needs longer, raise its startup_timeout in config.toml"
            )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = re.sub(r"https?://\S+", "its URL", str(error))  # which may hold a key
    return headline(text or type(error).__name__, 300).rstrip(".")
