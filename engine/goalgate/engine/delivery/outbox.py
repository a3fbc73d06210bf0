"""Each text for each destination, stored until it is sent. A crash never sends a piece twice."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import anyio
from anyio.abc import TaskGroup

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.delivery.couriers import start_couriers
from goalgate.engine.delivery.destinations import Destination, channel_problem, destinations, read_channels
from goalgate.engine.delivery.markup import pieces
from goalgate.engine.delivery.senders import Sender, SendFailed, url_sender
from goalgate.engine.storage.store import Store
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.util.text import cut_middle
from goalgate.engine.util.waiting import Signal
from goalgate.protocol.cron import ALL, DeliveryState
from goalgate.protocol.errors import Refused

RETRY_DELAYS = (10, 60, 300, 1800, 7200, 21_600)
KEPT_SECONDS = 7 * 86_400  # for those of no job, whose runs decide it
LONGEST_FOR_A_CHAT = 12_000


class Delivery(DeliveryState):
    id: str
    about: str  # "job/NAME/RUN", "goal/ID" or "chat"
    destination: Destination
    made_at: float
    text: str
    brief: str = ""  # for a phone, if that differs
    is_failure: bool = False
    # If `all` could not be resolved, this stands for these until the config can be read.
    targets: tuple[str, ...] = ()
    origin: Destination | None = None
    pieces_sent: int = 0
    is_sending: bool = False
    has_gap: bool = False  # a piece may not have arrived

    @property
    def is_open(self) -> bool:
        return self.status == "pending" or self.retry_at is not None

    def for_a_chat(self) -> str:
        """A text that is cut says where the whole is. A conversation sends its own in parts that fit."""
        kind, _, rest = self.about.partition("/")
        ways = {
            "job": f"; /cron show {rest.rpartition('/')[0]} names the file that has them",
            "goal": "; /goal report has them",
            "queue": "; /goals list has them",
        }
        return cut_middle(self.brief or self.text, LONGEST_FOR_A_CHAT, ways.get(kind, ""))

    def public(self) -> DeliveryState:
        shown = DeliveryState(**{name: getattr(self, name) for name in DeliveryState.model_fields})
        shown.label = "the session that asked for it" if self.destination.session else self.to
        return shown


class Outbox:
    def __init__(self, home: Home, store: Store, runtime: Runtime) -> None:
        self._home = home
        self._store = store
        self._runtime = runtime
        self._clock = runtime.clock
        self._in_order: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._by_subject: dict[str, list[Delivery]] = {}
        self.changed = Signal()
        self.on_attempt: Callable[[], None] = lambda: None
        self.bot_problems: dict[str, str] = {}  # by channel
        self.couriers: TaskGroup = runtime.tasks  # once it is loaded, one that outlives the other work
        self._promised: dict[str, Delivery] = {}
        self._rate_limited: set[str] = set()  # destinations
        self._bot_sender: Callable[[str, str], Awaitable[Sender]] | None = None
        self.session_notice: Callable[[str, str], Awaitable[None]] | None = None

    @property
    def all(self) -> list[Delivery]:
        return [delivery for deliveries in self._by_subject.values() for delivery in deliveries]

    def about(self, subject: str) -> list[Delivery]:
        return self._by_subject.get(subject, [])

    def lend_bots(self, sender: Callable[[str, str], Awaitable[Sender]]) -> None:
        """`sender` takes a channel and a chat."""
        self._bot_sender = sender
        self.changed.notify()

    async def load(self) -> None:
        self.couriers = await start_couriers(self._runtime.tasks, self._last_word)
        stored = await self._store.documents(Delivery, "delivery")
        for delivery in sorted(stored, key=lambda delivery: (delivery.made_at, delivery.id)):
            if delivery.is_sending:
                delivery.is_sending, delivery.has_gap = False, True
                delivery.pieces_sent += 1
            self._take(delivery)

    def put(
        self, about: str, to: Iterable[Destination], text: str, brief: str = "", is_failure: bool = False
    ) -> None:
        """It is stored with whatever else the caller stores before its next wait."""
        for destination in to:
            delivery = self._new(about, destination, text, brief, is_failure)
            self._save(delivery)
            self._take(delivery)

    def promise(self, key: str, about: str, to: Destination | tuple[str, ...], text: str) -> None:
        """Send this if the server ends before `release`: as it stops, or as the next one starts."""
        if key not in self._promised:
            place, targets = (to, ()) if isinstance(to, Destination) else (Destination(channel=ALL), to)
            delivery = self._promised[key] = self._new(about, place, text, "", is_failure=True)
            delivery.targets = targets
            self._save(delivery)  # to the next server it is a delivery like any other

    def is_promised(self, key: str) -> bool:
        return key in self._promised

    def release(self, key: str) -> None:
        if delivery := self._promised.pop(key, None):
            self._store.delete_document("delivery", delivery.id)

    def put_for(
        self,
        about: str,
        targets: tuple[str, ...],
        origin: Destination | None,
        text: str,
        brief: str = "",
        is_failure: bool = False,
    ) -> None:
        try:
            places = destinations(targets, origin, read_channels(self._home))
        except Refused:  # it is tried again until the config is whole
            if ALL in targets:
                self.put(about, [Destination(channel=ALL)], text, brief, is_failure)
                waiting = self.about(about)[-1]
                waiting.targets, waiting.origin = targets, origin
                self._save(waiting)
                return
            places = destinations(targets, origin, {})
        self.put(about, places, text, brief, is_failure)

    async def first_attempts(self, subject: str) -> None:
        while any(delivery.status == "pending" for delivery in self.about(subject)):
            await self.changed.next().wait()

    def forget(self, subject: str, is_over: Callable[[Delivery], bool] = lambda delivery: True) -> None:
        for delivery in list(filter(is_over, self.about(subject))):
            self._by_subject[subject].remove(delivery)
            self._store.delete_document("delivery", delivery.id)
        if not self.about(subject):
            self._by_subject.pop(subject, None)
        self.changed.notify()

    def _new(self, about: str, to: Destination, text: str, brief: str, is_failure: bool) -> Delivery:
        return Delivery(
            id=f"{len(self.about(about)):06}{secrets.token_hex(6)}",
            to=str(to),
            about=about,
            destination=to,
            made_at=self._clock.now(),
            text=text,
            brief=brief,
            is_failure=is_failure,
        )

    async def _last_word(self) -> None:
        """What cannot be sent now stays stored for the next server."""
        for key in list(self._promised):
            self._take(self._promised.pop(key))
        while any(one.status == "pending" and one.to not in self._rate_limited for one in self.all):
            await self.changed.next().wait()

    def _take(self, delivery: Delivery) -> None:
        self._by_subject.setdefault(delivery.about, []).append(delivery)
        if delivery.is_open:
            self.couriers.start_soon(self._see_through, delivery)
        elif not delivery.about.startswith("job/") and self._clock.now() - delivery.made_at > KEPT_SECONDS:
            self.forget(delivery.about, lambda other: other is delivery)

    async def _see_through(self, delivery: Delivery) -> None:
        with self._runtime.standing_work.hold():
            while delivery.is_open:
                await self._clock.sleep_until(delivery.retry_at or 0)
                async with self._in_order[delivery.to]:
                    # A rate limit holds up the later ones too, so that they do not overtake.
                    while self._is_kept(delivery) and await self._attempt(delivery):
                        self._rate_limited.add(delivery.to)
                        self.changed.notify()
                        await self._clock.sleep_until(delivery.retry_at or 0)
                        self._rate_limited.remove(delivery.to)
                    if not self._is_kept(delivery):
                        return
        if delivery.about == "chat" and delivery.status != "failed":
            # The way is open, so earlier failures are nothing for the doctor to report.
            self.forget("chat", lambda other: other.to == delivery.to and not other.is_open)

    def _is_kept(self, delivery: Delivery) -> bool:
        return any(other is delivery for other in self.about(delivery.about))

    async def _attempt(self, delivery: Delivery) -> bool:
        """Return whether the platform has named a time to wait."""
        is_limited = False
        try:
            await self._store.writer.commit()
            await self._send(delivery)
        except Exception as error:
            if not isinstance(error, Refused):
                logging.getLogger(__name__).error("a delivery met a fault: %s", type(error).__name__)
            failure = (
                error
                if isinstance(error, SendFailed)
                else SendFailed(str(error) if isinstance(error, Refused) else type(error).__name__)
            )
            delays = () if failure.is_final else RETRY_DELAYS[delivery.attempts :]
            delivery.status, delivery.error, delivery.is_sending = "failed", str(failure), False
            delivery.retry_at = self._clock.now() + (failure.retry_after or delays[0]) if delays else None
            is_limited = bool(delays and failure.retry_after)
        else:
            delivery.status, delivery.error, delivery.retry_at = (
                "unconfirmed" if delivery.has_gap else "sent",
                "",
                None,
            )
        delivery.attempts += 1
        if not delivery.is_open:
            delivery.text = delivery.brief = ""
        self._save(delivery)
        self.on_attempt()
        await self._store.writer.try_to_commit()
        return is_limited

    async def _send(self, delivery: Delivery) -> None:
        if delivery.targets:
            places = destinations(delivery.targets, delivery.origin, read_channels(self._home))
            self.put(delivery.about, places, delivery.text, delivery.brief, delivery.is_failure)
            self.forget(delivery.about, lambda other: other is delivery)
            return
        if (session_id := delivery.destination.session) and self.session_notice:
            await self.session_notice(session_id, delivery.text)  # stored together with its status
            return
        sender = await self._sender(delivery)
        text = delivery.text if sender.form == "webhook" else delivery.for_a_chat()
        for piece in pieces(text, sender.form, sender.limit, sender.is_bot)[delivery.pieces_sent :]:
            delivery.is_sending = True
            self._save(delivery)
            await self._store.writer.commit()
            await sender.send(piece)
            delivery.is_sending, delivery.pieces_sent = False, delivery.pieces_sent + 1

    async def _sender(self, delivery: Delivery) -> Sender:
        name, chat, channels = (
            delivery.destination.channel,
            delivery.destination.chat,
            read_channels(self._home),
        )
        if not chat and (problem := channel_problem(name, channels)):
            raise SendFailed(problem)
        if not chat and channels[name].url.strip():
            return await anyio.to_thread.run_sync(
                partial(
                    url_sender, name, channels[name], delivery.is_failure, read_secrets(self._home.secrets)
                )
            )
        while not self._bot_sender:  # what the last server left is taken up before the bots start
            await self.changed.next().wait()
        return await self._bot_sender(name, chat or channels[name].chat)

    def _save(self, delivery: Delivery) -> None:
        if delivery.status == "pending" or self._is_kept(delivery):
            self._store.put_document("delivery", delivery.id, delivery.model_dump_json())
        self.changed.notify()
