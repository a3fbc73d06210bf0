"""`goalgate status`: all that is running, in every workspace, and a way to stop it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import click

from goalgate.engine.config.home import Home
from goalgate.protocol import commands as c
from goalgate.protocol.describe import headline, heartbeat_line, job_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.methods import SessionList
from goalgate.protocol.types import State
from goalgate.server.client.link import Link
from goalgate.server.rendezvous import socket_path
from goalgate.server.terminal.printable import printable
from goalgate.server.terminal.progress_line import link_with_progress


@dataclass
class _Running:
    name: str
    line: str
    stop: type[c.Command]
    params: dict[str, str] = field(default_factory=dict)


def show_status(home: Home, target: str | None, as_json: bool) -> None:
    states: list[State] = []
    # To look starts no server, except after a crash: a new one ends the jobs that the dead one left.
    if socket_path(home).exists():
        with link_with_progress(home) as link:
            if target:
                _stop(link, target.strip().lower())
            states = _states(link)
    elif target:
        raise Refused("Nothing is running, so there is nothing to stop.")
    if as_json:
        click.echo(json.dumps({"sessions": [state.to_json() for state in states]}))
        return
    for state in states:
        click.secho(
            printable(f"{state.session_id}  {state.cwd}{'  (detached)' if state.detached else ''}"), bold=True
        )
        for item in _running(state):
            click.echo(printable(f"  {item.name:<24}{item.line}"))
    click.echo("\nStop any with: goalgate status --stop NAME" if states else "Nothing is running.")


def _states(link: Link) -> list[State]:
    return [State.model_validate(state) for state in link.call(SessionList.name, running=True)["sessions"]]


def _stop(link: Link, target: str) -> None:
    found = [(s, item) for s in _states(link) for item in _running(s) if target in (item.name, s.session_id)]
    if not found:
        raise Refused(f"Nothing by the name {target!r} is running. `goalgate status` lists the names.")
    if found[0][0].session_id == target:
        link.call(c.Attach.method(), sessionId=target)
    for state, item in found:
        link.call(item.stop.method(), sessionId=state.session_id, **item.params)


def _running(state: State) -> Iterator[_Running]:
    """In the order to stop them in: the end of a job could otherwise wake a goal."""
    name, goal = state.session_id, state.goal
    if state.heartbeat and state.heartbeat.status == "active":
        yield _Running(
            f"{name}/heartbeat", headline(heartbeat_line(state.heartbeat, time.time()), 120), c.HeartbeatPause
        )
    if goal and goal.is_going:
        line = (
            f"Goal {goal.status}, turn {goal.turns}: {headline(goal.text, 60)}. {headline(goal.reason, 60)}"
        )
        yield _Running(f"{name}/goal", line.strip(), c.Stop)
    elif state.busy:
        yield _Running(f"{name}/turn", "A turn is running", c.Stop)
    for job in state.jobs:
        if job.status == "running":
            yield _Running(f"{name}/{job.id}", job_line(job), c.JobsKill, {"id": job.id})
