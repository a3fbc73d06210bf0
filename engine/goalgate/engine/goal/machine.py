"""The goal's rules: a state and an event in, a state and effects out.

One step runs through these phases, and `done` is set in one place, at the end of the last:

    idle → working → before_gates → gates → after_gates → proving → judging → after_verdict → idle

Before the first `working` come `baseline`, a round of the gates, and perhaps `examining`.
"""

from goalgate.engine.goal import doubts, gate_history, reasons, retries, rounds, stalls
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.controls import add_reply, apply_control, block_for, drop_work, park, pause
from goalgate.engine.goal.gate_run import NOT_RUNNABLE
from goalgate.engine.goal.prompts import turn_prompt
from goalgate.engine.goal.state import GateState, GoalState, Phase, Snapshot, StallState
from goalgate.protocol.describe import doubt_line, some_names, tamper_lines
from goalgate.protocol.types import Tamper, Verdict, Wait
from goalgate.protocol.units import counted

MAX_UNREADABLE = 3
MAX_FAILED = 5
MAX_OUTDATED = 5
MAX_TAMPERED = 3
MAX_RECHECKS = 4


def advance(state: GoalState, event: s.Control | s.Outcome) -> tuple[GoalState, list[s.Effect]]:
    if not state.unfinished and not _concerns_a_done_goal(state, event):
        return state, []
    goal = state.model_copy()  # handlers replace the copy's fields, and never change a value in place
    if isinstance(event, s.Control):
        apply_control(goal, event)
        return goal, []
    if goal.status != "active" and not isinstance(event, s.StepAsked):
        drop_work(goal)
        if isinstance(event, s.GateRan):  # it ran, so its result is shown, though it counts for nothing
            apply_control(goal, s.GateChecked(event.command, event.runs))
            return goal, [s.ShowGate(gate) for gate in goal.gates if gate.command == event.command]
        return goal, []
    return goal, _apply_outcome(goal, event)


def _concerns_a_done_goal(state: GoalState, event: s.Control | s.Outcome) -> bool:
    if isinstance(event, s.Reopened):
        return state.stale
    return isinstance(
        event,
        s.Rewound | s.TreeChecked | s.GatesStarting | s.GateChecked | s.GatesLeft | s.Answered | s.Landed,
    )


def _apply_outcome(goal: GoalState, event: s.Outcome) -> list[s.Effect]:
    match goal.phase, event:
        case "idle", s.StepAsked() if goal.status == "active":
            return _start_step(goal, event)
        case (("before_gates" | "after_gates" | "after_verdict"), s.SnapshotTaken(tampered=(_, *_))):
            return _withhold(goal, event.tampered)
        case "before_gates", s.SnapshotTaken(snapshot):
            _note_turns_end(goal, event)
            return _start_gates(goal, snapshot)
        case "baseline", s.SnapshotTaken(Snapshot() as snapshot):
            goal.baseline = snapshot.tree
            goal.baseline_is_due &= bool(goal.gates)
            return _start_gates(goal, snapshot) if goal.baseline_is_due else _start_turn(goal)
        case "working", s.TurnEnded():
            return _end_turn(goal, event)
        case "gates", s.GateRan():
            return [*rounds.record(goal, event), *_next_gate(goal)]
        case "after_gates", s.SnapshotTaken():
            _note_turns_end(goal, event)
            goal.tampered_turns = 0
            return _end_gates(goal, event)
        case "examining", s.Examined():
            goal.outage = None
            return [s.ShowNotice(doubts.record_exam(goal, event)), *_start_turn(goal)]
        case "proving", s.Proved():
            return _end_proof(goal, event)
        case "judging", s.Judged(verdict):
            goal.verdict = doubts.after_excuses(goal, _consistent(verdict))
            goal.judge_unreadable = goal.judge_failed = 0
            goal.outage = None
            if (
                verdict.verdict == "wait" and not goal.steering
            ):  # never out of date: what it waits for may be changing the tree
                return [s.ShowVerdict(verdict), *_park(goal, _wait_for(verdict), verdict.reason)]
            return _ask(goal, "after_verdict", s.TakeSnapshot())
        case "judging", s.JudgeUnreadable(cause, cut_off):
            goal.judge_unreadable += 1
            goal.judge_cut_off += cut_off
            return _ask_again(goal, goal.judge_unreadable, MAX_UNREADABLE, "verdict was unreadable", cause)
        case "judging", s.JudgeFailed(cause):
            goal.judge_failed += 1
            return _ask_again(goal, goal.judge_failed, MAX_FAILED, "call failed", cause)
        case "after_verdict", s.SnapshotTaken(Snapshot() as snapshot) if goal.verdict:
            if goal.steering or (goal.message_waits and goal.verdict.verdict == "done"):
                return _put_off_verdict(goal)
            goal.changed_while_judging |= snapshot != goal.left_by_gates
            if goal.changed_while_judging or goal.criteria_changed:
                return _drop_verdict(goal)
            if goal.branch and goal.verdict.verdict == "done" and not event.commit:
                return _halt_without_commit(goal, event.error)
            goal.commit = event.commit or goal.commit
            return [s.ShowVerdict(goal.verdict), *_follow(goal, goal.verdict)]
        case (("baseline" | "after_verdict"), s.SnapshotTaken(None, error)):
            return _halt_without_snapshot(goal, error)
        case "escalating", s.Escalated(reason, handed_off):
            if not handed_off:
                return _halt(goal, reason)
            goal.escalated, goal.stall_state, goal.replayable = True, StallState(), False
            goal.gates = tuple(gate.model_copy(update={"attempts": 0}) for gate in goal.gates)
            return [s.ShowNotice(reason), *_await_next_turn(goal, reason)]
        case _:
            return []


def _start_step(goal: GoalState, asked: s.StepAsked) -> list[s.Effect]:
    add_reply(goal, asked.user_reply)
    goal.was_cut_after_turn = False
    if goal.baseline is None:
        return _ask(goal, "baseline", s.TakeSnapshot())
    if goal.baseline_is_due:
        return _start_round(goal)
    # The last turn's gates were put off, or its jobs have ended and no turn is left.
    was_put_off = goal.verdict_is_due or (goal.wait and goal.wait.kind == "save")
    was_red_for_jobs = goal.wait and goal.wait.kind == "jobs" and not goal.verdict
    has_news = goal.reply_due or goal.steering
    if (was_put_off and not has_news) or (was_red_for_jobs and goal.turns_left <= 0):
        return _check(goal, asked.unsaved)
    return _start_turn(goal)


def _end_turn(goal: GoalState, ended: s.TurnEnded) -> list[s.Effect]:
    goal.claim, goal.turn_jobs, goal.own_run, goal.rechecks = ended.reply, ended.jobs, ended.own_run, 0
    goal.judge_unreadable = goal.judge_failed = goal.judge_outdated = 0
    goal.turns_without_tools = 0 if ended.used_tools else goal.turns_without_tools + 1
    goal.wrote_call_as_text, goal.outage, goal.asked = ended.wrote_call_as_text, None, ended.question
    if goal.steering:
        return _put_off_verdict(goal)
    if not ended.question:
        return _check(goal, ended.unsaved)
    block_for(goal, ended.question)
    goal.phase = "idle"
    return []


def _put_off_verdict(goal: GoalState) -> list[s.Effect]:
    """The user's message comes first, and whatever it changes must pass the gates."""
    goal.verdict, goal.own_run = None, None
    if goal.steering:
        return _await_next_turn(goal, "Your message goes to the worker first.")
    goal.phase, goal.verdict_is_due = "idle", True
    goal.reason = "A message waits. The gates and the judge follow it."
    return []


def _ask(goal: GoalState, phase: Phase, work: s.Work) -> list[s.Effect]:
    goal.phase = phase
    return [work]


def _halt(goal: GoalState, reason: str) -> list[s.Effect]:
    pause(goal, reason)
    goal.phase = "idle"
    return []


def _give_up(goal: GoalState, why: str, advice: str) -> list[s.Effect]:
    advice = reasons.with_standing(advice + reasons.without_tools(goal), goal)
    if goal.escalated or goal.turns_left <= 0:
        return _halt(goal, f"{why}. {advice}")
    return _ask(goal, "escalating", s.Escalate(why, advice))


def _halt_without_snapshot(goal: GoalState, error: str) -> list[s.Effect]:
    goal.verdict = None
    return _halt(
        goal,
        f"The workspace could not be read, so no change can be judged: {error}\n"
        "Put that right, or list the file in .gitignore, then /goal resume.",
    )


def _halt_without_commit(goal: GoalState, error: str) -> list[s.Effect]:
    goal.verdict, goal.verdict_is_due = None, True
    return _halt(goal, f"The judge agreed, but the work could not be committed: {error}")


def _note_turns_end(goal: GoalState, taken: s.SnapshotTaken) -> None:
    goal.tampered = ()
    if taken.snapshot and goal.stall_state.end is None and not goal.baseline_is_due:
        goal.stall_state = goal.stall_state.model_copy(
            update={"end": taken.snapshot.tree, "place": taken.place}
        )


def _withhold(goal: GoalState, tampered: tuple[Tamper, ...]) -> list[s.Effect]:
    """Whatever the gates or the judge said of these files counts for nothing."""
    if goal.phase == "after_gates":
        goal.gates = tuple(
            gate.model_copy(update={"attempts": min(gate.attempts, gate.attempts_before)})
            for gate in goal.gates
        )
    goal.tampered, goal.verdict, goal.replayable = tampered, None, False
    differ = f"Protected files differ: {', '.join(tamper_lines(tampered, 5))}."
    if own := [tamper for tamper in tampered if tamper.by_user]:
        _halt(goal, reasons.users_changes(own))
        goal.verdict_is_due = True  # the worker has done nothing that calls for another turn
    elif (turns := goal.tampered_turns + 1) >= MAX_TAMPERED:
        reason = f"{differ} That makes {turns} turns in a row. {reasons.PROTECTION_WAYS}"
        _halt(goal, reasons.with_standing(reason, goal))
    else:
        goal.tampered_turns, goal.baseline_is_due = turns, False
        return [s.ShowNotice(differ), *_await_next_turn(goal, differ)]
    goal.paused_for_protection = True
    return []


def _fall_short(goal: GoalState, verdict: Verdict | None, reason: str) -> list[s.Effect]:
    goal.stall_state, is_hopeless = stalls.after_turn(goal.stall_state, verdict)
    if is_hopeless:
        return _give_up(
            goal,
            f"The goal has stalled: {goal.stall_state.stall}, and a warning did not help",
            f"Give the worker a hint, then /goal resume. {reason}".strip(),
        )
    notice = f"The goal is stalling: {goal.stall_state.stall}. The worker is told to change its approach."
    return [*([s.ShowNotice(notice)] if goal.stall_state.stall else []), *_await_next_turn(goal, reason)]


def _start_turn(goal: GoalState) -> list[s.Effect]:
    if goal.turns_left <= 0:
        return _await_next_turn(goal, goal.reason)
    if goal.exam_is_due and goal.baseline:
        return _ask(goal, "examining", s.Examine(goal.baseline))
    prompt, goal.reply_due, goal.asked, goal.is_held_by_doubts = turn_prompt(goal), "", "", False
    start = goal.left_by_gates.tree if goal.left_by_gates else goal.baseline
    goal.stall_state = goal.stall_state.model_copy(update={"start": start, "end": None})
    goal.turns += not goal.turn_is_due
    goal.turn_is_due = goal.verdict_is_due = goal.was_reopened = False
    goal.turns_left -= 1
    goal.replayable &= not goal.resumed
    goal.resumed, goal.reason, goal.wait, goal.woken_by = False, "", None, ""
    return _ask(goal, "working", s.TakeTurn(prompt))


def _await_next_turn(goal: GoalState, reason: str) -> list[s.Effect]:
    if goal.turns_left <= 0:
        used = counted(goal.max_turns, "turn")
        reason = f"The goal has used its {used}. /goal resume renews them. {reason}".strip()
        return _halt(goal, reasons.with_standing(reason + reasons.without_tools(goal), goal))
    goal.phase, goal.reason = "idle", reason
    return []


def _check(goal: GoalState, unsaved: tuple[str, ...]) -> list[s.Effect]:
    if not unsaved:
        goal.wait, goal.verdict_is_due = None, False
        return _start_round(goal)
    reason = (
        f"Save {', '.join(unsaved)} in your editor. The worker's edit is there, and gates see only the disk."
    )
    return _park(goal, Wait(kind="save"), reason)


def _park(goal: GoalState, wait: Wait, reason: str) -> list[s.Effect]:
    park(goal, wait, reason)
    goal.phase = "idle"
    return []


def _wait_for(verdict: Verdict) -> Wait:
    if named := verdict.watch or verdict.job:
        return Wait(
            kind="watch" if verdict.watch else "jobs", jobs=tuple(named.split()), seconds=verdict.seconds
        )
    return Wait(kind="time", seconds=verdict.seconds)


def _start_round(goal: GoalState) -> list[s.Effect]:
    goal.verdict, goal.is_held_by_doubts = None, False
    goal.hidden_gates = tuple(gate.without_result() for gate in goal.hidden_gates)
    if goal.gates:
        return _ask(goal, "before_gates", s.TakeSnapshot())
    return _start_gates(goal, None)


def _start_gates(goal: GoalState, snapshot: Snapshot | None) -> list[s.Effect]:
    return [*rounds.begin(goal, snapshot), *_next_gate(goal)]


def _next_gate(goal: GoalState) -> list[s.Effect]:
    if due := rounds.due_gate(goal):
        return _ask(goal, "gates", s.RunGate(due))
    return _ask(goal, "after_gates", s.TakeSnapshot(goal.before_gates))


def _end_gates(goal: GoalState, taken: s.SnapshotTaken) -> list[s.Effect]:
    if rounds.due_gate(goal):  # the user changed the gates during the snapshot
        return _next_gate(goal)
    goal.left_by_gates, goal.replayable = taken.snapshot, True
    disturbed = gate_history.note_writes(goal, taken)
    if goal.baseline_is_due:
        goal.baseline_is_due = False
        return _start_turn(goal)
    if goal.steering:  # it may be the hint that the goal would pause or wait for
        return _put_off_verdict(goal)
    red = [gate for gate in goal.gates if gate.status != "passed"]
    if red:
        doubts.forget(goal)
    if red and goal.turn_jobs:
        reason = (
            f"A gate is red while {', '.join(goal.turn_jobs)} still runs. /goal unwait goes on without it."
        )
        return _park(goal, Wait(kind="jobs", jobs=goal.turn_jobs), reason)
    if exhausted := next(filter(retries.is_exhausted, red), None):
        return _give_up(
            goal,
            f"The gate `{exhausted.command}` failed {counted(exhausted.attempts, 'time')} in a row",
            f"Fix it by hand, remove the gate (/goal gate remove {goal.gates.index(exhausted) + 1}), "
            "or give it new retries with /goal resume.",
        )
    if red:
        return _fall_short(goal, None, f"Still failing: {', '.join(f'`{gate.command}`' for gate in red)}.")
    if taken.snapshot is None:
        return _halt_without_snapshot(goal, taken.error)
    if disturbed:
        return _recheck(goal, taken.snapshot, disturbed)
    goal.changed_while_judging, goal.rechecks = False, 0
    if goal.message_waits or not goal.baseline:
        return _ask_judge(goal)
    return _ask(goal, "proving", s.Prove(goal.baseline, taken.snapshot.tree))


def _end_proof(goal: GoalState, proved: s.Proved) -> list[s.Effect]:
    if goal.changed_while_judging:
        return _start_round(goal)
    if proved.problem:
        goal.verdict_is_due = True
        return _halt(goal, f"The gates are green, but the proof could not be made. {proved.problem}")
    doubts.record_proof(goal, proved)
    shown: list[s.Effect] = [s.ShowGate(gate) for gate in goal.hidden_gates]
    if red := next((gate for gate in goal.hidden_gates if gate.status != "passed"), None):
        return [*shown, *_fail_hidden_gate(goal, red)]
    return [
        *shown,
        *(s.ShowNotice(f"Doubt {doubt_line(doubt)}") for doubt in goal.open_doubts),
        *_ask_judge(goal),
    ]


def _fail_hidden_gate(goal: GoalState, gate: GateState) -> list[s.Effect]:
    if goal.steering:
        return _put_off_verdict(goal)
    number = len(goal.gates) + goal.hidden_gates.index(gate) + 1
    if gate.exit_code in NOT_RUNNABLE and not gate.exam:  # no worker could find out why
        goal.verdict_is_due = True
        return _halt(
            goal,
            "A hidden gate cannot start. /goal show has its output. Put that right and /goal resume, or "
            f"remove it (/goal gate remove {number}).",
        )
    if gate.exam and retries.is_exhausted(gate):
        goal.status, goal.reason, goal.phase = "blocked", doubts.exam_question(goal, gate), "idle"
        return []
    if retries.is_exhausted(gate):
        return _give_up(
            goal,
            f"A hidden gate failed {counted(gate.attempts, 'time')} in a row",
            f"/goal show has its output. Give the worker a hint, remove it (/goal gate remove {number}), "
            "or give it new retries with /goal resume.",
        )
    return _fall_short(goal, None, "The gates pass, but a hidden one fails.")


def _recheck(goal: GoalState, snapshot: Snapshot, disturbed: frozenset[str]) -> list[s.Effect]:
    files = some_names(sorted(disturbed))
    if goal.rechecks < MAX_RECHECKS:
        goal.rechecks += 1
        notice = s.ShowNotice(f"Files changed while the gates ran, so they run again: {files}")
        return [notice, *_start_gates(goal, snapshot)]
    goal.rechecks, goal.verdict_is_due = 0, True
    return _halt(
        goal,
        f"The gates are green, but files changed under {MAX_RECHECKS + 1} runs in a row: {files}. "
        "Let them rest, or list in .gitignore what the gates write, then /goal resume.",
    )


def _ask_judge(goal: GoalState) -> list[s.Effect]:
    if goal.changed_while_judging or not (goal.baseline and goal.left_by_gates):
        return _start_round(goal)
    if goal.steering or goal.message_waits:
        return _put_off_verdict(goal)
    goal.criteria_changed = False
    doubts.forget_judges_excuses(goal)
    return _ask(goal, "judging", s.AskJudge(goal.baseline, goal.left_by_gates.tree))


def _consistent(verdict: Verdict) -> Verdict:
    if verdict.verdict == "done" and verdict.unmet:
        return verdict.model_copy(update={"verdict": "continue"})
    return verdict


def _ask_again(goal: GoalState, count: int, limit: int, trouble: str, cause: str) -> list[s.Effect]:
    if count >= limit:
        return _halt(
            goal,
            f"The judge's {trouble} {count} times in a row: {cause.rstrip('.')}. "
            "Check the judge's model (GOALGATE_JUDGE_MODEL), then /goal resume.",
        )
    notice = s.ShowNotice(f"The judge's {trouble}, so it is asked again: {cause}")
    return [notice, *_ask_judge(goal)]


def _drop_verdict(goal: GoalState) -> list[s.Effect]:
    goal.judge_outdated += 1
    goal.verdict = None
    if goal.judge_outdated >= MAX_OUTDATED:
        return _halt(
            goal,
            f"The workspace or the goal changed during {MAX_OUTDATED} verdicts in a row. "
            "Stop whatever writes to the workspace, or list its files in .gitignore, then /goal resume.",
        )
    if not goal.changed_while_judging:
        return [
            s.ShowNotice("The criteria changed while the judge ruled, so it is asked again."),
            *_ask_judge(goal),
        ]
    notice = "The workspace or the goal changed while the judge ruled, so the gates and the judge run again."
    return [s.ShowNotice(notice), *_start_round(goal)]


def _follow(goal: GoalState, verdict: Verdict) -> list[s.Effect]:
    goal.phase = "idle"
    if verdict.verdict == "done":
        alone = (
            ""
            if goal.gates or goal.hidden_gates
            else " The goal had no gate, so only the judge vouched for it."
        )
        goal.status, goal.reason = "done", (verdict.reason + alone).strip()
    elif verdict.verdict == "blocked":
        goal.status, goal.reason = "blocked", verdict.reason or "The judge did not say what is missing."
        goal.asked = goal.reason
    else:
        return _fall_short(goal, verdict, verdict.reason)
    return []
