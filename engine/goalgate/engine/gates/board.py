"""The latest real result of each gate in each workspace, whichever client ran it. Editors watch this."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.gates.runner import run_gate
from goalgate.engine.home import Home, short_digest
from goalgate.engine.store import Store
from goalgate.engine.waiting import Watchers
from goalgate.engine.workspace.files import write_atomically
from goalgate.engine.workspace.shell import Shell
from goalgate.protocol.types import GateResult, GateSpec, Wire

Key = tuple[Path, str]


class RedGate(Wire):
    workspace: Path
    spec: GateSpec
    result: GateResult
    tree: str | None = None  # as its round of gates left it; None until then, and empty if that is unknown


class Board:
    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._runs = itertools.count(1)
        self._latest_run: dict[Key, int] = {}
        self.red: dict[Key, RedGate] = {}
        self.watchers = Watchers()

    async def load(self) -> None:
        for red in map(RedGate.model_validate_json, await self._store.red_gates()):
            red.tree = red.tree or ""
            self.red[red.workspace, red.spec.command] = red

    async def run(
        self, spec: GateSpec, shell: Shell, still_wanted: Callable[[], bool] = lambda: True
    ) -> GateResult:
        key, number = (shell.cwd, spec.command), next(self._runs)
        result, output = await run_gate(spec, shell)
        if result.status == "failed":
            result.output_file = str(await run_sync(self._keep_output, key, output or result.error or ""))
        # Of two runs that overlap, the one that began later saw the newer files.
        if still_wanted() and number > self._latest_run.get(key, 0):
            self._latest_run[key] = number
            self._post(
                key,
                RedGate(workspace=shell.cwd, spec=spec, result=result) if result.status == "failed" else None,
            )
        return result

    def settle(self, workspace: Path, tree: str | None) -> None:
        """A round has ended. An editor that opens later gets its results while the tree is this one."""
        for key, red in self.red.items():
            if red.workspace == workspace and red.tree is None:
                red.tree = tree or ""
                self._store.put_red_gate(*key, red.model_dump_json())

    def clear(self, workspace: Path, commands: Iterable[str] | None = None) -> None:
        for command in [key[1] for key in self.red] if commands is None else commands:
            self._post((workspace, command), None)

    def _post(self, key: Key, red: RedGate | None) -> None:
        if previous := self.red.pop(key, None):
            self._store.delete_red_gate(*key)
        if red:
            self.red[key] = red
        elif previous:
            self._output_file(key).unlink(missing_ok=True)
        if red or previous:
            self.watchers.notify()

    def _keep_output(self, key: Key, output: str) -> Path:
        self._home.outputs.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._output_file(key), output.encode())
        return self._output_file(key)

    def _output_file(self, key: Key) -> Path:
        workspace, command = key
        readable = "-".join(re.findall(r"[A-Za-z0-9]+", command))[:40] or "gate"
        unique = hashlib.sha256(command.encode()).hexdigest()[:8]
        return self._home.outputs / f"gates-{short_digest(workspace)}" / f"{readable}.{unique}.log"
