"""Show the gates' findings to one editor."""

from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from goalgate.engine.gates.board import Board
from goalgate.protocol.types import Finding

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class Diagnostics:
    def __init__(self, server: LanguageServer, board: Board) -> None:
        self._server = server
        self._board = board
        self._folders: dict[Path, Path] = {}  # by real path: the editor knows a folder by the name it opened
        self._shown: dict[Path, list[tuple[str, Finding]]] = {}
        board.watchers.append(self._publish)

    def watch(self, folders: Sequence[Path]) -> None:
        self._folders = {folder.resolve(): folder for folder in folders}
        self._publish()

    def close(self) -> None:
        self._board.watchers.remove(self._publish)

    def _publish(self) -> None:
        current = {
            named / file.relative_to(real): findings
            for file, findings in self._board.by_file().items()
            for real, named in self._folders.items()
            if file.is_relative_to(real)
        }
        for file in {**self._shown, **current}:
            self._publish_file(file, current.get(file, []))
        self._shown = current

    def _publish_file(self, file: Path, findings: list[tuple[str, Finding]]) -> None:
        try:
            lines = file.read_text(encoding="utf-8-sig", errors="replace").split("\n") if findings else []
        except OSError:
            lines = []
        diagnostics = [
            types.Diagnostic(
                range=self._range(finding, lines),
                message=f"{finding.test}: {finding.message}" if finding.test else finding.message,
                severity=_SEVERITIES[finding.severity],
                source="goalgate",
                code=command,
            )
            for command, finding in findings
        ]
        uri = from_fs_path(str(file)) or file.as_uri()
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))

    def _range(self, finding: Finding, lines: list[str]) -> types.Range:
        """From the column, or the first word, to the end of the line."""
        row = finding.line - 1
        text = lines[row].rstrip() if row < len(lines) else ""
        start = finding.column - 1 if finding.column else len(text) - len(text.lstrip())
        units = self._server.workspace.position_codec.client_num_units
        return types.Range(types.Position(row, units(text[:start])), types.Position(row, units(text)))
