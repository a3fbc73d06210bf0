"""A model that follows a script, behind a real HTTP server on the loopback interface."""

import contextlib
import json
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from goalgate.server.demo import replies
from goalgate.server.demo.api_rules import ApiRules, InvalidRequest
from goalgate.server.demo.replies import Http, Say

Step = Say | Http | Callable[[], Say | Http]
_ENDED = Http(400, b'{"error": {"message": "the script has no more replies"}}')
_APIS = {"/messages": "anthropic", "/responses": "responses", "/api/chat": "ollama"}
_STREAMS = {
    "anthropic": replies.anthropic_stream,
    "responses": replies.responses_stream,
    "ollama": replies.ollama_stream,
    "chat": replies.openai_stream,
}


@dataclass
class Received:
    role: str
    headers: dict[str, str]
    raw: bytes
    body: dict[str, Any]
    api: str


class ScriptedModel:
    """A request that offers `verdict` or `choice` takes the judge's next step, and any other the worker's.

    A request that the real service would refuse is refused, and takes no step.
    """

    def __init__(self) -> None:
        self.worker: deque[Step] = deque()
        self.judge: deque[Step] = deque()
        # For goals that run at once: the worker's and the judge's steps for requests that hold this text.
        self.by_text: dict[str, tuple[deque[Step], deque[Step]]] = {}
        self.received: list[Received] = []
        self.refusals: list[str] = []
        self.description: dict[str, Any] | None = None  # as Anthropic's Models API or Ollama would give it
        self._rules = ApiRules()
        self._one_check = threading.Lock()
        self._serving = threading.local()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def environment(self, provider: str = "openai") -> dict[str, str]:
        return {
            "GOALGATE_MODEL": f"{provider}/scripted",
            "GOALGATE_JUDGE_MODEL": "",
            f"{provider.upper()}_BASE_URL": self.url + ("/v1" if provider == "openai" else ""),
            f"{provider.upper()}_API_KEY": "scripted-key",
            "no_proxy": "127.0.0.1",
        }

    def play(self, text: str, worker: Iterable[Step], judge: Iterable[Step]) -> None:
        own = self.by_text.setdefault(text, (deque(), deque()))
        own[0].extend(worker)
        own[1].extend(judge)

    def asking(self) -> Received:
        """For a step that is a function: the request that it answers."""
        request: Received = self._serving.request
        return request

    def respond(self, path: str, headers: dict[str, str], raw: bytes) -> Http:
        if not raw or path.endswith("/api/show"):
            return Http(200, json.dumps(self.description).encode()) if self.description else Http(404, b"")
        body = json.loads(raw)
        api = next((api for part, api in _APIS.items() if part in path), "chat")
        offered = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
        own = (scripts for text, scripts in self.by_text.items() if json.dumps(text)[1:-1].encode() in raw)
        worker, judge = next(own, (self.worker, self.judge))
        role, script = ("judge", judge) if {"verdict", "choice"} & set(offered) else ("worker", worker)
        self.received.append(request := Received(role, headers, raw, body, api))
        self._serving.request = request
        reply_id = f"reply{len(self.received)}"
        try:
            with self._one_check:
                self._rules.check(api, headers, body)
        except InvalidRequest as refusal:
            self.refusals.append(str(refusal))
            error = {"type": "invalid_request_error", "message": str(refusal)}
            return Http(400, json.dumps({"error": error}).encode())
        step = script.popleft() if script else _ENDED
        reply = step() if callable(step) else step
        with self._one_check:
            self._rules.note(api, body, reply, reply_id)
        if isinstance(reply, Http):
            return reply
        kind = "application/x-ndjson" if api == "ollama" else "text/event-stream"
        return Http(
            200, "".join(_STREAMS[api](reply, reply_id, len(raw) // 4)).encode(), {"Content-Type": kind}
        )


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a cancelled call hangs up
            super().handle()

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.model.respond(
            self.path, {key.lower(): val for key, val in self.headers.items()}, raw
        )
        if not reply.status:  # as a server that had closed a kept-alive connection
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        for piece in [reply.body] if isinstance(reply.body, bytes) else reply.body:
            self.wfile.write(piece)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: object) -> None:
        """Requests are in `received`."""
