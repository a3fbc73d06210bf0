"""`goalgate check`: the gates once, with no model."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence

import click

from goalgate.engine.config.home import Home
from goalgate.protocol.describe import gate_line, gate_outcome, gate_report
from goalgate.protocol.methods import WorkspaceCheck, WorkspaceClear
from goalgate.protocol.types import Gate
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress


def check_gates(
    home: Home,
    specs: Sequence[Mapping[str, str]],
    environment: Mapping[str, str],
    trust: bool = False,
    style: str = "text",
) -> int:
    with link_with_progress(home, environment=environment) as link:
        result = link.call(WorkspaceCheck.name, gates=specs, trust=trust)
    gates = [Gate.model_validate(gate) for gate in result["gates"]]
    if style == "github":
        # GitHub counts paths from the repository's root, and the step may run in a folder below it.
        folder = os.path.relpath(os.getcwd(), os.path.realpath(environment.get("GITHUB_WORKSPACE", ".")))
        click.echo(printable("\n".join(line for gate in gates for line in _annotations(gate, folder))))
    else:
        click.echo(json.dumps(result) if style == "json" else printable(gate_report(gates)))
    return int(any(gate.status != "passed" for gate in gates))


def clear_results(home: Home) -> int:
    with link_with_progress(home) as link:
        link.call(WorkspaceClear.name)
    click.echo("Cleared this folder's gate results.")
    return 0


def _annotations(gate: Gate, folder: str) -> Iterator[str]:
    yield f"Gate {_escaped(gate_line(gate))}"
    if gate.status == "failed" and not gate.findings:
        yield _workflow_command("error", f"{gate_outcome(gate)}\n{gate.output}".strip(), title=gate.command)
    for finding in gate.findings:
        yield _workflow_command(
            "notice" if finding.severity == "info" else finding.severity,
            finding.message,
            file=os.path.normpath(os.path.join(folder, finding.path)),
            line=finding.line,
            col=finding.column,
            title=finding.test or gate.command,
        )


def _workflow_command(level: str, message: str, **properties: object) -> str:
    pairs = (f"{name}={_escaped(str(value), also=':,')}" for name, value in properties.items() if value)
    return f"::{level} {','.join(pairs)}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"%\r\n{also}"})
