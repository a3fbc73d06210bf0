"""Read what the user types, and show what the session does, at the same time."""

import contextlib
import os
import signal
import sys
import time
from typing import Any, TextIO, cast

import anyio
from anyio.abc import SocketStream, TaskGroup
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.patch_stdout import StdoutProxy
from prompt_toolkit.shortcuts.choice_input import ChoiceInput
from rich.console import Console

from goalgate.engine.config.home import Home
from goalgate.engine.util.text import well_formed
from goalgate.engine.util.waiting import Signal
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.describe import headline, session_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import State
from goalgate.server.chat.display import THOUGHT_MARGIN, Display
from goalgate.server.chat.link import AsyncLink
from goalgate.server.chat.prompt import make_prompt, status_line
from goalgate.server.client.connect import connect
from goalgate.server.client.link import Link, ServerLost, ShownWork
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress

_REPLAYED_EVENTS = 200
_SHORT_ANSWERS = {
    "y": "/approve",
    "yes": "/approve",
    "a": "/approve always",
    "always": "/approve always",
    "n": "/deny",
    "no": "/deny",
}
_SHOWN_BY_EVENTS = (
    c.GoalSet,
    c.GoalLoad,
    c.GoalAccept,
    c.GoalResume,
    c.GoalStep,
    c.GoalPause,
    c.GoalWait,
    c.HeartbeatPause,
    c.Approve,
    c.Deny,
)
_MAY_MOVE = (c.NewSession, c.Resume, c.SessionsDelete)
_KEYS = (
    "/help lists the commands, and !COMMAND runs one in your shell. Alt-Enter starts a new line, Ctrl-C "
    "stops the turn, Ctrl-D leaves."
)


def run_chat(home: Home, resume: str | None, mode: str | None) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused("chat needs a terminal. In a script, use `goalgate run` or `goalgate rpc`.")
    with link_with_progress(home) as link:
        state = _find_session(link, resume)
        if mode:
            link.call(c.SetMode.method(), sessionId=state.session_id, mode=mode)
    chat = _Chat(home, state)
    try:
        return anyio.run(chat.run)
    finally:
        print(f"To return: goalgate chat --resume {chat.session_id}")


def _find_session(link: Link, resume: str | None) -> State:
    if resume is None:
        return State.model_validate(link.call(m.SessionNew.name))
    if resume:
        return State.model_validate(link.call(m.SessionState.name, sessionId=resume.strip()))
    if not (states := link.call(m.SessionList.name, cwd=".")["sessions"]):
        raise Refused("This folder has no session yet. Run `goalgate chat` without --resume.")
    return State.model_validate(states[0])


class _Chat:
    _link: AsyncLink
    _tasks: TaskGroup

    def __init__(self, home: Home, state: State) -> None:
        self._home = home
        self._state = state
        self.session_id = state.session_id
        self._display = Display(Console(highlight=False, force_terminal=True))
        self._prompt = make_prompt(home.chat_history, self._interrupt)
        self._early: list[dict[str, Any]] | None = []  # events that come while the history loads
        self._stale = Signal()
        self._slow_work = ""

    async def run(self) -> int:
        stream = await SocketStream.from_socket(
            connect(self._home, "rpc", interactive=True, environment=os.environ, shows_progress=True)
        )
        self._link, code = AsyncLink(stream), 0
        try:
            async with stream, anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(self._link.listen, self._on_events, self._on_progress)
                self._display.line(f"Goalgate in {self._state.cwd}. {_KEYS}", "dim")
                await self._open()
                self._tasks.start_soon(self._keep_state_fresh)
                # Whatever is printed goes above the input, which is then drawn again.
                with (
                    StdoutProxy(sleep_between_writes=0.02, raw=True) as above,
                    contextlib.redirect_stdout(cast(TextIO, above)),
                    contextlib.suppress(EOFError),
                ):
                    await self._read_input()
                self._tasks.cancel_scope.cancel()
        except* (ServerLost, Refused) as errors:
            self._display.line(str(errors.exceptions[0]), "red")
            code = 1
        return code

    async def _call(self, method: str, **params: object) -> dict[str, Any]:
        return await self._link.call(method, sessionId=self.session_id, **params)

    async def _open(self) -> None:
        self._state = State.model_validate(await self._call(m.SessionOpen.name, adoptEnvironment=True))
        stored = (await self._call(m.SessionHistory.name))["events"][-_REPLAYED_EVENTS:]
        later = [event for event in self._early or () if not stored or event["seq"] > stored[-1]["seq"]]
        self._early = None
        self._on_events(stored + later)

    async def _read_input(self) -> None:
        while True:
            typed = await self._prompt.prompt_async(
                self._above_input, bottom_toolbar=lambda: status_line(self._state)
            )
            text = well_formed(typed).strip()
            if text.lower() in ("/exit", "/quit"):
                return
            if text.startswith("!") and text[1:].strip():
                await self._run_own_command(text[1:].strip())
                continue
            if text.lower() == "/resume":
                text = await self._pick_session()
            if text:
                self._display.line("> " + text.replace("\n", "\n  "), "bold")
                self._tasks.start_soon(
                    self._send, _SHORT_ANSWERS.get(text.lower(), text) if self._state.approval else text
                )

    async def _run_own_command(self, command: str) -> None:
        """It runs here, with the terminal, as if typed in the user's shell. No model hears of it."""
        print(printable(f"! {command}"), file=sys.__stdout__, flush=True)
        try:
            with anyio.open_signal_receiver(signal.SIGINT):  # Ctrl-C is for the command
                shell = [os.environ.get("SHELL") or "/bin/sh", "-c", command]
                ran = await anyio.run_process(
                    shell, cwd=self._state.cwd, stdout=None, stderr=None, check=False
                )
        except (OSError, ValueError) as error:
            self._display.line(f"It could not start: {error}", "red")
            return
        if ran.returncode:
            self._display.line(f"It ended with code {ran.returncode}.", "red")

    async def _pick_session(self) -> str:
        listed = map(
            State.model_validate, (await self._link.call(m.SessionList.name, cwd=self._state.cwd))["sessions"]
        )
        options = [
            (f"/resume {s.session_id}", printable(session_line(s, time.time())))
            for s in listed
            if s.title and s.session_id != self.session_id
        ]
        if not options:
            return "/resume"
        with contextlib.suppress(KeyboardInterrupt):
            return await ChoiceInput(
                message="Which session? Ctrl-C stays here.", options=options
            ).prompt_async()
        return ""

    def _above_input(self) -> StyleAndTextTuples:
        writing = "\n".join(printable(self._display.unfinished).splitlines()[-8:])
        approval = self._state.approval
        question = (
            f"Allow {printable(headline(approval.subject, 40))}? [y]es, [a]lways, [n]o\n" if approval else ""
        )
        thought = printable(self._display.thought or "").strip()
        return [
            ("dim", thought and f"{THOUGHT_MARGIN}{thought}\n"),
            ("", writing and f"{writing}\n"),
            ("dim", f"  {self._slow_work}… (Ctrl-C stops)\n" if self._slow_work and not approval else ""),
            ("ansiyellow", question),
            ("bold", "> "),
        ]

    async def _send(self, text: str) -> None:
        try:
            command = parse_slash(text)
            if command is None:
                self._display.typed.append(text)
            if (
                isinstance(command, c.Approve | c.Deny) and self._state.approval
            ):  # the one that is on the screen
                await self._call(command.method(), **command.to_json() | {"id": self._state.approval.id})
                return
            reply = await self._call(m.SessionSend.name, text=text)
            if command and reply["state"]["sessionId"] != self.session_id and isinstance(command, _MAY_MOVE):
                self.session_id, self._early = reply["state"]["sessionId"], []
                self._display = Display(self._display.console)
                self._display.console.rule()
                await self._open()
            if isinstance(command, c.Stop):
                self._display.end_thought()
            if isinstance(command, c.GoalDiff | c.GoalsDiff):
                self._display.diff(reply["text"].splitlines())
            elif command and not isinstance(command, _SHOWN_BY_EVENTS):
                self._display.line(reply["text"])
        except Refused as refusal:
            self._display.line(str(refusal), "red")
        finally:
            self._stale.notify()

    def _interrupt(self) -> bool:
        is_waiting = self._state.goal is not None and self._state.goal.status == "waiting"
        is_going = self._state.busy or bool(
            (is_waiting or self._slow_work) and not self._prompt.default_buffer.text
        )
        if is_going:
            self._tasks.start_soon(self._send, "/stop")
        return is_going

    def _on_events(self, events: list[dict[str, Any]]) -> None:
        if self._early is not None:
            self._early += events
            return
        for event in events:
            self._display.show(event)
        self._prompt.app.invalidate()
        if any(event["type"] not in ("delta", "thought") for event in events):
            self._stale.notify()

    def _on_progress(self, running: list[ShownWork]) -> None:
        self._slow_work = printable(headline(running[-1].doing or running[-1].title, 60)) if running else ""
        self._prompt.app.invalidate()

    async def _keep_state_fresh(self) -> None:
        while True:
            changed = self._stale.next()
            with contextlib.suppress(Refused):  # it was deleted a moment ago
                self._state = State.model_validate(await self._call(m.SessionState.name))
            if not self._state.busy and not changed.is_set():
                self._display.end_thought()
                self._display.drop_unfinished()
            self._prompt.app.invalidate()
            await changed.wait()
