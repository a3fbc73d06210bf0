"""Route an editor's messages. pygls keeps the LSP state, and commands go to the engine as over rpc."""

import logging
import re
from functools import partial

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from goalgate.engine.api import Client, Engine, Finish, Result
from goalgate.protocol import commands as c
from goalgate.protocol.errors import INVALID_REQUEST, Refused
from goalgate.server.lsp.actions import code_actions
from goalgate.server.lsp.commands import COMMAND_NAMES, SEND, Commands
from goalgate.server.lsp.diagnostics import Diagnostics
from goalgate.server.lsp.documents import Documents
from goalgate.server.lsp.peer import Peer
from goalgate.server.lsp.progress import ProgressReporter
from goalgate.server.lsp.prompts import Prompts
from goalgate.server.lsp.thinking import Thinking
from goalgate.server.rpc.connection import MAX_MESSAGE, Connection
from goalgate.server.rpc.dialect import TOO_LARGE, Message, RpcDialect, is_stop

_DOCUMENT_METHODS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
)


class LspDialect(RpcDialect):
    def __init__(self, engine: Engine, client: Client, connection: Connection) -> None:
        super().__init__(engine, client, connection)
        self._tasks = anyio.create_task_group()
        self._peer = Peer(connection, self._tasks)
        self._documents = Documents(self._peer, engine)
        self._diagnostics = Diagnostics(self._peer, self._documents, engine)
        self._progress = ProgressReporter(self._peer, engine.progress)
        self._prompts = Prompts(self._peer, engine, client)
        self._thinking = Thinking(self._peer, engine, client)
        self._commands = Commands(self._peer, engine, client, self._prompts)
        self._shut_down = False
        self._register()

    @staticmethod
    def frame(message: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%b" % (len(message), message)

    async def serve(self, incoming: BufferedByteReceiveStream) -> int:
        async with self._tasks:
            try:
                while (body := await self._receive(incoming)) is not None:
                    message = self.decode(body) or {}
                    method = str(message.get("method"))
                    if method == types.EXIT:  # pygls would answer it by ending the process
                        break
                    if self._shut_down and "method" in message:
                        self.answer(message, Refused("Only exit may follow shutdown.", INVALID_REQUEST))
                        continue
                    self._shut_down |= method == types.SHUTDOWN
                    if method.startswith("goalgate/") or method == types.WORKSPACE_EXECUTE_COMMAND:
                        await self.in_order(message, partial(self.handle, message, self._tasks), self._tasks)
                    elif message:
                        self._hand_to_pygls(message)
            finally:
                self.engine.lose(self.client)  # first, so that a goal it wakes below starts no turn
                for part in (self._progress, self._thinking, self._diagnostics, self._documents):
                    part.close()
            self._tasks.cancel_scope.cancel()
        return 0 if self._shut_down else 1

    async def start(self, method: str, params: Message) -> Result | Finish:
        if method == types.WORKSPACE_EXECUTE_COMMAND:
            return await self._commands.execute(params)
        return await self._commands.start(method, params)

    def make_way_for_stop(self, method: str, params: Message) -> None:
        match params:
            case {"command": command} if command == c.Stop.lsp_command():
                self.engine.cancel_start(self.client)
            case {"command": command, "arguments": [{"text": text} | text]} if command == SEND and is_stop(
                text
            ):
                self.engine.cancel_start(self.client)
            case _:
                super().make_way_for_stop(method, params)

    async def _receive(self, incoming: BufferedByteReceiveStream) -> bytes | None:
        try:
            headers = await incoming.receive_until(b"\r\n\r\n", 1 << 16)
            length = re.search(rb"(?i)content-length:\s*(\d{1,20})", headers)
            if length and int(length[1]) <= MAX_MESSAGE:
                return await incoming.receive_exactly(int(length[1]))
        except anyio.IncompleteRead:
            return None
        except anyio.DelimiterNotFound:
            length = None
        why = TOO_LARGE if length else "Each message needs a Content-Length header."
        self.answer({"id": None}, Refused(why, INVALID_REQUEST))
        return None

    def _hand_to_pygls(self, message: Message) -> None:
        protocol = self._peer.server.protocol
        try:
            typed = protocol.structure_message({"jsonrpc": "2.0", **message})
        except JsonRpcException as error:
            logging.getLogger(__name__).warning("unreadable %s", message.get("method"))
            self.answer(message, Refused(f"{message.get('method')}: {error.message}", error.code))
            return
        # pygls would keep the text itself, but it takes a form feed for a line end and so garbles its copy.
        if message.get("method") in _DOCUMENT_METHODS:
            self._on_document(typed.params)
        elif message.get("method") == types.WINDOW_WORK_DONE_PROGRESS_CANCEL:
            self._progress.cancel(typed.params.token)
            self._thinking.progress.cancel(token := typed.params.token)
            self.cancel_requests(
                lambda request: (request.get("params") or {}).get("workDoneToken") == token, self._tasks
            )
        elif message.get("method") == types.CANCEL_REQUEST:
            self.cancel_requests(lambda request: request.get("id") == typed.params.id, self._tasks)
        else:
            protocol.handle_message(typed)

    def _on_document(self, params: object) -> None:
        if path := self._documents.follow(params):
            self._diagnostics.follow(path)
            if isinstance(params, types.DidSaveTextDocumentParams):
                self._commands.after_save(path)

    def _register(self) -> None:
        peer = self._peer
        server = peer.server

        @server.feature(types.INITIALIZE)
        def initialize(params: types.InitializeParams) -> None:
            peer.configure(params.initialization_options)
            peer.read_folders(self.client.cwd)
            self.client.cwd = next(iter(peer.folders))
            if peer.can("window.show_message"):
                self.client.confirm = self._prompts.confirm
            if not peer.options.own_interface:  # listed for pygls to advertise; `start` serves them
                server.protocol.fm.commands.update(dict.fromkeys(COMMAND_NAMES, self.start))

        @server.feature(types.INITIALIZED)
        def initialized(params: types.InitializedParams) -> None:
            self._diagnostics.watch_folders()
            self._progress.watch()
            self._thinking.progress.watch()

        @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
        def change_folders(params: types.DidChangeWorkspaceFoldersParams) -> None:
            peer.read_folders(None)
            self._diagnostics.watch_folders()

        @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
        def change_configuration(params: types.DidChangeConfigurationParams) -> None:
            if isinstance(params.settings, dict):
                peer.configure(params.settings.get("goalgate", params.settings))

        @server.feature(
            types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
        )
        def actions(params: types.CodeActionParams) -> list[types.CodeAction | types.Command | None]:
            offered = code_actions(self._diagnostics.at(params.text_document.uri, params.range))
            whole = peer.can("text_document.code_action.code_action_literal_support")
            return [action if whole else action.command for action in offered]

        @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
        def advertise_saves(params: types.DidSaveTextDocumentParams) -> None:
            """`_on_document` gets them."""
