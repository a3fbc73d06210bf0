"""Plain JSON-RPC, one message a line. The other dialects build on it."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic_core import from_json

from goalgate.engine.api import AwaitedTurn, Client, Engine, Finish, Result
from goalgate.engine.util.waiting import Activity
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.errors import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, REQUEST_CANCELLED, Refused
from goalgate.server.rendezvous import END
from goalgate.server.rpc.connection import MAX_MESSAGE, Connection
from goalgate.server.rpc.start_order import StartOrder

Message = dict[str, Any]
TOO_LARGE = f"A message may have at most {MAX_MESSAGE >> 20} MiB. Put the content in a file, and name that."
_SKIPPED_AT_ONCE = 1 << 16


class RpcDialect:
    def __init__(self, engine: Engine, client: Client, connection: Connection) -> None:
        self.engine = engine
        self.client = client
        self.connection = connection
        self.order = StartOrder(engine.runtime.clock)
        self._unanswered = Activity()
        self._awaited: dict[anyio.CancelScope, tuple[Message, Finish]] = {}

    @staticmethod
    def frame(message: bytes) -> bytes:
        return message + b"\n"

    @staticmethod
    def parse(data: bytes) -> object:
        return from_json(data.decode("utf-8-sig"), allow_inf_nan=False)

    async def serve(self, incoming: BufferedByteReceiveStream) -> int:
        async def hang_up_on_death() -> None:
            while True:
                await incoming.receive()

        async with anyio.create_task_group() as tasks:
            while (line := await self.next_line(incoming)) != END:
                if line.strip() and (message := self.decode(line)):
                    await self.in_order(message, partial(self.handle, message, tasks), tasks)
            tasks.start_soon(hang_up_on_death)
            await self.order.wait_for_all()
            self.engine.end_input(self.client)
            await self._unanswered.wait_until_idle()
            tasks.cancel_scope.cancel()
        return 0

    async def next_line(self, incoming: BufferedByteReceiveStream) -> bytes:
        """One that is too long is refused at once, and skipped."""
        is_refused = False
        while True:
            try:
                line = await incoming.receive_until(b"\n", _SKIPPED_AT_ONCE if is_refused else MAX_MESSAGE)
            except anyio.DelimiterNotFound:
                if not is_refused:
                    self.answer({"id": None}, Refused(TOO_LARGE, INVALID_REQUEST))
                is_refused = True
                await incoming.receive(len(incoming.buffer))
            else:
                return b"" if is_refused else line

    def decode(self, data: bytes) -> Message | None:
        """Answers with an error, and returns None, if the data is no message."""
        try:
            message = self.parse(data)
        except (ValueError, RecursionError) as error:
            refusal = Refused(
                f"This is not valid JSON in UTF-8: {error}. Send one whole object.", PARSE_ERROR
            )
        else:
            if isinstance(message, dict) and message:
                return message
            refusal = Refused("Send one JSON-RPC request object at a time.", INVALID_REQUEST)
        self.answer({"id": None}, refusal)
        return None

    async def in_order(
        self, message: Message, start: Callable[[], Awaitable[None]], tasks: TaskGroup
    ) -> None:
        """A stop waits for its turn too, but first cancels the slow start that is in its way."""
        if self.order.starting is not None and isinstance(params := message.get("params"), dict):
            self.make_way_for_stop(str(message.get("method")), params)
        await self.order.put(message, start, tasks)

    def make_way_for_stop(self, method: str, params: Message) -> None:
        if method == c.Stop.method() or (method == m.SessionSend.name and is_stop(params.get("text"))):
            self.engine.cancel_start(self.client, str(params.get("sessionId")))

    async def handle(self, message: Message, tasks: TaskGroup) -> None:
        """Start a request now, and leave its end to a task."""
        if not isinstance(message.get("method"), str):
            self.answer({"id": None, **message}, Refused('A request needs a "method".', INVALID_REQUEST))
            return
        if not isinstance(params := message.get("params") or {}, dict):
            self.answer(
                message, Refused('"params" must be an object, with the parameters by name.', INVALID_PARAMS)
            )
        elif finish := await self._settle(message, self.start(message["method"], params)):
            await tasks.start(self._finish, message, finish)

    async def start(self, method: str, params: Message) -> Result | Finish:
        return await self.engine.start(self.client, method, params)

    def cancel_requests(self, is_meant: Callable[[Message], bool], tasks: TaskGroup) -> None:
        """Their work stops too. A request that has been answered is left as it is."""

        async def once_they_have_started() -> None:
            self._cancel_awaited(is_meant)

        self._cancel_awaited(is_meant)
        if (starting := self.order.starting) is not None:
            if is_meant(starting):
                self.engine.cancel_start(self.client)
            self.order.put_soon({}, once_they_have_started, tasks)

    def _cancel_awaited(self, is_meant: Callable[[Message], bool]) -> None:
        for scope, (request, finish) in list(self._awaited.items()):
            if is_meant(request):
                scope.cancel()
                if isinstance(finish, AwaitedTurn):
                    finish.withdraw()

    def answer(self, request: Message, outcome: Result | Refused) -> None:
        if "id" not in request:
            return
        if isinstance(outcome, Refused):
            body: Message = {"error": {"code": outcome.code, "message": str(outcome)}}
        else:
            body = {"result": outcome}
        self.connection.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode())

    async def _finish(self, request: Message, finish: Finish, *, task_status: TaskStatus[None]) -> None:
        with self._unanswered.hold(), anyio.CancelScope() as scope:
            self._awaited[scope] = request, finish
            task_status.started()
            try:
                await self._settle(request, finish())
            finally:
                del self._awaited[scope]
        if scope.cancelled_caught:
            self.answer(request, Refused("The request was cancelled.", REQUEST_CANCELLED))

    async def _settle(self, request: Message, pending: Awaitable[Result | Finish]) -> Finish | None:
        try:
            outcome = await pending
        except Exception as error:
            self.answer(request, self.engine.runtime.as_refusal(error))
            return None
        if callable(outcome):
            return outcome
        self.answer(request, outcome)
        return None


def is_stop(text: object) -> bool:
    return isinstance(text, str) and text.strip().lower() == f"/{c.Stop.name}"
