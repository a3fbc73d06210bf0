"""Makes each shell of a server: without the model keys, marked as this server's, and perhaps in a sandbox."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.config.home import Home
from goalgate.engine.config.keys import secrets_in, without_keys
from goalgate.engine.config.settings import Settings
from goalgate.engine.process.machine_load import MachineLoad
from goalgate.engine.process.marks import this_server
from goalgate.engine.process.sandbox import Sandbox
from goalgate.engine.process.shell import Shell
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.redaction import note_secrets

ReadOnlyPaths = Callable[[], Awaitable[Iterable[str]]]


@dataclass
class ShellFactory:
    home: Home
    clock: Clock
    running_pids: set[int] = field(default_factory=set)  # of all the commands that its shells run now
    load: MachineLoad = field(default_factory=MachineLoad)

    def shell(
        self, folder: Path, environment: Mapping[str, str], settings: Settings, read_only: ReadOnlyPaths
    ) -> Shell:
        sandbox = Sandbox(folder, self.home, settings, environment, read_only) if settings.sandbox else None
        note_secrets(secrets_in(environment, settings))
        visible, mark = without_keys(environment, settings), this_server(self.home.key)
        return Shell(folder, visible, self.clock, mark, self.running_pids, sandbox, environment, self.load)
