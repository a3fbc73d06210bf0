"""One run of a project's queue. It takes a turn only when it is asked for a step."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from goalgate.engine.goal.signals import Answered, CarriedOn
from goalgate.engine.queue import listing, wording
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import Listed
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

AWAITS_THE_QUEUE = "It is ready to go on. `goals run` carries on."


@dataclass
class RunTerms:
    project: Path
    environment: Mapping[str, str] = field(repr=False)
    say: Callable[[str], None]
    jobs: int = 1
    max_cost: float | None = None
    notify: tuple[str, ...] = ()
    mode: Mode | None = None
    only: str | None = None  # the id of the one goal that it is for


@dataclass
class _Held:
    """A goal that this run has taken up, until it stops."""

    entry: Entry
    client: Client
    claim: ExitStack
    session: Session | None = None
    is_stepping: bool = False


class QueueRun:
    def __init__(self, entries: Entries, serve: ServeCommand, terms: RunTerms) -> None:
        self.terms = terms
        self.is_over = False
        self._entries = entries
        self._serve = serve
        self._cap = SharedCap(terms.max_cost)
        self._held: dict[str, _Held] = {}
        self._ran: dict[str, Entry] = {}
        self._picking = anyio.Lock()
        self._stop = ""  # why it takes up no more goals
        self._answer: GoalsAnswer | None = None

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
                if not (held or self._held):
                    self.is_over = True
                    self._entries.changed.notify()
                    return False
            if held:
                break
            await changed.wait()
        try:
            await self._advance(held)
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
            async with anyio.create_task_group() as tasks:
                for _ in range(self.terms.jobs):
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
            self._release(held)

    async def _pick(self) -> _Held | None:
        held = next((held for held in self._held.values() if not held.is_stepping), None)
        if not held and len(self._held) < self.terms.jobs:
            due = await self.due()
            self._stop = (self._cap.problem or "") if due else ""
            entry = next(
                (one.entry for one in due if one.entry and one.entry.id not in self._entries.claims), None
            )
            if entry and not (self._stop or self.is_over):
                (claim := ExitStack()).enter_context(self._entries.claiming(entry, "running"))
                environment = environment_for(entry, self.terms.environment)
                client = Client(entry.folder, environment, False, False, lambda *_: None, drives_goals=True)
                held = self._held[entry.id] = _Held(entry, client, claim)
                self._ran[entry.id] = entry
        if held:
            held.is_stepping = True
        return held

    async def _is_due(self, one: Listed, others: Mapping[str, Listed]) -> bool:
        entry, state = one.entry, one.state
        assert entry is not None
        if entry.id in self._entries.claims or entry.is_landed or self.terms.only not in (None, entry.id):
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
            if not ((before := others.get(parent.id)) and before.is_proven):
                return False
            await listing.check_if_stale(self._entries, [before])
            return before.is_proven
        return is_new and not entry.session_id

    async def _advance(self, held: _Held) -> None:
        command: c.Command = c.GoalStep()
        if not (session := held.session):
            session, command = await self._take_up(held)
        if isinstance(command, c.GoalResume) or session.goal.is_going:
            answer = await self._serve(session, held.client, command)
            session.changed()
            if callable(answer):
                await answer()
        goal = session.goal.state
        if goal and goal.is_going and goal.id == held.entry.id:
            self._say(held.entry, f"turn {goal.turns}: {headline(goal.reason, 200)}")
            return
        self._say(held.entry, goal_outcome(goal) if goal else "It was cleared.")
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
        self._say(held.entry, why)
        if held.session and held.session.goal.unfinished:
            held.session.goal.apply(Answered("", why))
        elif not held.entry.session_id:
            held.entry.problem = why
            self._entries.save(held.entry)
        self._release(held)

    def _release(self, held: _Held) -> None:
        if self._held.pop(held.entry.id, None) is None:
            return
        if session := held.session:
            session.goal.cap = None
            if session.goal.is_going:
                session.goal.apply(ASKER_GONE)
            for job in session.jobs.running if not session.goal.unfinished else ():
                session.jobs.kill(job)  # nobody would ever hear of it
            session.lose(held.client)
        held.claim.close()

    def _say(self, entry: Entry, text: str) -> None:
        self.terms.say(f"{entry.name}: {text}")

    async def _sum_up(self) -> GoalsAnswer:
        entries = self._entries
        waiting = [
            entry for entry in entries.of(self.terms.project) if not (entry.session_id or entry.dropped)
        ]
        concerned = self._ran | {entry.id: entry for entry in waiting if not self.terms.only}
        listed = await listing.in_worktrees(entries, list(concerned.values()))
        goals = wording.by_urgency([await listing.public(entries, one) for one in listed])
        if not self._ran:
            nothing = (
                "No goal can go on. `goals list` says what each one needs, and `goals add` queues another."
            )
            return GoalsAnswer(text=nothing, goals=tuple(goals))
        is_ok = not self._stop and all(goal.status == "done" for goal in goals if goal.id in self._ran)
        heading = f"{wording.summary(goals, self._cap.spent, self.terms.project.name)} {self._stop}".strip()
        text = f"{heading}\n{wording.table(goals)}"
        if self.terms.notify:
            subject = f"queue/{secrets.token_hex(6)}"
            entries.shared.outbox.put_for(subject, self.terms.notify, None, text, is_failure=not is_ok)
            await entries.shared.outbox.first_attempts(subject)
            text = "\n".join([text, *map(delivery_line, entries.shared.outbox.about(subject))])
        return GoalsAnswer(text=text, ok=is_ok, goals=tuple(goals))
