"""`workspace/executeCommand`: find the session that a command means, run it, and show its answer."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types

from goalgate.engine.api import Client, Engine, Finish, Result, followed_by
from goalgate.engine.config.project_file import Untrusted, read_project_file
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.describe import gate_line
from goalgate.protocol.errors import INVALID_PARAMS, Refused
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import Gate, State
from goalgate.server.lsp.peer import Peer
from goalgate.server.lsp.prompts import Prompts

SEND, CHECK, CLEAR, SHOW_OUTPUT = (
    "goalgate.send",
    "goalgate.check",
    "goalgate.check.clear",
    "goalgate.showOutput",
)
_IN_SESSION = {command.lsp_command(): command for command in c.COMMANDS}
_IN_WORKSPACE = {
    CHECK: m.WorkspaceCheck.name,
    CLEAR: m.WorkspaceClear.name,
    "goalgate.trust": m.WorkspaceTrust.name,
}
COMMAND_NAMES = [*_IN_SESSION, *_IN_WORKSPACE, SEND, SHOW_OUTPUT]
_LOOK_FOR_A_GOAL = (
    c.GoalResume,
    c.GoalStatus,
    c.GoalShow,
    c.GoalDiff,
    c.GoalRewind,
    c.GoalReport,
)  # as after a restart of the editor


class Commands:
    def __init__(self, peer: Peer, engine: Engine, client: Client, prompts: Prompts) -> None:
        self._peer = peer
        self._engine = engine
        self._client = client
        self._prompts = prompts
        self._sessions: dict[Path, str] = {}  # the one that the editor opened last in each workspace
        self._declined = ""  # the goalgate.toml that a save need not ask about again
        self._saved: dict[Path, bool] = {}  # folders being checked, and whether they were saved again since

    async def start(self, method: str, params: dict[str, Any]) -> Result | Finish:
        outcome = await self._engine.start(self._client, method, params)
        if not callable(outcome):
            return self._follow(outcome, method, params)
        return followed_by(outcome, lambda result: self._follow(result, method, params))

    def _follow(self, result: Result, method: str, params: dict[str, Any]) -> Result:
        """Note which session the editor is in, once a request has opened, closed or left one."""
        if "state" in result and result["state"]["sessionId"] != params.get("sessionId"):
            self._sessions[Path(result["state"]["cwd"])] = result["state"]["sessionId"]
        elif method in (m.SessionNew.name, m.SessionOpen.name):
            self._sessions[Path(result["cwd"])] = result["sessionId"]
            if result["approval"]:
                self._prompts.ask_approval(result["sessionId"], result["approval"])
        elif method == m.SessionClose.name:
            self._sessions = {
                cwd: kept for cwd, kept in self._sessions.items() if kept != result["sessionId"]
            }
        return result

    async def execute(self, request: dict[str, Any]) -> Result | Finish:
        name = request.get("command")
        if name not in COMMAND_NAMES:
            raise Refused(f"There is no command {name!r}. goalgate.help lists them.", INVALID_PARAMS)
        params = _params(name, request.get("arguments"))
        if name == SHOW_OUTPUT:
            return partial(self._show_output, self._workspace(params), params.get("command"))
        if name in _IN_WORKSPACE:
            outcome = await self.start(_IN_WORKSPACE[name], params)
        else:
            meant = type(parse_slash(str(params.get("text", "")))) if name == SEND else _IN_SESSION[name]
            session_id = params.get("sessionId") or await self._session(self._workspace(params), meant)
            params = {key: value for key, value in params.items() if key != "cwd"} | {"sessionId": session_id}
            outcome = await self.start(
                m.SessionSend.name if name == SEND else _IN_SESSION[name].method(), params
            )
        return self._shown(outcome) if isinstance(outcome, dict) else followed_by(outcome, self._shown)

    def after_save(self, path: Path) -> None:
        if self._peer.options.run_on_save and (folder := self._peer.folder_of(path)):
            if folder not in self._saved:
                self._peer.soon(partial(self._check_saved, folder))
            self._saved[folder] = True

    async def _check_saved(self, folder: Path) -> None:
        try:
            while self._saved[folder]:
                self._saved[folder] = False
                running = self._engine.progress.running
                if any(work.workspace == folder and work.kind == "work" for work in running):
                    return  # a goal's turn ends with its gates anyway
                gates: tuple[Gate, ...] = ()
                if session_id := self._sessions.get(folder):
                    state = State.model_validate(
                        await self._call(m.SessionState.name, {"sessionId": session_id})
                    )
                    gates = state.goal.gates if state.goal and state.goal.status != "done" else state.gates
                specs = [gate.spec().model_dump(exclude_defaults=True) for gate in gates]
                if specs or (folder / "goalgate.toml").exists():
                    await self._check_unless_declined(folder, specs)
        finally:
            del self._saved[folder]

    async def _check_unless_declined(self, folder: Path, specs: list[dict[str, Any]]) -> None:
        if read_project_file(folder).digest() != self._declined or self._engine.is_trusted(folder):
            try:
                await self._call(m.WorkspaceCheck.name, {"cwd": str(folder), "gates": specs})
            except Untrusted as untrusted:
                self._declined = untrusted.digest

    async def _call(self, method: str, params: dict[str, Any]) -> Result:
        outcome = await self.start(method, params)
        return outcome if isinstance(outcome, dict) else await outcome()

    def _workspace(self, params: dict[str, Any]) -> Path:
        return Path(os.path.realpath(self._client.cwd / str(params.get("cwd") or ".")))

    async def _session(self, workspace: Path, command: type[object]) -> str:
        if workspace not in self._sessions and command in _LOOK_FOR_A_GOAL:
            listed = await self._call(m.SessionList.name, {"cwd": str(workspace)})
            for newer, state in enumerate(listed["sessions"]):
                if state["goal"] and (
                    state["goal"]["status"] != "done" or (state["goal"]["stale"] and not newer)
                ):
                    opening = {"sessionId": state["sessionId"], "adoptEnvironment": True}
                    await self._call(m.SessionOpen.name, opening)
                    break
        if workspace not in self._sessions:
            await self._call(m.SessionNew.name, {"cwd": str(workspace)})
        return self._sessions[workspace]

    def _shown(self, result: Result) -> Result:
        """Most editors drop a command's result."""
        gates = [gate_line(Gate.model_validate(gate)) for gate in result.get("gates", ())]
        if (text := result.get("text") or "\n".join(gates)) and not self._peer.options.own_interface:
            self._peer.tell(text)
        return result

    async def _show_output(self, workspace: Path, command: object) -> Result:
        reds = [
            red
            for red in self._engine.gate_results.red.values()
            if red.workspace == workspace and not red.session_id
        ]
        path = next(
            (red.result.output_file for red in reversed(reds) if command in (None, red.spec.command)), None
        )
        if not path:
            raise Refused("Only a failing gate's output is kept, and there is none. Run the gates first.")
        if self._peer.can("window.show_document.support"):
            params = types.ShowDocumentParams(Path(path).as_uri(), take_focus=True)
            await self._peer.request(types.WINDOW_SHOW_DOCUMENT, params)
        else:
            self._peer.tell(f"The gate's output is in {path}")
        return {"path": path}


def _params(name: str, arguments: object) -> dict[str, Any]:
    """One object of parameters, or the text that would follow the slash command."""
    field = "text" if name == SEND else _IN_SESSION[name].argument if name in _IN_SESSION else None
    match arguments or [{}]:
        case [dict(params)]:
            return params
        case [str() | int() as text] if field:
            return {field: text}
        case _:
            raise Refused(f"{name} takes one argument: an object of its parameters.", INVALID_PARAMS)
