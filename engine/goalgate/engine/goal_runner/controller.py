"""Feeds events to the machine of a session's goal, stores its new state, and tells whoever watches."""

from collections.abc import Callable
from dataclasses import dataclass

from goalgate.engine.goal import signals as s
from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.state import GoalState
from goalgate.engine.goal_runner.notifications import Notifier
from goalgate.engine.state.attempt_groups import AttemptGroup, AttemptGroups
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Goal
from goalgate.engine.state.journal import Journal
from goalgate.engine.state.usage import SharedCap
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.waiting import Signal, Watchers
from goalgate.protocol.events import GateEvent, GoalEvent, VerdictEvent
from goalgate.protocol.types import Usage


class GoalController:
    def __init__(
        self, current: CurrentGoal, journal: Journal, notifier: Notifier, groups: AttemptGroups, clock: Clock
    ) -> None:
        self.current = current
        self.changed = Signal()
        self.watchers = Watchers()  # told of the same changes
        self.on_limit: Callable[[], None] = lambda: None
        self.before_model_call: Callable[[], None] = lambda: None
        self.cap: SharedCap | None = None  # of the run of the queue that it is part of
        self._journal = journal
        self._notifier = notifier
        self._groups = groups
        self._clock = clock
        self._timed_at: float | None = None  # never stored, so the time that a server was down is not counted

    @property
    def state(self) -> GoalState | None:
        return self.current.state

    @property
    def unfinished(self) -> GoalState | None:
        return self.current.unfinished

    @property
    def group(self) -> AttemptGroup | None:
        return self._groups.get(self.state.group_id) if self.state else None

    @property
    def is_active(self) -> bool:
        return self.state is not None and self.state.status == "active"

    @property
    def is_going(self) -> bool:
        return self.state is not None and self.state.is_going

    def begin(self, goal: Goal) -> None:
        before = self.state
        self.current.begin(goal)
        self._announce(before)

    def clear(self) -> None:
        before = self.state
        if before and (attempt := self.current.attempt):
            attempt.state = advance(before, s.Paused("It was cleared."))[0]
        self.current.clear()
        self._announce(before)

    def pause_after_restart(self) -> None:
        if (attempt := self.current.attempt) and (state := attempt.state_after_restart()) != attempt.state:
            self._replace(state)

    def apply(self, event: s.Control | s.Outcome, goal_id: str | None = None) -> s.Work | None:
        """Return the work that follows. With `goal_id`, the event is dropped if that goal is gone."""
        if self.state is None or goal_id not in (None, self.state.id):
            return None
        self.count_time()
        state, effects = advance(self.state, event)
        if group := self.group:
            self._share(group, event)
        work = None
        for effect in effects:
            match effect:
                case s.ShowGate(gate):
                    self._journal.emit(GateEvent(gate=gate))
                case s.ShowVerdict(verdict):
                    self._journal.emit(VerdictEvent(**dict(verdict)))
                case s.ShowNotice(text):
                    self._journal.notice(text)
                case _:
                    work = effect
        # Staleness is worked out again at each look, and a look must not count as a use of the session.
        self._replace(state, is_stored=not isinstance(event, s.TreeChecked))
        return work

    def count_time(self) -> None:
        now, state = self._clock.now(), self.state
        if state and self._timed_at is not None:
            state.seconds += max(0, now - self._timed_at)
            if group := self.group:
                self._groups.count_time(group, self._timed_at, now)
        self._timed_at = now if self.is_going else None

    def account(self) -> "GoalAccount | None":
        """Return the account that a model call is charged to, if it is made now."""
        return GoalAccount(self, self.state.id) if self.state and self.is_going else None

    def _share(self, group: AttemptGroup, event: s.Control | s.Outcome) -> None:
        if isinstance(event, s.Spent):
            self._groups.charge(group, event.usage)
        elif isinstance(event, s.BudgetSet) and self.state and event.budget != self.state.budget:
            group.budget = event.budget
            self._groups.save(group)

    def _replace(self, state: GoalState, is_stored: bool = True) -> None:
        attempt = self.current.attempt
        assert attempt is not None
        before, attempt.state = attempt.state, state
        try:
            if is_stored:
                self.current.save()
        except ValueError:
            attempt.state = before  # which can still be paused and stored
            raise
        self._announce(before)

    def _announce(self, before: GoalState | None) -> None:
        self._timed_at, state = None, self.state
        self.count_time()
        self._notifier.announce_change(before, state)
        if _outline(state) != _outline(before):
            self.changed.notify()
            self.watchers.notify()
            self._journal.emit(GoalEvent(goal=state.public() if state else None))


@dataclass
class GoalAccount:
    controller: GoalController
    goal_id: str

    @property
    def cap(self) -> SharedCap | None:
        return self.controller.cap

    def goal(self) -> GoalState | None:
        self.controller.count_time()
        goal, group = self.controller.unfinished, self.controller.group
        if not goal or goal.id != self.goal_id:
            return None
        return group.as_spent_by(goal) if group else goal

    def require_workspace(self) -> None:
        self.controller.before_model_call()

    def charge(self, usage: Usage) -> None:
        if self.cap:
            self.cap.spent += usage
        self.controller.apply(s.Spent(usage), self.goal_id)

    def pause(self, reason: str) -> None:
        self.controller.apply(s.Paused(reason, at_limit=True), self.goal_id)
        self.controller.on_limit()


def _outline(goal: GoalState | None) -> object:
    """Return what a `goal` event is worth sending for. Gate results and tokens have events of their own."""
    return goal and (
        (goal.id, goal.status, goal.reason, goal.turns, goal.criteria),
        (
            goal.protect,
            goal.tampered,
            goal.budget,
            goal.stale,
            goal.gates_are_outdated,
            goal.steering,
            goal.landed,
        ),
        (goal.doubts, goal.notes, goal.branch),
        goal.metric and (goal.metric.baseline, goal.metric.best, len(goal.metric.history)),
        [gate.command for gate in (*goal.gates, *goal.hidden_gates)],
    )
