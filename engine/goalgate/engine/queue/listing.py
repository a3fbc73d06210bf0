"""A project's goals as they stand now, whether they are queued, in a worktree or in the user's own folder."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.goal_names import BRANCH_PREFIX
from goalgate.engine.checkouts.project import working_tree
from goalgate.engine.goal.state import GoalState
from goalgate.engine.queue.attempts import standing
from goalgate.engine.queue.attempts.branches import settle_branches
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.sessions.session import ASKER_GONE
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.goals import SERVER_STOPPED, Attempt, Goal
from goalgate.engine.state.usage import CAP_REACHED
from goalgate.engine.util.errors import GitFailed
from goalgate.protocol import types
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.standing import with_standing

INTERRUPTIONS = (SERVER_STOPPED.reason, ASKER_GONE.reason, CAP_REACHED)
AWAITS_THE_QUEUE = "It is ready to go on. `goals run` carries on."
_RECENT_SECONDS = 86_400


@dataclass
class Listed:
    entry: Entry | None  # None in the user's own folder
    goal: Goal | None  # None until it has begun
    # These two are set if it stands for a goal with several attempts. The rest is then of the leading one.
    group: AttemptGroup | None = None
    members: "Sequence[Listed]" = ()

    @property
    def attempt(self) -> Attempt | None:
        return self.goal.attempts[-1] if self.goal else None

    @property
    def state(self) -> GoalState | None:
        return self.attempt.state if self.attempt else None

    @property
    def name(self) -> str:
        """A goal of version 0.1.0 has only its id."""
        if self.group:
            return self.group.name
        return self.entry.name if self.entry else (self.goal.name or self.goal.id) if self.goal else ""

    @property
    def is_dropped(self) -> bool:
        return bool(self.entry and self.entry.dropped)

    @property
    def is_proven(self) -> bool:
        is_done = bool(self.state and self.state.status == "done" and not self.state.stale)
        return is_done and not (self.group and not self.group.chosen)

    def is_current(self, now: float) -> bool:
        if self.entry:
            landing = self.entry.landing if self.entry.is_landed else None
            return not (self.is_dropped or (landing and now - landing.time > _RECENT_SECONDS))
        return bool(
            self.goal
            and self.state
            and (self.state.unfinished or now - self.goal.updated_at < _RECENT_SECONDS)
        )


async def in_worktrees(entries: Entries, wanted: list[Entry]) -> list[Listed]:
    """A run asks before each goal, so what is in memory is not read again."""
    store = entries.shared.store
    await store.writer.is_delayed()
    goals = {entry.id: goal for entry in wanted if (goal := _in_memory(entries, entry))}
    goals |= {goal.id: goal for goal in await store.goals(Goal, (e.id for e in wanted if e.id not in goals))}
    return [
        Listed(entry, entries.sessions.present(goals[entry.id]) if entry.id in goals else None)
        for entry in wanted
    ]


def _in_memory(entries: Entries, entry: Entry) -> Goal | None:
    session = entries.sessions.in_memory(entry.session_id or "")
    return session.goal.current.goal if session and session.record.goal_id == entry.id else None


def by_goal(entries: Entries, listed: Sequence[Listed]) -> list[Listed]:
    """Put one in the place of each goal's attempts."""
    goals: dict[object, list[Listed]] = {}
    for at, one in enumerate(listed):
        goals.setdefault(one.entry.goal_id if one.entry else at, []).append(one)
    return [_as_one(entries, members) for members in goals.values()]


async def whole_goal(entries: Entries, entry: Entry) -> Listed:
    group = entries.group(entry)
    return _as_one(entries, await in_worktrees(entries, entries.members(group) if group else [entry]))


def _as_one(entries: Entries, members: list[Listed]) -> Listed:
    if not (group := members[0].entry and entries.group(members[0].entry)):
        return members[0]
    members = sorted(
        members, key=lambda one: one.entry.member.number if one.entry and one.entry.member else 0
    )
    chosen = [one for one in members if one.entry and one.entry.id == group.chosen]
    leading = min(
        chosen or members, key=lambda one: (one.is_dropped, standing.distance_from_done(one.attempt))
    )
    return Listed(leading.entry, leading.goal, group, members)


async def in_project(entries: Entries, checkout: Checkout) -> list[Listed]:
    """Call `check_if_stale` on those that are to be shown."""
    project, top = checkout.project.root, working_tree(checkout.users_folder)
    await entries.confirm_landings(project)
    await settle_branches(entries, project)
    listed = by_goal(entries, await in_worktrees(entries, entries.of(project)))
    for goal in await entries.shared.store.goals_below(Goal, top):
        if (
            not (goal.is_cleared or goal.id in entries.by_id)
            and working_tree(goal.attempts[-1].workspace) == top
        ):
            listed.append(Listed(None, entries.sessions.present(goal)))
    return listed


async def check_if_stale(entries: Entries, listed: list[Listed]) -> None:
    """A goal that has landed, or whose worktree is gone, speaks of a commit and no longer of its folder."""
    unsettled = (
        one
        for whole in listed
        for one in whole.members or [whole]
        if not one.entry or (one.entry.top.is_dir() and not one.entry.is_landed)
    )
    await entries.sessions.check_if_stale([one.goal for one in unsettled if one.goal])


async def find(entries: Entries, checkout: Checkout, typed: str) -> Listed:
    listed, name = await in_project(entries, checkout), typed.strip().casefold().removeprefix(BRANCH_PREFIX)
    named = [
        one
        for whole in listed
        for one in (whole, *whole.members)
        if name in (one.name.casefold(), one.group.id if one.group else one.goal.id if one.goal else None)
    ]
    if not named:
        names = some_names([one.name for one in listed if not one.is_dropped], 20)
        raise Refused(
            f"There is no goal {typed.strip()!r} in this project. "
            + (f"It has: {names}." if names else "It has none.")
        )
    found = next((one for one in named if not one.is_dropped), named[-1])
    await check_if_stale(entries, [found])
    return found


async def public(entries: Entries, listed: Listed) -> types.Goal:
    if not (group := listed.group):
        return with_standing(await _public_alone(entries, listed))
    each = [(one.entry, await _public_alone(entries, one)) for one in listed.members if one.entry]
    leading = next(shown for entry, shown in each if entry is listed.entry)
    is_claimed = any(key in entries.claims for key in (group.id, *(entry.id for entry, _ in each)))
    return with_standing(standing.as_whole(leading, each, group, is_claimed))


async def _public_alone(entries: Entries, listed: Listed) -> types.Goal:
    entry, attempt = listed.entry, listed.attempt
    if attempt:
        shown = attempt.state.public()
        shown.session_id, shown.changes = attempt.session_id, await changed_lines(entries, listed)
    else:
        assert entry is not None
        shown = entry.goal.new_attempt("", entry.folder).state.public()
        shown.status, shown.reason = _before_its_start(entries, entry)
    shown.name = listed.name
    if entry:
        parent = entries.parent(entry)
        shown.branch, shown.worktree = entry.branch, str(entry.top) if entry.has_worktree else None
        if shown.status == "paused" and shown.reason.startswith(INTERRUPTIONS):
            shown.reason = shown.reason.replace("/goal resume", "`goals run`")
        shown.after = parent.goal_name if parent else None
        shown.landed, shown.dropped = entry.is_landed, listed.is_dropped
        shown.stale &= not entry.is_landed
        if entry.refusal and entry.refusal.work == shown.commit and listed.is_proven:
            shown.landing_problem = entry.refusal.text
        if listed.goal and listed.goal.is_cleared:
            shown.reason = f"It was cleared in its session. `goals drop {entry.name}` frees its folder."
    return shown


def _before_its_start(entries: Entries, entry: Entry) -> tuple[types.GoalStatus, str]:
    if entry.session_id:
        return (
            "paused",
            f"Its session has been deleted. `goals drop {entry.name}` keeps its work under a ref.",
        )
    if entry.id in entries.claims:
        return "active", "Its worktree is being prepared."
    if entry.problem or not entry.is_queued:
        return "paused", entry.problem or "Its start was interrupted. `goals run` carries on."
    parent = entries.parent(entry)
    return "queued", f"It starts once {parent.goal_name} is done." if parent and not entry.start else ""


async def changed_lines(entries: Entries, listed: Listed) -> types.ChangedLines | None:
    """As it was judged, or else after its last turn or rewind, so that a listing reads no folder for them."""
    attempt = listed.attempt
    if not attempt or listed.is_dropped or not attempt.checkpoints:
        return None
    goal, first, last = (
        attempt.state,
        attempt.checkpoints[0].tree,
        attempt.rewound_tree or attempt.checkpoints[-1].tree,
    )
    if goal.baseline and goal.left_by_gates and not goal.unfinished:
        first, last = goal.baseline, goal.left_by_gates.tree
    with suppress(GitFailed):
        snapshots = entries.shared.checkouts.at(attempt.workspace).snapshots
        counted = await snapshots.diff(first, last, "--numstat", "-z")
        rows = [
            row
            for row in re.findall(r"([\d-]+)\t([\d-]+)\t([^\0]*)", counted)
            if row[2] not in goal.gate_outputs
        ]
        added, removed = (sum(int(row[at]) for row in rows if row[at] != "-") for at in (0, 1))
        return types.ChangedLines(files=len(rows), added=added, removed=removed)
    return None
