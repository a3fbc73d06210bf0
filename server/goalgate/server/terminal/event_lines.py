"""A session's events as lines in a terminal, for `run` and `chat`."""

from typing import Any

from rich.console import Console
from rich.text import Text

from goalgate.protocol.describe import STALE, finding_line, gate_line, headline, job_line
from goalgate.protocol.types import Approval, Gate, Job
from goalgate.protocol.units import counted
from goalgate.server.terminal.printable import printable

ENDS_A_THOUGHT = ("delta", "message", "tool", "notice")
_SHOWN_DETAILS = 5


class EventLines:
    def __init__(self, console: Console, turn: int) -> None:
        self.console = console
        self._turn = turn

    def show(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "goal", "goal": {"status": "waiting", "reason": reason}}:
                self.line(f"  {reason}", "yellow")
                self.doing("waiting")
            case {"type": "goal", "goal": {"stale": True}}:
                self.line(f"  The goal was done. {STALE}", "yellow")
            case {"type": "goal", "goal": {"turns": turn, "turnsLeft": left}} if turn != self._turn:
                self._turn = turn
                if turn:
                    self.line(f"turn {turn} of {turn + left}", "bold")
                    self.doing("working")
            case {"type": "tool", "status": "started", "name": name, "subject": subject}:
                self.line(f"  {name} {headline(subject, 160)}".rstrip(), "cyan")
                self.doing("working")
            case {"type": "tool", "status": "failed", "output": output} if output:
                self.line(f"    {headline(output, 160)}", "yellow")
            case {"type": "gate", "gate": gate}:
                self._gate(Gate.model_validate(gate))
            case {"type": "job", "job": job}:
                self.line(f"  job {job_line(Job.model_validate(job))}", "magenta")
            case {"type": "verdict", "verdict": verdict, "reason": reason, "unmet": unmet}:
                listed = f" (unmet: {', '.join(unmet)})" if unmet else ""
                self.line(
                    f"  verdict {verdict}: {reason}{listed}", "green" if verdict == "done" else "yellow"
                )
            case {"type": "notice", "text": text}:
                self.line(f"  {text}", "yellow")
            case _:
                pass

    def approval(self, approval: Approval) -> None:
        self.diff(approval.detail.splitlines())
        self.line(f"  Allow {approval.tool}: {approval.subject}", "bold")

    def diff(self, lines: list[str]) -> None:
        for line in lines:
            self.line(f"    {line}", {"+": "green", "-": "red"}.get(line[:1], "dim"))

    def line(self, text: str, style: str = "") -> None:
        self.console.print(Text(printable(text), style=style), soft_wrap=True)

    def doing(self, text: str) -> None:
        """What is going on now, for a display that has a live line."""

    def _gate(self, gate: Gate) -> None:
        if gate.status == "pending":
            self.doing(f"gate {gate.command}")
            return
        self.line(f"  gate {gate_line(gate)}", "green" if gate.status == "passed" else "red")
        self.doing("checking")
        if gate.status == "failed" and not gate.replayed:
            findings = [finding_line(finding) for finding in gate.findings[:_SHOWN_DETAILS]]
            if (more := len(gate.findings) - _SHOWN_DETAILS) > 0:
                findings.append(f"and {counted(more, 'more finding')}")
            for detail in findings or gate.output.strip().splitlines()[-_SHOWN_DETAILS:]:
                self.line(f"    {headline(detail, 240)}", "dim")
