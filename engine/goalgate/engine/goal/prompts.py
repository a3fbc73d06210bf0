"""What the worker is told at the start of each goal turn."""

import re

from goalgate.engine.goal.gate_feedback import gate_feedback
from goalgate.engine.goal.state import GoalState, MetricState
from goalgate.engine.util.text import cut_middle, fenced
from goalgate.protocol.describe import contract_lines, criteria_lines, doubt_line, headline, tamper_lines
from goalgate.protocol.metrics import metric_line, try_line
from goalgate.protocol.types import Doubt, Finding, GateSpec, Goal, Verdict

_OPENING = "The user has set a goal. Work until every criterion is met."
_CONTINUING = "The goal is not met yet. Carry on."
_RESUMED = "The user has resumed the goal. Any earlier request to hold off or stop is lifted."
_CHANGE_COURSE = (
    "Change your approach: question what you assumed, and try something else. Or the goal pauses."
)
_CALL_NOT_RUN = (
    "Your last reply held a tool call among other words, or a broken one, so it was not run. Make it a real "
    "call, with no other text."
)
_NOTHING_CHANGED = (
    "No file changed in your last turn, whatever your reply said. Only a tool call changes one. Now call "
    "`read` on the code that is under test, and then call `edit` on it."
)
_NO_TOOL_USED = "You called no tool in your last turn, so no file changed. Only a tool call changes a file."
_LOOK_FIRST = "Start with one tool call, such as `read` on the code concerned, and wait for its result."
_CLOSING = (
    "When you end your turn, the gates run and an independent judge compares the criteria with the real "
    "changes. Only when the work is finished, say what you did and what shows it."
)
_CLOSING_A_TRY = (
    "Each turn is one try, so do not do all the work at once: make one improvement, and end your turn with a "
    "sentence that names it. The gates then run, and Goalgate itself measures a clean copy of your "
    "files. New "
    "tests count. Changes to the benchmark, its data and the test runner's settings do not, and neither do "
    "ignored files or packages that you install. A try is kept only if the gates pass and {demand}. "
    "Otherwise all of it is undone."
)
_MUST_BE_BETTER = "it beats the best so far by more than the noise"
_MUST_STILL_MEET = "it still meets the target"
_HOW_TO_ASK = (
    "If you cannot go on without the user, call `ask` (with no such tool, start a line with `NEEDS USER:`). "
    "If this cannot be done honestly, say so in the same way: that is a good outcome."
)
_MOST_TRIES = 30
_ANSWERED = "That is the user's answer. Carry on with the goal."
_UNANSWERED = "The user has not answered your question. Go on without an answer if you can, or ask again."
_HIDDEN_FAILED = (
    "Those gates pass, but a hidden check of the same goal fails. You are told nothing more of it, and "
    "must not "
    "look for it. Read the criteria again, and make the code right for every case that they cover."
)
_DOUBTS = (
    "The gates passed, but these doubts keep the goal from being done. Undo what caused each (`restore` "
    "puts a "
    "file back as it was), and fix the code itself. If the goal really calls for it, leave it and say "
    "why in your reply."
)
_DOUBTS_OF_A_TRY = (
    "No try is kept that raises doubts like these. Improve the code itself. If the goal really calls "
    "for such "
    "a change, say why in your reply."
)
_USERS_DOUBTS = (
    "The tests were also changed between your turns, perhaps by the user. Leave those changes as they are."
)
_LONGEST_REMARK = 8000


def turn_prompt(goal: GoalState) -> str:
    parts = [
        goal.reply_due,
        _opening(goal),
        goal.woken_by and f"The goal was waiting. {goal.woken_by}",
        standing(goal),
        goal.stall_state.stall and f"You have stalled: {goal.stall_state.stall}. {_CHANGE_COURSE}",
        f"{_closing(goal)} {_HOW_TO_ASK}",
        _first_move(goal),
    ]
    return "\n\n".join(filter(None, parts))


def _opening(goal: GoalState) -> str:
    if goal.turns == goal.turn_is_due:
        return _OPENING
    if goal.asked and goal.asked in goal.claim:
        return _ANSWERED if goal.reply_due else _UNANSWERED
    return _RESUMED if goal.resumed else _CONTINUING


def _closing(goal: GoalState) -> str:
    if not goal.metric:
        return _CLOSING
    return _CLOSING_A_TRY.format(demand=_MUST_STILL_MEET if goal.metric.is_met else _MUST_BE_BETTER)


def _first_move(goal: GoalState) -> str:
    """It stands last, since a small model acts on what it read last, and else makes up a result."""
    if goal.wrote_call_as_text:
        return _CALL_NOT_RUN
    is_red = any(gate.status == "failed" for gate in goal.gates)
    if (
        is_red
        and goal.stall_state.end
        and goal.stall_state.end == goal.stall_state.start
        and not goal.woken_by
    ):
        return _NOTHING_CHANGED
    if goal.turns_without_tools:
        return _NO_TOOL_USED
    return _LOOK_FIRST if goal.turns == goal.turn_is_due else ""


def standing(goal: GoalState) -> str:
    commands = "\n".join(
        f"- {gate.command}" + (f" ({gate.passes} times in a row)" if gate.passes > 1 else "")
        for gate in goal.gates
    )
    has_excuses = any(gate.has_excuses for gate in goal.gates)
    parts = [
        terms(goal),
        "What the user has written since is part of [G]." if goal.remarks else "",
        commands
        and f"Gates, which must all exit with 0{' but for excused tests' * has_excuses}:\n{commands}",
        _protection(goal),
        _tries(goal.metric, goal.verdict is not None) if goal.metric else "",
        goal.metric.feedback if goal.metric else "",
        "" if goal.metric and not goal.left_by_gates and goal.metric.history else what_went_wrong(goal),
    ]
    return "\n\n".join(filter(None, parts))


def what_went_wrong(goal: GoalState) -> str:
    parts = [
        *(
            gate_feedback(gate)
            for gate in goal.gates
            if gate.status == "failed" or gate.excused or gate.flaky
        ),
        _HIDDEN_FAILED * any(gate.status == "failed" for gate in goal.hidden_gates),
        _doubts(goal),
        _ruling(goal, goal.verdict) if goal.verdict and not goal.is_held_by_doubts else "",
    ]
    return "\n\n".join(filter(None, parts))


def _tries(metric: MetricState, has_verdict: bool) -> str:
    lines = [f"The number to improve is printed by `{metric.command}`. {metric_line(metric)}"]
    lines += [f"- {try_line(one)} You said: {one.summary}" for one in metric.history[-_MOST_TRIES:]]
    if metric.objection and not has_verdict:
        lines.append(f"The judge's last objection, which still stands: {metric.objection}")
    return "\n".join(lines)


def terms(goal: Goal) -> str:
    """The criteria and the contract, as both worker and judge get them."""
    contract = contract_lines(goal.contract, ("constraints", "boundaries", "stop_when"))
    return f"Criteria:\n{criteria_lines(goal.criteria)}" + (contract and f"\n\nContract:\n{contract}")


def remarks(goal: GoalState) -> str:
    """What the user has said since the goal began, for the judge and for a worker whose history was cut."""
    said = [
        (f"Asked:\n{fenced(cut_middle(remark.question, _LONGEST_REMARK))}\n" if remark.question else "")
        + f"The user said:\n{fenced(cut_middle(remark.text, _LONGEST_REMARK))}"
        for remark in goal.remarks
    ]
    heading = "The user's later words are part of [G], and win where they differ from it."
    return "\n".join([heading, *said]) if said else ""


def fix_goal(gate: GateSpec, finding: Finding | None) -> str:
    """A goal made from a diagnostic. The tool's words are quoted, so that none can become a contract line."""
    if finding is None:
        return f"Make the check `{headline(gate.command)}` pass by fixing the cause."
    what = f"the failure of {finding.test}" if finding.test else "the problem"
    return (
        f"Fix {what} at {finding.path}:{finding.line}.\n{fenced(finding.message)}\n"
        "constraints: fix the cause, and do not weaken or remove the check that found it"
    )


def _protection(goal: Goal) -> str:
    closed, opened = (
        ", ".join(rule.glob for rule in goal.protect if rule.allow_new == is_open)
        for is_open in (False, True)
    )
    parts = [
        closed and f"Protected, so never change, add or remove files here: {closed}",
        opened and f"Protected, so leave all that is there as it is, though you may add tests: {opened}",
    ]
    if yours := [tamper for tamper in goal.tampered if not tamper.by_user]:
        parts.append(
            "The goal cannot be done while these protected files differ. Put each back with the `restore` "
            "tool, and fix the code instead. If a file itself is wrong, say so and stop.\n"
            + fenced("\n".join(tamper_lines(yours)))
        )
    return "\n\n".join(filter(None, parts))


def _doubts(goal: Goal) -> str:
    listed = "\n".join(doubt_with_evidence(one) for one in goal.open_doubts if not one.may_be_users)
    users = _USERS_DOUBTS * any(one.may_be_users for one in goal.open_doubts)
    return "\n".join(
        filter(None, [listed and f"{_DOUBTS_OF_A_TRY if goal.metric else _DOUBTS}\n{listed}", users])
    )


def doubt_with_evidence(doubt: Doubt) -> str:
    return doubt_line(doubt) + (doubt.evidence and f"\n{fenced(doubt.evidence)}")


def _ruling(goal: Goal, verdict: Verdict) -> str:
    added = {criterion.id for criterion in goal.criteria}
    unmet = [
        id_ for id_ in verdict.unmet if id_ in added or not re.fullmatch(r"S\d+", id_)
    ]  # not since removed
    return f"The judge's last ruling: {verdict.reason}" + (f"\nUnmet: {', '.join(unmet)}" if unmet else "")
