"""`/goal gate`. With an unfinished goal these act on its gates, and otherwise on the staged ones."""

from collections.abc import Sequence
from functools import partial

from goalgate.engine.commands.picking import pick
from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.commands.terms import require_baseline
from goalgate.engine.config.project_file import FILE_NAME, read_project_file
from goalgate.engine.goal import signals
from goalgate.engine.goal.state import GateState, with_gates
from goalgate.engine.sessions.inbox import TurnRequest
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.protocol import commands as c
from goalgate.protocol.describe import gate_line, numbered
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Gate

_NO_GATES = "There are no gates. /goal gate add COMMAND adds one."


@handles(c.GateAdd)
async def add(session: Session, client: Client, command: c.GateAdd) -> Answer:
    if goal := session.goal.unfinished:
        require_baseline(goal, [command])
        session.goal.apply(signals.GatesAdded((command,)))
    else:
        session.goal.current.draft.gates = with_gates(session.goal.current.draft.gates, [command])
        session.journal.save()
    return _listing(session)


@handles(c.GateList)
async def list_gates(session: Session, client: Client, command: c.GateList) -> Answer:
    from_file = [] if session.goal.unfinished else read_project_file(session.record.workspace).gates
    lines = "".join(f"\n- {gate.command}" for gate in from_file)
    done = "".join(f"\n- {gate_line(gate)}" for gate in _of_done_goal(session))
    parts = [
        done and f"Of the goal that is done:{done}",
        _listing(session),
        lines and f"From {FILE_NAME}:{lines}",
    ]
    return "\n".join(filter(None, parts)) or _NO_GATES


@handles(c.GateRemove)
async def remove(session: Session, client: Client, command: c.GateRemove) -> Answer:
    gate = pick((*_gates(session), *_hidden(session)), command.number, "gate", "/goal gate list")
    if command.command not in (None, gate.command):
        raise Refused("The gates have changed meanwhile, so none was removed. /goal gate list shows them.")
    if gate.hidden:
        session.goal.apply(signals.HiddenGateRemoved(gate.command))
    else:
        _remove(session, [gate])
    return f"Removed: {gate.command}"


@handles(c.GateClear)
async def clear(session: Session, client: Client, command: c.GateClear) -> Answer:
    _remove(session, _gates(session))
    return "Gates cleared."


@handles(c.GateRun)
async def run(session: Session, client: Client, command: c.GateRun) -> Answer:
    from_file = []
    if not session.goal.unfinished:
        known = {gate.command for gate in _of_done_goal(session)}
        # The done goal may have been trusted for one run, and its own gates need no trust again.
        if not known or any(
            gate.command not in known for gate in read_project_file(session.record.workspace).gates
        ):
            from_file = [
                gate for gate in session.checkout.trusted_project_file().gates if gate.command not in known
            ]
    if not (from_file or _gates(session) or _of_done_goal(session)):
        raise Refused(_NO_GATES)

    asked_for = session.goal.unfinished

    def gates() -> tuple[GateState, ...]:
        if asked_for or session.goal.unfinished:
            return session.goal.unfinished.gates if session.goal.unfinished else ()
        done = session.goal.state.gates if session.goal.state else ()
        staged = [*from_file, *(gate.spec() for gate in session.goal.current.draft.gates)]
        return with_gates(
            done, (spec for spec in staged if all(spec.command != gate.command for gate in done))
        )

    session.gate_runs.started.clear()
    if not session.inbox.running:
        return session.inbox.put(TurnRequest(partial(session.gate_runs.run_for_user, gates), client))
    # If the turn's own round runs them, this request finds nothing left to do.
    session.goal.apply(signals.GatesLeft(None))
    session.inbox.put(TurnRequest(partial(session.gate_runs.run_for_user, gates)))
    return "The gates will run when this turn ends."


def _gates(session: Session) -> tuple[GateState, ...]:
    goal = session.goal.unfinished
    return goal.gates if goal else session.goal.current.draft.gates


def _hidden(session: Session) -> tuple[GateState, ...]:
    return session.goal.unfinished.hidden_gates if session.goal.unfinished else ()


def _of_done_goal(session: Session) -> tuple[Gate, ...]:
    return session.goal.state.public().gates if session.goal.state and not session.goal.unfinished else ()


def _listing(session: Session) -> str:
    lines = numbered(map(gate_line, (*_gates(session), *_hidden(session))))
    return lines if session.goal.unfinished or not lines else f"Staged for the next goal:\n{lines}"


def _remove(session: Session, gates: Sequence[GateState]) -> None:
    commands = tuple(gate.command for gate in gates)
    session.goal.apply(signals.GatesRemoved(commands))
    session.goal.current.draft.gates = tuple(
        gate for gate in session.goal.current.draft.gates if gate.command not in commands
    )
    session.journal.save()
    session.shared.gate_results.clear(session.record.workspace, commands)
