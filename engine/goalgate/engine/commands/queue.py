"""`/goals` and `goalgate goals`, and `/goal --worktree`."""

import json
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.goal_names import attempt_name
from goalgate.engine.commands import proof
from goalgate.engine.commands.checkpoints import LONGEST_DIFF
from goalgate.engine.commands.notify import notify_targets
from goalgate.engine.commands.protect import require_as_shown
from goalgate.engine.commands.table import Answer, Moved, Result, serve_in_session
from goalgate.engine.commands.terms import plan_goal, require_baseline
from goalgate.engine.config.settings import load_settings
from goalgate.engine.goal.signals import Answered
from goalgate.engine.queue import listing, wording
from goalgate.engine.queue.adding import Request, add_entry
from goalgate.engine.queue.attempts.choosing import choose_for_user
from goalgate.engine.queue.dropping import drop, is_half_dropped, refuse_if_awaited
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.landing import Lander, NotLanded
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed
from goalgate.engine.queue.queue import Queue
from goalgate.engine.queue.reading import changes_of, diff_of, report_of
from goalgate.engine.queue.replies import reply, unchosen_members
from goalgate.engine.queue.rework import require_reworkable, rework
from goalgate.engine.queue.run import QueueRun, RunTerms
from goalgate.engine.queue.starting import discard, start_at_once
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.state.goals import Goal
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import cut_middle
from goalgate.engine.util.waiting import is_cancelled
from goalgate.protocol import commands as c
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.events import NoticeEvent
from goalgate.protocol.types import Budget, GoalsAnswer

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
                owner = await self._entries.sessions.find(command.staged_in) if command.staged_in else None
                entry, said = await self.add(command, owner.goal.current.draft if owner else Goal())
                if owner:
                    owner.record.draft = Goal()
                    owner.journal.save()
                return await self._about(entry, [f"Queued {entry.goal_name}. `goals run` starts it.", said])
            case c.GoalsStart():
                entry, said = await self.add(command, Goal())
                return partial(self._start_attempts if entry.member else self._start, entry, said)
            case c.GoalsRun():
                return await self._run(command)
            case c.GoalsStep():
                return self._step
            case c.GoalsStop():
                return await self._stop(command.goal_name)
            case c.GoalsList():
                return await self._list(command.all)
            case c.GoalsShow() | c.GoalsDiff() | c.GoalsReport():
                return partial(self._read, await self._find(command.goal_name), command)
            case c.GoalsReply():
                return await self._reply(
                    await self._find(command.goal_name), redacted(command.text), Budget()
                )
            case c.GoalsResume():
                return await self._reply(await self._find(command.goal_name), "", command)
            case c.GoalsChoose():
                return partial(self._choose, command)
            case c.GoalsAccept() | c.GoalsExam():
                return await self._decide(await self._find(command.goal_name), command)
            case c.GoalsLand():
                return partial(self._land, await self._in_worktree(command.goal_name), command)
            case c.GoalsRework():
                return partial(self._rework, await self._in_worktree(command.goal_name))
            case c.GoalsDrop():
                return partial(self._drop, await self._in_worktree(command.goal_name))
            case _:
                raise NotImplementedError(command.name)

    async def set_in_worktree(self, command: c.GoalSet) -> Answer:
        """An interactive client stays where it is. Any other moves to the goal's session."""
        session = self.session
        assert session is not None
        entry, said = await self.add(command, session.goal.current.draft)
        if self.client.interactive:
            self.queue.run_in_server(await self._open_run_for(entry), self.client, session)
        elif entry.member:
            said = (await self._start_attempts(entry, said)).text
        session.record.draft = Goal()
        session.journal.save()
        if self.client.interactive:
            session.journal.notice(
                said := f"{entry.goal_name} starts in a worktree. /goals shows how it goes. {said}".strip()
            )
        if self.client.interactive or entry.member:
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

    async def open_run(self, command: c.GoalsRun) -> QueueRun:
        named = (await self._in_worktree(command.goal_name)).entry if command.goal_name else None
        return await self.queue.open_run(self.terms_of(command, named.goal_id if named else None))

    def terms_of(self, command: c.GoalsRun, only: str | None = None) -> RunTerms:
        notify = notify_targets(self._shared.home, command.notify) if command.notify else ()
        project, environment = self.checkout.project.root, self.client.environment
        return RunTerms(
            project,
            environment,
            self._say,
            partial(self._say, minor=True),
            command.jobs,
            command.max_cost,
            notify,
            command.mode,
            only,
        )

    async def _start(self, entry: Entry, said: str) -> GoalsAnswer:
        for line in said.splitlines():
            self._say(line)
        await start_at_once(self._entries, entry, self.client, self._say)
        return await self._about(
            entry, [f"{entry.name} awaits its first step, in session {entry.session_id}."]
        )

    async def _start_attempts(self, entry: Entry, said: str) -> GoalsAnswer:
        """They are a run of the queue for this goal alone."""
        run = self.queue.stepped_by[self.client] = await self._open_run_for(entry)
        await run.has_work()
        answer = await self._about(entry, [f"Each turn of {entry.goal_name} needs a `goals step`."])
        for line in said.splitlines():
            self._say(line)
        answer.has_more, answer.steps = True, run.width
        return answer

    async def _open_run_for(self, entry: Entry) -> QueueRun:
        try:
            self._require_no_run()
            return await self.queue.open_run(self.terms_of(c.GoalsRun(), entry.goal_id))
        except Refused:
            await discard(self._entries, entry, self.client.environment)
            raise

    def _require_no_run(self) -> None:
        if (earlier := self.queue.stepped_by.get(self.client)) and not earlier.is_over:
            raise Refused("This client is running a queue already. `goals step` takes its next turn.")

    async def _run(self, command: c.GoalsRun) -> GoalsAnswer:
        self._require_no_run()
        run = await self.open_run(command)
        if not await run.has_work():
            return await run.finish()
        if self.client.interactive:
            self.queue.run_in_server(run, self.client, self.session)
            return GoalsAnswer(
                text="The queue runs while you are here. /goals shows how it goes, and /stop stops it."
            )
        self.queue.stepped_by[self.client] = run
        return GoalsAnswer(
            text="This client is not interactive, so each turn needs a `goals step`.",
            has_more=True,
            steps=run.width,
        )

    async def _step(self) -> GoalsAnswer:
        if not (run := self.queue.stepped_by.get(self.client)):
            raise Refused("This client is not running a queue. Send `goals run` first.")
        return (
            GoalsAnswer(text="A goal took a step.", has_more=True) if await run.step() else await run.finish()
        )

    async def _stop(self, name: str | None) -> GoalsAnswer:
        one = await self._find(name) if name else None
        goal_id = one.entry.goal_id if one and one.entry else None
        if not one or one.entry:
            self.queue.stop(self.checkout.project.root, goal_id)
        for attempt in filter(None, (each.attempt for each in (one.members or [one] if one else ()))):
            session = self._entries.sessions.in_memory(attempt.session_id)
            if session and session.goal.is_going and session.record.goal_id == attempt.state.id:
                session.stop()
                session.changed()
        return GoalsAnswer(text=f"{one.name if one else 'The queue'} is stopped.")

    async def watch(self, after: int | None) -> Result:
        version = await self._shared.goal_versions.after(after)
        return {
            "goals": [goal.to_json() for goal in (await self._list(shows_all=False)).goals],
            "version": version,
        }

    async def changes(self, name: str) -> Result:
        return (await changes_of(self._entries, await self._find(name))).to_json()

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

    async def _reply(self, one: Listed, text: str, budget: Budget) -> GoalsAnswer:
        return await self._about_now(one, [f"{one.name}: {await reply(self._entries, one, text, budget)}"])

    async def _decide(self, whole: Listed, command: c.GoalsAccept | c.GoalsExam) -> GoalsAnswer:
        """A doubt is one attempt's own, and the exam is that of all."""
        ends_exam = isinstance(command, c.GoalsExam) and (command.drop or command.adopt)
        members = [one for one in unchosen_members(whole) if one.state and one.state.unfinished]
        if ends_exam and members:
            said = [await self._decide_for(one, command) for one in members if _has_exam(one)]
            if not said:
                raise Refused("This goal has no exam. A goal gets one with --examine.")
            return await self._about_now(whole, said)
        return await self._about_now(
            whole, [await self._decide_for(Listed(whole.entry, whole.goal), command)]
        )

    async def _decide_for(self, one: Listed, command: c.GoalsAccept | c.GoalsExam) -> str:
        session = await self._entries.sessions.find(one.attempt.session_id) if one.attempt else None
        if not (session and one.goal and session.record.goal_id == one.goal.id) or one.is_dropped:
            raise Refused(f"{one.name} has not begun, or has ended. `goals show {one.name}` has more.")
        if isinstance(command, c.GoalsAccept):
            await require_as_shown(session, command.shown)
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
            said += f"\n{one.name}: {await reply(self._entries, one, '', Budget())}"
        session.changed()
        return said

    async def _choose(self, command: c.GoalsChoose) -> GoalsAnswer:
        named, typed = await self._in_worktree(command.goal_name), (command.attempt or "").strip().casefold()
        if not (named.entry and named.entry.member):
            raise Refused(f"{named.name} has only one attempt. A goal gets more with --attempts.")
        wanted = (typed, attempt_name(named.name, int(typed)).casefold() if typed.isdecimal() else typed)
        found = [one for one in named.members if one.name.casefold() in wanted] if named.group else [named]
        if not found:
            raise Refused(
                f"Name the attempt to choose: {some_names([one.name for one in named.members], 20)}."
            )
        await choose_for_user(self._entries, found[0])
        whole = await listing.whole_goal(self._entries, named.entry)
        said = f"{found[0].name} is chosen. To land it: goalgate goals land {whole.name}"
        return await self._about_now(whole, [said])

    async def _land(self, one: Listed, command: c.GoalsLand) -> GoalsAnswer:
        assert one.entry is not None
        if command.commit and command.commit != (one.state and one.state.commit):
            raise Refused(f"{one.name} has other work by now, so nothing was landed.")
        try:
            lander = Lander(self._entries, self.checkout, self.client.environment, self._say, command.setup)
            return await self._about(one.entry, [await lander.land(one, command.force)])
        except NotLanded as refusal:
            culprit = refusal.culprit.goal_name if refusal.culprit else None
            offer = f"`goals rework {culprit}` hands that back to the worker." if culprit else ""
            answer = await self._about(
                one.entry, [f"{one.name} was not landed, and nothing has changed.", str(refusal), offer]
            )
            answer.ok, answer.may_rework = False, culprit
            return answer

    async def _drop(self, whole: Listed) -> GoalsAnswer:
        going = [
            one
            for one in whole.members
            if not one.is_dropped or (one.entry and await is_half_dropped(one.entry))
        ] or [Listed(whole.entry, whole.goal)]
        refuse_if_awaited(self._entries, [one.entry for one in going if one.entry])
        said = await self._free(whole, going)
        return await self._about_now(whole, [f"Dropped {whole.name}.", *said])

    async def _rework(self, named: Listed) -> GoalsAnswer:
        """The goal goes on as one attempt, and the others are dropped."""
        entry = named.entry
        assert entry is not None
        whole = await listing.whole_goal(self._entries, entry)
        if any(one.entry and one.entry.is_landed for one in whole.members):
            raise Refused(f"{whole.name} has landed already. Add a new goal for more work.")
        others = [one for one in whole.members if not (one.is_dropped or one.entry is entry)]
        require_reworkable(self._entries, named)
        said = await self._free(whole, others, handed_back=Listed(entry, named.goal))
        heading = (
            f"{whole.name} is queued again, with its work on the tip of your branch. `goals run` starts it."
        )
        with anyio.CancelScope(shield=True):
            renewed = await self._in_worktree(whole.name)
        return await self._about_now(renewed, [heading, *said])

    async def _free(self, whole: Listed, going: list[Listed], handed_back: Listed | None = None) -> list[str]:
        entries, environment, said = self._entries, self.client.environment, []
        with ExitStack() as claims:
            if whole.group:  # so that no attempt starts or is chosen meanwhile
                claims.enter_context(entries.claiming(whole.group, "being dropped"))
            for entry in (one.entry for one in (*going, handed_back) if one and one.entry):
                await entries.stop(entry, "Its worktree was dropped.")
                claims.enter_context(entries.claiming(entry, "being dropped"))
            for one in going:
                said += [
                    f"{one.name}: " * bool(whole.group) + line
                    for line in await drop(entries, one, environment)
                ]
            return said + (await rework(entries, handed_back, environment) if handed_back else [])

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
        """It tells of what has been done, so a cancel must not take its place."""
        with anyio.CancelScope(shield=True):
            goal = await listing.public(self._entries, await listing.whole_goal(self._entries, entry))
        if is_cancelled():  # whoever cancelled it may no longer await the answer
            self._say(f"It was too late to cancel. {lines[0]}")
        return GoalsAnswer(text="\n".join(filter(None, lines)), goals=(goal,))

    async def _about_now(self, one: Listed, lines: list[str]) -> GoalsAnswer:
        if one.entry:
            return await self._about(one.entry, lines)
        goal = await listing.public(self._entries, await self._find(one.name))
        return GoalsAnswer(text="\n".join(filter(None, lines)), goals=(goal,))

    def _say(self, text: str, minor: bool = False) -> None:
        if self.session:
            self.session.journal.notice(text, minor)
        else:
            self.client.deliver(
                "",
                NoticeEvent(
                    text=redacted(text), minor=minor, time=self._shared.runtime.clock.now()
                ).to_json(),
            )


async def serve_for_job(queue: Queue, session: Session, client: Client, command: c.Command) -> object:
    """A scheduled job sees a queue, or its own goal in a worktree, through to the end."""
    commands = GoalsCommands(queue, client, session, session.checkout)
    if isinstance(command, c.GoalsRun):
        return await (await commands.open_run(command)).to_its_end()
    if isinstance(command, c.GoalsAdd):
        entry, _ = await commands.add(command, Goal())
        return await (await queue.open_run(commands.terms_of(c.GoalsRun(), entry.goal_id))).to_its_end()
    return await serve_in_session(session, client, command)


def _has_exam(one: Listed) -> bool:
    return one.state is not None and any(gate.exam for gate in one.state.hidden_gates)
