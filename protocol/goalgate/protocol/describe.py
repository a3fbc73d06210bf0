"""Goals, gates and verdicts in words, the same on every surface."""

from collections.abc import Iterable, Sequence

from goalgate.protocol.metrics import metric_line, plot, shown, try_line
from goalgate.protocol.types import (
    Attempt,
    Budget,
    ChangedLines,
    Checkpoint,
    Contract,
    Criterion,
    Doubt,
    Draft,
    Finding,
    Gate,
    GateResult,
    Goal,
    Heartbeat,
    Job,
    State,
    Tamper,
    Usage,
)
from goalgate.protocol.units import counted, format_dollars, format_duration

CONTRACT_LABELS = {
    "verify": "verify",
    "constraints": "constraints",
    "boundaries": "boundaries",
    "stop_when": "stop when",
    "done_when": "Done when",
}
_AGES = (("day", 86_400), ("hour", 3600), ("minute", 60))
TAMPER_WORDS = {
    "changed": "was changed",
    "deleted": "was deleted",
    "added": "is new",
    "rewritten": "was rewritten while the gates ran",
}
STALE = (
    "It is stale: files have changed since it was judged. /goal resume takes them through the gates and "
    "the judge."
)
MODE_MEANINGS = {
    "ask": "writes, shell commands and MCP tools need your approval",
    "edits": "shell commands, MCP tools and files outside the workspace need your approval",
    "auto": "nothing needs your approval",
}


def headline(text: str, width: int = 80) -> str:
    """The start of a text, on one line."""
    flat = " ".join(text[: width * 4].split())
    return flat if len(flat) <= width else flat[: width - 1] + "…"


def gate_outcome(result: GateResult) -> str:
    if result.status != "failed":
        return result.status
    return f"failed ({result.error or f'exit code {result.exit_code}'})"


def gate_line(gate: Gate) -> str:
    line = f"{gate.command}{' (the exam)' if gate.exam else ' (hidden)' * gate.hidden}: {gate_outcome(gate)}"
    if gate.status == "pending":
        return line
    notes = [
        ", replayed" if gate.replayed else f" in {format_duration(gate.seconds)}",
        f", attempt {gate.attempts} of {gate.retries + 1}" if gate.attempts else "",
        ", before any work" if gate.is_from_baseline else "",
        ", flaky" if gate.flaky else "",
        f", with {counted(len(gate.excused), 'failure')} excused" if gate.excused else "",
    ]
    return line + "".join(notes)


def some_names(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(headline(name, 200) for name in names[:most]) + more


def gate_history(gate: Gate, most: int = 50) -> list[str]:
    """What the judge and the report are told of a gate beside its last result."""
    lines = []
    if before := gate.baseline:
        failing = f" Failing then: {some_names(before.failing, most)}." if before.failing else ""
        lines.append(f"It was {'green' if before.status == 'passed' else 'red'} before any work.{failing}")
    if gate.excused:
        lines.append(f"Still failing, and excused by the user: {some_names(gate.excused, most)}.")
    if gate.flaky:
        lines.append(flaky_line(gate))
    if gate.passes > 1 and gate.status == "passed":
        lines.append(f"It has passed {gate.passes} times in a row.")
    return lines


def flaky_line(gate: Gate) -> str:
    tests = f" ({some_names(gate.flaky_tests)})" if gate.flaky_tests else ""
    return f"It is flaky: it has both failed and passed on the same files{tests}."


def finding_line(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line, finding.column) if part)
    said = headline(finding.message.partition("\n")[0], 200)
    level = "" if finding.severity == "error" else f"{finding.severity}: "
    return f"{place}: {level}{said}" + (
        f" ({finding.test}{', excused' * finding.excused})" if finding.test else ""
    )


def place_of(doubt: Doubt) -> str:
    return ":".join(str(part) for part in (doubt.path, doubt.line) if part)


def doubt_standing(doubt: Doubt) -> str:
    if doubt.excused_by == "user":
        return "Excused by the user."
    if doubt.excuse:
        return (
            f"{'Excused by the judge' if doubt.excused_by else 'The judge would excuse it'}: {doubt.excuse}"
        )
    return ""


def doubt_line(doubt: Doubt) -> str:
    place = place_of(doubt)
    return f"[{doubt.id}] {place and f'{place}: '}{doubt.text} {doubt_standing(doubt)}".rstrip()


def doubts_in_full(doubts: Sequence[Doubt]) -> str:
    return "\n".join(
        "\n".join([doubt_line(doubt), *(f"    {line}" for line in doubt.evidence.splitlines())])
        for doubt in doubts
    )


def gate_report(gates: Sequence[Gate]) -> str:
    """Each gate's outcome. A red one shows its findings, or the end of its output if it has none."""
    lines = []
    for gate in gates:
        lines.append(gate_line(gate))
        if gate.status == "failed":
            details = list(map(finding_line, gate.findings)) or gate.output.strip().splitlines()
            lines += [f"  {detail}" for detail in [*details, gate.hint] if detail is not None]
    return "\n".join(lines)


def job_outcome(job: Job) -> str:
    if job.status != "exited":
        lost = "was lost when the server stopped, and is no longer running"
        return {"running": "is running", "killed": "was killed", "lost": lost}[job.status]
    if job.error:
        return f"failed: {job.error.rstrip('.')}"
    return "has finished" if job.kind == "delegation" else f"ended with exit code {job.exit_code}"


def job_line(job: Job) -> str:
    notes = [job.pid and job.status == "running" and f"pid {job.pid}", job.service and "service"]
    noted = ", ".join(note for note in notes if isinstance(note, str))
    return f"{job.id} `{headline(job.command, 100)}` {job_outcome(job)}" + (noted and f" ({noted})")


def heartbeat_line(beat: Heartbeat, now: float) -> str:
    left = round(beat.next_at - now)
    when = f"paused. {beat.reason.rstrip('.')}" if beat.status == "paused" else "due"
    when = f"next in {format_duration(left)}" if beat.status == "active" and left > 0 else when
    condition = f" if `{beat.condition}` changes" if beat.condition else ""
    return f"Heartbeat every {format_duration(beat.interval)}{condition} ({when}): {beat.prompt}"


def usage_line(usage: Usage) -> str:
    return (
        f"{counted(usage.input_tokens, 'token')} in ({usage.cached_tokens:,} cached), "
        f"{usage.output_tokens:,} out, {counted(usage.calls, 'model call')}"
    ) + (f", {cost_text(usage)}" if usage.cost else "")


def cost_text(usage: Usage) -> str:
    if not usage.unpriced_tokens:
        return format_dollars(usage.cost)
    return f"{format_dollars(usage.cost)} and {counted(usage.unpriced_tokens, 'token')} of no known price"


def budget_line(budget: Budget, usage: Usage, seconds: float) -> str:
    parts = [
        budget.max_tokens and f"{usage.tokens:,} of {budget.max_tokens:,} tokens",
        budget.max_cost and f"{format_dollars(usage.cost)} of {format_dollars(budget.max_cost)}",
        budget.max_time and f"{format_duration(seconds)} of {format_duration(budget.max_time)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def tamper_lines(tampered: Sequence[Tamper], most: int = 20) -> list[str]:
    lines = [f"{tamper.path} {TAMPER_WORDS[tamper.change]}" for tamper in tampered[:most]]
    return lines + ([f"and {len(tampered) - most:,} more"] if len(tampered) > most else [])


def checkpoint_line(checkpoint: Checkpoint) -> str:
    changed = f", {counted(checkpoint.files, 'file')} changed" if checkpoint.number else ""
    return f"{checkpoint.number}: {checkpoint.label}{changed}. {headline(checkpoint.outcome, 120)}".strip()


def numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def criteria_lines(criteria: Sequence[Criterion]) -> str:
    return "\n".join(f"[{criterion.id}] {criterion.text}" for criterion in criteria)


def contract_lines(contract: Contract, fields: Iterable[str] = CONTRACT_LABELS) -> str:
    return "\n".join(
        f"{CONTRACT_LABELS[field]}: {item}" for field in fields for item in getattr(contract, field)
    )


def goal_outcome(goal: Goal) -> str:
    reason = STALE if goal.stale else goal.reason
    return f"Goal {goal.status} after {counted(goal.turns, 'turn')}. {reason}".strip()


def goal_news(goal: Goal) -> str:
    """For someone who has not been watching."""
    lines = [headline(goal.text, 200), goal_outcome(goal), *map(gate_line, goal.gates)]
    lines += [metric_line(goal.metric)] if goal.metric else []
    lines += [*map(attempt_line, goal.attempts), *filter(None, [goal.choice])]
    return "\n".join([*lines, *proof_lines(goal)[:10], usage_line(goal.usage)])


def attempt_standing(attempt: Attempt) -> str:
    standing = "dropped" if attempt.dropped else "stale" if attempt.stale else attempt.status
    return f"{standing}, chosen" if attempt.chosen else standing


def changes_text(changes: ChangedLines) -> str:
    return f"{counted(changes.files, 'file')}, +{changes.added:,} -{changes.removed:,}"


def attempt_line(attempt: Attempt) -> str:
    facts = [
        attempt_standing(attempt),
        attempt.best is not None and f"its best is {shown(attempt.best)}",
        attempt.changes and changes_text(attempt.changes),
        attempt.excused_doubts and f"{counted(attempt.excused_doubts, 'doubt')} excused",
    ]
    said = "; ".join(fact for fact in facts if isinstance(fact, str))
    lacks = "" if attempt.status == "done" else headline(attempt.reason, 300)
    return f"{attempt.name} ({attempt.model}): {said}. {lacks}".rstrip()


def proof_lines(goal: Goal) -> list[str]:
    return [
        *(f"Doubt {doubt_line(doubt)}" for doubt in goal.doubts),
        *(f"Note {doubt_line(note)}" for note in goal.notes),
    ]


def goal_status(goal: Goal) -> str:
    left = f", {counted(goal.turns_left, 'turn')} left" if goal.status == "active" else ""
    lines = [headline(goal.text), goal_outcome(goal), numbered(map(gate_line, goal.gates))]
    lines += [metric_line(goal.metric)] if goal.metric else []
    lines += [f"Doubt {doubt_line(doubt)}" for doubt in goal.doubts]
    budget = budget_line(goal.budget, goal.usage, goal.seconds)
    return "\n".join(filter(None, [*lines, usage_line(goal.usage) + left, budget and f"Budget: {budget}"]))


def goal_in_full(goal: Goal) -> str:
    metric = goal.metric
    sections = {
        "Attempts": "\n".join([*map(attempt_line, goal.attempts), goal.choice]).strip(),
        "Criteria": criteria_lines(goal.criteria),
        "Contract": contract_lines(goal.contract, ("constraints", "boundaries", "stop_when")),
        "Gates": numbered(map(gate_line, goal.gates)) or "None: only the judge will vouch for this goal.",
        "Tries": "\n".join([metric_line(metric), plot(metric), *map(try_line, metric.history)]).strip()
        if metric
        else "",
        "Protected": "\n".join([*(rule.glob for rule in goal.protect), *tamper_lines(goal.tampered)]),
        "Hidden gates": gate_report([gate for gate in goal.gates if gate.hidden and gate.status == "failed"]),
        "Doubts": doubts_in_full(goal.doubts),
        "Notes": "\n".join(map(doubt_line, goal.notes)),
        "Unmet": ", ".join(goal.verdict.unmet) if goal.verdict else "",
        "Evidence": "\n".join(f"[{id_}] {proof}" for id_, proof in goal.verdict.evidence.items())
        if goal.verdict
        else "",
    }
    body = [f"{title}:\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([goal_outcome(goal), *body, usage_line(goal.usage)])


def session_line(state: State, now: float) -> str:
    seconds = max(0, now - state.updated_at)
    unit, size = next((pair for pair in _AGES if seconds >= pair[1]), ("", 0))
    age = f"{counted(int(seconds // size), unit)} ago" if size else "just now"
    goal = f", goal {state.goal.status}{' but stale' * state.goal.stale}" if state.goal else ""
    return f"{state.session_id}  {state.title or '(empty)'} ({age}{goal})"


def draft_offer(draft: Draft) -> str:
    return (
        f"Draft goal:\n{draft.text}\n\nGates:\n{numbered(draft.gates) or 'None.'}\n\n"
        "Nothing has run. /goal accept starts it with these gates, and /goal clear drops it."
    )
