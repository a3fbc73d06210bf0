"""One run of a project's queue. It takes a turn only when it is asked for a step."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from goalgate.engine.goal.signals import Answered, BudgetSet, CarriedOn
from goalgate.engine.queue import listing, wording
from goalgate.engine.queue.attempts import running
from goalgate.engine.queue.attempts.conclusions import Conclusion, Conclusions
from goalgate.engine.queue.attempts.sharing import share_if_prepared
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed
from goalgate.engine.queue.starting import environment_for, start_goal
from goalgate.engine.sessions.session import ASKER_GONE, Session
from goalgate.engine.state.clients import Client
from goalgate.engine.state.usage import SharedCap
from goalgate.protocol import commands as c
from goalgate.protocol.cron import delivery_line
from goalgate.protocol.describe import goal_outcome, headline
from goalgate.protocol.types import GoalsAnswer, Mode

# It returns the command's answer, or a function that waits for it.
ServeCommand = Callable[[Session, Client, c.Command], Awaitable[object]]


@dataclass
class RunTerms:
    project: Path
    environment: Mapping[str, str] = field(repr=False)
    say: Callable[[str], None]
    report: Callable[[str], None]  # progress, which is not worth a notification
    jobs: int = 1
    max_cost: float | None = None
    notify: tuple[str, ...] = ()
    mode: Mode | None = None
    only: str | None = None  # the id of the one goal that it is for
    attempts_at_once: int = 1


@dataclass
class _Held:
    """A goal that this run has taken up, until it stops."""

    entry: Entry
    client: Client
    claim: ExitStack
    session: Session | None = None
    is_stepping: bool = False
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)  # of its latest step


class QueueRun:
    def __init__(self, entries: Entries, serve: ServeCommand, terms: RunTerms) -> None:
        self.terms = terms
        self.is_over = False
        self._entries = entries
        self._serve = serve
        self._cap = SharedCap(terms.max_cost)
        self._held: dict[str, _Held] = {}
        self._ran: dict[str, Entry] = {}
        self._conclusions = Conclusions(entries, terms.project, self._is_for, self._cap)
        self._left_out: set[str] = set()  # goals that the user has stopped
        self.width = terms.jobs  # how many steps it can take at once
        self._picking = anyio.Lock()
        self._stop = ""  # why it takes up no more goals
        self._answer: GoalsAnswer | None = None

    async def has_work(self) -> bool:
        entries, due = self._entries, await self.due()
        if any(
            self._is_for(one) and entries.shared.groups.is_open(one.goal_id)
            for one in entries.of(self.terms.project)
        ):
            self.width = self.terms.jobs * self.terms.attempts_at_once
        return bool(due or await self._conclusions.next(due))

    async def due(self) -> list[Listed]:
        """List the goals that can go on now, with the started ones first."""
        entries = self._entries
        wanted = [entry for entry in entries.of(self.terms.project) if not entry.dropped]
        listed = {one.entry.id: one for one in await listing.in_worktrees(entries, wanted) if one.entry}
        due = [one for one in listed.values() if await self._is_due(one, listed)]
        return sorted(due, key=lambda one: one.goal is None)

    async def step(self) -> bool:
        """Take one turn of one goal. Return False once there is none left to take."""
        while True:
            async with self._picking:
                changed = self._entries.changed.next()
                held = None if self.is_over else await self._pick()
                if not (held or self._held or self._conclusions.under_way):
                    self.is_over = True
                    self._entries.changed.notify()
                    return False
            if held:
                break
            await changed.wait()
        if isinstance(held, Conclusion):
            await self._conclusions.carry_out(held, self._client_for(held.entry), self.terms.say)
            return True
        try:
            with held.scope:
                await self._advance(held)
            if held.scope.cancel_called:
                self._release(held)
        except Exception as error:
            self._fail(held, str(self._entries.shared.runtime.as_refusal(error)))
        except BaseException:
            self._release(held)
            raise
        held.is_stepping = False
        self._entries.changed.notify()
        return True

    async def to_its_end(self) -> GoalsAnswer:
        async def keep_stepping() -> None:
            while await self.step():
                pass

        try:
            await self.has_work()
            async with anyio.create_task_group() as tasks:
                for _ in range(self.width):
                    tasks.start_soon(keep_stepping)
            return await self.finish()
        finally:
            self.close()

    async def finish(self) -> GoalsAnswer:
        async with self._picking:
            self._answer = self._answer or await self._sum_up()
            return self._answer

    def close(self) -> None:
        """Goals that are under way pause, and the next run carries on with them."""
        self.is_over = True
        for held in list(self._held.values()):
            self._let_go(held)

    def leave_out(self, goal_id: str) -> None:
        self._left_out.add(goal_id)
        for held in [held for held in self._held.values() if held.entry.goal_id == goal_id]:
            self._let_go(held)

    def _let_go(self, held: _Held) -> None:
        """A step that is under way ends first, since it may be making the worktree."""
        held.scope.cancel()
        if not held.is_stepping:
            self._release(held)

    async def _pick(self) -> _Held | Conclusion | None:
        held = next(filter(self._may_step, self._held.values()), None)
        goals = {one.entry.goal_id for one in self._held.values()}
        has_room = len(goals) + self._conclusions.under_way < self.terms.jobs
        if not held and (has_room or any(one.entry.member for one in self._held.values())):
            due = await self.due()
            if not self.is_over and (whole := await self._conclusions.next(due)):
                conclusion = self._conclusions.begin(whole)
                self._ran.setdefault(conclusion.entry.id, conclusion.entry)
                return conclusion
            self._stop = (self._cap.problem or "") if due else ""
            wanted = [one.entry for one in due if one.entry and (has_room or one.entry.goal_id in goals)]
            entry = next((entry for entry in wanted if self._is_free(entry)), None)
            if entry and not (self._stop or self.is_over):
                (claim := ExitStack()).enter_context(self._entries.claiming(entry, "running"))
                held = self._held[entry.id] = _Held(entry, self._client_for(entry), claim)
                self._ran[entry.id] = entry
                self._conclusions.await_end_of(entry)
                self._entries.stoppers[entry.id] = partial(self._let_go, held)
        if held:
            self._end_rest(held)
            held.is_stepping, held.scope = True, anyio.CancelScope()
        return held

    def _may_step(self, held: _Held) -> bool:
        if held.is_stepping or not held.session or held.entry.id not in self._entries.resting:
            return not held.is_stepping
        has_a_place = running.has_a_place(self._entries, held.entry, self.terms.attempts_at_once)
        return not held.session.goal.is_going or (has_a_place and not _is_waiting_for_its_model(held.session))

    def _is_free(self, entry: Entry) -> bool:
        entries = self._entries
        return entry.id not in entries.claims and running.has_a_place(
            entries, entry, self.terms.attempts_at_once
        )

    async def _is_due(self, one: Listed, others: Mapping[str, Listed]) -> bool:
        entry, state = one.entry, one.state
        assert entry is not None
        if entry.id in self._entries.claims or entry.is_landed or not self._is_for(entry):
            return False
        if not running.is_wanted(self._entries, one):
            return False
        is_new = entry.id not in self._ran
        if one.goal and state:
            session = self._entries.sessions.in_memory(entry.session_id or "")
            if one.goal.is_cleared or (session and (session.running_goal or session.inbox.running)):
                return False
            is_cut = state.is_going or (
                state.status == "paused" and state.reason.startswith(listing.INTERRUPTIONS)
            )
            return (is_cut and is_new) or (state.status == "paused" and state.reason == AWAITS_THE_QUEUE)
        parent = self._entries.parent(entry)
        if is_new and parent and not parent.is_landed and not entry.start:
            before = others.get(parent.id)
            if not (before and before.is_proven and self._entries.speaks_for_its_goal(parent)):
                return False
            await listing.check_if_stale(self._entries, [before])
            return before.is_proven
        return is_new and not entry.session_id

    async def _advance(self, held: _Held) -> None:
        command: c.Command = c.GoalStep()
        if not (session := held.session):
            session, command = await self._take_up(held)
        share_if_prepared(self._entries, held.entry, session)
        if isinstance(command, c.GoalResume) or session.goal.is_going:
            answer = await self._serve(session, held.client, command)
            session.changed()
            if callable(answer):
                await answer()
            await session.journal.commit()  # the step's last events reach its client only then
        share_if_prepared(self._entries, held.entry, session)
        goal = session.goal.state
        if goal and goal.is_going and goal.id == held.entry.id:
            self._say(held.entry, f"turn {goal.turns}: " * bool(goal.turns) + headline(goal.reason, 200))
            if held.entry.member and _is_waiting_for_its_model(session):
                self._entries.resting.add(held.entry.id)
                session.watchers.append(self._entries.changed.notify)
            return
        self._say(held.entry, goal_outcome(goal) if goal else "It was cleared.", is_news=True)
        self._release(held)

    async def _take_up(self, held: _Held) -> tuple[Session, c.Command]:
        entries, entry, client = self._entries, held.entry, held.client
        if session := await entries.session_of(entry):
            self._say(entry, "It carries on.")
        else:
            session = await start_goal(
                entries, entry, client, self.terms.mode, lambda text: self._say(entry, text)
            )
        held.session, session.goal.cap = session, self._cap
        if group := entries.group(entry):
            session.goal.apply(BudgetSet(group.budget))
        session.join(client)
        session.note_driver(client)
        session.record.choices.mode = self.terms.mode or session.record.choices.mode
        session.adoption.offer(client, variables=True, mcp_servers=None)
        with session.adoption.serving(c.GoalResume(), client):
            if session.goal.state and session.goal.state.reason == AWAITS_THE_QUEUE:
                return session, c.GoalResume()
            session.goal.apply(CarriedOn())
        return session, c.GoalStep()

    def _fail(self, held: _Held, why: str) -> None:
        self._say(held.entry, why, is_news=True)
        if held.session and held.session.goal.unfinished:
            held.session.goal.apply(Answered("", why))
        elif not held.entry.session_id:
            held.entry.problem = why
            self._entries.save(held.entry)
        self._release(held)

    def _release(self, held: _Held) -> None:
        if self._held.pop(held.entry.id, None) is None:
            return
        del self._entries.stoppers[held.entry.id]
        self._end_rest(held)
        if session := held.session:
            session.goal.cap = None
            if session.goal.is_going:
                session.goal.apply(ASKER_GONE)
            for job in session.jobs.running if not session.goal.unfinished else ():
                session.jobs.kill(job)  # nobody would ever hear of it
            session.lose(held.client)
        held.claim.close()

    def _end_rest(self, held: _Held) -> None:
        if held.session and held.entry.id in self._entries.resting:
            self._entries.resting.remove(held.entry.id)
            held.session.watchers.remove(self._entries.changed.notify)

    def _is_for(self, entry: Entry) -> bool:
        return self.terms.only in (None, entry.id, entry.goal_id) and entry.goal_id not in self._left_out

    def _client_for(self, entry: Entry) -> Client:
        def tell(session_id: str, event: Mapping[str, Any]) -> None:
            """The number that its target means, and what each try measured, are worth a line."""
            if entry.goal.metric and event["type"] == "notice":
                self._say(entry, event["text"])

        environment = environment_for(entry, self.terms.environment)
        return Client(entry.folder, environment, False, False, tell, drives_goals=True)

    def _say(self, entry: Entry, text: str, is_news: bool = False) -> None:
        (self.terms.say if is_news and not entry.member else self.terms.report)(f"{entry.name}: {text}")

    async def _sum_up(self) -> GoalsAnswer:
        entries = self._entries
        waiting = [
            entry
            for entry in entries.of(self.terms.project)
            if not (entry.session_id or entry.dropped or (entry.member and entry.start))
        ]
        concerned = self._ran | {entry.id: entry for entry in waiting if not self.terms.only}
        one_of_each = {entry.goal_id: entry for entry in concerned.values()}
        listed = [await listing.whole_goal(entries, entry) for entry in one_of_each.values()]
        goals = wording.by_urgency([await listing.public(entries, one) for one in listed])
        if not self._ran:
            nothing = (
                "No goal can go on. `goals list` says what each one needs, and `goals add` queues another."
            )
            return GoalsAnswer(text=nothing, goals=tuple(goals))
        ran = {entry.goal_id for entry in self._ran.values()}
        is_ok = not self._stop and all(goal.status == "done" for goal in goals if goal.id in ran)
        heading = f"{wording.summary(goals, self._cap.spent, self.terms.project.name)} {self._stop}".strip()
        text = f"{heading}\n{wording.table(goals)}"
        if self.terms.notify:
            subject = f"queue/{secrets.token_hex(6)}"
            entries.shared.outbox.put_for(subject, self.terms.notify, None, text, is_failure=not is_ok)
            await entries.shared.outbox.first_attempts(subject)
            text = "\n".join([text, *map(delivery_line, entries.shared.outbox.about(subject))])
        return GoalsAnswer(text=text, ok=is_ok, goals=tuple(goals))


def _is_waiting_for_its_model(session: Session) -> bool:
    goal = session.goal.state
    return bool(goal and goal.status == "waiting" and goal.outage)
