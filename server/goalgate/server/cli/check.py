"""`goalgate check`: the gates once, with no model."""

import json
from collections.abc import Mapping, Sequence

import click

from goalgate.engine.home import Home
from goalgate.protocol.describe import gate_report
from goalgate.protocol.methods import WorkspaceCheck
from goalgate.protocol.types import Gate
from goalgate.server.cli.terminal import printable
from goalgate.server.client.connect import connect
from goalgate.server.client.link import Link


def check_gates(
    home: Home,
    commands: Sequence[str],
    environment: Mapping[str, str],
    trust: bool = False,
    as_json: bool = False,
) -> int:
    with Link(connect(home, "rpc", environment=environment)) as link:
        result = link.call(
            WorkspaceCheck.name, gates=[{"command": command} for command in commands], trust=trust
        )
    gates = [Gate.model_validate(gate) for gate in result["gates"]]
    click.echo(json.dumps(result) if as_json else printable(gate_report(gates)))
    return int(any(gate.status != "passed" for gate in gates))
