"""What a chat is waiting for, left with the outbox in case the server ends first."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from goalgate.engine.api import SessionHandle
from goalgate.engine.delivery.destinations import Destination
from goalgate.engine.delivery.outbox import Outbox
from goalgate.protocol.events import Source

_NO_REPLY = (
    "The server stopped before your message was answered. What the worker had done by then stays done. "
    "Send the message again, or say to go on."
)
_NO_SUMMARY = "The server stopped while goals ran in their worktrees. /goals run carries on."


class Promises:
    def __init__(
        self, outbox: Outbox, place: Destination, session: Callable[[], SessionHandle | None]
    ) -> None:
        self._outbox = outbox
        self._place = place
        self._session = session
        self._turn: object | None = None  # the one whose reply is awaited
        self._numbers = itertools.count()
        self.is_frozen = False  # work that the server's end cancels has not been answered

    def on_turn(self, source: Source) -> None:
        if source == "user" and (session := self._session()):
            self._turn = session.running_turn
            self.review()

    def on_reply(self) -> None:
        self._turn = None
        self.review()

    def review(self) -> None:
        session = self._session()
        if not session or session.running_turn is not self._turn:
            self._turn = None
        self._set("reply", _NO_REPLY * (self._turn is not None))
        self._set("queue", _NO_SUMMARY * bool(session and session.runs_the_queue))

    @contextmanager
    def answering(self, command: str) -> Iterator[None]:
        topic = str(next(self._numbers))
        self._set(topic, f"The server stopped before /{command} was answered. Send it again.")
        try:
            yield
        finally:
            self._set(topic, "")

    def _set(self, topic: str, text: str) -> None:
        if self.is_frozen:
            return
        key = f"{self._place}/{topic}"
        if text:
            self._outbox.promise(key, "chat", self._place, text)
        else:
            self._outbox.release(key)
