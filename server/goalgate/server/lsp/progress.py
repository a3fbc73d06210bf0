"""Report running goals, gates and slow commands as `$/progress`, where the user can cancel them."""

import secrets
from functools import partial

from lsprotocol import types

from goalgate.engine.util.progress import Progress, ProgressTracker
from goalgate.protocol.describe import headline
from goalgate.server.lsp.peer import Peer


class ProgressReporter:
    def __init__(self, peer: Peer, progress: ProgressTracker) -> None:
        self._peer = peer
        self._tracker = progress
        self._tokens: dict[Progress, str] = {}
        self._reported: dict[Progress, str] = {}  # once the editor has taken the token
        self._refused: set[Progress] = (
            set()
        )  # their tokens stay while they run, so that none is offered twice

    def watch(self) -> None:
        if self._peer.can("window.work_done_progress"):
            self._tracker.watchers.append(self._update)
            self._update()

    def close(self) -> None:
        if self._update in self._tracker.watchers:
            self._tracker.watchers.remove(self._update)

    def cancel(self, token: object) -> None:
        for work in self._tracker.running:
            if self._tokens.get(work) == token:
                work.cancel()

    def _update(self) -> None:
        for work in self._tracker.running:
            is_shown = work.kind == "work" or (work.kind == "command" and work.is_slow)
            if is_shown and work not in self._tokens and self._peer.sees(work.workspace):
                self._tokens[work] = f"goalgate-{secrets.token_hex(4)}"
                self._peer.soon(partial(self._begin, work))
        for work in self._refused.difference(self._tracker.running):
            self._refused.remove(work)
            del self._tokens[work]
        for work, doing in list(self._reported.items()):
            if work not in self._tracker.running:
                self._send(work, types.WorkDoneProgressEnd())
                del self._reported[work], self._tokens[work]
            elif work.doing != doing:
                self._reported[work] = work.doing
                self._send(work, types.WorkDoneProgressReport(message=headline(work.doing), cancellable=True))

    async def _begin(self, work: Progress) -> None:
        params = types.WorkDoneProgressCreateParams(self._tokens[work])
        if await self._peer.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params, on_error=False) is False:
            self._refused.add(work)
            return
        self._reported[work] = work.doing
        self._send(
            work,
            types.WorkDoneProgressBegin(work.title, message=headline(work.doing), cancellable=True),
        )
        self._update()

    def _send(self, work: Progress, value: object) -> None:
        self._peer.server.progress(types.ProgressParams(self._tokens[work], value))
