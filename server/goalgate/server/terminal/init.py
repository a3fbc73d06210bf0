"""`goalgate init`: propose a project's gates and set-up, try them, and write goalgate.toml."""

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click
import tomli_w

from goalgate.engine.config.home import Home
from goalgate.engine.config.project_file import FILE_NAME
from goalgate.engine.gates.suggestions import suggest_gates, suggest_setup
from goalgate.engine.goal.reasons import lacks_checks
from goalgate.engine.goal.state import GateState
from goalgate.protocol import methods as m
from goalgate.protocol.describe import gate_line, headline, some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted
from goalgate.server.client.link import Link
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress

_FIRST_TIMEOUT = 1800  # nothing is known yet of how long they take
_SHOWN_LINES = 5
_ROOM = 3  # a gate's timeout is this many times its first run


def initialise(home: Home, folder: Path, gates: Sequence[str], setup: str | None, is_agreed: bool) -> int:
    if (file := folder / FILE_NAME).exists():
        raise Refused(f"{file} is there already. Edit it, and try it with `goalgate check`.")
    commands = list(dict.fromkeys(gates or suggest_gates(folder, os.environ)))
    setup = suggest_setup(folder) if setup is None else setup.strip()
    if not commands:
        raise Refused('No checks were found here. Name yours: goalgate init --gate "COMMAND"')
    _say("\n  ".join(["Gates:", *commands]) + f"\nSet-up for each worktree:\n  {setup}" * bool(setup))
    if not (is_agreed or _confirm()):
        return 1
    with link_with_progress(home) as link:
        tables = [table for command in commands if (table := _try_gate(link, command))]
        if not tables:
            raise Refused(
                f"No gate works, so {FILE_NAME} was not written. Install the project's tools first."
            )
        head = tomli_w.dumps({"setup": setup}) if setup and _try_setup(link, setup) else ""
        with file.open("x", encoding="utf-8") as output:
            output.write(
                "\n".join(filter(None, [head, *(f"[[gates]]\n{tomli_w.dumps(one)}" for one in tables)]))
            )
        link.call(m.WorkspaceTrust.name)
    _say(f'Wrote and trusted {FILE_NAME}. Commit it, and then: goalgate run "YOUR GOAL"')
    return 0


def _confirm() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refused("There is no terminal to ask on. Pass --yes to run these commands.")
    return click.confirm("Try them now?", default=True, err=True)


def _try_gate(link: Link, command: str) -> dict[str, object] | None:
    _say(f"Trying {headline(command)}")
    tried = link.call(
        m.WorkspaceCheck.name, only=True, gates=[{"command": command, "timeout": _FIRST_TIMEOUT}]
    )
    gate, table = GateState.model_validate(tried["gates"][0]), dict[str, object](command=command)
    _say(f"  {gate_line(gate)}")
    if gate.hint:
        _say(f"  {gate.hint}")
    if gate.status == "failed" and (lacks_checks(gate) or gate.exit_code is None):
        _say(f"  It is left out, since it checked nothing. {headline(gate.output, 200)}".rstrip())
        return None
    if gate.failing:
        _say(f"  {counted(len(gate.failing), 'test')} failed: {some_names(gate.failing)}")
        _say("  A goal must mend them. To leave them failing, give it --allow-existing.")
    elif gate.status == "failed":
        for line in gate.output.strip().splitlines()[-_SHOWN_LINES:]:
            _say(f"    {headline(line, 200)}")
        _say("  It is kept, so no goal is done until it passes.")
    if gate.seconds * _ROOM > GateState(command=command).timeout:
        table["timeout"] = f"{math.ceil(gate.seconds * _ROOM / 60)}m"
    return table


def _try_setup(link: Link, setup: str) -> bool:
    """It runs in a copy, since it would replace the user's own packages."""
    _say(f"Trying {headline(setup)} in a copy")
    try:
        link.call(m.WorkspaceVerify.name, base="HEAD", setup=setup, gates=[{"command": "true"}])
    except Refused as problem:
        _say(f"  It is left out, so worktrees get a copy of your packages. {headline(str(problem), 400)}")
        return False
    return True


def _say(text: str) -> None:
    click.echo(printable(text))
