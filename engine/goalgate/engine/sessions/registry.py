"""Every session of a server. An idle one leaves memory, and is loaded again when it is wanted."""

import secrets
import shutil
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from goalgate.engine.checkouts.scope import Scope
from goalgate.engine.checkouts.staleness import compare_with_judged, present_folder
from goalgate.engine.config.settings import load_settings
from goalgate.engine.delivery.senders import SendFailed
from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.state import GoalState, Snapshot
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import Client
from goalgate.engine.state.goals import SERVER_STOPPED, Attempt, Goal
from goalgate.engine.state.session_record import Choices, SessionRecord
from goalgate.engine.state.session_settings import Environment
from goalgate.protocol import types
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import McpServer, Mode, State

IDLE_SESSIONS_KEPT = 8  # the latest, since a script often comes back to one with its next request


class SessionRegistry:
    def __init__(self, shared: SharedParts) -> None:
        self._shared = shared
        self._store = shared.store
        # A session that is let go stays here for as long as any request still refers to it, so that no
        # session is ever in memory twice.
        self._loaded: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._kept: dict[str, Session] = {}  # the most recently used is last
        self._environments: dict[str, Environment] = {}  # of each session that this server has loaded
        self._erased: set[str] = set()  # a read may still find one whose erasure is not committed
        shared.editors.watchers.append(self._buffers_changed)
        shared.outbox.session_notice = self.show_notice

    async def create(
        self,
        workspace: Path,
        client: Client,
        mode: Mode | None,
        mcp_servers: Mapping[str, McpServer] | None = None,
    ) -> Session:
        self._shared.checkouts.private_files.note_home(client.environment)
        settings = load_settings(self._shared.home.config_file, client.environment)
        await self._shared.checkouts.at(workspace).shell_without_goal(client.environment)
        choices = Choices(mode=mode or settings.mode, sandbox=settings.sandbox)
        record = SessionRecord(id=secrets.token_hex(6), workspace=workspace, choices=choices)
        self._environments[record.id] = Environment(is_settled=True)
        session = self._add(record, None, last_seq=0)
        session.adoption.offer(client, variables=True, mcp_servers=mcp_servers or {})
        session.journal.save()
        return session

    def in_memory(self, session_id: str) -> Session | None:
        return self._loaded.get(session_id)

    async def find(self, session_id: str) -> Session:
        session = self._loaded.get(session_id) or await self._load(session_id)
        self._keep(session)
        return session

    async def use(self, session_id: str, client: Client) -> Session:
        """Find a session in order to open it or to act in it."""
        session = await self.find(session_id)
        if session.record.parent:
            raise Refused(f"That is a delegated task. Use its parent, session {session.record.parent}.")
        self._shared.checkouts.private_files.note_home(client.environment)
        session.adoption.look(client)
        return session

    async def states(self, workspace: Path | None, words: str = "") -> list[State]:
        await self._store.writer.is_delayed()
        words = words.strip().casefold()
        matching = await self._store.sessions_that_say(words)
        records = [
            record
            for record in await self._store.sessions(SessionRecord, workspace)
            if not (record.parent or record.cron_job)
            and (record.id in matching or words in record.title.casefold())
        ]
        goal_ids = (record.goal_id for record in records if record.goal_id)
        goals = {goal.id: goal for goal in await self._store.goals(Goal, goal_ids)}
        await self.check_if_stale(goals.values())
        return [self._state(record, goals.get(record.goal_id or "")) for record in records]

    async def goals(self, workspace: Path) -> list[types.Goal]:
        """List all the goals that were set in a workspace and not cleared, latest first."""
        await self._store.writer.is_delayed()
        await self.check_if_stale(goals := await self._store.goals_in(Goal, workspace))
        return [self.present(goal).attempts[-1].state.public() for goal in goals if not goal.is_cleared]

    def present(self, stored: Goal) -> Goal:
        """Return a goal that was read from the store as it stands now."""
        attempt = stored.attempts[-1]
        if (session := self._loaded.get(attempt.session_id)) and session.record.goal_id == stored.id:
            session.goal.count_time()
            return session.goal.current.goal or stored
        attempt.state = self._stored_state(attempt)
        return stored

    async def reading(self, goal: Goal) -> Session:
        """Return a session in which to look at a goal, even one that a later goal has followed."""
        session = await self.find(goal.attempts[-1].session_id)
        if session.record.goal_id == goal.id:
            return session
        copy = Session(session.record.model_copy(deep=True), goal, 0, Environment(), self._shared, self)
        copy.journal.is_erased = True  # so that nothing of it is stored
        return copy

    async def show_notice(self, session_id: str, text: str) -> None:
        try:
            (await self.find(session_id)).journal.notice(text)
        except Refused:
            raise SendFailed("That session has been deleted.", is_final=True) from None

    def erase(self, session: Session, thoroughly: bool = True) -> None:
        session.journal.is_erased = True
        for client in list(session.clients.all):
            session.leave(client)
        for known in (self._loaded, self._kept, self._environments):
            for key in [key for key in known if key.partition("-")[0] == session.id]:
                del known[key]
        workspace, goal = session.record.workspace, session.goal.state
        self._shared.gate_results.show_tampered(workspace, session.id, ())
        self._shared.gate_results.show_doubts(workspace, session.id, ())
        self._shared.goal_versions.advance()
        gates = (*session.record.draft.gates, *(goal.gates if goal else ()))
        self._shared.gate_results.clear(workspace, [gate.command for gate in gates if thoroughly])
        self._store.delete_document("notifying", session.id)
        self._store.erase_session(session.id, thoroughly)
        self._erased.add(session.id)
        shutil.rmtree(self._shared.home.outputs / session.id, ignore_errors=True)

    def opened_by(self, client: Client) -> list[Session]:
        return [session for session in self._all() if client in session.clients.all]

    def running(self, workspace: Path | None) -> list[State]:
        sessions = (session for session in self._all() if workspace in (None, session.record.workspace))
        return [session.state() for session in sessions if session.has_work]

    def working_below(self, folder: Path) -> list[Session]:
        return [one for one in self._all() if one.has_work and one.record.workspace.is_relative_to(folder)]

    def end_input(self, client: Client) -> None:
        client.input_ended = True
        for session in self.opened_by(client):
            session.changed()

    def lose(self, client: Client) -> None:
        for session in self._all():
            session.lose(client)
        self._let_idle_ones_go()

    def pause_goals(self) -> None:
        for session in self._all():
            if session.goal.is_going:
                session.goal.apply(SERVER_STOPPED)

    async def check_if_stale(self, goals: Iterable[Goal]) -> None:
        """One snapshot of each folder serves all its goals."""
        folders: dict[Path, Snapshot | None] = {}
        for goal in (
            goal for goal in goals if not goal.is_cleared and not goal.attempts[-1].state.unfinished
        ):
            attempt = goal.attempts[-1]
            checkout = self._shared.checkouts.at(attempt.workspace)
            if (session := self._loaded.get(attempt.session_id)) and session.record.goal_id == goal.id:
                await session.inspector.check_if_stale()
                continue
            if checkout.folder not in folders:
                folders[checkout.folder] = await present_folder(checkout)
            found = await compare_with_judged(Scope(checkout, attempt), folders[checkout.folder])
            attempt.state = advance(attempt.state, found)[0]

    def _all(self) -> list[Session]:
        return list(self._loaded.values())

    def _state(self, record: SessionRecord, goal: Goal | None) -> State:
        if session := self._loaded.get(record.id):
            return session.state()
        if attempt := goal.attempts[-1] if goal else None:
            attempt.state = self._stored_state(attempt)
        for job in record.background.jobs:
            job.status = "lost" if job.status == "running" else job.status
        return record.idle_state(attempt)

    def _stored_state(self, attempt: Attempt) -> GoalState:
        return attempt.state if attempt.session_id in self._environments else attempt.state_after_restart()

    async def _load(self, session_id: str) -> Session:
        record = await self._store.session(SessionRecord, session_id)
        if not record and await self._store.has_session(session_id):
            raise Refused(f"The record of session {session_id} is damaged. Start a new session.")
        goals = await self._store.goals(Goal, [record.goal_id]) if record and record.goal_id else []
        last_seq = await self._store.last_seq(session_id)
        if not record or session_id in self._erased:
            raise Refused(f"There is no session {session_id!r}. Check its id.")
        if session := self._loaded.get(session_id):  # another request was quicker
            return session
        is_from_earlier_server = session_id not in self._environments
        session = self._add(record, next(iter(goals), None), last_seq)
        if record.goal_id and not goals:
            session.goal.clear()
            session.journal.notice("The stored goal of this session is damaged. Set it again to go on.")
        if is_from_earlier_server:
            session.goal.pause_after_restart()
            session.jobs.report_lost()
        return session

    def _add(self, record: SessionRecord, goal: Goal | None, last_seq: int) -> Session:
        environment = self._environments.setdefault(record.id, Environment())
        session = self._loaded[record.id] = Session(record, goal, last_seq, environment, self._shared, self)
        session.journal.on_write.append(partial(self._keep, session))
        session.watchers.append(partial(self._keep, session))
        self._let_idle_ones_go()
        self._keep(session)
        return session

    def _keep(self, session: Session) -> None:
        if not session.journal.is_erased:
            self._kept.pop(session.id, None)
            self._kept[session.id] = session

    def _let_idle_ones_go(self) -> None:
        idle = [session for session in self._kept.values() if session.is_idle]
        for session in idle[:-IDLE_SESSIONS_KEPT]:
            del self._kept[session.id]

    def _buffers_changed(self) -> None:
        for session in self._all():
            if session.goal.state and session.goal.state.status == "waiting":
                session.changed()
            session.check_if_stale_soon()
