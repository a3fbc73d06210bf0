"""Show a run on standard error: in colour with a live last line on a terminal, else as plain lines."""

from typing import Any, Literal, Self

from rich.console import Console
from rich.text import Text

from goalgate.protocol.describe import finding_line, gate_line, goal_outcome, headline, usage_line
from goalgate.protocol.types import Approval, Gate, Goal
from goalgate.protocol.units import counted
from goalgate.server.cli.terminal import printable

_SHOWN_DETAILS = 5
_ANSWERS: dict[str, Literal["once", "always", "no"]] = {
    **dict.fromkeys(["y", "yes"], "once"),
    **dict.fromkeys(["a", "always"], "always"),
    **dict.fromkeys(["n", "no"], "no"),
}


class Progress:
    def __init__(self, session_id: str, resumed: Goal | None) -> None:
        self._session_id = session_id
        self._console = Console(stderr=True, highlight=False)
        self._live = self._console.status("")
        self._announced = False
        self._turn = resumed.turns if resumed else 0
        self._streamed = ""

    def __enter__(self) -> Self:
        self._go_live()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def show(self, event: dict[str, Any]) -> None:
        if not self._announced:
            self._announced = True
            self._line(f"session {self._session_id}", "dim")
        match event:
            case {"type": "goal", "goal": {"turns": turn, "turnsLeft": left}} if turn > self._turn:
                self._turn = turn
                self._line(f"turn {turn} of {turn + left}", "bold")
                self._doing("working")
            case {"type": "goal", "goal": {"status": "waiting", "reason": reason}}:
                self._line(f"  {reason}", "yellow")
                self._doing("waiting")
            case {"type": "delta", "text": text}:
                self._streamed = (self._streamed + text)[-60:]
                self._doing(self._streamed)
            case {"type": "message", "role": "assistant", "text": text}:
                self._streamed = ""
                self._line(f"  worker: {headline(text, 400)}")
            case {"type": "tool", "status": "started", "name": name, "subject": subject}:
                self._line(f"  {name} {headline(subject, 160)}", "cyan")
                self._doing("working")
            case {"type": "tool", "status": "failed", "output": output} if output:
                self._line(f"    {headline(output, 160)}", "yellow")
            case {"type": "gate", "gate": gate}:
                self._gate(Gate.model_validate(gate))
            case {"type": "verdict", "verdict": verdict, "reason": reason, "unmet": unmet}:
                listed = f" (unmet: {', '.join(unmet)})" if unmet else ""
                self._line(
                    f"  verdict {verdict}: {reason}{listed}", "green" if verdict == "done" else "yellow"
                )
            case {"type": "notice", "text": text}:
                self._line(f"  {text}", "yellow")
            case _:
                pass

    def tokens(self, goal: Goal) -> None:
        self._line(f"  {usage_line(goal.usage)}", "dim")

    def finish(self, goal: Goal) -> None:
        self._live.stop()
        self.tokens(goal)
        self._line(goal_outcome(goal), "bold green" if goal.status == "done" else "bold yellow")
        resume = f"goalgate run --resume {self._session_id}"
        if goal.status != "done":
            self._line(
                f"To carry on: {resume}" + (' --reply "YOUR ANSWER"' if goal.status == "blocked" else "")
            )
        for number, gate in enumerate(goal.gates, 1):
            if gate.attempts > gate.retries:
                self._line(f"To go on without `{gate.command}`: {resume} --remove-gate {number}")

    def ask(self, approval: Approval) -> tuple[Literal["once", "always", "no"], str]:
        """Return the answer, and the reason that was typed after a no."""
        self._live.stop()
        for line in approval.detail.splitlines():
            self._line(f"    {line}", {"+": "green", "-": "red"}.get(line[:1], "dim"))
        self._line(f"  Allow {approval.tool}: {approval.subject}", "bold")
        answer = reason = ""
        try:
            while answer not in _ANSWERS or (reason and _ANSWERS[answer] != "no"):
                typed = self._console.input(Text("  [y]es, [a]lways here, or [n]o with any reason? "))
                word, _, reason = typed.strip().partition(" ")
                answer = word.rstrip(",.:").lower()
        except EOFError:
            raise KeyboardInterrupt from None
        self._go_live()
        return _ANSWERS[answer], reason

    def _gate(self, gate: Gate) -> None:
        if gate.status == "pending":
            self._doing(f"gate {gate.command}")
            return
        self._line(f"  gate {gate_line(gate)}", "green" if gate.status == "passed" else "red")
        self._doing("checking")
        if gate.status == "failed" and not gate.replayed:
            findings = [finding_line(finding) for finding in gate.findings[:_SHOWN_DETAILS]]
            if (more := len(gate.findings) - _SHOWN_DETAILS) > 0:
                findings.append(f"and {counted(more, 'more finding')}")
            for detail in findings or gate.output.strip().splitlines()[-_SHOWN_DETAILS:]:
                self._line(f"    {headline(detail, 240)}", "dim")

    def _go_live(self) -> None:
        if self._console.is_interactive:
            self._live.start()

    def _doing(self, text: str) -> None:
        self._live.update(Text(printable(headline(text, 70)), style="dim"))

    def _line(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style=style), soft_wrap=True)
