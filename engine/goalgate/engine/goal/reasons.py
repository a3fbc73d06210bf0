"""What the user is told when a goal cannot go on by itself."""

import re
from collections.abc import Sequence

from goalgate.engine.goal.excuses import names
from goalgate.engine.goal.gate_run import NOT_RUNNABLE
from goalgate.engine.goal.state import GateState, GoalState
from goalgate.protocol.describe import headline, some_names
from goalgate.protocol.types import Tamper

PROTECTION_WAYS = "/goal protect accept makes that the baseline, and /goal protect restore undoes it."
LAST_WORDS = "The worker's last words:"
_MISSING = re.compile(  # as Python, npm and make say it
    r"can't open file|^\S+: No module named \w+$|Missing script:|No rule to make target|no makefile found",
    re.MULTILINE,
)
_NO_TESTS = re.compile(
    r"(?i)no tests ran|file or directory not found|no test(s| files) found|no test specified"
    r"|no test target named"
    r"|Could not find '|Start directory is not importable|No tests (were executed|matching)"
    r"|Cannot find module '/"
    r"|^\S*sh: .*(No such file|cannot open)|make: \S+: No such file",
    re.MULTILINE,
)


def with_standing(reason: str, goal: GoalState) -> str:
    """Add what still fails and what the worker said last, so that the user can decide without the log."""
    red = [gate for gate in goal.gates if gate.status == "failed"]
    failing = list(dict.fromkeys(test for gate in red for test in gate.failing if test not in gate.excused))
    words = " ".join(goal.claim.split())
    lines = [
        reason,
        f"Failing tests: {some_names(failing, 10)}" if failing else "",
        words and f'{LAST_WORDS} "{words if len(words) <= 400 else "…" + words[-400:]}"',
    ]
    return "\n".join(filter(None, lines))


def without_tools(goal: GoalState) -> str:
    if not goal.turns or goal.turns_without_tools < goal.turns:
        return ""
    return (
        " The worker's model has called no tool at all, so it has read and changed nothing. It may be unable "
        "to call tools: choose one that can, with /model or GOALGATE_MODEL."
    )


def users_changes(changes: Sequence[Tamper]) -> str:
    verb = "removed" if all(change.change == "deleted" for change in changes) else "saved"
    return (
        f"You {verb} a protected file: {some_names([change.path for change in changes])}. {PROTECTION_WAYS}"
    )


def baseline_notices(gate: GateState, number: int) -> list[str]:
    """Point out slips in a gate's set-up before any turn is spent on them."""
    if gate.exit_code != 0 and _cannot_start(gate):
        said = gate.error or headline(gate.output.strip().partition("\n")[0], 200)
        return [
            f"The gate `{headline(gate.command)}` cannot start: {said.rstrip('.')}. The goal goes on, "
            "since its "
            f"work may be what creates that. If it is a slip, /goal gate remove {number} drops the gate."
        ]
    return [
        f"The known failure {given} is not among the tests that fail `{headline(gate.command)}` now: "
        f"{some_names(gate.failing)}."
        for given in gate.known_failures
        if gate.status == "failed" and gate.failing and not any(names(given, test) for test in gate.failing)
    ]


def lacks_checks(gate: GateState) -> bool:
    """Say whether its last run failed only for want of its script, or of any test."""
    found_none = not (gate.failing or gate.tests_run) and bool(_NO_TESTS.search(gate.output))
    return gate.exit_code != 0 and (_cannot_start(gate) or found_none)


def _cannot_start(gate: GateState) -> bool:
    is_missing = not gate.failing and bool(_MISSING.search(gate.output))
    return gate.exit_code in NOT_RUNNABLE or (gate.error or "").startswith("could not start") or is_missing
