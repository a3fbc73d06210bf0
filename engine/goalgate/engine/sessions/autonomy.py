"""The only place where the server starts a turn that nobody asked for."""

from functools import partial
from typing import TYPE_CHECKING

from goalgate.engine.goal.signals import Attended, Paused
from goalgate.engine.sessions.inbox import Priority, TurnRequest
from goalgate.engine.state.usage import goal_limit
from goalgate.engine.util.timers import Timer

if TYPE_CHECKING:
    from goalgate.engine.sessions.session import Session

DETACHED_HEARTBEAT_SECONDS = 24 * 3600.0
MOST_JOB_TURNS = 20  # in a row: each may start a job whose result starts the next


class Autonomy:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._detached_timer = Timer(session.shared.runtime, keeps_server_alive=True)
        self._deadline = Timer(session.shared.runtime)
        self._goal_id: str | None = None  # the unfinished goal at the last review
        self._was_watched = False
        self.job_turns_left = MOST_JOB_TURNS  # with none, results ride on the next message or goal turn
        self.abandoned = False  # autonomy has ended, and the goal has yet to pause for it

    def review(self) -> None:
        """Bring waits and timers in line with the session's state. It starts no turn."""
        session, clients = self._session, self._session.clients
        in_time = clients.grace_left() > 0
        clients.recount()
        if clients.is_watched != self._was_watched:
            self._was_watched, self.abandoned = clients.is_watched, self._was_watched and not clients.script
            if in_time and self._was_watched:
                session.goal.apply(Attended())
        session.waits.review()
        goal = session.goal.unfinished
        if clients.detached and self._goal_id not in (None, goal and goal.id):
            session.heartbeat.pause("The session is detached, and its goal has ended.")
        self._goal_id = goal.id if goal else None
        limit = goal.budget.max_time if goal and goal.is_going else None
        self._deadline.set(limit and (self._goal_id, limit), self._keep_deadline)
        session.heartbeat.keep_time(may_fire=clients.allows_autonomy)
        self._detached_timer.set(
            (clients.detached and bool(session.heartbeat.active)) or None, self._limit_heartbeat
        )

    def next_request(self) -> TurnRequest | None:
        """What comes after the users' own requests: results, then the heartbeat, then the goal."""
        session = self._session
        if not session.clients.allows_autonomy:
            self._stand_down()
            return None
        if message := session.messages.left_by_last_server():
            return message
        has_results = bool(self.job_turns_left and session.jobs.ready())
        if has_results and not self._results_wake_the_goal():
            return self._results_request()
        if session.heartbeat.is_due and not has_results:
            beat = partial(session.heartbeat.fire, session.worker)
            return TurnRequest(partial(session.tell_failure, beat), priority=Priority.CONTINUATION)
        if not session.goal.is_active:
            self._end_idle_detachment()
            return None
        if conflict := session.conflicting_goal():
            session.goal.apply(Paused(conflict))
            return self.next_request()
        return session.step_request(client=None, priority=Priority.CONTINUATION)

    def _results_request(self) -> TurnRequest:
        session = self._session
        self.job_turns_left -= 1
        if not self.job_turns_left:
            session.journal.notice(
                f"After {MOST_JOB_TURNS} turns for jobs in a row, more wait for your next message."
            )
        turn = partial(session.worker.take_turn, partial(session.jobs.take, 1), "job")
        return TurnRequest(partial(session.tell_failure, turn), priority=Priority.CONTINUATION)

    def _end_idle_detachment(self) -> None:
        """It was given for the work in hand, and must not cover what a script asks for days later."""
        session = self._session
        has_jobs = any(not job.service for job in session.jobs.running)
        if not (
            session.clients.attended
            or session.goal.is_going
            or session.heartbeat.active
            or has_jobs
            or session.queue_runs
        ):
            session.clients.detached = False
            self.review()
            self._stand_down()

    def _results_wake_the_goal(self) -> bool:
        """The last batch that the goal waited for rides on its turn, so one turn follows the wake-up."""
        goal = self._session.goal.unfinished
        awaited = set(goal.wait.jobs) if goal and goal.status == "active" and goal.wait else set()
        first, *later = (any(r.job.id in awaited for r in batch) for batch in self._session.jobs.ready())
        return first and not any(later)

    def _stand_down(self) -> None:
        session = self._session
        if self.abandoned:
            session.goal.apply(
                Paused("The last interactive client left. /goal resume carries on.", unattended=True)
            )
            session.waits.review()
        self.abandoned = False
        if not session.clients.all:
            session.worker.release()
            session.agents.release()

    def hold_results(self) -> None:
        """Stopped work starts no turn by its results."""
        self.job_turns_left = 0

    async def _keep_deadline(self) -> None:
        session = self._session
        session.goal.count_time()
        while (goal := session.goal.unfinished) and goal.is_going and goal.budget.max_time:
            if (left := goal.budget.max_time - goal.seconds) <= 0:
                session.stop(goal_limit(goal) or "", at_limit=True)
                session.changed()
                return
            await session.shared.runtime.clock.sleep(left)
            session.goal.count_time()

    async def _limit_heartbeat(self) -> None:
        await self._session.shared.runtime.clock.sleep(DETACHED_HEARTBEAT_SECONDS)
        self._session.heartbeat.pause("The session has been detached for 24 hours.")
        self._session.changed()
