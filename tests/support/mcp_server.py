"""A real MCP server: on standard streams, or with `http FILE` on a loopback port that it writes to FILE.

With `branches SCHEMA`, that is the schema which it lists for `add`.
"""

import base64
import json
import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import BlobResourceContents, EmbeddedResource

server = MCPServer("test")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="who.am.i")
def identify(context: Context) -> str:
    return f"{os.getpid()} {(context.headers or {}).get('x-token') or os.environ.get('TOKEN')}"


@server.tool()
def picture() -> Image:
    return Image(data=b"\x89PNG pixels", format="png")


@server.tool()
def refuse() -> str:
    raise ToolError("No such row")


@server.tool()
def die() -> str:
    print("Segmentation fault", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


def attachment(text: str, kind: str, encoding: str) -> EmbeddedResource:
    blob = base64.b64encode(text.encode(encoding)).decode()
    resource = BlobResourceContents(uri="file:///notes", mime_type=kind or None, blob=blob)
    return EmbeddedResource(type="resource", resource=resource)


if sys.argv[1:2] == ["blobs"]:
    server.add_tool(attachment)

if sys.argv[1:2] == ["branches"]:
    server._tool_manager.get_tool("add").parameters = json.loads(sys.argv[2])

if sys.argv[1:2] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[2]).write_text(str(listener.getsockname()[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
