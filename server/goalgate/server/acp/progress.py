"""Slow work that no event speaks of, shown as a tool call, since ACP has no progress of its own."""

import secrets
from collections.abc import Iterable

from acp import schema

from goalgate.engine.util.progress import Progress
from goalgate.server.acp.editor import Editor


class ProgressCalls:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._open: dict[Progress, str] = {}  # the id of each call

    def show(self, running: Iterable[Progress]) -> None:
        before, self._open = self._open, {}
        for work in running:
            self._open[work] = before.pop(work, "") or self._begin(work)
        for call_id in before.values():
            self._editor.update(schema.ToolCallProgress(tool_call_id=call_id, status="completed"))

    def _begin(self, work: Progress) -> str:
        call_id = f"progress-{secrets.token_hex(4)}"
        self._editor.update(
            schema.ToolCallStart(tool_call_id=call_id, title=work.title, kind="other", status="in_progress")
        )
        return call_id
