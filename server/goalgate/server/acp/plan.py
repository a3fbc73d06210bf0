"""A goal's criteria and gates as an ACP plan."""

from collections.abc import Sequence
from typing import Literal

from acp import schema

from goalgate.protocol.describe import doubt_line, gate_outcome, headline
from goalgate.protocol.events import PlanStep
from goalgate.protocol.types import Criterion, Gate, Goal

Status = Literal["pending", "in_progress", "completed"]


def plan(goal: Goal | None, steps: Sequence[PlanStep]) -> schema.AgentPlanUpdate:
    entries = []
    if goal:
        entries += [_entry(headline(c.text, 300), _criterion_status(goal, c)) for c in goal.criteria]
        entries += [_entry(_gate_text(gate), _gate_status(goal, gate)) for gate in goal.gates]
        entries += [
            _entry(
                f"Doubt {headline(doubt_line(doubt), 400)}", "completed" if doubt.excused_by else "pending"
            )
            for doubt in goal.doubts
        ]
    entries += [schema.PlanEntry(content=step.text, priority="medium", status=step.status) for step in steps]
    return schema.AgentPlanUpdate(entries=entries)


def _entry(content: str, status: Status) -> schema.PlanEntry:
    return schema.PlanEntry(content=content, priority="high", status=status)


def _criterion_status(goal: Goal, criterion: Criterion) -> Status:
    verdict = goal.verdict
    # A verdict that lists nothing as unmet, and yet is not `done`, vouches for nothing.
    is_proven = verdict and verdict.unmet and criterion.id in verdict.evidence.keys() - verdict.unmet
    if (goal.status == "done" and not goal.stale) or is_proven:
        return "completed"
    return "in_progress" if goal.is_going else "pending"


def _gate_text(gate: Gate) -> str:
    return f"{'Hidden gate' if gate.hidden else 'Gate'}: {gate.command}" + (
        f", {gate_outcome(gate)}" if gate.status == "failed" else ""
    )


def _gate_status(goal: Goal, gate: Gate) -> Status:
    if gate.status == "passed":
        return "completed"
    return "in_progress" if goal.is_going and gate.status == "failed" else "pending"
