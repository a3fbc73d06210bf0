"""Route an ACP client's messages. The SDK's models read and write them, and they start in the order sent."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from acp import PROTOCOL_VERSION, RequestError, schema
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import BaseModel, ValidationError

from goalgate.engine.api import Client, Engine, Finish, Result
from goalgate.engine.util.text import read_json
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.errors import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    REQUEST_CANCELLED,
    Refused,
    explain_invalid,
)
from goalgate.protocol.events import EVENTS_NOTIFICATION
from goalgate.protocol.version import VERSION
from goalgate.server.acp import air, offers
from goalgate.server.acp.auth import Auth
from goalgate.server.acp.channel import Channel, dump
from goalgate.server.acp.content import read_prompt
from goalgate.server.acp.editor import Editor
from goalgate.server.acp.permissions import confirm
from goalgate.server.acp.thread import Thread
from goalgate.server.rpc.connection import Connection
from goalgate.server.rpc.dialect import Message, RpcDialect, is_stop

_WELCOME = schema.InitializeResponse(
    protocol_version=PROTOCOL_VERSION,
    agent_info=schema.Implementation(name="goalgate", title="Goalgate", version=VERSION),
    agent_capabilities=schema.AgentCapabilities(
        load_session=True,
        prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
        mcp_capabilities=schema.McpCapabilities(http=True),
        session_capabilities=schema.SessionCapabilities(
            list=schema.SessionListCapabilities(),
            resume=schema.SessionResumeCapabilities(),
            close=schema.SessionCloseCapabilities(),
        ),
    ),
)
_REQUESTS: dict[str, type[BaseModel]] = {
    "initialize": schema.InitializeRequest,
    "authenticate": schema.AuthenticateRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/list": schema.ListSessionsRequest,
    "session/close": schema.CloseSessionRequest,
    "session/cancel": schema.CancelNotification,
    "session/prompt": schema.PromptRequest,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    air.CONTROL_METHOD: air.GoalControl,
}
_SETTERS: dict[str, type[c.Command]] = {"mode": c.SetMode, "model": c.SetModel}


class AcpDialect(RpcDialect):
    def __init__(self, engine: Engine, client: Client, connection: Connection) -> None:
        super().__init__(engine, client, connection)
        self._tasks = anyio.create_task_group()
        self._channel = Channel(self._send, _no_requests)
        self._fs = schema.FileSystemCapabilities()
        self._auth = Auth(engine, client)
        self._is_air = False
        self._threads: dict[str, Thread] = {}
        self._ungreeted: list[Thread] = []
        self._subscribed: set[str] = set()  # through `_goalgate/session/new` or `open`
        connection.events_method = f"_{EVENTS_NOTIFICATION}"
        client.deliver, client.files = self._deliver, self._files
        if client.interactive:  # a script may allow whatever it is asked, and must not give trust by that
            client.confirm = lambda session_id, *asked: confirm(
                (self._showing(session_id) or [self._thread(session_id)])[0].editor, *asked
            )

    parse = staticmethod(read_json)

    async def serve(self, incoming: BufferedByteReceiveStream) -> int:
        async with self._channel.running(), self._tasks:
            try:
                with suppress(anyio.IncompleteRead):
                    while True:
                        if (line := await self.next_line(incoming)).strip() and (
                            message := self.decode(line)
                        ):
                            await self._route(message)
            finally:
                while self._threads:
                    self._threads.popitem()[1].close(cancels=False)
                self.engine.lose(self.client)
            self._tasks.cancel_scope.cancel()
        return 0

    async def start(self, method: str, params: Message) -> Result | Finish:
        if method == air.CONTROL_METHOD and not self._is_air:
            raise Refused(
                f"{method} needs `_meta.jetbrains.air` among the client's capabilities. Or send /goal.",
                METHOD_NOT_FOUND,
            )
        if not method.startswith("_goalgate/"):
            return dump(await self._serve(_read(method, params)))
        outcome = await self.engine.start(self.client, method[1:], params)
        if method[1:] in (m.SessionNew.name, m.SessionOpen.name):
            outcome = await outcome() if callable(outcome) else outcome
            self._subscribed.add(outcome["sessionId"])
        return outcome

    def make_way_for_stop(self, method: str, params: Message) -> None:
        match params.get("prompt"):
            case [{"text": text}]:
                stops = is_stop(text)
            case _:
                stops = method == "session/cancel"
        if stops and (thread := self._threads.get(str(params.get("sessionId")))):
            self.engine.cancel_start(self.client, thread.session.id)
        super().make_way_for_stop(method.removeprefix("_"), params)

    def answer(self, request: Message, outcome: Result | Refused) -> None:
        super().answer(request, self._auth.in_acp_terms(outcome) if isinstance(outcome, Refused) else outcome)

    async def _route(self, message: Message) -> None:
        if "method" not in message and message.keys() & {"result", "error"}:
            self._channel.put(message)
            return
        await self.in_order(message, partial(self._begin, message), self._tasks)

    async def _begin(self, message: Message) -> None:
        self._auth.take_stored_keys()  # not every editor connects again after the set-up
        if message.get("method") == "session/prompt":
            await self._prompt(message)
        else:
            await self.handle(message, self._tasks)
        while self._ungreeted:
            self._ungreeted.pop().greet()

    async def _prompt(self, message: Message) -> None:
        try:
            request = _read("session/prompt", message.get("params"))
            assert isinstance(request, schema.PromptRequest)
            thread = self._thread(request.session_id)
            params = read_prompt(request.prompt, thread.editor.workspace)
            await thread.prompt(params, partial(self.answer, message))
        except Exception as error:
            refusal = self.engine.runtime.as_refusal(error)
            cancelled = schema.PromptResponse(stop_reason="cancelled")
            self.answer(message, dump(cancelled) if refusal.code == REQUEST_CANCELLED else refusal)

    async def _serve(self, request: BaseModel) -> BaseModel:
        match request:
            case schema.InitializeRequest(client_capabilities=capabilities):
                return self._welcome(capabilities or schema.ClientCapabilities())
            case schema.AuthenticateRequest(method_id=method_id):  # some clients send it after the set-up
                if method_id not in (method.id for method in self._auth.methods):
                    raise Refused(f"{method_id!r} was not offered. Run `goalgate setup`.", INVALID_PARAMS)
                self._auth.require_model()
                return schema.AuthenticateResponse()
            case air.GoalControl():
                await self._thread(request.session_id).control(request.as_slash())
                return air.Accepted()
            case schema.NewSessionRequest():
                self._auth.require_model()
                state = await self._call(
                    m.SessionNew.name, cwd=request.cwd, mcpServers=_servers(request.mcp_servers)
                )
                thread = await self._open_thread(state["sessionId"], request.cwd, request.mcp_servers)
                return schema.NewSessionResponse(session_id=state["sessionId"], **_menus(thread))
            case schema.LoadSessionRequest() | schema.ResumeSessionRequest():
                return schema.LoadSessionResponse(**_menus(await self._reopen(request)))
            case schema.ListSessionsRequest():
                return await self._list(request.cwd)
            case schema.CloseSessionRequest(session_id=session_id):
                (thread := self._thread(session_id)).close(cancels=True)
                del self._threads[session_id]
                await self._call(m.SessionClose.name, sessionId=thread.session.id)
                return schema.CloseSessionResponse()
            case schema.CancelNotification(session_id=session_id):
                self._thread(session_id).cancel()
                return schema.CloseSessionResponse()
            case schema.SetSessionModeRequest():
                await self._set(request.session_id, "mode", request.mode_id)
                return schema.SetSessionModeResponse()
            case schema.SetSessionConfigOptionSelectRequest():
                thread = await self._set(request.session_id, request.config_id, request.value)
                return schema.SetSessionConfigOptionResponse(
                    config_options=offers.config_options(thread.session)
                )
            case _:
                raise NotImplementedError(type(request))

    def _welcome(self, capabilities: schema.ClientCapabilities) -> schema.InitializeResponse:
        self._fs = capabilities.fs or self._fs
        self._is_air = air.is_declared(capabilities)
        self._auth.offer(capabilities)
        meta = air.declaration() if self._is_air else None
        return _WELCOME.model_copy(update={"auth_methods": self._auth.methods, "field_meta": meta})

    async def _reopen(self, request: schema.LoadSessionRequest | schema.ResumeSessionRequest) -> Thread:
        session = await self.engine.session(request.session_id)
        if Path(os.path.realpath(self.client.cwd / request.cwd)) != session.workspace:
            raise Refused(f"That session belongs to {session.workspace}. Open it from there.", INVALID_PARAMS)
        servers = _servers(request.mcp_servers or [])
        await self.engine.adopt_session(session.id, self.client)
        session.model_names()  # a broken config must refuse this before the thread is opened
        thread = await self._open_thread(request.session_id, request.cwd, request.mcp_servers or [])
        await self._call(m.SessionOpen.name, sessionId=request.session_id, mcpServers=servers)
        if isinstance(request, schema.LoadSessionRequest):
            await thread.replay()
        return thread

    async def _open_thread(self, session_id: str, cwd: str, servers: list[Any]) -> Thread:
        session = await self.engine.session(session_id)
        if session_id in self._threads:
            self._threads[session_id].close(cancels=True)
        workspace = session.workspace
        editor = Editor(
            self.connection, self._channel, self._fs, session_id, workspace, self.client.cwd / cwd
        )
        thread = self._threads[session_id] = Thread(self.engine, session, self.client, editor, self._tasks)
        thread.publisher = air.GoalPublisher(editor) if self._is_air else None
        thread.notices += [
            f"The editor's MCP server {server.name} is left out. Give it a command or a streamable HTTP URL."
            for server in servers
            if not _servers([server])
        ]
        self._ungreeted.append(thread)
        return thread

    async def _list(self, cwd: str | None) -> schema.ListSessionsResponse:
        sessions = [
            schema.SessionInfo(
                session_id=state["sessionId"],
                cwd=cwd or state["cwd"],
                title=state["title"] or None,
                updated_at=datetime.fromtimestamp(state["updatedAt"], UTC).isoformat(timespec="seconds"),
            )
            for state in (await self._call(m.SessionList.name, cwd=cwd))["sessions"]
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def _set(self, session_id: str, option: str, value: str) -> Thread:
        if option not in _SETTERS:
            raise Refused(
                f"There is no option {option!r}. The options are: {', '.join(_SETTERS)}.", INVALID_PARAMS
            )
        thread = self._thread(session_id)
        await self._call(_SETTERS[option].method(), sessionId=thread.session.id, **{option: value})
        thread.offer_choices()
        return thread

    async def _call(self, method: str, **params: object) -> Result:
        return await self.engine.call(self.client, method, params)

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise Refused(
                f"Session {session_id!r} is not open. Use session/new or session/load.", INVALID_PARAMS
            )
        return self._threads[session_id]

    def _showing(self, session_id: str) -> list[Thread]:
        """After /resume there may be two. One with an open prompt comes first."""
        threads = (thread for thread in self._threads.values() if thread.session.id == session_id)
        return sorted(threads, key=lambda thread: not thread.is_listening)

    def _deliver(self, session_id: str, event: dict[str, Any]) -> None:
        if session_id in self._subscribed:
            self.connection.deliver(session_id, event)
        for thread in self._showing(session_id):
            try:
                thread.deliver(event)
            except Exception as error:  # it must not reach the turn that made the event
                self.engine.runtime.as_refusal(error)

    def _files(self, session_id: str) -> Editor | None:
        thread = next(iter(self._showing(session_id)), None)
        is_offered = self._fs.read_text_file or self._fs.write_text_file
        return thread.editor if thread and thread.is_listening and is_offered else None

    async def _send(self, message: Message) -> None:
        self.connection.send(json.dumps(message).encode())


async def _no_requests(method: str, params: object, is_notification: bool) -> None:
    raise RequestError.method_not_found(method)


def _read(method: str, params: object) -> BaseModel:
    if method not in _REQUESTS:
        raise Refused(f"There is no method {method!r}. See docs/reference/acp.md.", METHOD_NOT_FOUND)
    try:
        return _REQUESTS[method].model_validate(params)
    except ValidationError as error:
        raise Refused(f"Invalid params for {method}: {explain_invalid(error)}.", INVALID_PARAMS) from None


def _menus(thread: Thread) -> dict[str, Any]:
    return {"modes": offers.modes(thread.session), "config_options": offers.config_options(thread.session)}


def _servers(listed: list[Any]) -> dict[str, object]:
    """Those over transports that we did not advertise are left out."""
    servers: dict[str, object] = {}
    for server in listed:
        if isinstance(server, schema.McpServerStdio) and server.command.strip():
            env = {variable.name: variable.value for variable in server.env}
            servers[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer) and server.url.strip():
            servers[server.name] = {"url": server.url, "headers": {h.name: h.value for h in server.headers}}
    return servers
