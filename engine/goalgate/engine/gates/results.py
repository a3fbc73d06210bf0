"""The latest real result of each gate in each workspace, whichever client ran it. Editors watch this."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.storage.store import Store
from goalgate.engine.util.waiting import Watchers
from goalgate.engine.workspace.files import make_output_folder, write_atomically
from goalgate.protocol.describe import TAMPER_WORDS
from goalgate.protocol.types import Doubt, Finding, GateResult, GateSpec, Tamper, Wire

Key = tuple[Path, str]
PROTECTION = "protected files"
DOUBTS = "doubt"
_MOST_TAMPERED = 200


class RedGate(Wire):
    workspace: Path
    spec: GateSpec
    result: GateResult
    from_file: bool = False  # goalgate.toml
    session_id: str | None = None  # only for protected files and doubts: whose goal they concern
    tree: str | None = None  # as its round of gates left it; None until then, and empty if that is unknown


class GateResults:
    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._runs = itertools.count(1)
        self._latest_run: dict[Key, int] = {}
        self._in_file: dict[Path, set[str]] = {}
        self.red: dict[Key, RedGate] = {}
        self.watchers = Watchers()

    @classmethod
    async def load(cls, home: Home, store: Store) -> "GateResults":
        results = cls(home, store)
        for red in await store.red_gates(RedGate):
            red.tree = red.tree or ""
            results.red[red.workspace, red.spec.command] = red
        return results

    def follow_project_file(self, workspace: Path, commands: set[str]) -> None:
        """Clear the results of gates that are no longer in goalgate.toml."""
        self._in_file[workspace] = commands
        earlier = {key[1] for key, red in self.red.items() if red.from_file and key[0] == workspace}
        self.clear(workspace, earlier - commands)

    def number_run(self) -> int:
        """Call this as a run begins. Of two runs that overlap, the later one saw the newer files."""
        return next(self._runs)

    def record(
        self, number: int, workspace: Path, spec: GateSpec, result: GateResult, output: str
    ) -> str | None:
        """Return the file that keeps the output of a red run."""
        key, red = (workspace, spec.command), None
        if number < self._latest_run.get(key, 0):
            return None
        self._latest_run[key] = number
        if result.status == "failed":
            result.output_file = str(self._keep_output(key, output or result.error or ""))
            from_file = spec.command in self._in_file.get(workspace, ())
            red = RedGate(workspace=workspace, spec=spec, result=result, from_file=from_file)
        self._post(key, red)
        return result.output_file

    def log_folder(self, workspace: Path) -> Path:
        return self._home.outputs / f"gates-{short_digest(workspace)}"

    def show_tampered(self, workspace: Path, session_id: str, tampered: Sequence[Tamper]) -> None:
        """Editors underline these as they would a red gate's findings."""
        findings = tuple(
            Finding(
                path=tamper.path,
                line=1,
                message=f"This protected file {TAMPER_WORDS[tamper.change]}, so the goal cannot be done.",
            )
            for tamper in tampered[:_MOST_TAMPERED]
        )
        self._show_for_session(workspace, PROTECTION, session_id, findings)

    def show_doubts(self, workspace: Path, session_id: str, doubts: Sequence[Doubt]) -> None:
        """A finding's `test` is the doubt's id."""
        findings = tuple(
            Finding(path=one.path, line=one.line or 1, message=one.text, severity="warning", test=one.id)
            for one in doubts
            if one.path
        )
        self._show_for_session(workspace, DOUBTS, session_id, findings)

    def _show_for_session(
        self, workspace: Path, title: str, session_id: str, findings: tuple[Finding, ...]
    ) -> None:
        key, result = (workspace, title), GateResult(status="failed", findings=findings)
        known = self.red.get(key)
        if findings and not (known and known.result == result):
            spec = GateSpec(command=title)
            self._post(key, RedGate(workspace=workspace, spec=spec, result=result, session_id=session_id))
        elif known and not findings and known.session_id == session_id:
            self._post(key, None)

    def settle(self, workspace: Path, tree: str | None) -> None:
        """A round has ended. An editor that opens later gets its results while the tree is this one."""
        for key, red in self.red.items():
            if red.workspace == workspace and red.tree is None:
                red.tree = tree or ""
                self._store.put_red_gate(*key, red.model_dump_json())

    def clear(self, workspace: Path, commands: Iterable[str] | None = None) -> None:
        for command in [key[1] for key in self.red] if commands is None else commands:
            # A run in progress must not bring it back.
            self._latest_run[workspace, command] = next(self._runs)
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
        file = self._output_file(key)
        make_output_folder(file.parent)
        write_atomically(file, output.encode())
        return file

    def _output_file(self, key: Key) -> Path:
        workspace, command = key
        readable = "-".join(re.findall(r"[A-Za-z0-9]+", command))[:40] or "gate"
        unique = hashlib.sha256(command.encode()).hexdigest()[:8]
        return self.log_folder(workspace) / f"{readable}.{unique}.log"
