"""A server's queues, and the runs that are going through them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from weakref import WeakSet

import anyio

from goalgate.engine.config.settings import load_settings
from goalgate.engine.models.endpoints import find_endpoint
from goalgate.engine.queue.attempts.branches import settle_branches
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.run import QueueRun, RunTerms, ServeCommand
from goalgate.engine.queue.starting import environment_for
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import RELOAD_GRACE, Client
from goalgate.engine.state.usage import price_problem
from goalgate.protocol.errors import Refused


class Queue:
    def __init__(self, sessions: SessionRegistry, shared: SharedParts, serve: ServeCommand) -> None:
        self.entries = Entries(sessions, shared)
        self.stepped_by: dict[Client, QueueRun] = {}  # runs whose clients ask for each step
        self._runs = WeakSet[QueueRun]()
        self._serve = serve
        self._shared = shared
        self._in_server: dict[anyio.CancelScope, tuple[Client, Session | None, RunTerms]] = {}
        self._cut: list[
            tuple[str, float, RunTerms]
        ] = []  # runs whose client has gone, with its session and when

    async def open_run(self, terms: RunTerms) -> QueueRun:
        """Find out now, and not in the morning, what would keep its goals from running."""
        await self.entries.confirm_landings(terms.project)
        await settle_branches(self.entries, terms.project)
        terms.attempts_at_once = load_settings(
            self._shared.home.config_file, terms.environment
        ).attempts_at_once
        run = QueueRun(self.entries, self._serve, terms)
        for entry in (one.entry for one in await run.due() if one.entry):
            environment = environment_for(entry, terms.environment)
            settings = load_settings(self._shared.home.config_file, environment)
            judge = find_endpoint("judge", settings, environment)
            settings.model = entry.model or settings.model
            for endpoint in (find_endpoint("worker", settings, environment), judge):
                if (terms.max_cost or (entry.member and entry.goal.budget.max_cost)) and (
                    problem := price_problem(endpoint)
                ):
                    raise Refused(problem)
            session = await self.entries.session_of(entry)
            if (
                terms.mode or (session.record.choices.mode if session else entry.mode or settings.mode)
            ) == "ask":
                raise Refused(
                    f"The mode of {entry.goal_name} is ask, and nobody is there to approve. "
                    "Pass --mode auto to allow everything, or --mode edits to allow only edits."
                )
        self._runs.add(run)
        return run

    def stop(self, project: Path, goal_id: str | None) -> None:
        """Whoever runs the queue then gets its summary."""
        for run in [run for run in self._runs if run.terms.project == project]:
            if goal_id:
                run.leave_out(goal_id)
            else:
                run.close()
        self.entries.changed.notify()

    def run_in_server(self, run: QueueRun, client: Client, session: Session | None) -> None:
        """It goes on while that interactive client is there, or while its session is detached."""
        scope = anyio.CancelScope()
        self._in_server[scope] = client, session, run.terms
        if session:
            session.queue_runs += 1
        self._shared.runtime.tasks.start_soon(self._see_through, run, scope, run.terms.say)

    def stop_runs(self, session: Session) -> bool:
        scopes = [scope for scope, (_, own, _) in self._in_server.items() if own is session]
        for scope in scopes:
            scope.cancel()
        return bool(scopes)

    def lose(self, client: Client) -> None:
        if run := self.stepped_by.pop(client, None):
            run.close()
        for scope, (own, session, terms) in self._in_server.items():
            if own is client and not (session and session.clients.detached):
                # A new run would have a new cap, and so spend it twice.
                if session and not (scope.cancel_called or terms.max_cost):
                    self._cut.append((session.id, self._shared.runtime.clock.now(), terms))
                scope.cancel()

    async def carry_on(self, session: Session, client: Client) -> None:
        """A window that comes back after a reload gets its runs back, as it does its goal."""
        now = self._shared.runtime.clock.now()
        recent = [cut for cut in self._cut if now - cut[1] < RELOAD_GRACE]
        self._cut = [cut for cut in recent if cut[0] != session.id]
        for terms in (terms for session_id, _, terms in recent if session_id == session.id):
            try:
                self.run_in_server(
                    await self.open_run(replace(terms, environment=client.environment)), client, session
                )
            except Refused as problem:
                session.journal.notice(f"The queue has stopped. {problem}")

    async def _see_through(self, run: QueueRun, scope: anyio.CancelScope, say: Callable[[str], None]) -> None:
        try:
            with scope, self._shared.runtime.activity.hold():
                say((await run.to_its_end()).text)
        except Exception as error:
            say(str(self._shared.runtime.as_refusal(error)))
        finally:
            if session := self._in_server.pop(scope)[1]:
                session.queue_runs -= 1
                session.changed()
