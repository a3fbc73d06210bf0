"""Run a gate for real."""

import anyio

from goalgate.engine.gates.findings import read_findings
from goalgate.engine.text import last_bytes, well_formed
from goalgate.engine.workspace.shell import Shell
from goalgate.protocol.types import GateResult, GateSpec

OUTPUT_TAIL_BYTES = 3 * 1024
_NOT_RUNNABLE = (126, 127)


async def run_gate(gate: GateSpec, shell: Shell) -> GateResult:
    ran = await shell.run(gate.command, gate.timeout)
    passed = ran.exit_code == 0
    findings = () if passed else await anyio.to_thread.run_sync(read_findings, ran.output, shell.cwd)
    hint = f"The shell could not run a command. Its PATH is: {shell.environment.get('PATH', '(not set)')}"
    return GateResult(
        status="passed" if passed else "failed",
        exit_code=ran.exit_code,
        error=ran.error,
        hint=well_formed(hint) if ran.exit_code in _NOT_RUNNABLE else None,
        output=last_bytes(ran.output, OUTPUT_TAIL_BYTES),
        seconds=ran.seconds,
        findings=findings,
    )
