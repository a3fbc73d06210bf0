"""Show a run on standard error: in colour with a live last line on a terminal, else as plain lines."""

import shlex
from collections.abc import Sequence
from typing import Any, Literal, Self

from rich.console import Console
from rich.text import Text

from goalgate.protocol.describe import goal_outcome, headline, proof_lines, tamper_lines, usage_line
from goalgate.protocol.metrics import plot
from goalgate.protocol.types import Approval, Goal, Tamper
from goalgate.server.client.link import ShownWork
from goalgate.server.terminal.event_lines import ENDS_A_THOUGHT, EventLines
from goalgate.server.terminal.printable import printable

_ANSWERS: dict[str, Literal["once", "always", "no"]] = {
    **dict.fromkeys(["y", "yes"], "once"),
    **dict.fromkeys(["a", "always"], "always"),
    **dict.fromkeys(["n", "no"], "no"),
}


class Progress(EventLines):
    def __init__(self, session_id: str, resumed: Goal | None, held: list[str] | None = None) -> None:
        """With `held`, those lines and the session's id follow the first notice."""
        self._held = held
        self._session_id = session_id
        super().__init__(Console(stderr=True, highlight=False), resumed.turns if resumed else 0)
        self._live = self.console.status("")
        self._announced = False
        self._streamed = ""
        self._thought: str | None = None  # its last words, while the model reasons

    def __enter__(self) -> Self:
        self._go_live()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def show(self, event: dict[str, Any]) -> None:
        if event["type"] == "state":
            return
        if self._held is not None:
            self.doing("measuring the baseline")
            if event["type"] == "notice":
                self.line(event["text"], "bold")
                self._announce()
            if event["type"] in ("notice", "goal", "usage"):
                return
        self._announce()
        if event["type"] == "thought":
            self._think(event["text"])
            return
        if event["type"] in ENDS_A_THOUGHT:
            self._thought = None
        if event["type"] == "delta":
            self._streamed = (self._streamed + event["text"])[-60:]
            self.doing(self._streamed)
        elif event["type"] == "message" and event["role"] == "assistant":
            self._streamed = ""
            self.line(f"  worker: {headline(event['text'], 400)}")
        else:
            super().show(event)

    def slow_work(self, running: Sequence[ShownWork]) -> None:
        self.doing((running[-1].doing or running[-1].title) if running else "")

    def tokens(self, goal: Goal) -> None:
        self._announce()
        self.line(f"  {usage_line(goal.usage)}", "dim")

    def finish(self, goal: Goal) -> None:
        self._live.stop()
        self.tokens(goal)
        for line in proof_lines(goal):
            self.line(f"  {line}", "yellow")
        if goal.metric and goal.metric.history:
            self.line(plot(goal.metric))
        self.line(goal_outcome(goal), "bold green" if goal.status == "done" else "bold yellow")
        resume = f"goalgate run --resume {self._session_id}"
        if goal.status == "done" and goal.branch:
            self.line(
                f"It is committed on {goal.branch}. To land it: goalgate goals land {shlex.quote(goal.name)}"
            )
        elif goal.status != "done" and not (goal.metric and goal.metric.baseline is None):
            if goal.metric and any(one.kept for one in goal.metric.history):
                self.line(f"Its best try is on {goal.branch}.")
            needs = ' --reply "YOUR ANSWER"' if goal.status == "blocked" else ""
            needs += " --accept" if any(tamper.by_user for tamper in goal.tampered) else ""
            is_decided_otherwise = goal.status == "blocked" and "`goalgate goals " in goal.reason
            self.line(f"Then: {resume}" if is_decided_otherwise else f"To carry on: {resume}{needs}")
        for number, gate in enumerate(goal.gates, 1):
            if gate.attempts > gate.retries and not gate.exam:
                self.line(f"To go on without `{gate.command}`: {resume} --remove-gate {number}")

    def ask(self, approval: Approval) -> tuple[Literal["once", "always", "no"], str]:
        """Return the answer, and the reason that was typed after a no."""
        self._live.stop()
        self.approval(approval)
        answer = reason = ""
        try:
            while answer not in _ANSWERS or (reason and _ANSWERS[answer] != "no"):
                typed = self.console.input(Text("  [y]es, [a]lways here, or [n]o with any reason? "))
                word, _, reason = typed.strip().partition(" ")
                answer = word.rstrip(",.:").lower()
        except EOFError:
            raise KeyboardInterrupt from None
        self._go_live()
        return _ANSWERS[answer], reason

    def ask_to_accept(self, changes: Sequence[Tamper]) -> bool:
        self._live.stop()
        self.line(f"  You changed protected files: {', '.join(tamper_lines(changes))}", "bold")
        try:
            typed = self.console.input(Text("  Keep that, and go on? [y]es or [n]o "))
        except EOFError:
            return False
        self._go_live()
        return typed.strip().lower() in ("y", "yes")

    def _announce(self) -> None:
        if not self._announced:
            for text in self._held or ():
                self.line(text)
            self._announced, self._held = True, None
            self.line(f"session {self._session_id}", "dim")

    def _think(self, text: str) -> None:
        """A log gets one line, and a terminal shows the words as they pass."""
        if self._thought is None and not self.console.is_interactive:
            self.line("  thinking", "dim")
        self._thought = ((self._thought or "") + text)[-58:]
        self.doing(f"thinking: {self._thought}")

    def _go_live(self) -> None:
        if self.console.is_interactive:
            self._live.start()

    def doing(self, text: str) -> None:
        self._live.update(Text(printable(headline(text, 70)), style="dim"))
