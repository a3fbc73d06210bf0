"""Report running goals and gates as `$/progress`, where the user can cancel them."""

import secrets
from functools import partial

from lsprotocol import types

from goalgate.engine.underway import Job, Underway
from goalgate.protocol.describe import headline
from goalgate.server.lsp.peer import Peer


class Progress:
    def __init__(self, peer: Peer, underway: Underway) -> None:
        self._peer = peer
        self._underway = underway
        self._tokens: dict[Job, str] = {}
        self._reported: dict[Job, str] = {}  # once the editor has taken the token

    def watch(self) -> None:
        if self._peer.can("window.work_done_progress"):
            self._underway.watchers.append(self._update)
            self._update()

    def close(self) -> None:
        if self._update in self._underway.watchers:
            self._underway.watchers.remove(self._update)

    def cancel(self, token: object) -> None:
        for job in self._underway.jobs:
            if self._tokens.get(job) == token:
                job.cancel()

    def _update(self) -> None:
        for job in self._underway.jobs:
            if job not in self._tokens and self._peer.sees(job.workspace):
                self._tokens[job] = f"goalgate-{secrets.token_hex(4)}"
                self._peer.soon(partial(self._begin, job))
        for job, doing in list(self._reported.items()):
            if job not in self._underway.jobs:
                self._send(job, types.WorkDoneProgressEnd())
                del self._reported[job], self._tokens[job]
            elif job.doing != doing:
                self._reported[job] = job.doing
                self._send(job, types.WorkDoneProgressReport(message=headline(job.doing), cancellable=True))

    async def _begin(self, job: Job) -> None:
        params = types.WorkDoneProgressCreateParams(self._tokens[job])
        await self._peer.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
        self._reported[job] = job.doing
        self._send(job, types.WorkDoneProgressBegin(job.title, message=headline(job.doing), cancellable=True))
        self._update()

    def _send(self, job: Job, value: object) -> None:
        self._peer.server.progress(types.ProgressParams(self._tokens[job], value))
