"""Reach the server, and start it if there is none."""

import json
import os
import socket
import sys
import time
from collections.abc import Mapping
from typing import Any

from goalgate.engine.config.home import Home
from goalgate.protocol.errors import Refused
from goalgate.protocol.version import VERSION
from goalgate.server.rendezvous import LOST_ELECTION, socket_path

_PATIENCE = 60.0
_SERVER_KEEPS = ("HOME", "XDG_CONFIG_HOME", "PYTHONPATH")


def connect(
    home: Home,
    dialect: str,
    interactive: bool = False,
    can_answer: bool = True,
    environment: Mapping[str, str] = os.environ,
    drives_goals: bool = False,
    shows_progress: bool = False,
    hands_over_pipes: bool = False,
) -> socket.socket:
    hello = {
        "dialect": dialect,
        "cwd": working_folder(),
        "environment": dict(environment),
        "interactive": interactive,
        "canAnswer": can_answer,
        "drivesGoals": drives_goals,
        "showsProgress": shows_progress,
        "handsOverPipes": hands_over_pipes,
    }
    deadline = time.monotonic() + _PATIENCE
    starts = 0
    while time.monotonic() < deadline and starts <= 3:
        if greeted := greet(home, hello):
            return greeted[0]
        if _start_server(home, dialect):
            starts += 1
        else:
            time.sleep(0.05)  # another server is on its way in or out
    raise Refused(
        f"The server does not answer. See {home.log_file}, and end the process in {home.lock_file}."
    )


def greet(home: Home, hello: Mapping[str, object]) -> tuple[socket.socket, dict[str, Any]] | None:
    """Return the connection and the server's welcome, or None if no server is there or it is leaving."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(socket_path(home)))
        connection.settimeout(_PATIENCE)
        connection.sendall(json.dumps({"version": VERSION, **hello}).encode() + b"\n")
        with connection.makefile("rb", buffering=0) as unbuffered:
            welcome = json.loads(unbuffered.readline() or "{}")
        connection.settimeout(None)
    except (FileNotFoundError, ConnectionError, TimeoutError):
        welcome = {}
    except BaseException:
        connection.close()
        raise
    if "pid" in welcome:
        return connection, welcome
    connection.close()
    if "error" in welcome:
        raise Refused(welcome["error"])
    return None


def stop_server(home: Home) -> int | None:
    """Return the server's pid once it has gone, or None if there was none."""
    if not (greeted := greet(home, {"dialect": "stop", "environment": dict(os.environ)})):
        return None
    with greeted[0] as connection:
        connection.recv(1)
    return int(greeted[1]["pid"])


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise Refused("The working folder no longer exists. Change to one that does.") from None


def _start_server(home: Home, dialect: str) -> bool:
    """Return once it listens, or has lost the election."""
    import subprocess

    folders = [*os.environ.get("PATH", "").split(os.pathsep), *os.defpath.split(os.pathsep)]
    environment = {name: os.environ[name] for name in _SERVER_KEEPS if name in os.environ}
    environment["PATH"] = os.pathsep.join(filter(os.path.isabs, folders))
    environment["PYDANTIC_DISABLE_PLUGINS"] = "1"  # looking for them reads every installed package's metadata
    daemon = [sys.executable, "-X", "utf8", "-m", "goalgate.server.host.daemon"]
    home.prepare()
    with home.log_file.open("ab") as log:
        code = subprocess.call(
            [*daemon, home.state, home.config_file.parent, dialect],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
    if code not in (0, LOST_ELECTION):
        raise Refused(f"The server could not start. {home.log_file} says why.")
    return code == 0
