"""A goal's report, as data and as Markdown for a pull request."""

import re
from collections.abc import Iterable, Mapping, Sequence

from goalgate.protocol.describe import (
    STALE,
    attempt_standing,
    budget_line,
    changes_text,
    cost_text,
    doubt_standing,
    finding_line,
    gate_history,
    gate_outcome,
    headline,
    place_of,
)
from goalgate.protocol.metrics import metric_line, plot, shown
from goalgate.protocol.types import (
    Attempt,
    Budget,
    Checkpoint,
    Criterion,
    Doubt,
    FileChange,
    Gate,
    GoalStatus,
    Metric,
    Usage,
    Verification,
    Wire,
)
from goalgate.protocol.units import counted, format_duration

_MOST_FILES = 200


class JudgedCriterion(Criterion):
    met: bool | None  # None if the judge has not said
    evidence: str


class Displaced(Wire):
    """What stood in a protected file's place when it was put back."""

    path: str
    copy_file: str


class Report(Wire):
    text: str
    status: GoalStatus
    stale: bool = False
    reason: str
    criteria: tuple[JudgedCriterion, ...]
    remarks: tuple[str, ...] = ()  # the user's answers and steering
    gates: tuple[Gate, ...]
    tree: str | None  # that `files` leads to
    files: tuple[FileChange, ...]
    ignored_files: tuple[FileChange, ...] = ()  # those that the worker's file tools changed
    protected: tuple[str, ...]
    new_tests: tuple[str, ...]
    displaced: tuple[Displaced, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[Doubt, ...] = ()
    warnings: tuple[str, ...]
    turns: tuple[Checkpoint, ...]
    usage: Usage
    seconds: float
    budget: Budget
    metric: Metric | None = None
    attempts: tuple[Attempt, ...] = ()
    choice: str = ""  # why the chosen one won

    def markdown(self) -> str:
        marks = {True: "met", False: "**unmet**", None: "not judged"}
        criteria = [
            (c.id, markdown_text(c.text), marks[c.met], markdown_text(c.evidence) or "None given")
            for c in self.criteria
        ]
        turns = [
            (str(t.turn), str(t.number), str(t.files), f"{t.tokens:,}", markdown_text(t.outcome))
            for t in self.turns
        ]
        told = {doubt.text for doubt in (*self.doubts, *self.notes)}
        sections = {
            "Warnings": _list(markdown_text(warning) for warning in self.warnings if warning not in told),
            "Doubts": _doubt_list(self.doubts),
            "Notes": _doubt_list(self.notes),
            "Attempts": f"{markdown_text(self.choice)}\n\n{_attempt_table(self.attempts)}".strip(),
            "Metric": _metric_section(self.metric) if self.metric else "",
            "Criteria": _table(("Id", "Criterion", "Verdict", "The judge's evidence"), criteria),
            "What the user said meanwhile": _list(map(markdown_text, self.remarks)),
            "Gates": _table(("Gate", "Last real run", "Tests", "Tree"), map(self._gate_row, self.gates))
            or "None, so only the judge vouches for this goal.",
            "Tests": _list(
                f"{_code(gate.command)}: {markdown_text(' '.join(lines))}"
                for gate in self.gates
                if (lines := gate_history(gate, _MOST_FILES))
            ),
            "Files changed": _file_list(self.files) or "None.",
            "Ignored files changed": _file_list(self.ignored_files),
            "Protected": _list(map(_code, self.protected)),
            "New files under protected paths": _list(map(_code, self.new_tests)),
            "Protected files that were put back": _list(
                f"{_code(one.path)}: what was there is kept as {_code(one.copy_file)}"
                for one in self.displaced
            ),
            "Turns": _table(("Turn", "Checkpoint", "Files", "Tokens", "Outcome"), turns),
            "Spent": self._spent(),
        }
        heading = f"## Goal {self.status}: {markdown_text(headline(self.text))}"
        opening = f"{heading}\n\n{markdown_text(self.reason)}".strip()
        opening += f"\n\n**{markdown_text(STALE)}**" if self.stale else ""
        return _document(opening, sections)

    def _gate_row(self, gate: Gate) -> tuple[str, ...]:
        ran = (
            "no run finished"
            if gate.status == "pending"
            else f"{gate_outcome(gate)} in {format_duration(gate.seconds)}"
            + (f", with {counted(len(gate.excused), 'failure')} excused" if gate.excused else "")
        )
        tree = f"`{gate.tree[:10]}`{' (final)' if gate.tree == self.tree else ''}" if gate.tree else ""
        command = _code(gate.command).replace("|", "\\|") + " (hidden)" * gate.hidden
        return command, markdown_text(ran), "" if gate.tests_run is None else f"{gate.tests_run:,}", tree

    def _spent(self) -> str:
        usage = self.usage
        cost = "cost unknown" if usage.unpriced_tokens and not usage.cost else cost_text(usage)
        spent = (
            f"{counted(usage.tokens, 'token')} ({usage.input_tokens:,} in, {usage.cached_tokens:,} of "
            f"them cached), "
            f"{cost}, {format_duration(self.seconds)}."
        )
        budget = budget_line(self.budget, usage, self.seconds)
        return markdown_text(spent + (budget and f" Budget: {budget}."))


def verification_markdown(found: Verification) -> str:
    red = [finding for gate in found.gates for finding in gate.findings if not gate.hidden]
    sections = {
        "Gates": _list(
            f"{'A hidden gate' if gate.hidden else _code(gate.command)}: {markdown_text(gate_outcome(gate))}"
            for gate in found.gates
        ),
        "Failures": _list(markdown_text(finding_line(finding)) for finding in red[:_MOST_FILES]),
        "Doubts": _doubt_list(found.doubts),
        "Notes": _doubt_list(found.notes),
    }
    return _document(f"## {verification_outcome(found)}", sections)


def verification_outcome(found: Verification) -> str:
    doubts = sum(not doubt.excused_by for doubt in found.doubts)
    if any(gate.status != "passed" for gate in found.gates):
        return "Not verified: a gate is red"
    return f"Not verified: {counted(doubts, 'doubt')}" if doubts else f"Verified against {found.base[:10]}"


def _attempt_table(attempts: Sequence[Attempt]) -> str:
    rows = (
        (
            one.name,
            one.model,
            attempt_standing(one) + (f", at {shown(one.best)}" if one.best is not None else ""),
            changes_text(one.changes) if one.changes else "",
            str(one.excused_doubts),
            f"{one.usage.tokens:,}",
            one.reason,
        )
        for one in attempts
    )
    headings = ("Attempt", "Worker", "State", "Change", "Doubts excused", "Tokens", "Outcome")
    return _table(headings, ([markdown_text(cell) for cell in row] for row in rows))


def _metric_section(metric: Metric) -> str:
    rows = (
        (
            str(one.turn),
            "yes" if one.kept else "no",
            shown(one.value),
            str(one.runs),
            "" if one.checkpoint is None else str(one.checkpoint),
            markdown_text(one.reason),
            markdown_text(one.summary),
        )
        for one in metric.history
    )
    parts = [
        f"{_code(metric.command)}\n\n{markdown_text(metric_line(metric))}",
        (drawn := plot(metric)) and f"```text\n{drawn}\n```",
        _table(("Try", "Kept", "Value", "Runs", "Checkpoint", "Why", "The worker's words"), rows),
    ]
    return "\n\n".join(filter(None, parts))


def _document(opening: str, sections: Mapping[str, str]) -> str:
    return (
        "\n\n".join([opening, *(f"### {title}\n\n{body}" for title, body in sections.items() if body)]) + "\n"
    )


def _doubt_list(doubts: Sequence[Doubt]) -> str:
    def item(doubt: Doubt) -> str:
        words = [f"**{doubt.id}**", doubt.path and _code(place_of(doubt))]
        quoted = re.split(r"`([^`]+)`", doubt.text)
        said = "".join(
            _code(one) if at % 2 else markdown_text(f"x{one}x")[1:-1] for at, one in enumerate(quoted)
        )
        words += [said, markdown_text(doubt_standing(doubt))]
        evidence = "".join(f"\n      {line}" for line in doubt.evidence.splitlines())
        return " ".join(filter(None, words)) + (evidence and f"\n{evidence}\n")

    return _list(map(item, doubts)).rstrip()


def markdown_text(text: str) -> str:
    """On one line, with nothing that would format, link, or notify anyone."""
    escaped = re.sub(r"([\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=])", r"\\\1", " ".join(text.split()))
    return re.sub(r"(?<!\w)@(?=\w)", "@\u200b", escaped)


def _code(text: str) -> str:
    flat = " ".join(text.splitlines())
    ticks = "`" * (1 + max(map(len, re.findall("`+", flat)), default=0))
    return f"{ticks} {flat} {ticks}" if "`" in flat else f"`{flat}`"


def _file_list(files: Sequence[FileChange]) -> str:
    more = [f"and {len(files) - _MOST_FILES:,} more"] if len(files) > _MOST_FILES else []
    return _list([*(f"{_code(file.path)} {file.change}" for file in files[:_MOST_FILES]), *more])


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    return "\n".join(lines) if len(lines) > 2 else ""
