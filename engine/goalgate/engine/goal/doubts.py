"""What the proof's doubts and hidden gates mean for a goal, and who may excuse a doubt."""

from collections.abc import Sequence

from goalgate.engine.goal.signals import Examined, Proved
from goalgate.engine.goal.state import GateState, GoalState
from goalgate.protocol.describe import doubt_line
from goalgate.protocol.types import Doubt, Verdict
from goalgate.protocol.units import counted


def record_proof(goal: GoalState, proved: Proved) -> None:
    goal.doubts, goal.notes = (), goal.exam_notes
    add(goal, proved.doubts, proved.notes)
    results = {gate.command: gate for gate in proved.hidden_gates}
    goal.hidden_gates = tuple(_counted(results.get(gate.command, gate)) for gate in goal.hidden_gates)


def add(goal: GoalState, found: Sequence[Doubt], notes: Sequence[Doubt]) -> list[str]:
    """Return a line for each open one. A doubt that comes up again keeps its id, and the user's excuse."""
    new = [doubt.id for doubt in found if doubt.id not in goal.doubt_ids]
    goal.doubt_ids = goal.doubt_ids | {
        own: f"W{number}" for number, own in enumerate(new, len(goal.doubt_ids) + 1)
    }
    added = [doubt.model_copy(update={"id": goal.doubt_ids[doubt.id]}) for doubt in found]
    numbered = (
        note.model_copy(update={"id": f"N{number}"}) for number, note in enumerate((*goal.notes, *notes), 1)
    )
    restore(goal, (*goal.doubts, *added), tuple(numbered))
    forget_judges_excuses(goal)
    return [f"Doubt {doubt_line(doubt)}" for doubt in added if doubt.id not in goal.accepted_doubts]


def restore(goal: GoalState, doubts: tuple[Doubt, ...], notes: tuple[Doubt, ...]) -> None:
    goal.doubts, goal.notes = doubts, notes or goal.exam_notes
    loosened = [note for note in notes if note.kind == "loosened-assertion"]
    goal.warnings = tuple(doubt.text for doubt in (*doubts, *loosened))


def record_exam(goal: GoalState, examined: Examined) -> str:
    """Return what to tell the user."""
    goal.exam_is_due = False
    if examined.exam:
        goal.hidden_gates += (examined.exam,)
        return "The exam fails before any work, so it counts. It runs as a hidden gate."
    text = f"There is no exam: {examined.problem}"
    goal.notes = goal.exam_notes = (Doubt(id="N1", kind="exam", text=text),)
    return text


def accept(goal: GoalState, ids: tuple[str, ...]) -> None:
    goal.accepted_doubts |= set(ids)
    _mark_excused(goal, {doubt.id: doubt.excuse for doubt in goal.doubts if doubt.excuse})
    goal.criteria_changed = True  # so that a verdict under way is asked for again
    if goal.is_held_by_doubts and not goal.open_doubts and goal.phase == "idle":
        goal.verdict, goal.verdict_is_due, goal.is_held_by_doubts = None, True, False


def after_excuses(goal: GoalState, verdict: Verdict) -> Verdict:
    """A `done` stands only if no doubt is left open."""
    _mark_excused(goal, verdict.excused)
    left = goal.open_doubts
    goal.is_held_by_doubts = verdict.verdict == "done" and bool(left)
    if not goal.is_held_by_doubts:
        return verdict
    if question := question_for_user(goal):
        return verdict.model_copy(update={"verdict": "blocked", "reason": question})
    doubts = f"the doubt{'s' * (len(left) > 1)} {', '.join(doubt.id for doubt in left)}"
    reason = f"The judge agrees, but {doubts} must first be mended or excused."
    return verdict.model_copy(update={"verdict": "continue", "reason": reason})


def question_for_user(goal: GoalState) -> str:
    """It is empty unless every open doubt is theirs to decide."""
    left = goal.open_doubts
    if not (left and all(doubt.excuse or doubt.may_be_users for doubt in left)):
        return ""
    ids = ", ".join(doubt.id for doubt in left)
    why = (
        f"The judge would excuse {ids}, but in a strict goal only you may."
        if all(doubt.excuse for doubt in left)
        else f"The checks changed while the goal was stopped, which raises {ids}. Was that you?"
    )
    return (
        f"{why} `goalgate goals accept {goal.name or goal.id}` goes on, or reply with what the worker must "
        "change."
    )


def forget(goal: GoalState) -> None:
    """They were about other files."""
    goal.doubts, goal.notes, goal.warnings, goal.is_held_by_doubts = (), goal.exam_notes, (), False


def forget_judges_excuses(goal: GoalState) -> None:
    """They are part of one verdict, on one tree."""
    _mark_excused(goal, {})


def exam_question(goal: GoalState, exam: GateState) -> str:
    command = f"goalgate goals exam {goal.name or goal.id}"
    return (
        f"The gates pass, but the exam has failed {counted(exam.attempts, 'time')} in a row, and an exam "
        "can be "
        f"wrong. `{command}` shows it. Add --drop to go on without it, or --adopt to let the worker see it."
    )


def _counted(gate: GateState) -> GateState:
    return gate.model_copy(update={"attempts": gate.attempts + 1 if gate.status == "failed" else 0})


def _mark_excused(goal: GoalState, by_judge: dict[str, str]) -> None:
    def marked(doubt: Doubt) -> Doubt:
        excuse = by_judge.get(doubt.id) or None
        who = "user" if doubt.id in goal.accepted_doubts else "judge" if excuse and not goal.strict else None
        return doubt.model_copy(update={"excused_by": who, "excuse": excuse})

    goal.doubts = tuple(map(marked, goal.doubts))
