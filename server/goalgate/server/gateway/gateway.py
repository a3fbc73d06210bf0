"""Keeps a bot running for each channel that has a token, and lets only its allow-list through."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from goalgate.engine.api import Engine
from goalgate.engine.config.settings import ChannelSettings, Platform
from goalgate.engine.delivery.destinations import Destination, platform_of, read_channels
from goalgate.engine.delivery.markup import LIMITS, escaped
from goalgate.engine.delivery.senders import Sender, SendFailed, without_secrets
from goalgate.engine.util.waiting import Signal
from goalgate.protocol.errors import Refused
from goalgate.server.gateway.bot import Bot, Incoming
from goalgate.server.gateway.conversation import Conversation, StoredChat
from goalgate.server.gateway.platforms import bot_problem, new_bot

_LONGEST_PAUSE = 300.0
_MOST_STRANGERS = 200  # so that a crowd can fill neither the log nor the bot's rate limit
_log = logging.getLogger(__name__)


@dataclass
class _BotConnection:
    channel: ChannelSettings
    platform: Platform | None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    bot: Bot | None = None  # while it is connected


class Gateway:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._problems = engine.outbox.bot_problems
        self._channels: dict[str, ChannelSettings] = {}
        self._connections: dict[str, _BotConnection] = {}
        self._conversations: dict[tuple[str, str], Conversation] = {}
        self._changed = Signal()
        self._strangers: set[tuple[str, str, bool]] = set()
        self._is_stopping = False
        engine.outbox.lend_bots(self._sender)

    def follow_config(self) -> None:
        try:
            self._channels = read_channels(self._engine.home)
        except Refused:  # whoever needs the config next says so
            return
        wanted = {name: channel for name, channel in self._channels.items() if channel.token}
        for name, connection in list(self._connections.items()):
            if name not in wanted or _connection_settings(wanted[name]) != _connection_settings(
                connection.channel
            ):
                self._connections.pop(name).scope.cancel()
                self._problems.pop(name, None)
        for key in [key for key in self._conversations if key[0] not in wanted]:
            self._conversations.pop(key).close()
        for name, channel in wanted.items():
            if name not in self._connections:
                connection = self._connections[name] = _BotConnection(channel, platform_of(name, channel))
                self._engine.outbox.couriers.start_soon(self._keep_up, name, connection)
        for (name, _), conversation in self._conversations.items():
            if not conversation.is_allowed_by(wanted[name]):
                conversation.close()
        self._changed.notify()

    def say_goodbye(self) -> None:
        self._is_stopping = True
        for conversation in self._conversations.values():
            conversation.say_goodbye()

    async def _keep_up(self, name: str, connection: _BotConnection) -> None:
        pause = 1.0

        def on_ready(bot: Bot) -> None:
            nonlocal pause
            connection.bot, pause = bot, 1.0
            self._problems.pop(name, None)
            self._changed.notify()

        with connection.scope, self._engine.runtime.standing_work.hold():
            while True:
                try:
                    bot = await new_bot(connection.platform, connection.channel, self._engine.home)
                    await self._reopen_chats(name)
                    await bot.listen(partial(self._receive, name), partial(on_ready, bot))
                except Exception as error:
                    problem = bot_problem(error, connection.channel)
                    if self._problems.get(name) != problem:
                        _log.warning("the channel %s: %s", name, problem)
                    self._problems[name] = problem
                connection.bot = None
                self._changed.notify()
                await self._engine.runtime.clock.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    async def _reopen_chats(self, name: str) -> None:
        """So that their heartbeats go on."""
        for stored in await self._engine.stored_chats(StoredChat):
            if stored.place.channel == name and (name, stored.place.chat) not in self._conversations:
                conversation = self._add_chat(stored)
                if conversation.is_allowed_by(self._channel(name)) and not self._is_stopping:
                    await conversation.reopen()

    def _add_chat(self, stored: StoredChat) -> Conversation:
        name = stored.place.channel
        conversation = Conversation(stored, self._engine, partial(self._channel, name))
        return self._conversations.setdefault((name, stored.place.chat), conversation)

    def _channel(self, name: str) -> ChannelSettings:
        """Afresh, so that a removal holds at once. While the config is broken, as it last was."""
        with suppress(Refused):
            self._channels = read_channels(self._engine.home)
        return self._channels.get(name) or ChannelSettings()

    async def _receive(self, name: str, incoming: Incoming) -> None:
        if self._is_stopping:  # left unacknowledged, it goes to the next server
            await anyio.sleep_forever()
        if incoming.user not in (channel := self._channel(name)).allow:
            self._turn_away(name, incoming)
            return
        if (key := (name, incoming.chat)) not in self._conversations:
            place = Destination(channel=name, chat=incoming.chat, is_direct=incoming.is_direct)
            self._add_chat(StoredChat(place=place))
        await self._conversations[key].receive(incoming, channel)

    def _turn_away(self, name: str, incoming: Incoming) -> None:
        """Only a direct message is answered, so that a group hears nothing of it."""

        async def tell_id() -> None:
            with suppress(SendFailed):
                await (await self._sender(name, incoming.chat)).send(
                    f"This bot does not serve you. Your id is {incoming.user}. "
                    "If the bot is yours, add that to `allow` in config.toml, and write again."
                )

        stranger = name, incoming.user, incoming.is_direct
        if stranger not in self._strangers and len(self._strangers) < _MOST_STRANGERS:
            self._strangers.add(stranger)
            _log.warning("the channel %s: refused the user %r, who is not in `allow`", name, incoming.user)
            if incoming.is_direct:
                self._engine.runtime.tasks.start_soon(tell_id)

    async def _sender(self, name: str, chat: str) -> Sender:
        while (
            (connection := self._connections.get(name)) and not connection.bot and name not in self._problems
        ):
            await self._changed.next().wait()
        if not (connection and connection.platform and (bot := connection.bot)):
            raise SendFailed(
                f"The bot of the channel {name} is not connected. {self._problems.get(name, '')}".strip()
            )
        conversation, settings = self._conversations.get((name, chat)), self._channel(name)
        if conversation and not conversation.is_allowed_by(settings) and chat != settings.chat:
            raise SendFailed("Nobody in that chat is on the allow-list any more.", is_final=True)
        platform, channel = connection.platform, connection.channel

        async def send(piece: str) -> None:
            try:
                await bot.send(chat, escaped(piece, platform))
            except SendFailed as failure:
                raise SendFailed(
                    without_secrets(str(failure), channel), failure.retry_after, failure.is_final
                ) from None

        return Sender(platform, LIMITS[platform], send, is_bot=True)


def _connection_settings(channel: ChannelSettings) -> object:
    return channel.token, channel.app_token, channel.api_url, channel.platform
