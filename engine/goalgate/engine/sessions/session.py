"""One conversation in one workspace, and the rules for when it takes a turn."""

from functools import partial
from pathlib import Path

from goalgate.engine.agent.worker import BuiltInWorker
from goalgate.engine.goal.signals import Attended, Paused, Resumed, Woken
from goalgate.engine.services import Services
from goalgate.engine.sessions.approvals import Approvals
from goalgate.engine.sessions.audience import Audience, Client
from goalgate.engine.sessions.equipment import Equipment, Worker
from goalgate.engine.sessions.goal_driver import GoalDriver
from goalgate.engine.sessions.inbox import Errand, Inbox, Priority
from goalgate.engine.sessions.journal import Journal
from goalgate.engine.sessions.record import SessionRecord
from goalgate.protocol.describe import headline
from goalgate.protocol.types import State


class Session:
    def __init__(
        self,
        record: SessionRecord,
        last_seq: int,
        services: Services,
        holders: dict[Path, "Session"],
    ) -> None:
        self.record = record
        self.services = services
        self.audience = Audience(services.clock)
        self.journal = Journal(record, last_seq, self.audience, services)
        self.approvals = Approvals(self.journal, self.audience, services.clock)
        self.equipment = Equipment(self.journal, self.approvals, services)
        self.worker: Worker = BuiltInWorker(
            self.journal, partial(self.equipment.model, "worker"), self.equipment.tools
        )
        self.goal = GoalDriver(self.journal, self.equipment, self.worker, services, self.stop)
        self.inbox = Inbox(services, self._continuation)
        self._holders = holders  # the session that last took a goal step in each workspace
        self._abandoned = False  # the last interactive client left, and the goal has yet to pause for it

    def state(self) -> State:
        return self.record.state(busy=self.inbox.running is not None, approval=self.approvals.pending)

    def join(self, client: Client) -> None:
        self.audience.clients.add(client)
        self.audience_changed()

    def leave(self, client: Client) -> None:
        self.audience.clients.discard(client)
        self.audience_changed()

    def audience_changed(self) -> None:
        was_attended, in_time = self.audience.attended, self.audience.grace_left() > 0
        self.audience.recount()
        if self.audience.attended != was_attended:
            self._abandoned = was_attended
            if in_time:
                self.goal.apply(Attended())
        self.approvals.changed.notify()
        self.inbox.wake()

    def lose(self, client: Client) -> None:
        """The client's connection is gone."""
        if not client.interactive:
            for errand in self.inbox.errands:
                if errand.client is client:
                    self.inbox.cancel(errand)
                    if errand.for_goal and (errand is self.inbox.running or not self.audience.attended):
                        self.goal.apply(
                            Paused("The client that asked for the turn is gone. /goal resume carries on.")
                        )
        if client in self.audience.clients:
            self.leave(client)

    def stop(self) -> Errand | None:
        """Return what was running."""
        self.goal.apply(Paused("You stopped it. /goal resume carries on."))
        if running := self.inbox.running:
            self.inbox.cancel(running)
        return running

    def buffers_changed(self) -> None:
        if self.record.goal and self.record.goal.status == "waiting" and not self.goal.unsaved_files():
            self.goal.apply(Woken())
            self.inbox.wake()

    def ask_step(self, client: Client, priority: Priority = Priority.USER, user_reply: str = "") -> Errand:
        self._abandoned = self._abandoned and client.interactive
        self._holders[self.record.workspace] = self
        return self.inbox.put(Errand(partial(self.goal.step, user_reply), client, priority, for_goal=True))

    def ask_turn(self, client: Client, text: str) -> Errand:
        async def take_turn() -> str:
            goal = self.goal.unfinished
            if not goal or goal.status != "blocked" or self.rival():
                return await self.worker.take_turn(text, "user")
            self._holders[self.record.workspace], errand.for_goal = self, True
            self.goal.apply(Resumed())
            return await self.goal.step(user_reply=text)

        errand = Errand(take_turn, client)
        return self.inbox.put(errand)

    def rival(self) -> str | None:
        """Say which other session's goal is running in this workspace, if any."""
        holder = self._holders.get(self.record.workspace, self)
        is_running = holder.audience.attended or any(errand.for_goal for errand in holder.inbox.errands)
        if holder is self or not (is_running and holder.goal.is_active and holder.record.goal):
            return None
        return (
            f"Session {holder.record.id} is already running a goal in this workspace: "
            f'"{headline(holder.record.goal.text)}". Wait for it, pause it there, or use another checkout.'
        )

    def _continuation(self) -> Errand | None:
        """The only place where the server starts a turn that nobody asked for."""
        if self.goal.is_active and self.audience.attended:
            if not (rival := self.rival()):
                self._holders[self.record.workspace] = self
                return Errand(self.goal.step, priority=Priority.CONTINUATION, for_goal=True)
            self.goal.apply(Paused(rival))
        if self._abandoned:
            self.goal.apply(
                Paused("The last interactive client left. /goal resume carries on.", unattended=True)
            )
        self._abandoned = False
        if not self.audience.clients:
            self.worker.rest()
        return None
