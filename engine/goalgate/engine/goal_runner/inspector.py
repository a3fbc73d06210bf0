"""Looks at the workspace for a goal: its snapshot, its protected files, and the checkpoints that fall due."""

import hashlib
from contextlib import suppress

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.pruning import prune_if_due
from goalgate.engine.checkouts.scope import Scope
from goalgate.engine.checkouts.staleness import compare_with_judged, present_folder
from goalgate.engine.goal.signals import SnapshotTaken, TreeChecked
from goalgate.engine.goal.state import GoalState, Phase
from goalgate.engine.goal_runner.controller import GoalController
from goalgate.engine.protect.guard import Guard
from goalgate.engine.protect.names import is_source, may_configure
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.goals import StoredCheckpoint
from goalgate.engine.storage.store import Store
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.runtime import Runtime
from goalgate.engine.util.timers import Timer
from goalgate.engine.workspace.private_index import WatchUse
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Tamper

_WATCH_OUTLASTS_A_STEP = 2.0  # seconds


class Inspector:
    def __init__(
        self,
        goal: GoalController,
        checkout: Checkout,
        checkpoints: Checkpoints,
        guard: Guard,
        store: Store,
        runtime: Runtime,
    ) -> None:
        self._goal, self._current = goal, goal.current
        self._scope: Scope | None = None
        self._checkout = checkout
        self._snapshots = checkout.snapshots
        self._checkpoints = checkpoints
        self._guard = guard
        self._store = store
        self._clock = runtime.clock
        self._end_of_watch = Timer(runtime)
        self.tree: str | None = None  # of the last look

    @property
    def scope(self) -> Scope | None:
        """That of the session's goal."""
        if not (attempt := self._current.attempt):
            return None
        if not self._scope or self._scope.attempt is not attempt:
            self._scope = Scope(self._checkout, attempt)
        return self._scope

    async def look(self, phase: Phase, since: str | None = None, in_round: bool = True) -> SnapshotTaken:
        watch = self._use_of_watch(phase) if in_round else None
        taken, folder = await self._snapshot(since, watch)
        self.tree = taken.snapshot.tree if taken.snapshot else None
        goal = self._current.state
        if folder and phase == "baseline" and (attempt := self._current.attempt):
            attempt.checkpoints = ()  # an earlier start may have been cut short
            await self._checkpoints.take("Before the goal", folder)
            await self._guard.take_baseline()
            await prune_if_due(self._checkout, self._store, self._clock.now(), attempt, self.tree)
        elif self.tree and goal and in_round:
            await self._take_due_checkpoint(goal, folder)
            if phase == "before_gates":
                taken.place = await self._place(goal, self.tree)
        # Last, so that gates which start now need not read the protected files again.
        if not (phase == "after_verdict" and watch == "trust" and self._snapshots.has_been_quiet):
            taken.tampered = await self._tampered(phase)
        self._checkout.gate_results.settle(self._checkout.folder, folder)
        return taken

    def require_workspace(self) -> None:
        if not self._checkout.folder.is_dir():
            in_worktree = self._current.state and self._current.state.branch
            way_out = (
                "`goals drop` keeps what is on its branch"
                if in_worktree
                else "Put it back, then /goal resume"
            )
            raise Refused(f"The workspace {self._checkout.folder} is gone. {way_out}.")

    async def check_if_stale(self) -> None:
        """Bring a goal that is done in line with the files as they are now."""
        if (scope := self.scope) and not scope.attempt.state.unfinished:
            found = await compare_with_judged(scope, await present_folder(self._checkout))
            goal = scope.attempt.state
            if found != TreeChecked(goal.stale, goal.gates_are_outdated):
                self._goal.apply(found, goal.id)

    def keep_watching(self) -> None:
        self._end_of_watch.set(None, self._end_watch_soon)

    def stop_watching(self) -> None:
        """The next step mostly follows at once, and is spared setting up a watch on each folder."""
        if self._snapshots.watch.is_on:
            self._end_of_watch.set(object(), self._end_watch_soon)

    async def _end_watch_soon(self) -> None:
        await self._clock.sleep(_WATCH_OUTLASTS_A_STEP)
        self._snapshots.watch.end()

    async def end_step(self, goal_id: str) -> None:
        """A turn that was cut short gets its checkpoint too."""
        if not (goal := self._current.state) or goal.id != goal_id:
            return
        with anyio.CancelScope(shield=True), suppress(GitFailed, OSError, Refused):
            await self._take_due_checkpoint(goal, None)
        if last := self._of_turn(goal.turns):
            earlier = sum(checkpoint.tokens for checkpoint in self._checkpoints.all if checkpoint is not last)
            last.tampered |= bool(goal.tampered)
            last.tokens = goal.usage.tokens - earlier
            last.outcome = (
                goal.reason if goal.status == "active" else f"{goal.status.capitalize()}. {goal.reason}"
            )

    def _use_of_watch(self, phase: Phase) -> WatchUse:
        """The look that a checkpoint takes, and the one that `done` rests on, read every file's status."""
        if not (goal := self._current.state) or goal.judge_outdated:  # it may have missed the gates' writes
            return None
        verdict = goal.verdict
        if phase == "after_gates" or (phase == "after_verdict" and verdict and verdict.verdict == "continue"):
            return "trust"
        return "begin" if phase in ("baseline", "before_gates") else None

    async def _tampered(self, phase: Phase) -> tuple[Tamper, ...]:
        if phase == "baseline":
            return ()
        return await self._guard.inspect(phase if phase == "before_gates" or phase == "after_gates" else None)

    async def _snapshot(self, since: str | None, watch: WatchUse) -> tuple[SnapshotTaken, str | None]:
        """Also return the tree of the workspace's folder alone."""
        try:
            folder = await self._snapshots.take(watch)
            snapshot = await self.scope.widen(folder) if self.scope else folder
            changes = await self._snapshots.files_changed(since or snapshot.tree, snapshot.tree)
        except GitFailed as error:
            return SnapshotTaken(None, str(error)), None
        paths, repository = {file.path for file in changes}, self._snapshots.repository
        users = {path for path in paths if is_source(path) or may_configure(path)}
        users |= await self._guard.saved_in_an_editor(paths - users)
        tracked = repository.tracked if repository else set()
        added = frozenset(file.path for file in changes if file.change == "added") - users - tracked
        taken = SnapshotTaken(snapshot, added=added, edited=frozenset(paths - added), users=frozenset(users))
        return taken, folder.tree

    async def _place(self, goal: GoalState, tree: str) -> str | None:
        if not (goal.baseline and goal.gate_outputs):
            return None
        fields = (await self._snapshots.diff(goal.baseline, tree, "-z")).split("\0")
        own = [
            pair for pair in zip(fields[::2], fields[1::2], strict=False) if pair[1] not in goal.gate_outputs
        ]
        return hashlib.sha256(repr(own).encode()).hexdigest()[:40]

    async def _take_due_checkpoint(self, goal: GoalState, tree: str | None) -> None:
        if goal.turns and self._checkpoints.all and not self._of_turn(goal.turns):
            await self._checkpoints.take(f"After turn {goal.turns}", tree, goal.turns)

    def _of_turn(self, turn: int) -> StoredCheckpoint | None:
        return next(
            (checkpoint for checkpoint in reversed(self._checkpoints.all) if checkpoint.turn == turn), None
        )
