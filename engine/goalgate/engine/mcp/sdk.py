"""MCP's official client, and its results in our terms."""

import base64
import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from email.message import Message
from pathlib import Path
from typing import Any, TextIO

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from goalgate.engine.models.schemas import accepted_schema, original_arguments, rules_at_the_top
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.network import Route
from goalgate.protocol.errors import explain_invalid
from goalgate.protocol.types import Image, McpServer
from goalgate.protocol.version import VERSION

logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it logs each stray line of a server, and its URLs


@asynccontextmanager
async def open_peer(
    server: McpServer, workspace: Path, environment: Mapping[str, str], errors: TextIO
) -> AsyncIterator["Peer"]:
    async with AsyncExitStack() as stack:
        if server.command:
            program = StdioServerParameters(
                command=server.command, args=list(server.args), env=dict(environment), cwd=workspace
            )
            transport = stdio_client(program, errors)
        else:
            route = Route.to(server.url or "", environment)
            http = httpx2.AsyncClient(
                headers=server.headers, proxy=route.proxy, verify=route.trust(), trust_env=False, timeout=None
            )
            transport = streamable_http_client(
                server.url or "", http_client=await stack.enter_async_context(http)
            )
        us = types.Implementation(name="goalgate", version=VERSION)
        yield Peer(
            await stack.enter_async_context(Client(transport, client_info=us, validate_tool_results=False))
        )


class Peer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._schemas: dict[str, dict[str, Any]] = {}  # by tool, as the server wrote them

    async def tools(self) -> list[dict[str, Any]]:
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        self._schemas = {tool.name: tool.input_schema for tool in tools}
        return list({tool.name: _specification(tool) for tool in tools}.values())

    async def respond(self) -> None:
        """Return once it has answered a cheap request. The newest protocol has no ping."""
        await self._client.list_tools(cache_mode="bypass")

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, tuple[Image, ...]]:
        """Raises ToolFailed if the server says no. After any other error it is of no more use."""
        arguments = original_arguments(self._schemas.get(tool, {}), arguments)
        try:
            result = await self._client.call_tool(tool, arguments)
        except ConnectionClosedError:
            raise
        except MCPError as error:
            if error.code == types.INVALID_REQUEST:  # as when an HTTP server has forgotten the session
                raise
            raise ToolFailed(str(error)) from None
        parts = [_part(block) for block in result.content]
        text = "\n".join(part for part in parts if isinstance(part, str))
        if not parts and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolFailed(text)
        return text, tuple(part for part in parts if isinstance(part, Image))


def _specification(tool: types.Tool) -> dict[str, Any]:
    description = tool.description or tool.name
    if rules := rules_at_the_top(tool.input_schema):
        description += f"\nThe arguments must also match this schema: {json.dumps(rules, ensure_ascii=False)}"
    return {"name": tool.name, "description": description, "parameters": accepted_schema(tool.input_schema)}


def _as_text(resource: types.BlobResourceContents) -> str:
    """Servers label text in many ways, or not at all, so the bytes decide."""
    header = Message()
    header["Content-Type"] = resource.mime_type or "application/octet-stream"
    is_labelled = header.get_content_maintype() == "text"
    with suppress(ValueError, LookupError):
        data = base64.b64decode(resource.blob)
        text = data.decode(header.get_content_charset("utf-8-sig"), "replace" if is_labelled else "strict")
        return "" if "\0" in text else text
    return ""


def _part(block: types.ContentBlock) -> str | Image:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob) if text := _as_text(blob):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case (
            types.ImageContent(data=data, mime_type=kind)
            | types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, mime_type=str(kind)))
        ):
            try:
                return Image.model_validate({"mime_type": kind, "data": data})
            except ValidationError as error:
                return f"[Content of type {kind} was left out. {explain_invalid(error)}]"
        case _:
            return f"[Content of type {block.type} was left out.]"
