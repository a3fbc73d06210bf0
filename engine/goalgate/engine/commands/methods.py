"""The methods that are no commands: those that open or read a session, and those of a workspace."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.commands.check import plan_check, run_check
from goalgate.engine.commands.protect import present_changes
from goalgate.engine.commands.table import Finish, Result
from goalgate.engine.commands.verify import run_verify
from goalgate.engine.config import project_file
from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import load_settings
from goalgate.engine.gates.listed_tests import with_tests
from goalgate.engine.gates.records import RunRecord, load_record
from goalgate.engine.gates.suggestions import suggest_gates
from goalgate.engine.goal.state import GateState, with_gates
from goalgate.engine.memory.library import SCOPES, Library
from goalgate.engine.models.endpoints import find_endpoint
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import Client
from goalgate.engine.util.text import well_formed
from goalgate.protocol import methods as m
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import GateTests, Setup


async def serve_method(
    request: m.Method, client: Client, sessions: SessionRegistry, shared: SharedParts
) -> Result | Finish:
    match request:
        case m.SessionNew():
            session = await sessions.create(
                named_workspace(client, request), client, request.mode, request.mcp_servers
            )
            session.join(client)
            return session.state().to_json()
        case m.SessionOpen():
            session = await sessions.use(request.session_id, client)
            session.adoption.offer(client, request.adopt_environment, request.mcp_servers)
            await session.inspector.check_if_stale()
            session.join(client)
            return session.state().to_json()
        case m.SessionList():
            folder = _folder(client, request) if request.cwd else None
            states = (
                sessions.running(folder) if request.running else await sessions.states(folder, request.query)
            )
            return {"sessions": [state.to_json() for state in states]}
        case m.WorkspaceGoals():
            return {"goals": [goal.to_json() for goal in await sessions.goals(_folder(client, request))]}
        case m.InSession():
            return await _serve_in_session(request, client, await sessions.find(request.session_id))
        case m.InWorkspace():
            checkout = shared.checkouts.at(named_workspace(client, request))
            return await _serve_in_checkout(request, client, checkout, shared)
        case _:
            raise NotImplementedError(request.name)


async def _serve_in_session(request: m.Method, client: Client, session: Session) -> Result:
    checkpoints, snapshots = session.checkpoints, session.checkout.snapshots
    match request:
        case m.SessionClose():
            session.leave(client)
            return session.state().to_json()
        case m.SessionState():
            await session.inspector.check_if_stale()
            return session.state().to_json()
        case m.SessionHistory():
            await session.shared.store.writer.is_delayed(session.journal.last_mark)
            return {
                "events": await session.shared.store.events(session.id, request.after or 0, request.limit)
            }
        case m.SessionChanges():
            after, before = checkpoints.find(request.number), checkpoints.find(max(0, request.number - 1))
            return {
                "files": [file.to_json() for file in await snapshots.files_changed(before.tree, after.tree)]
            }
        case m.SessionFile():
            if request.tree:
                await checkpoints.require_kept(request.tree)
            return {
                "text": await snapshots.text(
                    request.tree or checkpoints.find(request.number).tree, request.path
                )
            }
        case m.SessionProtected():
            return {"text": session.guard.expected_text(request.path)}
        case m.SessionTampered():
            tampered, digest = await present_changes(session)
            return {"tampered": [tamper.to_json() for tamper in tampered], "digest": digest}
        case m.SessionTests():
            await session.inspector.check_if_stale()
            return {"gates": [_tests_of(gate, session).to_json() for gate in _gates_of(session)]}
        case _:
            raise NotImplementedError(request.name)


async def _serve_in_checkout(
    request: m.Method, client: Client, checkout: Checkout, shared: SharedParts
) -> Result | Finish:
    match request:
        case m.WorkspaceCheck():
            specs = plan_check(checkout, request)
            shell = await checkout.shell_without_goal(client.environment)
            return partial(run_check, specs, checkout, shell, shared)
        case m.WorkspaceVerify():
            return partial(run_verify, request, client, checkout, shared)
        case m.WorkspaceClear():
            checkout.gate_results.clear(checkout.folder)
            return {}
        case m.WorkspaceTrust():
            file = checkout.trust_project_file(request.digest)
            return {"gates": [gate.to_json() for gate in file.gates]} | (
                {"setup": file.setup} if file.setup else {}
            )
        case m.WorkspaceLearned():
            library = Library(shared.home, checkout.folder, client.environment)
            facts = [fact for scope in SCOPES for fact in library.memory(scope).facts()]
            return {"files": [file.to_json() for file in library.files()], "facts": facts}
        case m.WorkspaceInspect():
            return _inspect(shared.home, client, checkout.folder).to_json()
        case _:
            raise NotImplementedError(request.name)


def _gates_of(session: Session) -> list[GateState]:
    """Those that `/goal gate run` runs, and the goal's hidden ones."""
    goal, others = session.goal.state, {}
    if not session.goal.unfinished:
        with suppress(Refused):
            staged = [
                *project_file.read_project_file(session.record.workspace).gates,
                *session.record.draft.gates,
            ]
            others = {
                gate.command: session.gate_runs.without_goal.get(gate.command, gate)
                for gate in with_gates((), staged)
            }
    own = [*goal.gates, *goal.hidden_gates] if goal else []
    own = [gate.without_result() for gate in own] if goal and goal.gates_are_outdated else own
    return list((others | {gate.command: gate for gate in own}).values())


def _tests_of(gate: GateState, session: Session) -> GateTests:
    try:
        return with_tests(gate, load_record(gate.record, session.checkout.snapshots.blobs))
    except Refused:  # its record has been pruned
        return with_tests(gate, RunRecord())


def _inspect(home: Home, client: Client, workspace: Path) -> Setup:
    settings = load_settings(home.config_file, client.environment)
    setup = Setup(model=settings.model, suggested_gates=tuple(suggest_gates(workspace)))
    setup.mode, setup.max_turns, setup.budget = settings.mode, settings.max_turns, settings.budget()
    setup.file_gates = tuple(gate.command for gate in project_file.read_project_file(workspace).gates)
    try:
        find_endpoint("worker", settings, client.environment)
    except Refused as problem:
        setup.model_problem = str(problem)
    return setup


def _folder(client: Client, request: m.InWorkspace) -> Path:
    return Path(os.path.realpath(client.cwd / os.path.expanduser(request.cwd or ".")))


def named_workspace(client: Client, request: m.InWorkspace) -> Path:
    folder = _folder(client, request)
    if not os.path.isdir(folder):
        raise Refused(f"{folder} is not a folder. Name one that exists.")
    if str(folder) != well_formed(str(folder)):
        raise Refused(f"The path {well_formed(str(folder))} is not UTF-8. Rename the folder.")
    return folder
