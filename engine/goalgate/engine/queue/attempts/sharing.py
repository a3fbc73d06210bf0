"""The first attempt runs the baseline and sets the exam, and the others start from what it has found."""

from pathlib import Path

from goalgate.engine.goal.state import GateState, GoalState
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry, Prepared
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.workspace.blob_store import BlobStore


def share_if_prepared(entries: Entries, entry: Entry, session: Session) -> None:
    """Call it around each step. The first attempt stops once, just before its first turn."""
    group, goal = entries.group(entry), session.goal.state
    if not (group and goal) or group.is_prepared or goal.stops_when_prepared:
        return
    blobs = session.checkout.snapshots.blobs
    prepared = Prepared(
        gates=tuple(_without_its_folder(gate, entry.folder) for gate in goal.gates),
        hidden_gates=goal.hidden_gates,
        exam_notes=goal.exam_notes,
        metric=goal.metric,
        records=tuple(blobs.get(gate.record).decode() for gate in goal.gates if gate.record),
    )
    # It has taken a turn only if the user resumed it by itself, and the others then need their own baseline.
    for other in (other for other in entries.members(group) if not (other.session_id or goal.turns)):
        other.prepared = prepared
        entries.save(other)
    group.is_prepared = True
    entries.shared.groups.save(group)


def join_group(goal: GoalState, group: AttemptGroup, prepared: Prepared | None, blobs: BlobStore) -> None:
    goal.group_id, goal.budget, goal.stops_when_prepared = group.id, group.budget, not group.is_prepared
    if prepared:
        for record in prepared.records:
            blobs.put(record.encode())
        goal.gates, goal.hidden_gates, goal.metric = prepared.gates, prepared.hidden_gates, prepared.metric
        goal.notes = goal.exam_notes = prepared.exam_notes
        goal.baseline_is_due = goal.exam_is_due = False


def _without_its_folder(gate: GateState, folder: Path) -> GateState:
    """Its paths and its log would lead another attempt to this one's work."""

    def own(text: str) -> str:
        return text.replace(f"{folder}/", "").replace(str(folder), ".")

    details = {test: own(text) for test, text in gate.details.items()}
    return gate.model_copy(update={"output": own(gate.output), "details": details, "output_file": None})
