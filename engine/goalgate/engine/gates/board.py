"""The latest findings of every gate, whichever client ran it. Editors watch this."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from goalgate.protocol.types import Finding


class Board:
    def __init__(self) -> None:
        self.watchers: list[Callable[[], None]] = []
        self._findings: dict[tuple[Path, str], tuple[Finding, ...]] = {}

    def post(self, workspace: Path, command: str, findings: tuple[Finding, ...]) -> None:
        previous = self._findings.pop((workspace, command), ())
        if findings:
            self._findings[workspace, command] = findings
        if findings or previous:
            for watcher in self.watchers:
                watcher()

    def by_file(self) -> dict[Path, list[tuple[str, Finding]]]:
        """Each file's findings, with the command that gave them."""
        files = defaultdict(list)
        for (workspace, command), findings in self._findings.items():
            for finding in findings:
                files[workspace / finding.path].append((command, finding))
        return files
