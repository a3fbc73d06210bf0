"""Reads a request, checks that its client may send it, hands it to its handler, and stores what it did."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from goalgate.engine.api.slow_requests import Asked, SlowRequests
from goalgate.engine.commands.cron import CronCommands, list_jobs_after
from goalgate.engine.commands.methods import named_workspace, serve_method
from goalgate.engine.commands.queue import GoalsCommands
from goalgate.engine.commands.table import Answer, Finish, Moved, Result, serve_in_session
from goalgate.engine.cron.scheduler import Scheduler
from goalgate.engine.queue.queue import Queue
from goalgate.engine.sessions.inbox import TurnRequest
from goalgate.engine.sessions.messages import as_attachment
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.clients import Client
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.commands import COMMANDS, Command
from goalgate.protocol.cron import CronReply
from goalgate.protocol.errors import INVALID_PARAMS, METHOD_NOT_FOUND, Refused, explain_invalid
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import GoalsAnswer, Image, Reply

NO_STEERING = "Goalgate started this process, so it may look at goals but not steer them. Only the user can."
_OPEN_TO_OUR_PROCESSES = (
    m.SessionState,
    m.SessionList,
    m.SessionHistory,
    m.SessionSend,
    m.CronJobs,
    m.WorkspaceCheck,
    m.WorkspaceGoals,
    m.WorkspaceInspect,
)
# These work even when nothing can be stored.
_BRAKES = (c.Stop, c.GoalPause, c.JobsKill, c.Deny, c.HeartbeatPause, c.CronPause)
_METHODS_THAT_STORE = (m.SessionNew, m.WorkspaceClear, m.WorkspaceTrust)
_METHODS = {method.name: method for method in m.METHODS}
_COMMANDS = {command.method(): command for command in COMMANDS}
_Standalone = CronReply | GoalsAnswer


@dataclass
class AwaitedTurn:
    """The turn runs in its session, so giving up the wait does not stop it. `withdraw` does."""

    finish: Finish
    _session: Session
    _request: TurnRequest

    async def __call__(self) -> Result:
        return await self.finish()

    def withdraw(self) -> None:
        session = self._session
        for request in (one for one in session.inbox.requests if one.ended is self._request.ended):
            if request.for_goal and request is session.inbox.running:
                session.stop()
            session.inbox.cancel(request)
        session.changed()


class Requests:
    def __init__(
        self, sessions: SessionRegistry, scheduler: Scheduler, queue: Queue, shared: SharedParts
    ) -> None:
        self._queue = queue
        self._sessions = sessions
        self._scheduler = scheduler
        self._shared = shared
        self._writer = shared.store.writer
        self.slow = SlowRequests(shared.progress)

    async def start(self, client: Client, method: str, params: Mapping[str, Any]) -> Result | Finish:
        self._shared.checkouts.private_files.note_home(client.environment)
        try:
            if method in _COMMANDS:
                return await self._start_command(client, _COMMANDS[method], params)
            if method not in _METHODS:
                raise Refused(
                    f"There is no method {method!r}. See docs/reference/reference.md.", METHOD_NOT_FOUND
                )
            request = _METHODS[method].model_validate(params)
        except ValidationError as error:
            raise Refused(f"Invalid params for {method}: {explain_invalid(error)}.", INVALID_PARAMS) from None
        if client.is_ours and (
            not isinstance(request, _OPEN_TO_OUR_PROCESSES) or getattr(request, "trust", False)
        ):
            raise Refused(NO_STEERING)
        match request:
            case m.SessionSend():
                what = parse_slash(request.text) or request.text
                return await self._send(client, request.session_id, what, request.images, request.context)
            case m.CronJobs():
                return partial(list_jobs_after, self._scheduler, request.after)
            case m.WorkspaceWatch():
                return partial(
                    self._goals(client, None, named_workspace(client, request)).watch, request.after
                )
            case m.WorkspaceChanges():
                folder = named_workspace(client, request)
                changes = partial(self._goals(client, None, folder).changes, request.goal_name)
                return self.slow.finish(Asked(client, request, folder), changes)
            case _:
                return await self._serve_method(client, request)

    async def _start_command(
        self, client: Client, command: type[Command], params: Mapping[str, Any]
    ) -> Result | Finish:
        own_params = {key: value for key, value in params.items() if key not in ("sessionId", "goalId")}
        if not command.needs_session and not params.get("sessionId"):
            place = m.InWorkspace(cwd=own_params.pop("cwd", None))
            return await self._without_session(client, place, command.model_validate(own_params))
        session_id = m.InSession.model_validate(params).session_id
        if "goalId" in params and (await self._sessions.find(session_id)).record.goal_id != params["goalId"]:
            raise Refused("That was meant for another goal than the session has now, so nothing was done.")
        return await self._send(client, session_id, command.model_validate(own_params))

    async def _serve_method(self, client: Client, request: m.Method) -> Result | Finish:
        """An answer waits only for the writes that it speaks of, so an idle session's comes at once."""
        asked = Asked(client, request, client.cwd, getattr(request, "session_id", None))
        result = await self.slow.start(asked, serve_method(request, client, self._sessions, self._shared))
        if callable(result):
            return result
        session = self._sessions.in_memory(request.session_id) if isinstance(request, m.InSession) else None
        if session and isinstance(request, m.SessionOpen) and client.interactive:
            await self._queue.carry_on(session, client)
        mark = session.journal.last_mark if session else 0
        stores = isinstance(request, _METHODS_THAT_STORE)

        async def finish() -> Result:
            await (self._writer.commit() if stores else self._writer.try_to_commit(mark))
            return result

        return await self._unless_delayed(finish, None if stores else mark)

    async def _admit(self, client: Client, what: Command | str) -> None:
        if _only_shows(what):
            return
        if client.is_ours:
            raise Refused(NO_STEERING)
        if not isinstance(what, _BRAKES):
            await self._writer.require_writable()

    async def _serve_anywhere(
        self, client: Client, session: Session | None, folder: Callable[[], Path], command: Command
    ) -> _Standalone | Callable[[], Awaitable[_Standalone]]:
        if command.is_cron:
            return await CronCommands(self._scheduler, client, session, folder).serve(command)
        return await self._goals(client, session, folder()).serve(command)

    def _goals(self, client: Client, session: Session | None, folder: Path) -> GoalsCommands:
        return GoalsCommands(self._queue, client, session, self._shared.checkouts.at(folder))

    async def _without_session(
        self, client: Client, place: m.InWorkspace, command: Command
    ) -> Result | Finish:
        await self._admit(client, command)
        asked = Asked(client, command, client.cwd / (place.cwd or ""))
        folder = partial(named_workspace, client, place)
        answer = await self.slow.start(asked, self._serve_anywhere(client, None, folder, command))
        mark = 0 if command.only_shows else None

        async def finish() -> Result:
            reply = await self.slow.finish(asked, answer)() if callable(answer) else answer
            reply.text += await self._writer.try_to_commit(mark)
            return reply.to_json()

        return finish if callable(answer) else await self._unless_delayed(finish, mark)

    async def _serve_in(self, session: Session, client: Client, command: Command) -> Answer:
        if isinstance(command, c.GoalSet) and (command.worktree or command.needs_a_worktree):
            return await self._goals(client, session, session.record.workspace).set_in_worktree(command)
        if isinstance(command, c.Stop) and not session.inbox.running and self._queue.stop_runs(session):
            session.stop()
            return "The queue is stopped. /goals run carries on."
        if isinstance(command, c.Stop) and self.slow.stop(client, session.id) and not session.has_work:
            return "Stopped."
        if command.needs_session:
            return await serve_in_session(session, client, command)
        answer = await self._serve_anywhere(client, session, lambda: session.record.workspace, command)
        if not callable(answer):
            return answer.text

        async def text() -> str:
            return (await answer()).text

        return text

    async def _send(
        self,
        client: Client,
        session_id: str,
        what: Command | str,
        images: tuple[Image, ...] = (),
        context: str = "",
    ) -> Result | Finish:
        await self._admit(client, what)
        session = await self._sessions.use(session_id, client)
        asked = Asked(client, what, session.record.workspace, session.id)
        acting = self._act(session, client, what, images, context)
        answer = await (acting if isinstance(what, _BRAKES) else self.slow.start(asked, acting))
        if _is_for_the_goal(what):
            session.turns.attach(as_attachment(context), images)
        session.changed()
        if callable(answer):
            finish = partial(self._reply_at_end, session, self.slow.finish(asked, answer), asked)
            return AwaitedTurn(finish, session, answer) if isinstance(answer, TurnRequest) else finish
        reply, mark = _reply(session, answer), session.journal.last_mark if _only_shows(what) else None
        return await self._unless_delayed(partial(self._once_stored, reply, mark), mark)

    async def _act(
        self, session: Session, client: Client, what: Command | str, images: tuple[Image, ...], context: str
    ) -> Answer:
        if not isinstance(what, _BRAKES):
            await session.inspector.check_if_stale()
        is_blocked = session.goal.state and session.goal.state.status == "blocked"
        what = what.text if isinstance(what, c.Steer) and is_blocked else what  # it is the answer
        with session.adoption.serving(what, client):
            if isinstance(what, str) and session.messages.would_steer(client):
                answer = session.messages.steer(what, context, images)
                session.journal.notice(str(answer))  # clients show no answer to a message, only its events
                return answer
            if isinstance(what, c.Steer) and session.goal.unfinished:
                return session.messages.steer(what.text, context, images)
            if isinstance(what, str):
                return session.messages.send(client, what, context, images)
            return await self._serve_in(session, client, what)

    async def _reply_at_end(
        self, session: Session, answer: Callable[[], Awaitable[str | Moved]], asked: Asked
    ) -> Result:
        try:
            was_done = session.goal.state and not session.goal.unfinished
            said = await answer()
            if was_done:
                await self.slow.look_again(asked, session.inspector.check_if_stale())
            reply = _reply(session, said)
        except Exception:
            await self._writer.try_to_commit(session.journal.last_mark)  # its events come before its error
            raise
        return await self._once_stored(
            reply, session.journal.last_mark if _only_shows(asked.request) else None
        )

    async def _once_stored(self, reply: Result, mark: int | None) -> Result:
        return {**reply, "text": reply["text"] + await self._writer.try_to_commit(mark)}

    async def _unless_delayed(self, finish: Finish, mark: int | None) -> Result | Finish:
        """An answer that another program's lock holds up must not hold up the client's later requests."""
        return finish if await self._writer.is_delayed(mark) else await finish()


def _only_shows(what: object) -> bool:
    return isinstance(what, Command) and what.only_shows


def _is_for_the_goal(what: Command | str) -> bool:
    """Say whether what is attached to it is meant for the goal's next turn."""
    if not isinstance(what, Command) or isinstance(what, _BRAKES) or what.only_shows:
        return False
    return what.name.startswith(("goal ", "subgoal "))


def _reply(session: Session, answer: str | Moved) -> Result:
    if isinstance(answer, Moved):
        return Reply(text=answer.text, state=answer.session.state()).to_json()
    return Reply(text=answer, state=session.state()).to_json()


def followed_by(finish: Finish, then: Callable[[Result], Result]) -> Finish:
    """A turn that is awaited stays one, so it can still be withdrawn."""

    async def whole() -> Result:
        return then(await finish())

    return replace(finish, finish=whole) if isinstance(finish, AwaitedTurn) else whole
