"""The goal's rules: a state and an event in, a state and effects out.

One step runs through these phases, and `done` is set in one place, at the end of the last:

    idle → working → before_gates → gates → after_gates → proving → judging → after_verdict → idle

Before the first `working` come `baseline`, a round of the gates, and perhaps `examining`.
A goal on a number begins with `measuring_baseline`. After `proving` it has `measuring`, and then `keeping` or
`reverting`.
"""

from collections.abc import Sequence

from goalgate.engine.goal import doubts, gate_history, reasons, retries, rounds, tries
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.controls import add_reply, apply_control, block_for, drop_work, park
from goalgate.engine.goal.gate_run import NOT_RUNNABLE
from goalgate.engine.goal.moves import (
    ask,
    await_next_turn,
    fall_short,
    give_up,
    halt,
    put_off_verdict,
    start_turn,
)
from goalgate.engine.goal.state import GateState, GoalState, Snapshot, StallState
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
        s.Renamed
        | s.Rewound
        | s.TreeChecked
        | s.GatesStarting
        | s.GateChecked
        | s.GatesLeft
        | s.Answered
        | s.Landed,
    )


def _apply_outcome(goal: GoalState, event: s.Outcome) -> list[s.Effect]:
    match goal.phase, event:
        case "idle", s.StepAsked() if goal.status == "active":
            return _start_step(goal, event)
        case (
            ("before_gates" | "after_gates" | "keeping" | "after_verdict"),
            s.SnapshotTaken(tampered=(_, *_)),
        ):
            return _withhold(goal, event.tampered)
        case "before_gates", s.SnapshotTaken(snapshot):
            _note_turns_end(goal, event)
            return _start_gates(goal, snapshot)
        case "baseline", s.SnapshotTaken(Snapshot() as snapshot):
            goal.baseline = snapshot.tree
            goal.baseline_is_due &= bool(goal.gates)
            if goal.metric and goal.metric.baseline is None:
                return ask(goal, "measuring_baseline", s.MeasureBaseline(goal.baseline))
            tries.note_baseline(goal)
            return _start_gates(goal, snapshot) if goal.baseline_is_due else start_turn(goal)
        case "measuring_baseline", s.BaselineMeasured():
            if problem := tries.record_baseline(goal, event):
                return halt(goal, problem)
            then = _start_round(goal) if goal.baseline_is_due else start_turn(goal)
            return [*tries.opening_notices(goal), *then]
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
            return [s.ShowNotice(doubts.record_exam(goal, event)), *start_turn(goal)]
        case "proving", s.Proved():
            return _end_proof(goal, event)
        case "measuring", s.Measured():
            return _end_measuring(goal, event)
        case "keeping", s.SnapshotTaken():
            return _end_keeping(goal, event)
        case "reverting", s.Reverted():
            return [*tries.record_revert(goal, event), *_after_revert(goal)]
        case "judging", s.Judged(verdict):
            goal.verdict = tries.bound_by_target(goal, doubts.after_excuses(goal, _consistent(verdict)))
            goal.judge_unreadable = goal.judge_failed = 0
            goal.outage = None
            if (
                verdict.verdict == "wait" and not goal.steering
            ):  # never out of date: what it waits for may be changing the tree
                return [s.ShowVerdict(verdict), *_park(goal, _wait_for(verdict), verdict.reason)]
            return ask(goal, "after_verdict", s.TakeSnapshot())
        case "judging", s.JudgeUnreadable(cause, cut_off):
            goal.judge_unreadable += 1
            goal.judge_cut_off += cut_off
            return _ask_again(goal, goal.judge_unreadable, MAX_UNREADABLE, "verdict was unreadable", cause)
        case "judging", s.JudgeFailed(cause):
            goal.judge_failed += 1
            return _ask_again(goal, goal.judge_failed, MAX_FAILED, "call failed", cause)
        case "after_verdict", s.SnapshotTaken(Snapshot() as snapshot) if goal.verdict:
            if goal.steering or (goal.message_waits and goal.verdict.verdict == "done"):
                return put_off_verdict(goal)
            goal.changed_while_judging |= snapshot != goal.left_by_gates
            if goal.changed_while_judging or goal.criteria_changed:
                return _drop_verdict(goal)
            return _end_verdict(goal, goal.verdict, event)
        case (("baseline" | "after_verdict"), s.SnapshotTaken(None, error)):
            return _halt_without_snapshot(goal, error)
        case "escalating", s.Escalated(reason, handed_off):
            if not handed_off:
                return halt(goal, reason)
            goal.escalated, goal.stall_state, goal.replayable = True, StallState(), False
            goal.gates = tuple(gate.model_copy(update={"attempts": 0}) for gate in goal.gates)
            return [s.ShowNotice(reason), *await_next_turn(goal, reason)]
        case _:
            return []


def _start_step(goal: GoalState, asked: s.StepAsked) -> list[s.Effect]:
    add_reply(goal, asked.user_reply)
    goal.was_cut_after_turn = False
    if goal.baseline is None:
        return ask(goal, "baseline", s.TakeSnapshot())
    if goal.metric and goal.metric.baseline is None:
        return ask(goal, "measuring_baseline", s.MeasureBaseline(goal.baseline))
    if goal.metric and goal.metric.discarded:
        return ask(goal, "reverting", s.Revert())
    if goal.baseline_is_due:
        return _start_round(goal)
    # The last turn's gates were put off, or its jobs have ended and no turn is left.
    was_put_off = goal.verdict_is_due or (goal.wait and goal.wait.kind == "save")
    was_red_for_jobs = goal.wait and goal.wait.kind == "jobs" and not goal.verdict
    has_news = goal.reply_due or goal.steering
    if (was_put_off and not has_news) or (was_red_for_jobs and goal.turns_left <= 0):
        return _check(goal, asked.unsaved)
    return start_turn(goal)


def _end_turn(goal: GoalState, ended: s.TurnEnded) -> list[s.Effect]:
    goal.claim, goal.turn_jobs, goal.own_run, goal.rechecks = ended.reply, ended.jobs, ended.own_run, 0
    goal.judge_unreadable = goal.judge_failed = goal.judge_outdated = 0
    goal.turns_without_tools = 0 if ended.used_tools else goal.turns_without_tools + 1
    goal.wrote_call_as_text, goal.outage, goal.asked = ended.wrote_call_as_text, None, ended.question
    if goal.steering:
        return put_off_verdict(goal)
    if not ended.question:
        return _check(goal, ended.unsaved)
    block_for(goal, ended.question)
    goal.phase = "idle"
    return []


def _halt_without_snapshot(goal: GoalState, error: str) -> list[s.Effect]:
    goal.verdict = None
    return halt(
        goal,
        f"The workspace could not be read, so no change can be judged: {error}\n"
        "Put that right, or list the file in .gitignore, then /goal resume.",
    )


def _halt_without_commit(goal: GoalState, error: str) -> list[s.Effect]:
    goal.verdict, goal.verdict_is_due = None, True
    return halt(goal, f"The work passed, but could not be committed: {error}")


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
        halt(goal, reasons.users_changes(own))
        goal.verdict_is_due = True  # the worker has done nothing that calls for another turn
    elif (turns := goal.tampered_turns + 1) >= MAX_TAMPERED:
        reason = f"{differ} That makes {turns} turns in a row. {reasons.PROTECTION_WAYS}"
        halt(goal, reasons.with_standing(reason, goal))
    else:
        goal.tampered_turns, goal.baseline_is_due = turns, False
        if goal.metric and goal.turns:
            return tries.discard(goal, differ)
        return [s.ShowNotice(differ), *await_next_turn(goal, differ)]
    goal.paused_for_protection = True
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
    tries.begin_round(goal)
    goal.hidden_gates = tuple(gate.without_result() for gate in goal.hidden_gates)
    if goal.gates:
        return ask(goal, "before_gates", s.TakeSnapshot())
    return _start_gates(goal, None)


def _start_gates(goal: GoalState, snapshot: Snapshot | None) -> list[s.Effect]:
    return [*rounds.begin(goal, snapshot), *_next_gate(goal)]


def _next_gate(goal: GoalState) -> list[s.Effect]:
    if due := rounds.due_gate(goal):
        return ask(goal, "gates", s.RunGate(due))
    return ask(goal, "after_gates", s.TakeSnapshot(goal.before_gates))


def _end_gates(goal: GoalState, taken: s.SnapshotTaken) -> list[s.Effect]:
    if rounds.due_gate(goal):  # the user changed the gates during the snapshot
        return _next_gate(goal)
    goal.left_by_gates, goal.replayable = taken.snapshot, True
    disturbed = gate_history.note_writes(goal, taken)
    if goal.baseline_is_due:
        goal.baseline_is_due = False
        tries.note_baseline(goal)
        return start_turn(goal)
    if goal.steering:  # it may be the hint that the goal would pause or wait for
        return put_off_verdict(goal)
    red = [gate for gate in goal.gates if gate.status != "passed"]
    if red:
        doubts.forget(goal)
    if red and goal.turn_jobs:
        reason = (
            f"A gate is red while {', '.join(goal.turn_jobs)} still runs. /goal unwait goes on without it."
        )
        return _park(goal, Wait(kind="jobs", jobs=goal.turn_jobs), reason)
    if red:
        named = ", ".join(f"`{gate.command}`" for gate in red)
        if goal.metric:
            return tries.discard(goal, f"It fails {named}.")
        return _unless_out_of_retries(goal, red, None, f"Still failing: {named}.")
    if taken.snapshot is None:
        return _halt_without_snapshot(goal, taken.error)
    if disturbed:
        return _recheck(goal, taken.snapshot, disturbed)
    goal.changed_while_judging, goal.rechecks = False, 0
    if goal.message_waits or not goal.baseline:
        return _ask_judge(goal)
    return ask(goal, "proving", s.Prove(goal.baseline, taken.snapshot.tree))


def _end_proof(goal: GoalState, proved: s.Proved) -> list[s.Effect]:
    if goal.changed_while_judging:
        return _start_round(goal)
    if proved.problem:
        goal.verdict_is_due = True
        return halt(goal, f"The gates are green, but the proof could not be made. {proved.problem}")
    doubts.record_proof(goal, proved)
    shown: list[s.Effect] = [s.ShowGate(gate) for gate in goal.hidden_gates]
    if red := next((gate for gate in goal.hidden_gates if gate.status != "passed"), None):
        return [*shown, *_fail_hidden_gate(goal, red)]
    return [
        *shown,
        *(s.ShowNotice(f"Doubt {doubt_line(doubt)}") for doubt in goal.open_doubts),
        *(ask(goal, "measuring", tries.measuring(goal)) if goal.metric else _ask_judge(goal)),
    ]


def _fail_hidden_gate(goal: GoalState, gate: GateState) -> list[s.Effect]:
    if goal.steering:
        return put_off_verdict(goal)
    if gate.exit_code in NOT_RUNNABLE and not gate.exam:  # no worker could find out why
        goal.verdict_is_due = True
        return halt(
            goal,
            "A hidden gate cannot start. /goal show has its output. Put that right and /goal resume, or "
            f"remove it (/goal gate remove {_number(goal, gate)}).",
        )
    reason = "The gates pass, but a hidden one fails."
    return tries.discard(goal, reason) if goal.metric else _unless_out_of_retries(goal, [gate], None, reason)


def _number(goal: GoalState, gate: GateState) -> int:
    return [*goal.gates, *goal.hidden_gates].index(gate) + 1


def _unless_out_of_retries(
    goal: GoalState, gates: Sequence[GateState], verdict: Verdict | None, reason: str
) -> list[s.Effect]:
    if not (gate := next(filter(retries.is_exhausted, gates), None)):
        return fall_short(goal, verdict, reason)
    if gate.exam:
        goal.status, goal.reason, goal.phase = "blocked", doubts.exam_question(goal, gate), "idle"
        return []
    subject, advice = (
        ("A hidden gate", "/goal show has its output. Give the worker a hint, remove it")
        if gate.hidden
        else (f"The gate `{gate.command}`", "Fix it by hand, remove the gate")
    )
    return give_up(
        goal,
        f"{subject} failed {counted(gate.attempts, 'time')} in a row",
        f"{advice} (/goal gate remove {_number(goal, gate)}), or give it new retries with /goal resume.",
    )


def _end_measuring(goal: GoalState, measured: s.Measured) -> list[s.Effect]:
    if goal.changed_while_judging:
        return _start_round(goal)
    if measured.problem:
        goal.verdict_is_due = True
        return halt(goal, f"The gates are green, but the try could not be measured. {measured.problem}")
    shown = tries.record_measured(goal, measured)
    if measured.objection and not measured.is_unchanged:
        return [*shown, *tries.discard(goal, measured.objection, measured)]
    if measured.is_unchanged and not measured.confirmation:
        return [*shown, *fall_short(goal, tries.NO_GAIN, measured.objection)]
    # Only the judge or the user can excuse a doubt, and a try is not kept with one that is open.
    is_keepable = not (goal.open_doubts or measured.is_unchanged)
    return [*shown, *(ask(goal, "keeping", s.Keep()) if is_keepable else _ask_judge(goal))]


def _end_keeping(goal: GoalState, taken: s.SnapshotTaken) -> list[s.Effect]:
    same = taken.snapshot and goal.left_by_gates and taken.snapshot.tree == goal.left_by_gates.tree
    if not taken.commit and (taken.error or not taken.snapshot):
        return _halt_without_commit(goal, taken.error)
    if not (taken.commit and same):
        goal.changed_while_judging = True
        return _drop_verdict(goal)
    goal.left_by_gates = taken.snapshot  # its HEAD is the new commit
    shown = tries.keep(goal, taken.commit)
    if goal.verdict:
        return [*shown, *_follow(goal, goal.verdict)]
    if tries.is_confirmed(goal):
        return [*shown, *_ask_judge(goal)]
    return [*shown, *fall_short(goal, None, tries.standing(goal))]


def _after_revert(goal: GoalState) -> list[s.Effect]:
    return _unless_out_of_retries(
        goal, (*goal.gates, *goal.hidden_gates), tries.NO_GAIN, tries.standing(goal)
    )


def _end_verdict(goal: GoalState, verdict: Verdict, taken: s.SnapshotTaken) -> list[s.Effect]:
    if goal.branch and verdict.verdict == "done" and not taken.commit:
        return _halt_without_commit(goal, taken.error)
    goal.commit, shown = taken.commit or goal.commit, s.ShowVerdict(verdict)
    if not (goal.metric and goal.metric.candidate):
        return [shown, *_follow(goal, verdict)]
    if taken.commit:
        return [shown, *tries.keep(goal, taken.commit), *_follow(goal, verdict)]
    if not goal.open_doubts:
        return [shown, *ask(goal, "keeping", s.Keep())]
    if verdict.verdict == "blocked":  # the try stays until the user has spoken
        return [shown, *_follow(goal, verdict)]
    return [shown, *tries.discard_for_doubts(goal)]


def _recheck(goal: GoalState, snapshot: Snapshot, disturbed: frozenset[str]) -> list[s.Effect]:
    files = some_names(sorted(disturbed))
    if goal.rechecks < MAX_RECHECKS:
        goal.rechecks += 1
        notice = s.ShowNotice(f"Files changed while the gates ran, so they run again: {files}")
        return [notice, *_start_gates(goal, snapshot)]
    goal.rechecks, goal.verdict_is_due = 0, True
    return halt(
        goal,
        f"The gates are green, but files changed under {MAX_RECHECKS + 1} runs in a row: {files}. "
        "Let them rest, or list in .gitignore what the gates write, then /goal resume.",
    )


def _ask_judge(goal: GoalState) -> list[s.Effect]:
    if goal.changed_while_judging or not (goal.baseline and goal.left_by_gates):
        return _start_round(goal)
    if goal.steering or goal.message_waits:
        return put_off_verdict(goal)
    goal.criteria_changed = False
    doubts.forget_judges_excuses(goal)
    return ask(goal, "judging", s.AskJudge(goal.baseline, goal.left_by_gates.tree))


def _consistent(verdict: Verdict) -> Verdict:
    if verdict.verdict == "done" and verdict.unmet:
        return verdict.model_copy(update={"verdict": "continue"})
    return verdict


def _ask_again(goal: GoalState, count: int, limit: int, trouble: str, cause: str) -> list[s.Effect]:
    if count >= limit:
        return halt(
            goal,
            f"The judge's {trouble} {count} times in a row: {cause.rstrip('.')}. "
            "Check the judge's model (GOALGATE_JUDGE_MODEL), then /goal resume.",
        )
    notice = s.ShowNotice(f"The judge's {trouble}, so it is asked again: {cause}")
    return [notice, *_ask_judge(goal)]


def _drop_verdict(goal: GoalState) -> list[s.Effect]:
    goal.judge_outdated, is_keeping = goal.judge_outdated + 1, goal.phase == "keeping"
    goal.verdict = None
    if goal.judge_outdated >= MAX_OUTDATED:
        return halt(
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
    notice = "The workspace changed meanwhile, so the try is checked again." if is_keeping else notice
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
        taken_back = tries.take_back_false_gain(goal, verdict) if goal.metric else []
        return taken_back or fall_short(goal, verdict, verdict.reason)
    return []
