"""`goalgate check`: the gates once, with no session and no model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from goalgate.engine.gates.board import Board
from goalgate.engine.gates.runner import run_gate
from goalgate.engine.goal.state import with_gates
from goalgate.engine.store import Store
from goalgate.engine.workspace.project_file import FILE_NAME, read_trusted
from goalgate.engine.workspace.shell import Shell
from goalgate.protocol.errors import Refused
from goalgate.protocol.methods import WorkspaceCheck
from goalgate.protocol.types import Gate, GateSpec


async def plan_check(workspace: Path, request: WorkspaceCheck, store: Store) -> list[GateSpec]:
    project = await read_trusted(workspace, store, trust_once=request.trust)
    if not project.gates and not request.gates:
        raise Refused(f"There is no gate to run. Pass --gate COMMAND, or add [[gates]] to {FILE_NAME}.")
    return [gate.spec() for gate in with_gates((), [*project.gates, *request.gates])]


async def run_check(specs: Sequence[GateSpec], shell: Shell, board: Board) -> dict[str, Any]:
    gates = []
    for spec in specs:
        result = await run_gate(spec, shell)
        board.post(shell.cwd, spec.command, result.findings)
        gates.append(Gate(**dict(spec), **dict(result)).to_json())
    return {"gates": gates}
