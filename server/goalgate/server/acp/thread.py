"""One session in one ACP client: which prompt is open, and when it ends.

ACP gives an agent its say while a prompt is open. So a prompt stays open for as long as there is work to
show and to stop, and a new one takes that work over.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import anyio
from acp import schema
from anyio.abc import TaskGroup

from goalgate.engine.api import Client, Engine, Finish, Result, SessionHandle
from goalgate.engine.util.progress import Progress
from goalgate.protocol import commands as c
from goalgate.protocol import methods as m
from goalgate.protocol.describe import goal_outcome
from goalgate.protocol.errors import Refused
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import Approval
from goalgate.server.acp import offers
from goalgate.server.acp.air import GoalPublisher
from goalgate.server.acp.channel import dump
from goalgate.server.acp.editor import Editor
from goalgate.server.acp.permissions import ask_approval
from goalgate.server.acp.progress import ProgressCalls
from goalgate.server.acp.stepped_run import SteppedRun, needs_steps
from goalgate.server.acp.updates import Updates

STEERING_SECONDS = 5.0  # an editor that cancels before it sends does both at once
_HOW_TO_GO_ON = (
    "Send /goal step for the next turn. To have the goal go on by itself, start `goalgate acp --interactive`."
)

Respond = Callable[[Result | Refused], None]


class Thread:
    def __init__(
        self, engine: Engine, session: SessionHandle, client: Client, editor: Editor, tasks: TaskGroup
    ) -> None:
        self.session = session
        self.editor = editor
        self.notices: list[str] = []  # for the next prompt, since a client may drop what comes outside one
        self.publisher: GoalPublisher | None = None
        self._engine = engine
        self._client = client
        self._tasks = tasks
        self._updates = Updates(editor)
        self._progress = ProgressCalls(editor)
        self._open: Respond | None = None
        self._sent: deque[str] = deque(maxlen=100)  # the latest texts that this editor has shown by itself
        self._requests: set[anyio.CancelScope] = set()  # of prompts, until the engine has answered
        self._runs: dict[anyio.CancelScope, SteppedRun] = {}  # by its request; there is at most one
        self._is_cancelled = False
        self._failure: Refused | None = None
        self._stopped_goal_at: float | None = None
        self._asked: str | None = None  # the approval
        self._asking = anyio.CancelScope()  # cancelling it makes the SDK withdraw the request
        self._early: list[dict[str, Any]] | None = []  # events that came before the client knew the session
        self._offered = self._choices()
        session.watchers.append(self._review)
        engine.progress.watchers.append(self._show_progress)

    @property
    def is_listening(self) -> bool:
        """Some clients drop or flag updates outside a prompt."""
        return self._client.interactive or bool(self._open or self._requests)

    async def replay(self) -> None:
        events = await self.session.history()
        for event in events:
            self._updates.show(event, echoes_user=True)
        last = events[-1]["seq"] if events else 0
        self._early = [event for event in self._early or () if event["seq"] > last]
        if not self.session.running_turn:
            self._updates.fail_open_calls()

    def greet(self) -> None:
        """After the reply that names the session: Zed drops what comes before it."""
        self.editor.update(offers.commands())
        self._updates.show_plan(self.session.goal)
        self._publish_goal()
        early, self._early = self._early or [], None
        for event in early:
            self.deliver(event)
        self._review()

    def close(self, cancels: bool) -> None:
        """Only this client's own prompt is cancelled: it may have been looking at another's work."""
        if cancels and self._open:
            self.cancel(stops_goal=not self.session.is_anothers(self._client))
        self.session.watchers.remove(self._review)
        self._engine.progress.watchers.remove(self._show_progress)
        self._asking.cancel()
        self._end("cancelled")

    def deliver(self, event: dict[str, Any]) -> None:
        if self._early is not None:
            self._early.append(event)
            return
        if event["type"] == "goal":
            self._publish_goal()
        if self.is_listening:
            # A message that steers reaches the worker after its request has been answered.
            is_own = event["type"] == "message" and event["source"] == "user" and event["text"] in self._sent
            if is_own:
                self._sent.remove(event["text"])
            self._updates.show(event, echoes_user=not (self._requests or is_own))
            if event["type"] not in ("delta", "thought"):
                self._review()

    async def control(self, text: str) -> None:
        """A button's command is answered as it begins. Its work shows as that of a prompt does."""

        def tell_failure(outcome: Result | Refused) -> None:
            self._updates.say(str(outcome) if isinstance(outcome, Refused) else "")

        await self.prompt({"text": text}, tell_failure, takes_over=False)

    async def prompt(self, params: dict[str, Any], respond: Respond, takes_over: bool = True) -> None:
        """Raises Refused if it cannot begin, and then the open prompt stays open."""
        command = parse_slash(params["text"])
        if command is None or isinstance(command, c.Steer):
            self._sent.append(command.text if command else params["text"])
        self._requests.add(request := anyio.CancelScope())
        if not self._open:
            self._updates.begin_reply()
            self._updates.show_plan(self.session.goal)
        while self.notices:
            self._updates.say(self.notices.pop(0))
        try:
            outcome = await self._send(request, command, params)
        except BaseException:
            self._requests.remove(request)
            self._review()
            raise
        if self._open and takes_over:
            self._end("end_turn")
            self._updates.begin_reply()
        self._open = self._open or respond
        self._tasks.start_soon(self._follow, request, outcome, command, respond, self._is_steering(command))

    def cancel(self, stops_goal: bool = True) -> None:
        if not self.is_listening:
            return
        stops_goal &= not self.session.is_stepped_by_another(self._client)
        if stops_goal and self.session.has_going_goal:
            self._stopped_goal_at = self._engine.runtime.clock.now()
        self._is_cancelled = self._open is not None
        if self.session.has_queued_message(self._client):
            self._updates.say("Your queued message was cancelled too. Send it again if it still holds.")
        self._stop_run()
        for request in self._requests.difference(self._runs):  # a run says by itself when it has stopped
            request.cancel()
        if stops_goal:
            self.session.stop()
        self.session.withdraw(self._client)

    def offer_choices(self) -> None:
        if (now := self._choices()) != self._offered:
            self._offered = now
            self.editor.update(schema.CurrentModeUpdate(current_mode_id=self.session.mode))
            with suppress(Refused):  # the next turn will say what is wrong with the config
                self.editor.update(
                    schema.ConfigOptionUpdate(config_options=offers.config_options(self.session))
                )

    def _publish_goal(self) -> None:
        """AIR takes this outside a prompt too."""
        if self.publisher:
            self.publisher.publish(self.session)

    def _show_progress(self) -> None:
        is_shown = self.is_listening and self._early is None
        slow = self._engine.slow_work_of(self._client) if is_shown else []
        self._progress.show(filter(self._has_no_events, slow))

    def _has_no_events(self, work: Progress) -> bool:
        if work.kind == "work":  # such as making a worktree, which comes before its session
            return not work.session_id and work.workspace == self.session.workspace
        return work.session_id == self.session.id

    def _stop_run(self) -> None:
        for run in self._runs.values():
            run.stop()

    async def _send(
        self, request: anyio.CancelScope, command: c.Command | None, params: dict[str, Any]
    ) -> Result | Finish:
        if isinstance(command, c.Stop) and self._runs:
            self._stop_run()
            self.session.stop()
            return {"text": ""}
        if self._client.interactive or not (command and needs_steps(command)):
            return await self._call(m.SessionSend.name, params)
        if self._runs:
            raise Refused("The queue is running here already. Wait for its end, or send /stop.")
        run = SteppedRun(self._engine, self.session, self._client)
        finish = await run.start(command, params)
        self._runs[request] = run
        return finish

    def _choices(self) -> object:
        return self.session.mode, self.session.chosen_model

    def _is_steering(self, command: c.Command | None) -> bool:
        stopped_at, self._stopped_goal_at = self._stopped_goal_at, None
        in_time = stopped_at is not None and self._engine.runtime.clock.now() - stopped_at < STEERING_SECONDS
        return in_time and command is not None and command.steers

    async def _call(self, method: str, params: dict[str, Any]) -> Result | Finish:
        return await self._engine.start(self._client, method, {"sessionId": self.session.id, **params})

    async def _follow(
        self,
        request: anyio.CancelScope,
        outcome: Result | Finish,
        command: c.Command | None,
        respond: Respond,
        is_steering: bool,
    ) -> None:
        try:
            if is_steering:
                self.session.take_back_stop()
            with request:
                reply = await _ended(outcome)
                text = reply["text"]
                if "state" in reply and (session_id := reply["state"]["sessionId"]) != self.session.id:
                    await self._move_to(await self._engine.session(session_id))
                if is_steering and isinstance(command, c.GoalStatus | c.GoalShow):  # it read "paused"
                    text = (await _ended(await self._call(command.method(), {})))["text"]
                if isinstance(command, c.SessionsExport) or (
                    isinstance(command, c.GoalReport) and not command.as_json
                ):
                    self._updates.say(text)
                elif command and (not command.takes_turn or request in self._runs):
                    self._updates.answer(text)
        except Exception as error:
            refusal = self._engine.runtime.as_refusal(error)
            if respond is self._open and len(self._requests) == 1 and not self._has_goal_work():
                self._failure = refusal
            else:
                self._updates.say(str(refusal))
        finally:
            self._requests.remove(request)
            self._runs.pop(request, None)
            self._review()

    async def _move_to(self, session: SessionHandle) -> None:
        """After /new or /resume. The editor's thread keeps its id, and shows the other session."""
        self.session.watchers.remove(self._review)
        self.session, self._early = session, []
        session.watchers.append(self._review)
        self._updates.show_plan(None)
        await self.replay()
        await _ended(await self._call(m.SessionState.name, {}))  # it finds out whether the goal is stale
        self.greet()

    def _has_goal_work(self) -> bool:
        if self.session.is_stopping:  # `cancelled` must mean that its commands are dead
            return True
        if self.session.is_stepped_by_another(self._client):
            return False
        return self._client.interactive and (self.session.has_going_goal or self.session.is_in_goal_step)

    def _review(self) -> None:
        approval = self.session.pending_approval
        if not approval or approval.id != self._asked:
            self._asking.cancel()
        if self._early is not None:
            return
        self.offer_choices()  # outside a prompt too, since a menu that shows the wrong mode misleads
        if not self.is_listening:
            return
        self._updates.show_context(self.session.context)
        if approval and approval.id != self._asked:
            self._asked, self._asking = approval.id, anyio.CancelScope()
            self._tasks.start_soon(self._ask, approval, self._asking)
        if self._open and not self._requests and not self._has_goal_work():
            self._tasks.start_soon(self._finish, self._open)

    async def _finish(self, respond: Respond) -> None:
        with suppress(Refused):
            await self.session.flush_events()  # its last events come first
        if respond is not self._open or self._requests or self._has_goal_work():
            return
        goal = self.session.goal
        is_own = not self.session.is_stepped_by_another(self._client)
        if goal and goal.is_going and is_own and not self._failure and not self._is_cancelled:
            self._updates.say(goal_outcome(goal) if goal.status == "active" else "")
            self._updates.say(_HOW_TO_GO_ON)
        if not self.session.running_turn:
            self._updates.fail_open_calls()
        if self._stopped_goal_at is not None:  # however long the cancel took
            self._stopped_goal_at = self._engine.runtime.clock.now()
        self._end("end_turn")

    def _end(self, reason: Literal["end_turn", "cancelled"]) -> None:
        self._progress.show(())
        if self._open:
            response = schema.PromptResponse(stop_reason="cancelled" if self._is_cancelled else reason)
            self._open(self._failure if self._failure and not self._is_cancelled else dump(response))
        self._open, self._failure, self._is_cancelled = None, None, False

    async def _ask(self, approval: Approval, asking: anyio.CancelScope) -> None:
        with suppress(Refused, ConnectionError):  # it was settled meanwhile, or the client has gone
            await self.session.flush_events()  # so that its tool call is shown first
            asked_in = self._open
            with asking:
                await anyio.lowlevel.checkpoint_if_cancelled()
                answer = await ask_approval(self.editor, self._updates, approval)
            if asking.cancelled_caught:
                return
            if answer:
                await self._call(answer.method(), answer.to_json())
            elif self.session.pending_approval == approval and asked_in is self._open:
                self.cancel()
            elif (
                self.session.pending_approval == approval
            ):  # it was dropped with a prompt that another took over
                self._asked = None
                self._review()


async def _ended(outcome: Result | Finish) -> Result:
    return await outcome() if callable(outcome) else outcome
