"""One conversation in one checkout: its clients, and the turns that they ask for."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from goalgate.engine.goal.signals import Asked, OtherTurnBegan, OutsideChange, Paused, Unpaused
from goalgate.engine.goal_runner.link import question_in
from goalgate.engine.sessions.adoption import EnvironmentAdoption
from goalgate.engine.sessions.autonomy import MOST_JOB_TURNS, Autonomy
from goalgate.engine.sessions.inbox import Inbox, Priority, TurnRequest
from goalgate.engine.sessions.messages import Messages
from goalgate.engine.sessions.parts import SessionParts
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.sessions.state_changes import StateChanges
from goalgate.engine.sessions.workspace_watch import WorkspaceWatch
from goalgate.engine.state.clients import Client
from goalgate.engine.state.goals import Goal
from goalgate.engine.state.session_record import SessionRecord
from goalgate.engine.state.session_settings import Environment
from goalgate.engine.util.waiting import Watchers
from goalgate.protocol.describe import headline
from goalgate.protocol.events import Source
from goalgate.protocol.types import State

if TYPE_CHECKING:
    from goalgate.engine.sessions.registry import SessionRegistry

ASKER_GONE = Paused("The client that asked for the turn is gone. /goal resume carries on.")


class Session(SessionParts):
    def __init__(
        self,
        record: SessionRecord,
        goal: Goal | None,
        last_seq: int,
        environment: Environment,
        shared: SharedParts,
        registry: "SessionRegistry",
    ) -> None:
        super().__init__(
            record, goal, last_seq, environment, shared, self.stop, self.changed, self._message_waits
        )
        self.registry = registry
        self.messages = Messages(self)
        self.adoption = EnvironmentAdoption(self)
        self.autonomy = Autonomy(self)
        self.inbox = Inbox(shared.runtime, self._between_requests, self.autonomy.next_request)
        self.watchers = Watchers()  # told when a request ends, and whenever else the state may have changed
        self.goal.on_limit = self.autonomy.hold_results
        self._workspace_watch = WorkspaceWatch(self)
        self.goal.before_model_call = self._workspace_watch.require_workspace
        self.jobs.on_result.append(self._on_result)
        self.worker.on_start.append(self._on_turn)
        self.worker.on_reply.append(self._on_reply)
        self.queue_runs = 0  # that were started from here, and that go on while it is detached
        self._stale_check_is_due = False
        changes = StateChanges(self)
        for watchers in (self.watchers, self.journal.on_save):
            watchers.append(changes.tell)

    @property
    def id(self) -> str:
        return self.record.id

    def state(self) -> State:
        self.goal.count_time()
        state = self.record.idle_state(self.goal.current.attempt)
        state.busy, state.detached = self.inbox.running is not None, self.clients.detached
        state.approval = self.approvals.pending
        state.queued += self.messages.unstored
        return state

    @property
    def has_work(self) -> bool:
        is_beating = self.heartbeat.active and self.clients.allows_autonomy
        is_running = self.inbox.running or self.jobs.running or self.reviews.is_running or self.queue_runs
        return bool(is_running or self.goal.is_going or is_beating)

    @property
    def is_idle(self) -> bool:
        """Say whether loading the session from the store would give all that it holds now."""
        is_awaited = self.clients.all or self.clients.detached or self.clients.grace_left()
        is_unstorable = (
            self.turns.images
            or self.turns.link.images
            or (self.jobs.ready() and not self.autonomy.job_turns_left)
        )
        return not (is_awaited or self.has_work or is_unstorable) and self.journal.is_stored

    @property
    def running_goal(self) -> str | None:
        if not (goal := self.goal.state) or not goal.is_going:
            return None
        script = self.clients.script
        is_driven = self.clients.allows_autonomy or self._has_goal_request or (script and script.drives_goals)
        return headline(goal.text) if is_driven or (goal.status == "waiting" and self.clients.all) else None

    @property
    def may_take_a_step(self) -> bool:
        return self._has_goal_request or (
            self.goal.is_going and bool(self.clients.all or self.clients.detached)
        )

    def is_another_clients(self, client: Client) -> bool:
        """Say whether the work here would go on if this client had never come."""
        others = self.clients.all - {client}
        return (
            self.clients.detached
            or self.clients.script not in (None, client)
            or any(other.interactive for other in others)
            or any(request.client in others for request in self.inbox.requests)
        )

    def conflicting_goal(self) -> str | None:
        """Say which other session's goal is running on these files, if any."""
        return self.checkout.lease.conflict(self)

    def changed(self) -> None:
        """Something has happened that may let a turn start, or end a wait."""
        self._review()
        self.approvals.changed.notify()
        self.inbox.wake()

    def check_if_stale_soon(self) -> None:
        """Files may have changed under a goal that is done, and whoever watches it must hear of that."""

        async def check() -> None:
            self._stale_check_is_due = False
            try:
                await self.inspector.check_if_stale()
            except Exception as error:
                self.shared.runtime.as_refusal(error)

        if self.goal.state and not self.goal.unfinished and self.clients.all and not self._stale_check_is_due:
            self._stale_check_is_due = True
            self.shared.runtime.tasks.start_soon(check)

    def join(self, client: Client) -> None:
        self.clients.all.add(client)
        self.changed()

    def leave(self, client: Client) -> None:
        self.clients.all.discard(client)
        self.adoption.forget(client)
        if self.clients.script is client:
            self.clients.script = None
        self.changed()

    def lose(self, client: Client) -> None:
        """The client's connection is gone."""
        for request in self.inbox.requests if not client.interactive else ():
            if request.client is client:
                self.inbox.cancel(request)
                if request.for_goal and (request is self.inbox.running or not self.clients.allows_autonomy):
                    self.goal.apply(ASKER_GONE)
        if (
            client is self.clients.script and client.drives_goals
        ):  # an editor that only looks must not take over
            self.goal.apply(ASKER_GONE)
        if client in self.clients.all or client is self.clients.script:
            self.leave(client)

    def stop(
        self, reason: str = "You stopped it. /goal resume carries on.", at_limit: bool = False
    ) -> TurnRequest | None:
        """Return what was running. Delegates stop too, and stopped work starts no turn by its results."""
        if self.goal.is_going or (self.inbox.running and not self.inbox.running.client):
            self.autonomy.hold_results()
        self.jobs.kill_delegations()
        self.goal.apply(Paused(reason, at_limit=at_limit))
        if running := self.inbox.running:
            self.inbox.cancel(running)
        return running

    def withdraw(self, client: Client) -> None:
        """Cancel what the client asked for, whether or not it has begun."""
        for request in self.inbox.requests:
            if request.client is client:
                self.inbox.cancel(request)

    def take_back_stop(self) -> None:
        """The goal goes on with the turns and retries that it had."""
        if not self.conflicting_goal():
            self.goal.apply(Unpaused())
            self.changed()

    def note_driver(self, client: Client) -> None:
        """The client has asked for the goal's next step, so the goal's fate follows it."""
        self.clients.script = None if client.interactive else client
        self.autonomy.abandoned &= client.interactive

    def ask_step(
        self, client: Client, priority: Priority = Priority.USER, user_reply: str = ""
    ) -> TurnRequest:
        self.note_driver(client)
        return self.inbox.put(self.step_request(client, priority, user_reply))

    def step_request(self, client: Client | None, priority: Priority, user_reply: str = "") -> TurnRequest:
        self.checkout.lease.take(self)
        return TurnRequest(partial(self.take_step, user_reply), client, priority, for_goal=True)

    async def take_step(self, user_reply: str) -> str:
        self.messages.steer_with_unserved()
        goal = self.goal.unfinished
        woken_by_jobs = bool(goal and goal.wait and goal.wait.jobs)
        return await self.driver.step(user_reply, partial(self.with_news, batches=int(woken_by_jobs)))

    def with_news(self, text: str, batches: int = 0) -> str:
        """Put notes and jobs' results before a prompt. Where no turn starts by itself, all results go."""
        by_itself = self.clients.allows_autonomy and self.autonomy.job_turns_left
        results = self.jobs.take(batches if by_itself else None)
        self.autonomy.job_turns_left = MOST_JOB_TURNS
        before = "\n\n".join(filter(None, [*self.worker.take_notes(), results]))
        return f"{before}\n\n---\n\n{text}" if before else text

    async def tell_failure(self, turn: Callable[[], Awaitable[str]]) -> str:
        """No request awaits a turn that the server began, so its failure is an event."""
        try:
            return await turn()
        except Exception as error:
            self.journal.notice(str(self.shared.runtime.as_refusal(error)))
            return ""

    @property
    def _has_goal_request(self) -> bool:
        return any(request.for_goal for request in self.inbox.requests)

    def _message_waits(self) -> bool:
        return bool(self.record.queued or self.messages.unstored)

    def _between_requests(self) -> None:
        self._review()
        if self.clients.allows_autonomy:
            self.reviews.start_if_due()

    def _review(self) -> None:
        if not (self.goal.is_going or self._has_goal_request):
            self.clients.script = None
        self.autonomy.review()
        self._workspace_watch.review()
        self.checkout.lease.note_change()
        self.watchers.notify()

    def _on_turn(self, source: Source) -> None:
        if source != "goal" and (goal := self.goal.unfinished) and goal.baseline_is_due:
            self.goal.apply(OtherTurnBegan())

    def _on_reply(self, source: Source, reply: str) -> None:
        if source == "job" and (question := question_in(reply)):
            self.goal.apply(Asked(question))
        self.check_if_stale_soon()

    def _on_result(self) -> None:
        self.goal.apply(OutsideChange())
        self.check_if_stale_soon()
        self.changed()
