"""The engine's front door. Every surface hands its requests to `Engine.start`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from goalgate.engine.api.requests import Requests
from goalgate.engine.api.session_handle import SessionHandle
from goalgate.engine.cleanup.sweeper import Sweeper
from goalgate.engine.commands.queue import serve_for_job
from goalgate.engine.commands.table import Finish, Result, serve_in_session
from goalgate.engine.config.home import Home
from goalgate.engine.config.keys import secrets_in
from goalgate.engine.config.project_file import Untrusted
from goalgate.engine.config.secrets import read_secrets
from goalgate.engine.config.settings import load_settings
from goalgate.engine.cron.scheduler import Scheduler
from goalgate.engine.external_agents.link import LinkAgent
from goalgate.engine.queue.queue import Queue
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.shared import SharedParts, open_shared_parts
from goalgate.engine.state.clients import Client
from goalgate.engine.storage.store import Stored
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.progress import Progress
from goalgate.engine.util.redaction import note_secrets
from goalgate.protocol import methods as m
from goalgate.protocol.errors import Refused


@asynccontextmanager
async def open_engine(home: Home, clock: Clock, link_agent: LinkAgent) -> AsyncIterator["Engine"]:
    async with open_shared_parts(home, clock, link_agent) as shared:
        engine = Engine(shared)
        await engine.resume_unfinished_work()
        yield engine


class Engine:
    def __init__(self, shared: SharedParts) -> None:
        self._shared = shared
        self._sessions = SessionRegistry(shared)
        self._queue = Queue(self._sessions, shared, serve_in_session)
        self._scheduler = Scheduler(self._sessions, shared, partial(serve_for_job, self._queue))
        self._requests = Requests(self._sessions, self._scheduler, self._queue, shared)
        self.home, self.runtime = shared.home, shared.runtime
        # Editors watch the first two, and report their buffers to the third.
        self.gate_results, self.progress, self.editors = shared.gate_results, shared.progress, shared.editors
        self.outbox = shared.outbox  # the chat gateway sends through it, and lends it its bots
        self.running_pids = shared.shells.running_pids

    async def resume_unfinished_work(self) -> None:
        """Resume the deliveries, notifications and scheduled runs that the previous server left."""
        self.note_stored_secrets()
        await self.outbox.load()
        for session_id in await self._shared.store.document_keys("notifying"):
            with suppress(Refused):
                await self._sessions.find(session_id)
        await self._queue.entries.load()
        await self._scheduler.start()
        self.runtime.tasks.start_soon(Sweeper(self._queue.entries).run)

    async def start(self, client: Client, method: str, params: Mapping[str, Any]) -> Result | Finish:
        """Act on a request. One that takes a while returns how to wait for its result.

        A connection awaits each start before the next, so its requests take effect in the order sent.
        """
        try:
            return await self._requests.start(client, method, params)
        except Untrusted as untrusted:
            if not client.confirm or method == m.WorkspaceTrust.name:
                raise
            return partial(self._retry_once_trusted, untrusted, client, method, params)

    async def call(self, client: Client, method: str, params: Mapping[str, Any]) -> Result:
        """Act on a request, and wait for its result."""
        outcome = await self.start(client, method, params)
        return await outcome() if callable(outcome) else outcome

    def cancel_start(self, client: Client, session_id: str | None = None) -> None:
        """Cancel a start that holds up the client's later requests, if it is for that session."""
        self._requests.slow.cancel_start(client, session_id)

    def slow_work_of(self, client: Client) -> list[Progress]:
        """List what it has asked for, and what runs in the sessions that it has open."""

        def is_its_own(work: Progress) -> bool:
            session = self._sessions.in_memory(work.session_id or "")
            return work.asker is client or bool(session and client in session.clients.all)

        return [work for work in self.progress.running if work.is_slow and is_its_own(work)]

    async def session(self, session_id: str) -> SessionHandle:
        return SessionHandle(await self._sessions.find(session_id))

    def open_session(self, session_id: str) -> SessionHandle | None:
        """Return a session that some client has open, with no wait."""
        session = self._sessions.in_memory(session_id)
        return SessionHandle(session) if session else None

    async def new_session(self, workspace: Path, client: Client) -> SessionHandle:
        return SessionHandle(await self._sessions.create(workspace, client, None))

    async def move_to(self, workspace: Path, session_id: str, client: Client) -> SessionHandle:
        """Do as `/new` does, in another folder. The mode and the sandbox go along."""
        left = await self._sessions.find(session_id)
        fresh = await self._sessions.create(workspace, client, left.record.choices.mode)
        fresh.record.choices.sandbox |= left.record.choices.sandbox
        fresh.journal.save()
        if left.goal.is_going and not left.is_another_clients(client):
            left.stop("You left the session. /goal resume carries on.")
        left.leave(client)
        return SessionHandle(fresh)

    async def adopt_session(self, session_id: str, client: Client) -> SessionHandle:
        """Find a session, and offer it the client's environment."""
        session = await self._sessions.use(session_id, client)
        session.adoption.offer(client, variables=True, mcp_servers=None)
        return SessionHandle(session)

    async def current_tree(self, workspace: Path) -> str:
        """Name the workspace's present contents. Raises GitFailed."""
        return (await self._shared.checkouts.at(workspace).snapshots.take()).tree

    def is_trusted(self, workspace: Path) -> bool:
        """Say whether the workspace's goalgate.toml may run with no question."""
        try:
            self._shared.checkouts.at(workspace).trusted_project_file()
        except Untrusted:
            return False
        return True

    async def stored_chats(self, model: type[Stored]) -> list[Stored]:
        return await self._shared.store.documents(model, "chat")

    def store_chat(self, key: str, body: str) -> None:
        self._shared.store.put_document("chat", key, body)

    async def wait_until_stored(self) -> None:
        await self._shared.store.writer.commit()

    def end_input(self, client: Client) -> None:
        self._sessions.end_input(client)

    def lose(self, client: Client) -> None:
        self._queue.lose(client)
        self._sessions.lose(client)

    def pause_goals(self) -> None:
        self._sessions.pause_goals()

    def note_stored_secrets(self) -> None:
        with suppress(Refused):  # whoever needs those files is told what is wrong with them
            if stored := read_secrets(self.home.secrets):
                note_secrets(secrets_in(stored, load_settings(self.home.config_file, {})))

    async def _retry_once_trusted(
        self, untrusted: Untrusted, client: Client, method: str, params: Mapping[str, Any]
    ) -> Result:
        question, is_trusted = f"{untrusted.question}\nDo you trust them?", False
        with suppress(Refused):  # the client has no place to show the question
            assert client.confirm is not None
            is_trusted = await client.confirm(str(params.get("sessionId", "")), question, "Trust")
        if not is_trusted:
            raise untrusted
        shown = {"cwd": str(untrusted.workspace), "digest": untrusted.digest}
        await self.call(client, m.WorkspaceTrust.name, shown)
        return await self.call(client, method, params)
