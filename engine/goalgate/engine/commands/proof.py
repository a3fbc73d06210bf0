"""`/goal doubt` and `/goal exam`."""

from pathlib import Path

import anyio

from goalgate.engine.checkouts.hidden_files import files_in, place_hidden_files
from goalgate.engine.commands.goals import resume
from goalgate.engine.commands.picking import NO_GOAL, require_unfinished
from goalgate.engine.commands.table import Answer, handles, serve_in_session
from goalgate.engine.goal import signals
from goalgate.engine.goal.state import GateState
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.util.text import cut_middle, fenced
from goalgate.protocol import commands as c
from goalgate.protocol.describe import doubts_in_full, gate_line, some_names
from goalgate.protocol.errors import Refused

_LONGEST_FILE = 20_000


@handles(c.DoubtList)
async def list_doubts(session: Session, client: Client, command: c.DoubtList) -> Answer:
    if not (goal := session.goal.state):
        return NO_GOAL
    return doubts_in_full([*goal.doubts, *goal.notes]) or "There is no doubt and no note."


@handles(c.DoubtAccept)
async def accept(session: Session, client: Client, command: c.DoubtAccept) -> Answer:
    said = _accept(session, command.doubt)
    return await _go_on(session, client, said) if not require_unfinished(session).open_doubts else said


@handles(c.ExamShow)
async def show_exam(session: Session, client: Client, command: c.ExamShow) -> Answer:
    return exam_in_full(session)


@handles(c.ExamDrop)
async def drop_exam(session: Session, client: Client, command: c.ExamDrop) -> Answer:
    return await _go_on(session, client, await end_exam(session, adopts=False))


@handles(c.ExamAdopt)
async def adopt_exam(session: Session, client: Client, command: c.ExamAdopt) -> Answer:
    return await _go_on(session, client, await end_exam(session, adopts=True))


async def accept_for_user(session: Session, doubt: str | None) -> tuple[str, bool]:
    """Also say whether that leaves nothing for the user to decide."""
    goal = require_unfinished(session)
    if goal.tampered and not doubt:
        own = Client(session.record.workspace, {}, False, False, lambda *_: None)
        return str(await serve_in_session(session, own, c.ProtectAccept())), not require_unfinished(
            session
        ).tampered
    return _accept(session, doubt), not require_unfinished(session).open_doubts


def exam_in_full(session: Session) -> str:
    exam = _exam(session)
    store = Path(exam.hidden_store or "")
    files = [
        f"{path}:\n{fenced(cut_middle((store / path).read_text(errors='replace'), _LONGEST_FILE))}"
        for path in files_in(store)
    ]
    output = [f"Its last output:\n{fenced(exam.output)}"] if exam.output else []
    return "\n\n".join([gate_line(exam), *files, *output])


async def end_exam(session: Session, adopts: bool) -> str:
    exam, attempt = _exam(session), session.goal.current.attempt
    require_unfinished(session)
    assert attempt is not None
    if not adopts:
        session.goal.apply(signals.HiddenGateRemoved(exam.command))
        return "The exam is dropped."
    if session.inbox.running:
        raise Refused("The goal is at work. Send /goal pause, and adopt the exam once its turn has ended.")
    store, paths = Path(exam.hidden_store or ""), list(map(str, files_in(Path(exam.hidden_store or ""))))
    saved = await session.checkpoints.take("Before the exam was adopted")
    place_hidden_files(store, session.record.workspace)
    blobs = session.checkout.snapshots.blobs
    attempt.users_files |= {path: blobs.put((store / path).read_bytes()) for path in paths}
    with anyio.CancelScope(shield=True):  # its files are in the workspace now, so it must become a gate
        if any(tamper.by_user for tamper in await session.guard.inspect()):
            await session.guard.accept()
    session.goal.apply(signals.HiddenGateRemoved(exam.command))
    session.goal.apply(signals.GatesAdded((exam.spec(),)))
    return (
        f"The exam is a gate now. Its files: {some_names(paths, 20) or 'none'}. Checkpoint {saved.number} "
        "holds what was there."
    )


def _exam(session: Session) -> GateState:
    goal = session.goal.state
    if not (exam := next((gate for gate in goal.hidden_gates if gate.exam), None) if goal else None):
        raise Refused("This goal has no exam. A goal gets one with --examine.")
    return exam


def _accept(session: Session, typed: str | None) -> str:
    goal = require_unfinished(session)
    known = [doubt.id for doubt in goal.doubts]
    words = (word.strip("[]").upper() for word in (typed or "").replace(",", " ").split())
    ids = [f"W{word}" if word.isdigit() else word for word in words] or [one.id for one in goal.open_doubts]
    if unknown := [id_ for id_ in ids if id_ not in known]:
        raise Refused(f"There is no doubt {unknown[0]}. The goal has: {', '.join(known) or 'none'}.")
    if not ids:
        raise Refused("The goal has no open doubt, and no protected file differs.")
    session.goal.apply(signals.DoubtsAccepted(tuple(ids)))
    return f"Accepted {', '.join(ids)}."


async def _go_on(session: Session, client: Client, said: str) -> Answer:
    """A goal that stopped for the user's word goes on. One that they paused, or that asks, does not."""
    goal = require_unfinished(session)
    if goal.status != "blocked" or goal.question:
        return said
    session.journal.notice(said)
    return await resume(session, client, c.GoalResume())
