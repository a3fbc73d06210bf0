"""Show the worker's reasoning as progress, in an editor that has no interface of its own for it."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from goalgate.engine.api import Client, Engine
from goalgate.engine.util.progress import Progress, ProgressTracker
from goalgate.server.lsp.peer import Peer
from goalgate.server.lsp.progress import ProgressReporter

_LONGEST_SENTENCE = 200


@dataclass
class _Thought:
    ending: ExitStack
    report: Callable[[str], None]
    unfinished: str = ""


class Thinking:
    def __init__(self, peer: Peer, engine: Engine, client: Client) -> None:
        self._peer = peer
        self._engine = engine
        # Only the editors that have the session open hear its reasoning.
        self._tracker = ProgressTracker(engine.runtime)
        self._thoughts: dict[str, _Thought] = {}  # by session
        self.progress = ProgressReporter(peer, self._tracker)
        self._deliver, client.deliver = client.deliver, self._on_event

    def close(self) -> None:
        self.progress.close()
        for session_id in list(self._thoughts):
            self._end(session_id)

    def _on_event(self, session_id: str, event: dict[str, Any]) -> None:
        self._deliver(session_id, event)
        if event["type"] in ("delta", "message", "tool", "notice"):
            self._end(session_id)
        elif event["type"] == "thought" and not self._peer.options.own_interface:
            thought = self._thoughts.get(session_id) or self._begin(session_id)
            # A report for each token would flood an editor that logs them.
            *sentences, rest = re.split(r"(?<=[.?!])\s+|[\n。]+", thought.unfinished + event["text"])
            thought.unfinished = rest[:_LONGEST_SENTENCE]
            if whole := [sentence for sentence in sentences if sentence.strip()]:
                thought.report(whole[-1])

    def _begin(self, session_id: str) -> _Thought:
        session, ending = self._engine.open_session(session_id), ExitStack()
        assert session is not None  # it has just sent an event
        turn = session.running_turn

        def end_with_the_turn() -> None:  # a turn that is cancelled has no closing event
            if session.running_turn is not turn:
                self._end(session_id)

        session.watchers.append(end_with_the_turn)
        ending.callback(partial(session.watchers.remove, end_with_the_turn))
        report = ending.enter_context(
            self._tracker.show(Progress(session.workspace, "Thinking", session.stop))
        )
        self._thoughts[session_id] = _Thought(ending, report)
        return self._thoughts[session_id]

    def _end(self, session_id: str) -> None:
        if thought := self._thoughts.pop(session_id, None):
            thought.ending.close()
