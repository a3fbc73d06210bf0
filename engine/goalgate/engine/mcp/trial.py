"""Start an MCP server once, as a session would, to see whether it works."""

import tempfile
from pathlib import Path

import anyio

from goalgate.engine.mcp.connection import Connection
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.runtime import Runtime
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import McpServer


async def try_server(name: str, server: McpServer, shell: Shell) -> list[str]:
    """Return the names of its tools. Raises Refused if it fails, or lacks one that the config names."""
    problem, tools = "", []
    with tempfile.TemporaryDirectory() as folder:
        log, unfiltered = Path(folder, "errors.log"), server.model_copy(update={"tools": None})
        async with anyio.create_task_group() as tasks:
            connection = Connection(name, unfiltered, shell, log, Runtime(shell.clock, tasks, log))
            try:
                tools = [tool["name"] for tool in await connection.tools()]
            except ToolFailed as failure:
                problem = str(failure)
            connection.close()
    if not problem and (missing := {*(server.tools or ()), *server.judge_tools} - set(tools)):
        problem = f"It has no tool {', '.join(sorted(missing))}. Its tools are: {', '.join(tools) or 'none'}."
    if problem:
        raise Refused(f"{problem} Check [mcp.{name}] in config.toml.")
    return tools
