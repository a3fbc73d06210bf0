"""What goes out to one client. Sending never waits, so a slow client holds up nobody else."""

import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.abc import ByteSendStream

from goalgate.engine.util.clock import Clock
from goalgate.engine.util.waiting import Signal
from goalgate.protocol.events import EVENTS_NOTIFICATION
from goalgate.server.rendezvous import END

GONE = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.EndOfStream)
MAX_MESSAGE = 64 << 20
STALL_BACKLOG = 4 << 20
STALL_SECONDS = 5.0
_MAX_BACKLOG = 256 << 20
_CHUNK = 1 << 18


@dataclass
class _Batch:
    session_id: str
    events: list[str]

    def encode(self, method: str) -> bytes:
        params = f'{{"sessionId":{json.dumps(self.session_id)},"events":[{",".join(self.events)}]}}'
        return f'{{"jsonrpc":"2.0","method":"{method}","params":{params}}}'.encode()


class Connection:
    def __init__(
        self, stream: ByteSendStream, frame: Callable[[bytes], bytes], clock: Clock, control: ByteSendStream
    ) -> None:
        """`control` gets the exit code. It is `stream` itself unless the client has handed over its pipes."""
        self.events_method = EVENTS_NOTIFICATION
        self._stream = stream
        self._control = control
        self._frame = frame
        self._clock = clock
        self._outbox: list[bytes | _Batch] = []
        self._backlog = 0
        self._progressed_at = clock.now()
        self._exit_code: int | None = None
        self._changed = Signal()
        self._alive = anyio.CancelScope()

    async def run(self, conversation: Awaitable[int]) -> None:
        """Send alongside the conversation, which gives the client's exit code, and then send what is left."""
        with self._alive:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._write)
                self._exit_code = await conversation
                self._changed.notify()

    def send(self, message: bytes) -> None:
        self._outbox.append(message)
        self._queued(len(message))

    def deliver(self, session_id: str, event: dict[str, Any]) -> None:
        last = self._outbox[-1] if self._outbox else None
        if not isinstance(last, _Batch) or last.session_id != session_id:
            self._outbox.append(last := _Batch(session_id, []))
        last.events.append(json.dumps(event))
        self._queued(len(last.events[-1]))

    def _queued(self, size: int) -> None:
        if not self._backlog:
            self._progressed_at = self._clock.now()
        stalled = self._backlog > STALL_BACKLOG and self._clock.now() - self._progressed_at > STALL_SECONDS
        if (stalled or self._backlog > _MAX_BACKLOG) and not self._alive.cancel_called:
            logging.getLogger(__name__).warning("dropped a client that stopped reading")
            self._alive.cancel()
        self._backlog += size
        self._changed.notify()

    async def _write(self) -> None:
        while self._outbox or self._exit_code is None:
            if not self._outbox:
                await self._changed.next().wait()
                continue
            ready, self._outbox, size = self._outbox, [], self._backlog
            data = b"".join(
                self._frame(item if isinstance(item, bytes) else item.encode(self.events_method))
                for item in ready
            )
            for start in range(0, len(data), _CHUNK):
                await self._stream.send(data[start : start + _CHUNK])
                self._progressed_at = self._clock.now()
            self._backlog -= size
        await self._control.send(END + b"%d" % self._exit_code)
