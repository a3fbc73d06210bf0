"""Slack, in Socket Mode."""

import html
import re
from collections.abc import Callable
from typing import Any

import aiohttp
import anyio
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient

from goalgate.engine.config.settings import ChannelSettings
from goalgate.engine.delivery.senders import SendFailed
from goalgate.engine.util.network import Route
from goalgate.protocol.errors import Refused
from goalgate.server.gateway.bot import Incoming, Receive

API_URL = "https://slack.com/api"
_FINAL = ("channel_not_found", "not_in_channel", "is_archived", "msg_too_long")
_FROM_PEOPLE = (None, "file_share", "thread_broadcast")


class PlatformBot:
    def __init__(self, channel: ChannelSettings, route: Route) -> None:
        if not channel.app_token:
            raise Refused("Socket Mode needs app_token (xapp-…) beside token (xoxb-…).")
        self._app_token, self._proxy = channel.app_token.strip(), route.proxy
        self._web = AsyncWebClient(
            channel.token.strip(), f"{(channel.api_url or API_URL).rstrip('/')}/", retry_handlers=[]
        )
        self._web.proxy = route.proxy  # the library would take the server's own

    async def log_in(self) -> str:
        setting = "token"
        try:
            name = (await self._web.auth_test())["user"]
            setting = "app_token"
            await self._web.apps_connections_open(app_token=self._app_token)
        except SlackApiError as error:
            raise Refused(f"Slack refuses its `{setting}`: {error.response.get('error')}.") from None
        return str(name)

    async def listen(self, receive: Receive, on_ready: Callable[[], None]) -> None:
        own_id, in_order = (await self._web.auth_test())["user_id"], anyio.Lock()

        async def on_request(client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
            async with in_order:
                if incoming := _read(request.type, request.payload, own_id):
                    await receive(incoming)
            await client.send_socket_mode_response(SocketModeResponse(request.envelope_id))

        client = SocketModeClient(self._app_token, web_client=self._web, ping_interval=30)
        client.proxy = self._proxy
        client.socket_mode_request_listeners.append(on_request)
        try:
            client.wss_uri = await client.issue_new_wss_url()  # `connect` would retry a bad token for ever
            await client.connect()  # type: ignore[no-untyped-call]
            on_ready()
            await anyio.sleep_forever()
        finally:
            with anyio.move_on_after(2, shield=True):
                await client.close()  # type: ignore[no-untyped-call]

    async def send(self, chat: str, piece: str) -> None:
        channel, _, thread = chat.partition(":")
        try:
            await self._web.chat_postMessage(
                channel=channel,
                text=piece,
                thread_ts=thread or None,
                mrkdwn=False,
                unfurl_links=False,
                unfurl_media=False,
            )
        except SlackApiError as error:
            cause, wait = error.response.get("error"), error.response.headers.get("Retry-After")
            raise SendFailed(f"Slack answered: {cause}", wait and float(wait), cause in _FINAL) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SendFailed(f"Slack cannot be reached: {error}") from None


def _read(kind: str, payload: dict[str, Any], own_id: str) -> Incoming | None:
    if kind == "slash_commands":
        chat, text = payload["channel_id"], _as_typed(payload["text"]).strip().removeprefix("/") or "help"
        return Incoming(payload["trigger_id"], chat, payload["user_id"], f"/{text}", chat.startswith("D"))
    event = payload.get("event", {})
    if (
        event.get("type") not in ("message", "app_mention")
        or event.get("bot_id")
        or event.get("subtype") not in _FROM_PEOPLE
    ):
        return None
    chat = event["channel"] + (f":{event['thread_ts']}" if event.get("thread_ts") else "")
    text = _as_typed(event.get("text", "").replace(f"<@{own_id}>", ""))
    # A mention comes as both kinds of event, with one `ts`.
    return Incoming(event["ts"], chat, event.get("user", ""), text, chat.startswith("D"))


def _as_typed(text: str) -> str:
    """Slack makes a link of whatever looks like one, such as `setup.py`."""
    return html.unescape(
        re.sub(r"<((?:https?|mailto):[^|<>]*)(?:\|([^<>]*))?>", lambda link: link[2] or link[1], text)
    )
