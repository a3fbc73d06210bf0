"""Tells every client of a session when a part of its state changes that has no event of its own."""

from typing import TYPE_CHECKING

from goalgate.protocol.events import StateEvent

if TYPE_CHECKING:
    from goalgate.engine.sessions.session import Session


class StateChanges:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._told = self._read()

    def tell(self) -> None:
        before, self._told, clients = self._told, self._read(), self._session.clients
        changed = {name for name in before if before[name] != self._told[name]}
        # A script that is alone makes each change itself, and its answer has the new state.
        if changed and (len(clients.all) > 1 or any(client.interactive for client in clients.all)):
            changes = self._session.state().model_dump(mode="json", include=changed)
            self._session.journal.emit(StateEvent(changes=changes))

    def _read(self) -> dict[str, object]:
        """This runs at every save, so each field is watched through something that is cheap to compare."""
        session = self._session
        record, goal = session.record, session.goal.state
        return {
            **{name: getattr(record.choices, name) for name in ("mode", "model", "effort", "sandbox")},
            "busy": session.inbox.running is not None,
            "title": record.title,
            "gates": record.draft.gates,
            "draft": record.draft.proposal,
            "heartbeat": record.heartbeat and dict(record.heartbeat),
            "detached": session.clients.detached,
            "checkpoints": [(one.number, one.tree, one.outcome) for one in session.checkpoints.all[-1:]],
            "queued": (record.queued, session.messages.unstored, goal.steering if goal else ()),
        }
