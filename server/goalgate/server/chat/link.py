"""A JSON-RPC client with many requests in flight, so that a command never waits behind a turn."""

import itertools
import json
from collections.abc import Callable
from typing import Any

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from goalgate.protocol.errors import Refused
from goalgate.protocol.events import EVENTS_NOTIFICATION
from goalgate.server.client.link import ServerLost, ShownWork
from goalgate.server.rendezvous import PROGRESS_NOTIFICATION

_LARGEST_MESSAGE = 1 << 30


class AsyncLink:
    def __init__(self, stream: SocketStream) -> None:
        self._stream = stream
        self._sending = anyio.Lock()
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[anyio.Event, dict[str, Any]]] = {}

    async def call(self, method: str, **params: object) -> dict[str, Any]:
        request_id = next(self._ids)
        answered, answer = self._waiting[request_id] = anyio.Event(), {}
        request = json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        try:
            async with self._sending:
                await self._stream.send(request.encode() + b"\n")
        except anyio.BrokenResourceError:
            raise ServerLost from None
        await answered.wait()
        if "error" in answer:
            raise Refused(answer["error"]["message"])
        return dict(answer["result"])

    async def listen(
        self,
        on_events: Callable[[list[dict[str, Any]]], None],
        on_progress: Callable[[list[ShownWork]], None],
    ) -> None:
        incoming = BufferedByteReceiveStream(self._stream)
        while True:
            try:
                message = json.loads(await incoming.receive_until(b"\n", _LARGEST_MESSAGE))
            except (anyio.IncompleteRead, anyio.BrokenResourceError):
                raise ServerLost from None
            if message.get("method") == EVENTS_NOTIFICATION:
                on_events(message["params"]["events"])
            elif message.get("method") == PROGRESS_NOTIFICATION:
                on_progress([ShownWork(*work) for work in message["params"]["running"]])
            elif waiting := self._waiting.pop(message.get("id"), None):
                waiting[1].update(message)
                waiting[0].set()
