"""Goalgate as the ACP client of an outside agent."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from pydantic import BaseModel, ValidationError

from goalgate.engine.external_agents.link import AgentError, Host, OpenedSession, TurnEnd, TurnOver
from goalgate.engine.models.messages import IMAGE_LEFT_OUT
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.util.text import read_json
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import INTERNAL_ERROR
from goalgate.protocol.events import NoticeEvent
from goalgate.protocol.types import Image, McpServer, Usage
from goalgate.protocol.version import VERSION
from goalgate.server.acp.channel import Channel, Message, dump
from goalgate.server.acp.relay import Relay

_AUTH_REQUIRED, _NOT_FOUND = -32000, -32002
# In these, agents ask before they act, and so our mode decides. Some start in one that does not.
_ASKING_MODES = ("default", "read-only")
_CUT_SHORT = {
    "cancelled": "it says that it was cancelled",
    "max_tokens": "it reached its token limit",
    "max_turn_requests": "it reached its limit of calls",
}


class AcpLink:
    def __init__(self, write: Callable[[bytes], Awaitable[None]], host: Host) -> None:
        self._host = host
        self._relay = Relay(host.show)
        self._session_id = ""
        self._can = schema.AgentCapabilities()
        self._left_out: list[str] = []  # MCP servers; the host shows nothing until a turn begins
        self.channel = Channel(lambda message: write(json.dumps(message).encode() + b"\n"), self._serve)

    def take_line(self, line: bytes) -> bool:
        try:
            message = read_json(line)
        except (ValueError, RecursionError):
            return False
        if not isinstance(message, dict) or not message.keys() & {"id", "method"}:
            return False
        if message.get("method") == "session/update":
            with suppress(ValidationError):  # a kind of update that is newer than the SDK
                notification = schema.SessionNotification.model_validate(message.get("params"))
                if notification.session_id == self._session_id:
                    self._relay.take(notification.update)
        elif "id" in message or message["method"] == "$/cancel_request":
            self.channel.put(message)
        return True

    async def open_session(
        self, workspace: Path, servers: Mapping[str, McpServer], earlier: str | None
    ) -> OpenedSession:
        await self._initialize()
        takes_http = self._can.mcp_capabilities and self._can.mcp_capabilities.http
        self._left_out = [name for name, server in servers.items() if not (server.command or takes_http)]
        listed: list[Any] = [_mcp_server(n, s) for n, s in servers.items() if n not in self._left_out]
        opened: schema.LoadSessionResponse | schema.NewSessionResponse | None = None
        if earlier and self._can.load_session:
            with suppress(AgentError):
                load = schema.LoadSessionRequest(session_id=earlier, cwd=str(workspace), mcp_servers=listed)
                opened = schema.LoadSessionResponse.model_validate(
                    await self._request("session/load", load) or {}
                )
                self._session_id = earlier
        if not opened:
            new = schema.NewSessionRequest(cwd=str(workspace), mcp_servers=listed)
            opened = schema.NewSessionResponse.model_validate(await self._request("session/new", new))
            self._session_id = opened.session_id
        await self._make_it_ask(opened)
        return OpenedSession(self._session_id, is_restored=isinstance(opened, schema.LoadSessionResponse))

    async def _make_it_ask(self, opened: schema.LoadSessionResponse | schema.NewSessionResponse) -> None:
        offered = [mode.id for mode in opened.modes.available_modes] if opened.modes else []
        if asking := next((mode for mode in _ASKING_MODES if mode in offered), None):
            await self._request(
                "session/set_mode", schema.SetSessionModeRequest(session_id=self._session_id, mode_id=asking)
            )
            return
        for option in opened.config_options or ():
            if option.category == "mode" and isinstance(option, schema.SessionConfigOptionSelect):
                offered = [getattr(choice, "value", "") for choice in option.options]
                if asking := next((mode for mode in _ASKING_MODES if mode in offered), None):
                    request = schema.SetSessionConfigOptionSelectRequest(
                        session_id=self._session_id, config_id=option.id, value=asking
                    )
                    await self._request("session/set_config_option", request)

    async def prompt(self, text: str, images: Sequence[Image]) -> TurnEnd:
        while self._left_out:
            notice = f"The MCP server {self._left_out.pop(0)} is left out: this agent takes none over HTTP."
            self._host.show(NoticeEvent(text=notice))
        if images and not (self._can.prompt_capabilities and self._can.prompt_capabilities.image):
            text, images = f"{text}\n{IMAGE_LEFT_OUT}", ()
        blocks: list[Any] = [schema.TextContentBlock(text=text)]
        blocks += [schema.ImageContentBlock(data=image.data, mime_type=image.mime_type) for image in images]
        self._relay = Relay(self._host.show)
        response = schema.PromptResponse.model_validate(
            await self._request(
                "session/prompt", schema.PromptRequest(session_id=self._session_id, prompt=blocks)
            )
        )
        if response.stop_reason == "refusal":
            raise AgentError("it declined to go on. Reword the request, or use another agent")
        return TurnEnd(_usage(response.usage), _CUT_SHORT.get(response.stop_reason, ""))

    async def cancel(self) -> None:
        notification = schema.CancelNotification(session_id=self._session_id)
        await self.channel.connection.send_notification("session/cancel", dump(notification))

    async def _initialize(self) -> None:
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        request = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(fs=files, terminal=False),
            client_info=schema.Implementation(name="goalgate", version=VERSION),
        )
        welcome = schema.InitializeResponse.model_validate(await self._request("initialize", request))
        if welcome.protocol_version != PROTOCOL_VERSION:
            raise AgentError(
                f"it speaks ACP version {welcome.protocol_version}, and Goalgate {PROTOCOL_VERSION}"
            )
        self._can = welcome.agent_capabilities or self._can

    async def _request(self, method: str, params: BaseModel) -> Any:
        try:
            return await self.channel.request(method, params)
        except RequestError as error:
            cause = headline(f"{method}: {error} {json.dumps(error.data) if error.data else ''}", 600)
            advice = ". Log in with the agent's own command first" if error.code == _AUTH_REQUIRED else ""
            raise AgentError(cause.rstrip(".") + advice) from None

    async def _serve(self, method: str, params: Any, is_notification: bool) -> Message:
        try:
            match method:
                case "session/request_permission":
                    outcome = await self._permit(schema.RequestPermissionRequest.model_validate(params))
                    return dump(schema.RequestPermissionResponse(outcome=outcome))
                case "fs/read_text_file":
                    return dump(await self._read(schema.ReadTextFileRequest.model_validate(params)))
                case "fs/write_text_file":
                    request = schema.WriteTextFileRequest.model_validate(params)
                    await self._host.write(request.path, request.content)
                    return {}
                case _:
                    raise RequestError.method_not_found(method)
        except (ToolFailed, OSError, ValueError) as error:
            code = _NOT_FOUND if isinstance(error, FileNotFoundError) else INTERNAL_ERROR
            raise RequestError(code, str(error)) from None

    async def _permit(
        self, request: schema.RequestPermissionRequest
    ) -> schema.AllowedOutcome | schema.DeniedOutcome:
        """A yes is for once: the agent must go on asking, so that a change of mode counts."""
        try:
            await self._host.permit(self._relay.about_to_run(request.tool_call))
            wanted: tuple[str, ...] = ("allow_once", "allow_always")
        except TurnOver:
            wanted = ()
        except (ToolFailed, ValueError):
            wanted = ("reject_once", "reject_always")
        chosen = next((option for kind in wanted for option in request.options if option.kind == kind), None)
        return schema.AllowedOutcome(option_id=chosen.option_id) if chosen else schema.DeniedOutcome()

    async def _read(self, request: schema.ReadTextFileRequest) -> schema.ReadTextFileResponse:
        content = await self._host.read(request.path, max(request.line or 1, 1), request.limit)
        return schema.ReadTextFileResponse(content=content)


def _mcp_server(name: str, server: McpServer) -> schema.McpServerStdio | schema.HttpMcpServer:
    if server.command:
        env = [schema.EnvVariable(name=key, value=value) for key, value in server.env.items()]
        return schema.McpServerStdio(name=name, command=server.command, args=list(server.args), env=env)
    headers = [schema.HttpHeader(name=key, value=value) for key, value in server.headers.items()]
    return schema.HttpMcpServer(name=name, url=server.url or "", headers=headers)


def _usage(reported: schema.Usage | None) -> Usage:
    if not reported:
        return Usage(calls=1)
    # Agents differ on whether their input and output hold the cached and the thought tokens.
    output = reported.output_tokens + (reported.thought_tokens or 0)
    return Usage(
        calls=1,
        input_tokens=max(reported.input_tokens, reported.total_tokens - output),
        cached_tokens=reported.cached_read_tokens or 0,
        output_tokens=output,
    )
