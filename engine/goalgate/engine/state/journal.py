"""Stores what happens in a session, and only then tells its clients."""

import json
from collections import deque
from typing import Any

from anyio.lowlevel import checkpoint_if_cancelled

from goalgate.engine.state.clients import ConnectedClients
from goalgate.engine.state.goals import Goal
from goalgate.engine.state.session_record import SessionRecord
from goalgate.engine.storage.store import Store
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.waiting import Watchers
from goalgate.protocol.describe import headline
from goalgate.protocol.events import Event, MessageEvent, NoticeEvent


class Journal:
    def __init__(
        self, record: SessionRecord, last_seq: int, clients: ConnectedClients, store: Store, clock: Clock
    ) -> None:
        self.session_id = record.id
        self.store = store
        self.last_mark = 0  # of this session's latest write
        self.on_write = Watchers()
        self.on_save = Watchers()
        self.is_erased = False  # so that no late write brings it back
        self._record = record
        self._clients = clients
        self._clock = clock
        self._seq = last_seq
        self._unsent: deque[tuple[int, dict[str, Any]]] = deque()  # each with the mark that it waits for

    @property
    def is_stored(self) -> bool:
        return self.last_mark <= self.store.writer.stored_up_to

    def emit(self, event: Event) -> None:
        if self.is_erased:
            return
        self._seq += 1
        body = event.to_json() | {"seq": self._seq, "time": round(self._clock.now(), 3)}
        if (text := json.dumps(body)) != (shown := redacted(text)):
            body = json.loads(shown)
        if not event.is_stored:
            self._unsent.append((0, body))
            self._send()
            return
        self.store.add_event(self.session_id, self._seq, shown)
        self._note_write()
        self._unsent.append((self.last_mark, body))
        self.store.writer.after_next_commit(
            self._send
        )  # even if it fails, since clients need to hear of that
        if isinstance(event, MessageEvent):
            self._note_message(event)

    def notice(self, text: str, minor: bool = False) -> None:
        self.emit(NoticeEvent(text=text, minor=minor))

    def add_message(self, position: int, body: str) -> None:
        if not self.is_erased:
            self.store.add_message(self.session_id, position, body)
            self._note_write()

    def save(self) -> None:
        """Store the session's record, after any of its parts has changed."""
        if not self.is_erased:
            record, record.updated_at = self._record, self._clock.now()
            self.store.put_session(record.id, record.workspace, record.updated_at, record.model_dump_json())
            self._note_write()
            self.on_save.notify()

    def save_goal(self, goal: Goal) -> None:
        if not self.is_erased:
            goal.updated_at = now = self._clock.now()
            self.store.put_goal(goal.id, self._record.workspace, self.session_id, now, goal.model_dump_json())
            self.save()

    async def commit(self) -> None:
        """Return once all that this session has emitted, saved or added to its transcript is stored."""
        await self.store.writer.commit(self.last_mark)
        await checkpoint_if_cancelled()

    def _note_message(self, message: MessageEvent) -> None:
        if message.source != "goal":  # that is mostly our own words
            self.store.add_text(self.session_id, redacted(message.text))
        if not self._record.title:
            self._record.title = headline(redacted(message.text))
            self.save()

    def _note_write(self) -> None:
        self.last_mark = self.store.writer.last_mark
        self.on_write.notify()

    def _send(self) -> None:
        while self._unsent and self._unsent[0][0] <= self.store.writer.tried_up_to:
            _, body = self._unsent.popleft()
            for client in list(self._clients.all):
                client.deliver(self.session_id, body)
