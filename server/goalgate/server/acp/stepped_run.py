"""A run of the queue within one prompt, for a client in whose name the server starts no turn by itself."""

from dataclasses import replace
from functools import partial
from typing import Any

import anyio

from goalgate.engine.api import Client, Engine, Finish, Result, SessionHandle
from goalgate.engine.util.errors import first_failure
from goalgate.engine.util.waiting import Signal
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.types import GoalsAnswer


def needs_steps(command: c.Command | None) -> bool:
    return isinstance(command, c.GoalsRun) or (isinstance(command, c.GoalSet) and command.attempt_count > 1)


class SteppedRun:
    def __init__(self, engine: Engine, session: SessionHandle, client: Client) -> None:
        self._engine = engine
        self._session = session
        # A run ends with its client. With one of its own, it can end while the editor stays.
        self._client = replace(client, deliver=self._show)
        self._steps = anyio.CancelScope()
        self._summary = ""

    async def start(self, command: c.Command, params: dict[str, Any]) -> Finish:
        """Raises Refused if the run cannot begin."""
        if isinstance(command, c.GoalSet):  # the session holds the gates that were staged for it
            await self._engine.call(
                self._client, m.SessionSend.name, {"sessionId": self._session.id, **params}
            )
            return partial(self._finish, command.attempt_count)
        answer = await self._ask(command)
        self._summary = answer.text
        return partial(self._finish, answer.steps if answer.has_more else 0)

    def stop(self) -> None:
        self._steps.cancel()

    async def _finish(self, at_once: int) -> Result:
        try:
            with self._steps:
                async with anyio.create_task_group() as tasks:
                    for _ in range(at_once):
                        tasks.start_soon(self._keep_stepping)
        except ExceptionGroup as failures:
            raise first_failure(failures) from None
        finally:
            self._engine.lose(self._client)
        if self._steps.cancelled_caught:
            self._summary = "The queue is stopped. /goals run carries on."
            await self._wait_until_stopped()
        await self._session.flush_events()
        return {"text": self._summary}

    async def _keep_stepping(self) -> None:
        while (answer := await self._ask(c.GoalsStep())).has_more:
            pass
        self._summary = answer.text

    async def _wait_until_stopped(self) -> None:
        """`cancelled` must mean that its commands are dead, and the next run skips a goal that is busy."""
        running = await self._engine.call(self._client, m.SessionList.name, {"running": True})
        changed = Signal()
        for state in running["sessions"]:
            if session := self._engine.open_session(state["sessionId"]):
                session.watchers.append(changed.notify)
                try:
                    while session.is_stopping:
                        await changed.next().wait()
                finally:
                    session.watchers.remove(changed.notify)

    async def _ask(self, command: c.Command) -> GoalsAnswer:
        """Only a request that names no session is told whether more steps are due."""
        params = command.model_dump(mode="json", exclude_unset=True) | {"cwd": str(self._session.workspace)}
        return GoalsAnswer.model_validate(await self._engine.call(self._client, command.method(), params))

    def _show(self, session_id: str, event: dict[str, Any]) -> None:
        if event["type"] == "notice":
            self._session.notice(event["text"], event.get("minor", False))
