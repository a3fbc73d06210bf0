"""What the user's controls do to a goal. They act at once, in any phase."""

from collections.abc import Callable

from goalgate.engine.goal import doubts, gate_history
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.excuses import has_lost_an_excuse
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.reasons import with_standing
from goalgate.engine.goal.state import (
    GateState,
    GoalState,
    OutageState,
    Remark,
    StallState,
    with_gates,
)
from goalgate.protocol.types import Criterion, Wait


def apply_control(goal: GoalState, event: s.Control) -> None:
    match event:
        case s.Paused(reason, unattended, at_limit):
            if goal.is_going or ((goal.paused_unattended or goal.paused_for_protection) and not unattended):
                pause(goal, with_standing(reason, goal) if at_limit else reason)
                goal.paused_unattended = unattended
        case s.Attended() | s.Unpaused():
            if goal.paused_unattended or (event == s.Unpaused() and goal.status == "paused"):
                goal.status, goal.reason, goal.paused_unattended = "active", "", False
                if goal.wait:  # if it is over by now, the goal wakes at once
                    park(goal, goal.wait, "It is waiting, as it was before.")
        case s.CarriedOn():
            goal.verdict_is_due |= goal.was_cut_after_turn
            apply_control(goal, s.Unpaused())
        case s.Answered(text, reason, question):
            if not goal.unfinished:
                apply_control(goal, s.Reopened())
            add_reply(goal, text, "" if goal.question else question)
            goal.question, goal.wait = None, None
            pause(goal, reason)
        case s.Landed(is_landed):
            goal.landed = is_landed
        case s.Parked(wait, reason):
            park(goal, wait, reason)
        case s.Woken(why):
            if goal.status == "waiting":
                goal.status, goal.reason, goal.woken_by, goal.changed_outside = "active", "", why, True
                if goal.wait and goal.wait.kind == "jobs":  # they have had their time
                    goal.turn_jobs = ()
        case s.OutsideChange():
            goal.changed_outside = True
        case s.Reopened():
            _reopen(goal)
            goal.was_reopened = True
            pause(goal, "Files have changed since it was done. /goal resume carries on.")
        case s.Resumed(max_turns):
            # With a gate that is red, the worker has something to do.
            is_red = any(gate.status == "failed" and not gate.is_from_baseline for gate in goal.gates)
            was_put_off = goal.verdict_is_due and not goal.outage
            goal.verdict_is_due = (was_put_off or goal.was_reopened) and not (is_red or goal.verdict)
            goal.question = None
            goal.status, goal.reason, goal.paused_unattended = "active", "", False
            goal.turns_left = goal.max_turns = max_turns or goal.max_turns
            goal.gates = tuple(gate.model_copy(update={"attempts": 0}) for gate in goal.gates)
            goal.hidden_gates = tuple(gate.model_copy(update={"attempts": 0}) for gate in goal.hidden_gates)
            goal.resumed, goal.wait = True, None
            goal.turn_is_due, goal.outage = False, None
            goal.tampered_turns, goal.paused_for_protection, goal.stall_state = 0, False, StallState()
        case s.Interrupted():
            drop_work(goal)
        case s.GatesAdded(specs):
            goal.gates = with_gates(goal.gates, specs)
            for spec in specs:  # with a longer timeout, say, its earlier runs count for nothing
                _require_new_run(goal, spec.command)
            goal.changed_while_judging = True
        case s.GatesRemoved(commands):
            goal.gates = tuple(gate for gate in goal.gates if gate.command not in commands)
            goal.settled = tuple(command for command in goal.settled if command not in commands)
            goal.changed_while_judging = True
        case s.GatesStarting(tree):
            if goal.gates_are_outdated:
                goal.gates = tuple(gate.without_result() for gate in goal.gates)
                goal.gates_are_outdated = False
            gate_history.note_tree(goal, tree)
        case s.GateChecked(command, runs):
            record_runs(goal, command, runs)
            goal.replayable, goal.changed_while_judging = False, True
        case s.GatesLeft(taken):
            left = taken.snapshot if taken and not gate_history.note_writes(goal, taken) else None
            # The tree of a goal that is done stays the one that was judged.
            goal.replayable = goal.unfinished and goal.phase in ("idle", "working") and left is not None
            goal.left_by_gates = left if goal.replayable else goal.left_by_gates
        case s.OtherTurnBegan():
            goal.baseline_is_due &= goal.baseline is None  # what fails from here on may be the worker's doing
        case s.Asked(question):
            if goal.is_going:
                block_for(goal, question)
        case s.TreeChecked(is_stale, gates_are_outdated):
            if not goal.unfinished:
                goal.stale, goal.gates_are_outdated = is_stale, gates_are_outdated
        case s.Steered(remark):
            goal.steering += (remark,)
            if goal.wait and goal.wait.kind != "save" and not goal.outage:
                apply_control(goal, s.Woken("The user has written to you."))
        case s.SteeringHeard():
            goal.remarks += tuple(remark.model_copy(update={"attachment": ""}) for remark in goal.steering)
            goal.steering = ()
            _note_new_work(goal)
        case s.MessageWaits(waits):
            goal.message_waits = waits
        case s.SubgoalAdded(text):
            goal.subgoals_added += 1
            subgoal = Criterion(id=f"S{goal.subgoals_added}", kind="subgoal", text=text)
            _set_criteria(goal, (*goal.criteria, subgoal))
        case s.SubgoalsRemoved(ids):
            _set_criteria(goal, tuple(criterion for criterion in goal.criteria if criterion.id not in ids))
        case s.Spent(usage):
            goal.usage += usage
        case s.BudgetSet(budget):
            goal.budget = budget
        case s.ModelUnavailable(wait, reason):
            if goal.status == "active":
                goal.verdict_is_due, goal.turn_is_due = goal.phase == "judging", goal.phase == "working"
                if goal.turn_is_due:  # it is spent when it goes on
                    goal.turns_left = min(goal.turns_left + 1, goal.max_turns)
                outage = goal.outage or OutageState(began=goal.seconds)
                goal.outage = OutageState(began=outage.began, tries=outage.tries + 1)
                park(goal, wait, reason)
        case s.ModelAnswered():
            goal.outage = None
        case s.ProtectionChanged(rules, tampered):
            has_decided = any(t.by_user for t in goal.tampered) and not any(t.by_user for t in tampered)
            goal.protect, goal.tampered, goal.changed_while_judging = rules, tampered, True
            if not tampered:
                goal.tampered_turns = 0
            if goal.paused_for_protection and (has_decided or not tampered):
                goal.status, goal.reason, goal.paused_for_protection = "active", "", False
        case s.Rewound(number):
            drop_work(goal)
            _reopen(goal)
            goal.left_by_gates, goal.verdict_is_due, goal.reverted_to = None, False, None
            if metric := goal.metric:
                kept = [one for one in metric.history if one.kept and (one.checkpoint or 0) <= number]
                goal.metric = metric.as_of(kept, goal.baseline)
            if goal.status == "done":
                pause(goal, f"It was done, and then rewound to checkpoint {number}. /goal resume carries on.")
            elif goal.paused_for_protection:
                pause(goal, "You rewound the workspace. /goal resume carries on.")
        case s.Renamed(branch):
            goal.branch = branch
        case s.DoubtsAccepted(ids):
            doubts.accept(goal, ids)
        case s.HiddenGateRemoved(command):
            was_red = any(gate.status == "failed" for gate in goal.hidden_gates if gate.command == command)
            goal.hidden_gates = tuple(gate for gate in goal.hidden_gates if gate.command != command)
            goal.changed_while_judging = True
            goal.verdict_is_due |= was_red and goal.phase == "idle"


def pause(goal: GoalState, reason: str) -> None:
    goal.status, goal.reason, goal.paused_unattended = "paused", reason, False
    goal.paused_for_protection = False


def add_reply(goal: GoalState, text: str, others_question: str = "") -> None:
    if text:
        said = Remark(text=text, question=others_question).with_question()
        goal.reply_due = f"{goal.reply_due}\n\n{said}".strip()
        goal.remarks += (Remark(text=text, question=others_question or goal.asked),)


def block_for(goal: GoalState, question: str) -> None:
    goal.status, goal.wait, goal.own_run = "blocked", None, None
    goal.question, goal.asked, goal.reason = question, question, f"The worker asks: {question}"


def park(goal: GoalState, wait: Wait, reason: str) -> None:
    goal.status, goal.wait, goal.reason, goal.paused_unattended = "waiting", wait, reason, False
    goal.paused_for_protection = False


def replace_gate(goal: GoalState, command: str, change: Callable[[GateState], GateState]) -> GateState | None:
    """Return the changed gate, or None if the user has removed it."""
    goal.gates = tuple(change(gate) if gate.command == command else gate for gate in goal.gates)
    return next((gate for gate in goal.gates if gate.command == command), None)


def record_runs(goal: GoalState, command: str, runs: tuple[GateRun, ...]) -> GateState | None:
    return replace_gate(goal, command, lambda gate: gate_history.after_runs(gate, runs, goal.wording))


def drop_work(goal: GoalState) -> None:
    if goal.phase in ("after_verdict", "keeping"):  # it was never checked against the tree
        goal.verdict = None
    if goal.phase in (
        "before_gates",
        "gates",
        "after_gates",
        "proving",
        "measuring",
        "keeping",
        "judging",
        "after_verdict",
    ):
        goal.was_cut_after_turn = not goal.baseline_is_due
    goal.phase = "idle"


def _set_criteria(goal: GoalState, criteria: tuple[Criterion, ...]) -> None:
    goal.criteria = criteria
    goal.subgoals = tuple(criterion.text for criterion in criteria if criterion.kind == "subgoal")
    _note_new_work(goal)
    goal.criteria_changed = True


def _require_new_run(goal: GoalState, command: str) -> None:
    replace_gate(goal, command, gate_history.not_run_on_tree)
    goal.settled = tuple(other for other in goal.settled if other != command)


def _end_named_excuses(goal: GoalState) -> None:
    for gate in goal.gates:
        if has_lost_an_excuse(gate, goal.wording):
            _require_new_run(goal, gate.command)
            goal.changed_while_judging, goal.own_run = True, None


def _note_new_work(goal: GoalState) -> None:
    goal.stall_state = goal.stall_state.model_copy(update={"idle_turns": 0, "stall": ""})
    _end_named_excuses(goal)


def _reopen(goal: GoalState) -> None:
    """The files are no longer those that the gates and the judge saw."""
    goal.verdict, goal.stall_state = None, StallState()
    doubts.forget(goal)
    goal.gates = tuple(gate_history.not_run_on_tree(gate.without_result()) for gate in goal.gates)
    goal.hidden_gates = tuple(gate.without_result() for gate in goal.hidden_gates)
    goal.changed_while_judging, goal.replayable = True, False
    goal.stale = goal.gates_are_outdated = False
