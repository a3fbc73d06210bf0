"""The language server. pygls keeps the LSP state, and `goalgate/…` requests go to the engine as over rpc."""

import contextlib
import re
from pathlib import Path

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from goalgate.engine.engine import Engine, Finish, Result
from goalgate.engine.sessions.audience import Client
from goalgate.protocol.commands import COMMANDS
from goalgate.protocol.errors import INVALID_PARAMS, INVALID_REQUEST, Refused
from goalgate.protocol.methods import SessionNew
from goalgate.protocol.version import VERSION
from goalgate.server.host.connection import MAX_MESSAGE, Connection
from goalgate.server.host.diagnostics import Diagnostics
from goalgate.server.host.rpc import Message, RpcDialect

_METHOD_BY_COMMAND = {command.lsp_command(): command.method() for command in COMMANDS}


class _Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, data: bytes) -> None:
        self._connection.send(data)

    def close(self) -> None:
        """The connection ends with the dialect."""


class LspDialect(RpcDialect):
    def __init__(self, engine: Engine, client: Client, connection: Connection) -> None:
        super().__init__(engine, client, connection)
        self._server = LanguageServer("goalgate", VERSION)
        self._server.protocol.set_writer(_Writer(connection), include_headers=False)
        self._diagnostics = Diagnostics(self._server, engine.services.board)
        self._own_session: str | None = None
        self._shut_down = False
        self._register()

    @staticmethod
    def frame(message: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%b" % (len(message), message)

    async def serve(self, incoming: BufferedByteReceiveStream) -> int:
        with contextlib.closing(self._diagnostics):
            async with anyio.create_task_group() as tasks:
                while (body := await self._receive(incoming)) is not None:
                    message = self.decode(body) or {}
                    method = str(message.get("method"))
                    if method == types.EXIT:  # pygls would answer it by ending the process
                        break
                    self._shut_down |= method == types.SHUTDOWN
                    if method.startswith("goalgate/") or method == types.WORKSPACE_EXECUTE_COMMAND:
                        await self.handle(message, tasks)
                    elif message:
                        self._hand_to_pygls(message)
                tasks.cancel_scope.cancel()
        return 0 if self._shut_down else 1

    async def start(self, method: str, params: object) -> Result | Finish:
        match method, params:
            case types.WORKSPACE_EXECUTE_COMMAND, {"command": str(command), **rest}:
                if command not in _METHOD_BY_COMMAND:
                    raise Refused(
                        f"There is no command {command!r}. goalgate.help lists them.", INVALID_PARAMS
                    )
                arguments = rest.get("arguments") or [{}]
                if not isinstance(arguments, list) or not isinstance(arguments[0], dict):
                    raise Refused(
                        "A command takes one argument: an object of its parameters.", INVALID_PARAMS
                    )
                session_id = arguments[0].get("sessionId") or await self._session()
                return await super().start(
                    _METHOD_BY_COMMAND[command], {**arguments[0], "sessionId": session_id}
                )
            case _:
                return await super().start(method, params)

    async def _receive(self, incoming: BufferedByteReceiveStream) -> bytes | None:
        try:
            headers = await incoming.receive_until(b"\r\n\r\n", 1 << 16)
            if (length := re.search(rb"(?i)content-length:\s*(\d+)", headers)) and int(
                length[1]
            ) <= MAX_MESSAGE:
                return await incoming.receive_exactly(int(length[1]))
        except anyio.IncompleteRead:
            return None
        self.answer({"id": None}, Refused("Each message needs a Content-Length header.", INVALID_REQUEST))
        return None

    def _hand_to_pygls(self, message: Message) -> None:
        protocol = self._server.protocol
        try:
            protocol.handle_message(protocol.structure_message({"jsonrpc": "2.0", **message}))
        except JsonRpcException as error:
            self.answer(message, Refused(f"{message.get('method')}: {error.message}", error.code))

    async def _session(self) -> str:
        """The session for commands that name none."""
        if self._own_session is None:
            state = await self.engine.start(self.client, SessionNew.name, {})
            assert isinstance(state, dict)
            self._own_session = state["sessionId"]
        return self._own_session

    def _register(self) -> None:
        server = self._server

        @server.feature(types.INITIALIZE)
        def take_root(params: types.InitializeParams) -> None:
            self.client.cwd = next(iter(self._folders()), self.client.cwd)

        @server.feature(types.INITIALIZED)
        def watch(params: types.InitializedParams) -> None:
            self._diagnostics.watch(self._folders() or [self.client.cwd])

        @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
        def watch_again(params: types.DidChangeWorkspaceFoldersParams) -> None:
            self._diagnostics.watch(self._folders())

        # Registered so that pygls advertises them. `start` serves them, in order with the other requests.
        server.protocol.fm.commands.update(dict.fromkeys(_METHOD_BY_COMMAND, self.start))

    def _folders(self) -> list[Path]:
        workspace = self._server.workspace
        paths = [to_fs_path(uri) for uri in list(workspace.folders) or [workspace.root_uri or ""] if uri]
        return [Path(path) for path in paths if path]
