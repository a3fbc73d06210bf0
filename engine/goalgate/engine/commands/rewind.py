"""`/goal rewind`."""

from dataclasses import dataclass
from functools import partial

import anyio

from goalgate.engine.checkouts.rewind_checks import moved_head, rewind_obstacle
from goalgate.engine.checkouts.scope import Scope
from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.goal.signals import ProtectionChanged, Rewound
from goalgate.engine.sessions.inbox import TurnRequest
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.clients import Client
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Goal, StoredCheckpoint
from goalgate.engine.state.session_record import LastRewind
from goalgate.engine.util.text import well_formed
from goalgate.engine.util.waiting import is_cancelled
from goalgate.protocol import commands as c
from goalgate.protocol.describe import checkpoint_line, headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted


@dataclass
class _Rewind:
    checkpoints: Checkpoints
    scope: Scope
    target: StoredCheckpoint
    is_forced: bool


@handles(c.GoalRewind)
async def rewind(session: Session, client: Client, command: c.GoalRewind) -> Answer:
    last = session.record.last_rewind
    if command.undo and not last:
        raise Refused("Nothing has been rewound in this session.")
    if command.undo and command.number is not None:
        raise Refused("--undo takes no number. Give one or the other.")
    checkpoints, scope = session.checkpoints, session.inspector.scope
    if last and (command.undo or not scope) and last.goal_id != session.record.goal_id:
        checkpoints, scope = await _of_earlier_goal(session, last.goal_id)
    target = checkpoints.find(last.undo if last and command.undo else command.number or 0)
    if scope is None or (command.number is None and not command.undo):
        return "\n".join(map(checkpoint_line, checkpoints.all))
    await checkpoints.require_kept(target.tree)
    planned = _Rewind(checkpoints, scope, target, command.force)
    _require_free(session)
    await _require_safe(session, planned)

    question = await _question(session, planned) if client.confirm else ""

    def begin() -> TurnRequest:
        _require_free(session)
        if session.inbox.running or (session.goal.is_going and session.clients.allows_autonomy):
            session.stop("You rewound the workspace. /goal resume carries on.")
        return session.inbox.put(TurnRequest(partial(_carry_out, session, planned)))

    if not (confirm := client.confirm):
        return begin()

    async def once_confirmed() -> str:
        is_wanted = await confirm(session.id, question, "Rewind")
        return await begin()() if is_wanted else "Nothing was rewound."

    return once_confirmed


async def _of_earlier_goal(session: Session, goal_id: str) -> tuple[Checkpoints, Scope]:
    store, checkout = session.shared.store, session.checkout
    await store.writer.commit()
    if not (goals := await store.goals(Goal, [goal_id])):
        raise Refused("The goal that was rewound is no longer stored.")
    earlier, clock = CurrentGoal(session.record, goals[0], session.journal), session.shared.runtime.clock
    checkpoints = Checkpoints(earlier, checkout.folder, checkout.snapshots, session.journal, clock)
    return checkpoints, Scope(checkout, goals[0].attempts[-1])


def _require_free(session: Session) -> None:
    if conflict := session.conflicting_goal():
        raise Refused(conflict)


async def _require_safe(session: Session, planned: _Rewind) -> None:
    attempt, store = planned.scope.attempt, session.shared.store
    if not planned.is_forced and (
        why := await rewind_obstacle(planned.target, attempt, session.checkout, store)
    ):
        raise Refused(
            f"{why} With --force before the rest, it rewinds all the same, after saving the present."
        )


async def _question(session: Session, planned: _Rewind) -> str:
    snapshots, target = session.checkout.snapshots, planned.target
    changes = await snapshots.files_changed(target.tree, (await snapshots.take()).tree)
    changes += await planned.checkpoints.ignored_changes(target.number)
    count = sum(not planned.scope.is_held(file.path) for file in changes)
    return (
        f"Rewind to checkpoint {target.number} ({target.label.lower()})? That changes "
        f"{counted(count, 'file')}, "
        "with any edits of your own. The present is saved first. "
        f"{await moved_head(target, session.checkout)}"
    ).strip()


async def _carry_out(session: Session, planned: _Rewind) -> str:
    with session.showing_progress("Rewinding"), anyio.CancelScope() as cancellable:
        said = await _rewind_files(session, planned, cancellable)
    if is_cancelled():  # whoever cancelled it may no longer await the answer
        session.journal.notice(f"It was too late to cancel. {said.splitlines()[0]}")
    return said


async def _rewind_files(session: Session, planned: _Rewind, cancellable: anyio.CancelScope) -> str:
    """From its first change on it is shielded, so the goal, the files and the worker never disagree."""
    number, scope = planned.target.number, planned.scope
    await _require_safe(session, planned)  # the dialog may have been open for long
    jobs = [job for job in session.jobs.running if not job.service]  # they would write into the rewound tree
    for job in jobs:
        session.jobs.kill(job)
        await session.jobs.wait(job)

    def before_any_change(undo: StoredCheckpoint) -> None:
        """A kill in the middle must find the goal no longer done, and the way back stored."""
        cancellable.shield = True
        session.record.last_rewind = LastRewind(goal_id=scope.attempt.state.id, undo=undo.number)
        session.goal.apply(Rewound(number))
        session.journal.save()

    # What comes back may be the worker's doing, so it must not be taken for a change of the user's.
    async with session.guard.activity.during():
        saved, done = await planned.checkpoints.rewind(
            number, f"Before the rewind to {number}", lambda path: not scope.is_held(path), before_any_change
        )
    for path in (*done.restored, *done.removed):  # the worker is told, and a checkpoint holds each of them
        session.tools.seen.forget(session.record.workspace / path)
    groups = {
        "Restored": done.restored,
        "Removed": done.removed,
        "Left alone, as ignored or not writable": done.left,
        "Jobs killed": [job.id for job in jobs],
    }
    listed = "".join(
        f"\n{title}: {headline(well_formed(', '.join(paths)), 4000)}"
        for title, paths in groups.items()
        if paths
    )
    session.worker.tell(
        f"The user has rewound the workspace to checkpoint {number} ({planned.target.label.lower()}). "
        f"Later changes are gone.{listed}"
    )
    if goal := session.goal.unfinished:
        session.goal.apply(ProtectionChanged(goal.protect, await session.guard.inspect()))
    is_current = scope.attempt.state.id == session.record.goal_id or not session.goal.state
    undo = f"/goal rewind {saved.number if is_current else '--undo'} undoes that."
    moved = await moved_head(planned.target, session.checkout)
    return f"Rewound to checkpoint {number}. {undo}{listed or ' No file differed.'}\n{moved}".strip()
