"""The moves with which a step begins a turn, asks for work, or ends short of `done`."""

from goalgate.engine.goal import reasons, stalls
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.controls import pause
from goalgate.engine.goal.prompts import turn_prompt
from goalgate.engine.goal.state import GoalState, Phase
from goalgate.protocol.types import Verdict
from goalgate.protocol.units import counted


def put_off_verdict(goal: GoalState) -> list[s.Effect]:
    """The user's message comes first, and whatever it changes must pass the gates."""
    goal.verdict, goal.own_run = None, None
    if goal.steering:
        return await_next_turn(goal, "Your message goes to the worker first.")
    goal.phase, goal.verdict_is_due = "idle", True
    goal.reason = "A message waits. The gates and the judge follow it."
    return []


def ask(goal: GoalState, phase: Phase, work: s.Work) -> list[s.Effect]:
    goal.phase = phase
    return [work]


def halt(goal: GoalState, reason: str) -> list[s.Effect]:
    pause(goal, reason)
    goal.phase = "idle"
    return []


def give_up(goal: GoalState, why: str, advice: str) -> list[s.Effect]:
    advice = reasons.with_standing(advice + reasons.without_tools(goal), goal)
    if goal.escalated or goal.turns_left <= 0:
        return halt(goal, f"{why}. {advice}")
    return ask(goal, "escalating", s.Escalate(why, advice))


def fall_short(goal: GoalState, verdict: Verdict | None, reason: str) -> list[s.Effect]:
    goal.stall_state, is_hopeless = stalls.after_turn(goal.stall_state, verdict)
    if is_hopeless:
        return give_up(
            goal,
            f"The goal has stalled: {goal.stall_state.stall}, and a warning did not help",
            f"Give the worker a hint, then /goal resume. {reason}".strip(),
        )
    notice = f"The goal is stalling: {goal.stall_state.stall}. The worker is told to change its approach."
    return [*([s.ShowNotice(notice)] if goal.stall_state.stall else []), *await_next_turn(goal, reason)]


def start_turn(goal: GoalState) -> list[s.Effect]:
    if goal.turns_left <= 0:
        return await_next_turn(goal, goal.reason)
    if goal.exam_is_due and goal.baseline:
        return ask(goal, "examining", s.Examine(goal.baseline))
    if goal.stops_when_prepared:
        goal.stops_when_prepared, goal.phase, goal.reason = False, "idle", "It is ready for its first turn."
        return []
    prompt, goal.reply_due, goal.asked, goal.is_held_by_doubts = turn_prompt(goal), "", "", False
    start = goal.left_by_gates.tree if goal.left_by_gates else goal.reverted_to or goal.baseline
    goal.stall_state = goal.stall_state.model_copy(update={"start": start, "end": None})
    goal.turns += not goal.turn_is_due
    goal.turn_is_due = goal.verdict_is_due = goal.was_reopened = False
    goal.turns_left -= 1
    goal.replayable &= not goal.resumed
    goal.resumed, goal.reason, goal.wait, goal.woken_by = False, "", None, ""
    return ask(goal, "working", s.TakeTurn(prompt))


def await_next_turn(goal: GoalState, reason: str) -> list[s.Effect]:
    if goal.turns_left <= 0:
        used = counted(goal.max_turns, "turn")
        reason = f"The goal has used its {used}. /goal resume renews them. {reason}".strip()
        return halt(goal, reasons.with_standing(reason + reasons.without_tools(goal), goal))
    goal.phase, goal.reason = "idle", reason
    return []
