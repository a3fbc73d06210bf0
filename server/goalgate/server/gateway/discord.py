"""Discord, through its gateway."""

import re
from collections.abc import Callable

import aiohttp
import anyio
import discord
import yarl

from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.senders import SendFailed
from goalgate.engine.util.network import Route
from goalgate.server.gateway.bot import Incoming, Receive

API_URL = "https://discord.com/api"


class PlatformBot:
    def __init__(self, channel: ChannelSettings, route: Route) -> None:
        if root := channel.api_url.rstrip("/"):  # the library has one address for the whole process
            discord.http.Route.BASE = f"{root}/v10"
            discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(re.sub("^http", "ws", root))
        self._token = channel.token
        # With no privileged intent, Discord gives only the text of direct messages and of mentions.
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        self._client = discord.Client(
            intents=intents,
            allowed_mentions=discord.AllowedMentions.none(),
            proxy=route.proxy,
            max_messages=None,
        )

    async def log_in(self) -> str:
        async with self._client as client:
            await client.login(self._token)
            return str(client.user)

    async def listen(self, receive: Receive, on_ready: Callable[[], None]) -> None:
        client, in_order = self._client, anyio.Lock()

        @client.event
        async def on_connect() -> None:
            on_ready()

        @client.event
        async def on_message(message: discord.Message) -> None:
            is_direct = isinstance(message.channel, discord.DMChannel)
            if client.user and not message.author.bot and (is_direct or client.user in message.mentions):
                text = re.sub(rf"<@!?{client.user.id}>", "", message.content)
                async with in_order:
                    await receive(
                        Incoming(
                            str(message.id), str(message.channel.id), str(message.author.id), text, is_direct
                        )
                    )

        try:
            await client.start(self._token)
        finally:
            with anyio.move_on_after(2, shield=True):
                await client.close()

    async def send(self, chat: str, piece: str) -> None:
        try:
            await self._client.get_partial_messageable(int(chat)).send(piece, suppress_embeds=True)
        except discord.HTTPException as error:
            raise SendFailed(str(error), is_final=error.status in (400, 403, 404)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise SendFailed(f"Discord cannot be reached: {error}") from None
