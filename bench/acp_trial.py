"""Measure ACP agents against an instant model: `acp_trial.py RUNS NAME...`. Prints medians as JSON."""

import contextlib
import ctypes
import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import psutil

from contenders import Launch, prepare
from goalgate.server.demo.replies import Say, call, openai_stream

TURNS, STARTS_A_RUN, SETTLE_SECONDS, IDLE_SECONDS = 200, 15, 5, 20
_SUBREAPER = 36


@dataclass
class Exchange:
    raw: bytes
    arrived: float
    answered: float


class InstantModel(ThreadingHTTPServer):
    """It notes only requests with tools and the prompt in hand, and not those for titles."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prompt, self.command = "\0", ""
        self.exchanges: list[Exchange] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """Agents are killed with their connections open."""

    def answer(self, raw: bytes) -> tuple[str, str]:
        arrived, body, reply = perf_counter(), json.loads(raw), Say("Done.")
        asked = [message for message in body["messages"] if message["role"] == "user"][-1:]
        is_the_turn = bool(body.get("tools")) and self.prompt in json.dumps(asked)
        if is_the_turn and self.command:
            tool = next(
                t["function"] for t in body["tools"] if t["function"]["name"] in ("shell", "bash", "terminal")
            )
            arguments = dict.fromkeys(tool["parameters"].get("required", ()), "probe") | {
                "command": self.command
            }
            reply, self.command = call(tool["name"], **arguments), ""
        if not body.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": reply.text},
                "finish_reason": "stop",
            }
            return "application/json", json.dumps({"id": "side", "model": "mock", "choices": [choice]})
        stream = "".join(openai_stream(reply, f"r{time.time_ns()}", len(raw) // 4))
        if is_the_turn:
            self.exchanges.append(Exchange(raw, arrived, perf_counter()))
        return "text/event-stream", stream


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: InstantModel

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._send(self.server.answer(raw) if self.path.endswith("/chat/completions") else None)

    def do_GET(self) -> None:
        listing = json.dumps({"data": [{"id": "mock", "context_length": 1_000_000}]})
        self._send(("application/json", listing) if self.path == "/v1/models" else None)

    def _send(self, answer: tuple[str, str] | None) -> None:
        kind, body = answer or ("application/json", "{}")
        head = f"HTTP/1.1 {200 if answer else 404} -\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
        self.wfile.write(f"{head}\r\n\r\n{body}".encode())

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is logged."""


class Window:
    """An editor that starts the agent, opens a session, and allows whatever it is asked."""

    def __init__(self, launch: Launch, cwd: Path, model: InstantModel) -> None:
        self._cwd, self._model, self._ids = cwd, model, itertools.count()
        self.answers: queue.Queue[tuple[float, dict[str, Any]]] = queue.Queue()
        started = perf_counter()
        self.process = subprocess.Popen(
            launch.command,
            cwd=cwd,
            env=launch.environment,
            stdin=-1,
            stdout=-1,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        threading.Thread(target=self._read, daemon=True).start()
        self._call("initialize", protocolVersion=1, clientCapabilities={})
        self.start_ms = 1000 * (self.new_session() - started)

    def new_session(self) -> float:
        at, result = self._call("session/new", cwd=str(self._cwd), mcpServers=[])
        self.session = result["sessionId"]
        return at

    def begin(self, command: str = "") -> None:
        self._model.prompt, self._model.command = f"prompt-{(number := next(self._ids))}-end", command
        prompt = [{"type": "text", "text": self._model.prompt}]
        self.send(id=number, method="session/prompt", params={"sessionId": self.session, "prompt": prompt})

    def turn(self, command: str = "") -> tuple[float, list[Exchange]]:
        """Return the milliseconds that it took outside the model, and its requests."""
        known, started = len(self._model.exchanges), perf_counter()
        self.begin(command)
        ended, exchanges = self.answers.get(timeout=60)[0], self._model.exchanges[known:]
        assert len(exchanges) == 1 + bool(command), f"the turn made {len(exchanges)} requests"
        return 1000 * (ended - started - sum(e.answered - e.arrived for e in exchanges)), exchanges

    def send(self, **message: object) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _call(self, method: str, **params: object) -> tuple[float, dict[str, Any]]:
        self.send(id=next(self._ids), method=method, params=params)
        at, answer = self.answers.get(timeout=60)
        return at, answer["result"]

    def _read(self) -> None:
        for line in self.process.stdout or ():
            at, message = perf_counter(), json.loads(line)
            if "method" not in message:
                self.answers.put((at, message))
            elif message["method"] == "session/request_permission":
                choice = next(
                    o["optionId"] for o in message["params"]["options"] if o["kind"] == "allow_once"
                )
                self.send(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": choice}})


def descendants() -> list[psutil.Process]:
    alive = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            alive += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return alive


def is_sleeping() -> bool:
    with contextlib.suppress(psutil.Error):
        return any(process.cmdline()[-2:] == ["sleep", "100"] for process in descendants())
    return is_sleeping()


def broken_prefixes(exchanges: list[Exchange]) -> int:
    bodies = [json.loads(exchange.raw, object_pairs_hook=lambda pairs: pairs) for exchange in exchanges]
    parts = [(dict(body)["tools"], dict(body)["messages"]) for body in bodies]
    return sum(a[0] != b[0] or b[1][: len(a[1])] != a[1] for a, b in itertools.pairwise(parts))


def measure(launch: Launch, cwd: Path, model: InstantModel) -> dict[str, float]:
    def cpu_ms() -> float:
        return 1000 * sum(sum(process.cpu_times()[:4]) for process in descendants())

    window = Window(launch, cwd, model)
    turns = [window.turn()]
    time.sleep(SETTLE_SECONDS)
    memory, busy = sum(process.memory_info().rss for process in descendants()), cpu_ms()
    time.sleep(IDLE_SECONDS)
    idle = cpu_ms() - busy
    turns += [window.turn() for _ in range(TURNS - 1)]
    window.new_session()
    shell_turns = [window.turn("true")[1] for _ in range(11)]
    later_windows = []
    for _ in range(3):
        later_windows.append((other := Window(launch, cwd, model)).start_ms)
        other.process.kill()
    window.begin("sleep 100")
    while not is_sleeping():
        time.sleep(0.02)
    time.sleep(1 + os.urandom(1)[0] / 1024)  # so as not to fall in step with an agent that polls
    cancelled = perf_counter()
    window.send(method="session/cancel", params={"sessionId": window.session})
    ended = window.answers.get(timeout=15)[0]
    while is_sleeping() and perf_counter() < cancelled + 15:
        ended = perf_counter()
    return {
        "secondWindowMs": median(later_windows),
        "firstTurnsMs": median(ms for ms, _ in turns[:10]),
        "lastTurnsMs": median(ms for ms, _ in turns[-11:]),
        "shellMs": median(1000 * (after.arrived - before.answered) for before, after in shell_turns[1:]),
        "cancelMs": 1000 * (ended - cancelled),
        "memoryMiB": memory / 2**20,
        "firstRequestBytes": len(turns[0][1][0].raw),
        "brokenPrefixes": broken_prefixes([e for _, own in turns for e in own])
        + broken_prefixes([e for own in shell_turns for e in own]),
        "idleCpuMs": idle,
    }


def end_descendants() -> None:
    while alive := descendants():
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _reap() -> None:
    """As init would. A zombie keeps its process group alive, and so slows a cancel."""
    while True:
        try:
            os.wait()
        except ChildProcessError:
            time.sleep(0.05)


def main(runs: int, names: list[str]) -> None:
    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        sys.exit("This runs only with no network but the loopback. Use peers.py.")
    ctypes.CDLL(None).prctl(_SUBREAPER, 1, 0, 0, 0)  # so that a daemon is still counted
    threading.Thread(target=_reap, daemon=True).start()
    model = InstantModel()
    figures: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        (cwd := Path(scratch, "work")).mkdir()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        launches = {name: prepare(name, Path(scratch, name), url) for name in names}
        try:
            for launch in launches.values():
                Window(launch, cwd, model).turn()  # a first launch migrates and fills caches
                end_descendants()
            # The agents take turns, so that a slow spell of the machine falls on all alike.
            for name in names * runs * STARTS_A_RUN:
                figures[name]["coldStartMs"].append(Window(launches[name], cwd, model).start_ms)
                end_descendants()
            for name in names * runs:
                for figure, value in measure(launches[name], cwd, model).items():
                    figures[name][figure].append(value)
                end_descendants()
        finally:
            end_descendants()
    print(json.dumps({name: _medians(own) for name, own in figures.items()}))


def _medians(figures: dict[str, list[float]]) -> dict[str, float]:
    return {figure: round(median(values), 1) for figure, values in figures.items()}


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
