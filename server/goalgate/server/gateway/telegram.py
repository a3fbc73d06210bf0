"""Telegram, by long polling."""

import re
from collections.abc import Callable
from datetime import timedelta

import telegram
from telegram.error import BadRequest, Forbidden, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.senders import SendFailed
from goalgate.engine.util.network import Route
from goalgate.server.gateway.bot import Incoming, Receive

API_URL = "https://api.telegram.org"
_POLL_SECONDS = 50


class PlatformBot:
    def __init__(self, channel: ChannelSettings, route: Route) -> None:
        def request() -> HTTPXRequest:
            options = {"verify": route.trust(), "trust_env": False}
            return HTTPXRequest(
                connection_pool_size=8, read_timeout=20, proxy=route.proxy, httpx_kwargs=options
            )

        self._requests = request(), request()
        root = (channel.api_url or API_URL).rstrip("/")
        self._bot = telegram.Bot(channel.token.strip(), f"{root}/bot", f"{root}/file/bot", *self._requests)

    async def log_in(self) -> str:
        async with self._bot as bot:
            return bot.name

    async def listen(self, receive: Receive, on_ready: Callable[[], None]) -> None:
        async with self._bot as bot:
            offset = None
            while True:
                # The first answers at once, and so shows whether another program polls this bot.
                wait = 0 if offset is None else _POLL_SECONDS
                updates = await bot.get_updates(offset, timeout=wait, allowed_updates=["message"])
                on_ready()
                for update in updates:
                    if incoming := self._read(update):
                        await receive(incoming)
                offset = updates[-1].update_id + 1 if updates else offset or 0

    async def send(self, chat: str, piece: str) -> None:
        chat_id, _, thread = chat.partition(":")
        try:
            await self._bot.send_message(
                chat_id,
                piece,
                parse_mode="HTML",
                message_thread_id=int(thread) if thread else None,
                disable_web_page_preview=True,
            )
        except RetryAfter as limit:
            wait: float | timedelta = limit.retry_after
            raise SendFailed(
                str(limit), wait.total_seconds() if isinstance(wait, timedelta) else wait
            ) from None
        except TelegramError as error:
            raise SendFailed(str(error), is_final=isinstance(error, BadRequest | Forbidden)) from None

    def _read(self, update: telegram.Update) -> Incoming | None:
        if not (message := update.message) or not message.from_user or message.from_user.is_bot:
            return None
        text = re.sub(
            rf"(?i)^(/\w+)?@{re.escape(self._bot.username)}\b", r"\1", message.text or message.caption or ""
        )
        if re.match(r"/\w+@", text):  # for another bot
            return None
        chat = (
            f"{message.chat_id}:{message.message_thread_id}"
            if message.is_topic_message
            else str(message.chat_id)
        )
        return Incoming(
            str(message.message_id), chat, str(message.from_user.id), text, message.chat.type == "private"
        )
