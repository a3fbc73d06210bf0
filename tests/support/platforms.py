"""Stand-ins for Telegram, Slack, Discord and a webhook, with the limits that the real ones document."""

import asyncio
import html
import itertools
import json
import re
import threading
from collections import deque
from dataclasses import dataclass

from aiohttp import web

from support.rig import eventually

TOKENS = {
    "telegram": "123456789:telegram-secret",
    "slack": "xoxb-1234-1234-slacksecret",
    "discord": "discord-secret",
}
HOOK = f"{'1' * 18}/{'t' * 64}"
OWNER, STRANGER, BOT = "1001", "6666", "9009"
DIRECT = {"telegram": OWNER, "slack": "D100", "discord": "100"}
GROUP = {"telegram": "-200", "slack": "C200", "discord": "200"}
ELSEWHERE = {"telegram": "-300", "slack": "C300", "discord": "hook"}  # where each channel's URL posts
_DISCORD_BOT = {"id": BOT, "username": "bot", "discriminator": "0", "avatar": None, "bot": True}


@dataclass
class Posted:
    platform: str
    chat: str
    raw: str

    @property
    def text(self):
        """As a reader sees it."""
        return re.sub(r"\\(\W|_)", r"\1", self.raw) if self.platform == "discord" else self.raw


def answer(body, status=200, **headers):
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json", **headers}
    )


def _with_telegrams_pings(text):
    return re.sub(r"(https?://\S+)|(?<!\w)@\w{3,}", lambda found: found[1] or "PINGED", text)


class Platforms:
    def __init__(self):
        self.posted = []
        self.mishaps = deque()  # for the next posts: an HTTP status, or a function to call first
        self.acknowledged = []
        self._ids = itertools.count(1000)
        self._updates = []
        self._sockets = {}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *error):
        self._call(self._runner.cleanup())
        self._call(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        app = web.Application()
        app.router.add_post("/hook/{secret}", self._webhook)
        app.router.add_post("/telegram/bot{token}/{method}", self._telegram)
        app.router.add_get("/slack/socket", self._slack_socket)
        app.router.add_post("/slack/{method}", self._slack)
        app.router.add_get("/discord", self._discord_socket)
        app.router.add_route("*", "/discord/{path:.+}", self._discord)
        self._news = asyncio.Event()
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.address = f"127.0.0.1:{self._runner.addresses[0][1]}"

    def webhook(self, name="team", secret="hook-secret"):
        return f'[channels.{name}]\nurl = "json://{self.address}/hook/{secret}"\n'

    def channel(self, platform, workspace=None, chat=None):
        """With a workspace, it has a bot too."""
        chat = chat or ELSEWHERE[platform]
        url = {
            "telegram": f"tgram://{TOKENS['telegram']}/{chat}",
            "slack": f"slack://{TOKENS['slack']}/+{chat}",
            "discord": f"discord://{HOOK}",
        }[platform]
        bot = f'token = "{TOKENS[platform]}"\napp_token = "xapp-1"\nallow = [{OWNER}]\n'
        bot += f'workspace = "{workspace}"\n'
        return (
            f'[channels.{platform}]\nurl = "{url}"\napi_url = "http://{self.address}/{platform}"\n'
            + bot * bool(workspace)
        )

    def texts(self, chat=None):
        return [post.text for post in self.posted if chat in (None, post.chat)]

    def hears(self, words, chat=None):
        return eventually(lambda: next((text for text in self.texts(chat) if words in text), None))

    def say(self, platform, text, user=OWNER, chat=None, again=None):
        """As a person types it there. `again` is the id of a message that the platform sends twice."""
        number, chat = again or next(self._ids), chat or DIRECT[platform]
        eventually(lambda: platform == "telegram" or platform in self._sockets)
        self._call(getattr(self, f"_say_on_{platform}")(number, text, user, chat))
        return number

    async def _mishap(self):
        mishap = self.mishaps.popleft() if self.mishaps else None
        return await asyncio.to_thread(mishap) and None if callable(mishap) else mishap

    async def _webhook(self, request):
        body = await request.json()
        if self.mishaps and not callable(self.mishaps[0]):
            return answer({}, self.mishaps.popleft())
        self.posted.append(Posted("webhook", request.path_qs.removeprefix("/hook/"), body["message"]))
        await self._mishap()
        return answer({})

    async def _say_on_telegram(self, number, text, user, chat):
        chat, _, thread = chat.partition(":")
        message = {
            "message_id": number,
            "date": 1,
            "chat": {"id": int(chat), "type": "supergroup" if chat[0] == "-" else "private"},
            "from": {"id": int(user), "is_bot": False, "first_name": "User"},
            "text": text,
        } | ({"message_thread_id": int(thread), "is_topic_message": True} if thread else {})
        self._updates.append({"update_id": next(self._ids), "message": message})
        self._news.set()

    async def _telegram(self, request):
        def refuse(status, description, **more):
            return answer({"ok": False, "error_code": status, "description": description, **more}, status)

        sent = await (request.json() if request.content_type == "application/json" else request.post())
        if request.match_info["token"] != TOKENS["telegram"]:
            return refuse(401, "Unauthorized")
        if request.match_info["method"] == "getMe":
            return answer(
                {
                    "ok": True,
                    "result": {"id": int(BOT), "is_bot": True, "first_name": "B", "username": "GateBot"},
                }
            )
        if request.match_info["method"] == "getUpdates":
            self._updates = [
                update for update in self._updates if update["update_id"] >= int(sent.get("offset", 0))
            ]
            while not self._updates and int(sent.get("timeout", 0)):
                self._news.clear()
                await self._news.wait()
            return answer({"ok": True, "result": self._updates})
        text = sent["text"]
        if sent.get("parse_mode") == "HTML":
            spans = re.split(r"<code>(.*?)</code>", text)
            if re.search(r"[<>]|&(?!(lt|gt|amp|quot|#\d+|#x\w+);)", "".join(spans)):
                return refuse(400, "Bad Request: can't parse entities")
            spans[::2] = map(_with_telegrams_pings, spans[::2])
            text = html.unescape("".join(spans))
        else:
            text = _with_telegrams_pings(text)
        if not 0 < len(text.strip().encode("utf-16-le")) // 2 <= 4096:
            return refuse(400, "Bad Request: message is too long")
        if status := await self._mishap():
            return refuse(status, "Too Many Requests: retry after 7", parameters={"retry_after": 7})
        thread = f":{sent['message_thread_id']}" if "message_thread_id" in sent else ""
        self.posted.append(Posted("telegram", f"{sent['chat_id']}{thread}", text))
        return answer(
            {"ok": True, "result": {"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}}}
        )

    async def _say_on_slack(self, number, text, user, chat):
        chat, _, thread = chat.partition(":")
        text = html.escape(text, quote=False)
        if text.startswith("/"):
            kind, payload = (
                "slash_commands",
                {
                    "command": "/goalgate",
                    "text": text[1:],
                    "trigger_id": str(number),
                    "channel_id": chat,
                    "user_id": user,
                },
            )
        else:
            event = {"type": "message", "channel": chat, "user": user, "text": text, "ts": f"{number}.0001"}
            event |= {} if chat[0] == "D" else {"type": "app_mention", "text": f"<@{BOT}> {text}"}
            kind, payload = (
                "events_api",
                {"type": "event_callback", "event": event | ({"thread_ts": thread} if thread else {})},
            )
        await self._sockets["slack"].send_json(
            {"type": kind, "envelope_id": str(next(self._ids)), "payload": payload}
        )

    async def _slack(self, request):
        method = request.match_info["method"]
        token = "xapp-1" if method == "apps.connections.open" else TOKENS["slack"]
        if request.headers.get("Authorization") != f"Bearer {token}":
            return answer({"ok": False, "error": "invalid_auth"})
        if method != "chat.postMessage":
            return answer(
                {"ok": True, "user": "gatebot", "user_id": BOT, "url": f"ws://{self.address}/slack/socket"}
            )
        sent = await request.json()
        if status := await self._mishap():
            return answer({"ok": False, "error": "ratelimited"}, status, **{"Retry-After": "7"})
        text = sent.get("text") or sent["attachments"][0]["text"]
        if len(text) > 4000:
            return answer({"ok": False, "error": "msg_too_long"})
        thread = f":{sent['thread_ts']}" if sent.get("thread_ts") else ""
        shown = html.unescape(re.sub(r"<([!@#][^>]*)>", r"PINGED(\1)", text))
        self.posted.append(Posted("slack", sent["channel"] + thread, shown))
        return answer({"ok": True, "channel": sent["channel"], "ts": "1.1"})

    async def _slack_socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"type": "hello"})
        self._sockets["slack"] = socket
        try:
            async for message in socket:
                self.acknowledged.append(message.json()["envelope_id"])
        finally:
            self._hang_up("slack", socket)
        return socket

    def _hang_up(self, platform, socket):
        if self._sockets.get(platform) is socket:
            del self._sockets[platform]

    def _discord_message(self, number, text, author, chat):
        return {
            "id": str(number),
            "channel_id": chat,
            "type": 0,
            "content": text,
            "author": author,
            "mentions": [],
            "mention_roles": [],
        }

    async def _say_on_discord(self, number, text, user, chat):
        message = self._discord_message(number, text, _DISCORD_BOT | {"id": user, "bot": False}, chat)
        if chat != DIRECT["discord"]:
            message |= {"guild_id": "5", "content": f"<@{BOT}> {text}", "mentions": [_DISCORD_BOT]}
        await self._sockets["discord"].send_json(
            {"op": 0, "t": "MESSAGE_CREATE", "s": next(self._ids), "d": message}
        )

    async def _discord(self, request):
        path = request.match_info["path"]
        if path != f"webhooks/{HOOK}" and request.headers.get("Authorization") != f"Bot {TOKENS['discord']}":
            return answer({"code": 0, "message": "401: Unauthorized"}, 401)
        if request.method == "GET":
            application = {
                "name": "b",
                "description": "",
                "icon": None,
                "bot_public": False,
                "bot_require_code_grant": False,
            }
            return answer(_DISCORD_BOT | application | {"owner": _DISCORD_BOT, "verify_key": ""})
        sent, chat = await request.json(), "hook" if path.startswith("webhooks") else path.split("/")[2]
        if not 0 < len(sent["content"].strip().encode("utf-16-le")) // 2 <= 2000:
            return answer({"code": 50035, "message": "Invalid Form Body"}, 400)
        if status := await self._mishap():
            return answer(
                {"message": "You are being rate limited.", "retry_after": 0.01, "global": False},
                status,
                Via="1.1 google",
            )
        text = sent["content"]
        if sent.get("allowed_mentions", {}).get("parse") != []:
            text = re.sub(r"@(everyone|here)|<@[!&]?\d+\\?>", "PINGED", text)
        self.posted.append(Posted("discord", chat, text))
        return answer(self._discord_message(1, text, _DISCORD_BOT, "1"))

    async def _discord_socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        try:
            async for message in socket:
                if message.json()["op"] == 1:
                    await socket.send_json({"op": 11})
                elif message.json()["op"] == 2:
                    ready = {
                        "user": _DISCORD_BOT,
                        "guilds": [],
                        "session_id": "s",
                        "resume_gateway_url": f"ws://{self.address}/discord",
                    }
                    await socket.send_json({"op": 0, "t": "READY", "s": 1, "d": ready})
                    self._sockets["discord"] = socket
        finally:
            self._hang_up("discord", socket)
        return socket
