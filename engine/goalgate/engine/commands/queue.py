"""`/goals` and `goalgate goals`, and `/goal --worktree`."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.commands import proof
from goalgate.engine.commands.checkpoints import LONGEST_DIFF
from goalgate.engine.commands.notify import notify_targets
from goalgate.engine.commands.table import Answer, Moved, serve_in_session
from goalgate.engine.commands.terms import plan_goal, require_baseline
from goalgate.engine.config.settings import load_settings
from goalgate.engine.goal.signals import Answered
from goalgate.engine.queue import listing, wording
from goalgate.engine.queue.adding import Request, add_entry
from goalgate.engine.queue.dropping import drop, refuse_if_awaited
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.landing import Lander, NotLanded
from goalgate.engine.queue.listing import Listed
from goalgate.engine.queue.queue import Queue
from goalgate.engine.queue.reading import diff_of, report_of
from goalgate.engine.queue.rework import rework
from goalgate.engine.queue.run import AWAITS_THE_QUEUE, RunTerms
from goalgate.engine.queue.starting import discard, start_at_once
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.state.goals import Goal
from goalgate.engine.util.progress import Progress
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import cut_middle
from goalgate.protocol import commands as c
from goalgate.protocol.errors import Refused
from goalgate.protocol.events import NoticeEvent
from goalgate.protocol.types import GoalsAnswer

Pending = Callable[[], Awaitable[GoalsAnswer]]


@dataclass
class GoalsCommands:
    """Serves one command, for a client that may be in a session."""

    queue: Queue
    client: Client
    session: Session | None
    checkout: Checkout

    def __post_init__(self) -> None:
        self._entries = self.queue.entries
        self._shared = self._entries.shared

    async def serve(self, command: c.Command) -> GoalsAnswer | Pending:
        match command:
            case c.GoalsAdd():
                entry, said = await self.add(command, Goal())
                return await self._about(entry, [f"Queued {entry.name}. `goals run` starts it.", said])
            case c.GoalsStart():
                entry, said = await self.add(command, Goal())
                return partial(self._start, entry, said)
            case c.GoalsRun():
                return await self._run(command)
            case c.GoalsStep():
                return self._step
            case c.GoalsList():
                return await self._list(command.all)
            case c.GoalsShow() | c.GoalsDiff() | c.GoalsReport():
                return partial(self._read, await self._find(command.goal_name), command)
            case c.GoalsReply():
                return await self._reply(await self._find(command.goal_name), redacted(command.text))
            case c.GoalsResume():
                return await self._reply(await self._find(command.goal_name), "")
            case c.GoalsAccept() | c.GoalsExam():
                return await self._decide(await self._find(command.goal_name), command)
            case c.GoalsLand():
                return partial(self._land, await self._in_worktree(command.goal_name), command)
            case c.GoalsRework() | c.GoalsDrop():
                one = await self._in_worktree(command.goal_name)
                return partial(self._drop, one, isinstance(command, c.GoalsRework))
            case _:
                raise NotImplementedError(command.name)

    async def set_in_worktree(self, command: c.GoalSet) -> Answer:
        """An interactive client stays where it is. Any other moves to the goal's session."""
        session = self.session
        assert session is not None
        entry, said = await self.add(command, session.goal.current.draft)
        if self.client.interactive:
            try:
                run = await self.queue.open_run(self.terms_of(c.GoalsRun(), entry.id))
            except Refused:
                await discard(self._entries, entry, self.client.environment)
                raise
            self.queue.run_in_server(run, self.client, session)
        session.record.draft = Goal()
        session.journal.save()
        if self.client.interactive:
            session.journal.notice(
                said := f"{entry.name} starts in a worktree. /goals shows how it goes. {said}".strip()
            )
            return said

        async def first_step() -> Moved:
            own = await start_at_once(self._entries, entry, self.client, self._say)
            return Moved(own, f"{said}\n{await own.ask_step(self.client)()}".strip())

        return first_step

    async def add(self, command: c.NewGoalTerms, draft: Goal) -> tuple[Entry, str]:
        checkout, home, environment = self.checkout, self._shared.home, self.client.environment
        file = checkout.trusted_project_file(trust_once=command.trust)
        settings = (
            self.session.settings.read() if self.session else load_settings(home.config_file, environment)
        )
        settings.mode = self.session.record.choices.mode if self.session else settings.mode
        goal = plan_goal(command, draft, file, settings, checkout, home)
        require_baseline(goal.new_attempt("", checkout.folder).state)
        notify = notify_targets(home, command.notify) if command.notify else ()
        return await add_entry(self._entries, Request(command, goal, notify, checkout, settings, environment))

    def terms_of(self, command: c.GoalsRun, only: str | None = None) -> RunTerms:
        notify = notify_targets(self._shared.home, command.notify) if command.notify else ()
        project, environment = self.checkout.project.root, self.client.environment
        return RunTerms(
            project, environment, self._say, command.jobs, command.max_cost, notify, command.mode, only
        )

    async def _start(self, entry: Entry, said: str) -> GoalsAnswer:
        for line in said.splitlines():
            self._say(line)
        await start_at_once(self._entries, entry, self.client, self._say)
        return await self._about(
            entry, [f"{entry.name} awaits its first step, in session {entry.session_id}."]
        )

    async def _run(self, command: c.GoalsRun) -> GoalsAnswer:
        if (earlier := self.queue.stepped_by.get(self.client)) and not earlier.is_over:
            raise Refused("This client is running a queue already. `goals step` takes its next turn.")
        run = await self.queue.open_run(self.terms_of(command))
        if not await run.due():
            return await run.finish()
        if self.client.interactive:
            self.queue.run_in_server(run, self.client, self.session)
            return GoalsAnswer(
                text="The queue runs while you are here. /goals shows how it goes, and /stop stops it."
            )
        self.queue.stepped_by[self.client] = run
        return GoalsAnswer(
            text="This client is not interactive, so each turn needs a `goals step`.", has_more=True
        )

    async def _step(self) -> GoalsAnswer:
        if not (run := self.queue.stepped_by.get(self.client)):
            raise Refused("This client is not running a queue. Send `goals run` first.")
        return (
            GoalsAnswer(text="A goal took a step.", has_more=True) if await run.step() else await run.finish()
        )

    async def _list(self, shows_all: bool) -> GoalsAnswer:
        now = self._shared.runtime.clock.now()
        listed = [
            one
            for one in await listing.in_project(self._entries, self.checkout)
            if shows_all or one.is_current(now)
        ]
        await listing.check_if_stale(self._entries, listed)
        goals = wording.by_urgency([await listing.public(self._entries, one) for one in listed])
        return GoalsAnswer(text=wording.table(goals), goals=tuple(goals))

    async def _read(self, one: Listed, command: c.Command) -> GoalsAnswer:
        goal = await listing.public(self._entries, one)
        if isinstance(command, c.GoalsDiff):
            text = (
                cut_middle((await diff_of(self._entries, one)).rstrip("\n"), LONGEST_DIFF)
                or "No file has changed."
            )
        elif isinstance(command, c.GoalsReport):
            report = await report_of(self._entries, one)
            text = (
                json.dumps(report.to_json(), indent=2, ensure_ascii=False)
                if command.as_json
                else report.markdown()
            )
        else:
            text = wording.in_full(goal)
        return GoalsAnswer(text=text, goals=(goal,))

    async def _reply(self, one: Listed, text: str) -> GoalsAnswer:
        entry, attempt = one.entry, one.attempt
        if entry and (entry.dropped or entry.is_landed):
            raise Refused(
                f"{one.name} has been {'dropped' if entry.dropped else 'landed'}. Add a new goal for "
                "more work."
            )
        if entry and not entry.session_id and not text:
            return await self._about(entry, ["It has not begun. `goals run` starts it."])
        session = await self._entries.sessions.find(attempt.session_id) if attempt else None
        if not (session and one.goal and session.record.goal_id == one.goal.id):
            raise Refused(
                f"{one.name} has not begun, or its session has another goal now. `goals show "
                f"{one.name}` has more."
            )
        if entry and self._entries.claims.get(entry.id, "running") != "running":
            raise Refused(f"{one.name} is {self._entries.claims[entry.id]}. Wait for that.")
        if session.goal.is_going:
            said = session.messages.steer(text) if text else "It is going on already."
        elif one.is_proven and not text:
            said = "It is done, and not stale, so there is nothing to carry on with."
        else:
            said = (
                AWAITS_THE_QUEUE
                if entry
                else f"It is ready to go on. `goalgate run --resume {session.id}` carries on."
            )
            session.goal.apply(Answered(text, said))
            self._entries.changed.notify()
        session.changed()
        return GoalsAnswer(text=f"{one.name}: {said}", goals=(await listing.public(self._entries, one),))

    async def _decide(self, one: Listed, command: c.GoalsAccept | c.GoalsExam) -> GoalsAnswer:
        session = await self._entries.sessions.find(one.attempt.session_id) if one.attempt else None
        if not (session and one.goal and session.record.goal_id == one.goal.id) or one.is_dropped:
            raise Refused(f"{one.name} has not begun, or has ended. `goals show {one.name}` has more.")
        if isinstance(command, c.GoalsAccept):
            said, may_go_on = await proof.accept_for_user(session, command.doubt)
        elif command.drop and command.adopt:
            raise Refused("Give either --drop or --adopt.")
        elif command.drop or command.adopt:
            said, may_go_on = await proof.end_exam(session, command.adopt), True
        else:
            said, may_go_on = proof.exam_in_full(session), False
        goal = session.goal.unfinished
        if (
            goal
            and goal.is_going
            and one.entry
            and one.entry.id not in self._entries.claims
            and not session.clients.allows_autonomy
        ):
            session.goal.apply(Answered("", AWAITS_THE_QUEUE))
        if may_go_on and goal and not goal.question and not session.goal.is_going:
            said += f"\n{(await self._reply(one, '')).text}"
        session.changed()
        return GoalsAnswer(
            text=said, goals=(await listing.public(self._entries, await self._find(one.name)),)
        )

    async def _land(self, one: Listed, command: c.GoalsLand) -> GoalsAnswer:
        assert one.entry is not None
        progress = Progress(
            self.checkout.folder, f"Landing {one.name}", (scope := anyio.CancelScope()).cancel
        )
        try:
            with scope, self._shared.progress.show(progress):
                lander = Lander(
                    self._entries, self.checkout, self.client.environment, self._say, command.setup
                )
                return await self._about(one.entry, [await lander.land(one, command.force)])
            raise NotLanded("It was cancelled from an editor.")
        except NotLanded as refusal:
            culprit = refusal.culprit.name if refusal.culprit else None
            offer = f"`goals rework {culprit}` hands that back to the worker." if culprit else ""
            answer = await self._about(
                one.entry, [f"{one.name} was not landed, and nothing has changed.", str(refusal), offer]
            )
            answer.ok, answer.may_rework = False, culprit
            return answer

    async def _drop(self, one: Listed, is_reworked: bool) -> GoalsAnswer:
        entry = one.entry
        assert entry is not None
        if not is_reworked:
            refuse_if_awaited(self._entries, entry)
        if self._entries.claims.get(entry.id) == "running" and (
            session := await self._entries.session_of(entry)
        ):
            session.stop("Its worktree was dropped.")
            session.changed()
            while self._entries.claims.get(entry.id) == "running":
                await self._entries.changed.next().wait()
        with self._entries.claiming(entry, "being dropped"):
            said = await (rework if is_reworked else drop)(self._entries, one, self.client.environment)
        if not is_reworked:
            return await self._about(entry, [f"Dropped {entry.name}.", *said])
        heading = f"{entry.name} is queued again, on the tip of your branch. `goals run` starts it."
        return await self._about((await self._in_worktree(entry.name)).entry or entry, [heading, *said])

    async def _find(self, name: str) -> Listed:
        return await listing.find(self._entries, self.checkout, name)

    async def _in_worktree(self, name: str) -> Listed:
        if not (one := await self._find(name)).entry:
            raise Refused(
                f"{one.name} works in your own folder, so it has no branch or worktree. Its changes "
                "are there."
            )
        return one

    async def _about(self, entry: Entry, lines: list[str]) -> GoalsAnswer:
        [one] = await listing.in_worktrees(self._entries, [entry])
        return GoalsAnswer(
            text="\n".join(filter(None, lines)), goals=(await listing.public(self._entries, one),)
        )

    def _say(self, text: str) -> None:
        if self.session:
            self.session.journal.notice(text)
        else:
            self.client.deliver(
                "", NoticeEvent(text=redacted(text), time=self._shared.runtime.clock.now()).to_json()
            )


async def serve_for_job(queue: Queue, session: Session, client: Client, command: c.Command) -> object:
    """A scheduled job sees a queue, or its own goal in a worktree, through to the end."""
    commands = GoalsCommands(queue, client, session, session.checkout)
    if isinstance(command, c.GoalsRun):
        return await (await queue.open_run(commands.terms_of(command))).to_its_end()
    if isinstance(command, c.GoalsAdd):
        entry, _ = await commands.add(command, Goal())
        return await (await queue.open_run(commands.terms_of(c.GoalsRun(), entry.id))).to_its_end()
    return await serve_in_session(session, client, command)
