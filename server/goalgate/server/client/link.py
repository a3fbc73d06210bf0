"""A blocking JSON-RPC client, for the commands that run in a terminal."""

import itertools
import json
import socket
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

from goalgate.protocol.errors import Refused
from goalgate.protocol.events import EVENTS_NOTIFICATION
from goalgate.server.rendezvous import PROGRESS_NOTIFICATION


class ShownWork(NamedTuple):
    title: str
    doing: str = ""

    def line(self) -> str:
        return f"{self.title}: {self.doing}" if self.doing else self.title


class ServerLost(Exception):
    def __init__(self) -> None:
        super().__init__("The server stopped.")


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._ids = itertools.count(1)
        self.on_event: Callable[[dict[str, Any]], None] = lambda event: None
        self.on_progress: Callable[[Sequence[ShownWork]], None] = lambda running: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._lines.close()
        self._connection.close()

    def call(self, method: str, **params: object) -> dict[str, Any]:
        return self.next_result({self.send(method, **params)})

    def send(self, method: str, **params: object) -> int:
        """Return the request's id."""
        request_id = next(self._ids)
        self._write({"id": request_id, "method": method, "params": params})
        return request_id

    def next_result(self, request_ids: Collection[int]) -> dict[str, Any]:
        """Wait for the first answer to any of these."""
        while True:
            message = self._read()
            if message.get("method") == EVENTS_NOTIFICATION:
                for event in message["params"]["events"]:
                    self.on_event(event)
            elif message.get("method") == PROGRESS_NOTIFICATION:
                self.on_progress([ShownWork(*work) for work in message["params"]["running"]])
            elif message.get("id") in (*request_ids, None):  # None answers a request that could not be read
                if "error" in message:
                    raise Refused(message["error"]["message"], message["error"]["code"])
                return dict(message["result"])

    def notify(self, method: str, **params: object) -> None:
        self._write({"method": method, "params": params})

    def _write(self, message: dict[str, object]) -> None:
        try:
            self._connection.sendall(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        except ConnectionError:
            raise ServerLost from None

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._lines.readline()))
        except (ConnectionError, ValueError):
            raise ServerLost from None
