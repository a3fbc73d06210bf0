"""What a dialect may see of a session and do to it, beside the commands."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goalgate.engine.sessions.inbox import TurnRequest
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.state.usage import goal_limit
from goalgate.engine.util.waiting import Watchers
from goalgate.protocol.events import Source
from goalgate.protocol.types import Approval, ContextUse, Goal, Mode


@dataclass(frozen=True)
class SessionHandle:
    _session: Session

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def workspace(self) -> Path:
        return self._session.record.workspace

    @property
    def mode(self) -> Mode:
        return self._session.record.choices.mode

    @property
    def chosen_model(self) -> str | None:
        return self._session.record.choices.model

    @property
    def context(self) -> ContextUse | None:
        return self._session.record.conversation.context

    @property
    def goal(self) -> Goal | None:
        return self._session.state().goal

    @property
    def has_going_goal(self) -> bool:
        return self._session.goal.is_going

    @property
    def is_goal_at_limit(self) -> bool:
        """Say whether the goal has used up its turns or its budget."""
        goal = self._session.goal.state
        return bool(goal and (goal.turns_left <= 0 or goal_limit(goal)))

    @property
    def pending_approval(self) -> Approval | None:
        return self._session.approvals.pending

    @property
    def running_turn(self) -> object | None:
        """A token that stays the same object for as long as one turn runs."""
        return self._session.inbox.running

    @property
    def is_in_goal_step(self) -> bool:
        return bool((running := self._session.inbox.running) and running.for_goal)

    @property
    def is_stopping(self) -> bool:
        return bool((running := self._session.inbox.running) and running.scope.cancel_called)

    @property
    def watchers(self) -> Watchers:
        """These are told whenever the state may have changed."""
        return self._session.watchers

    @property
    def reply_listeners(self) -> list[Callable[[Source, str], None]]:
        return self._session.worker.on_reply

    @property
    def turn_listeners(self) -> list[Callable[[Source], None]]:
        """These are told as a turn's prompt is stored."""
        return self._session.worker.on_start

    @property
    def runs_the_queue(self) -> bool:
        return bool(self._session.queue_runs)

    @property
    def stored_messages(self) -> int:
        """How many wait for their turns, and would get them from the next server."""
        return len(self._session.record.queued)

    def has_queued_message(self, client: Client) -> bool:
        return bool(self._waiting(client))

    def is_anothers(self, client: Client) -> bool:
        """Say whether the work here would go on if this client had never come."""
        return self._session.is_another_clients(client)

    def is_stepped_by_another(self, client: Client) -> bool:
        return self._session.clients.script not in (None, client)

    def model_names(self) -> list[str]:
        """Raises Refused if the settings cannot be read."""
        return self._session.settings.model_names()

    async def history(self) -> list[dict[str, Any]]:
        return await self._session.journal.store.events(self.id)

    async def flush_events(self) -> None:
        """Return once the clients have been sent all events so far."""
        await self._session.journal.commit()

    def notice(self, text: str, minor: bool = False) -> None:
        self._session.journal.notice(text, minor)

    def join(self, client: Client) -> None:
        self._session.join(client)

    def stop(self) -> None:
        """Cancel the running turn, and pause the goal."""
        self._session.stop()
        self._session.changed()

    def withdraw(self, client: Client) -> None:
        """Cancel what this client asked for, whether or not it has begun."""
        self._session.withdraw(client)
        self._session.changed()

    def withdraw_waiting(self, client: Client) -> int:
        """Cancel this client's messages that have not begun, and return how many there were."""
        waiting = self._waiting(client)
        for request in waiting:
            self._session.inbox.cancel(request)
        return len(waiting)

    def _waiting(self, client: Client) -> list[TurnRequest]:
        return [one for one in self._session.inbox.requests[1:] if one.client is client and not one.for_goal]

    def take_back_stop(self) -> None:
        self._session.take_back_stop()
