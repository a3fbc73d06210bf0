"""Has the tries of a goal on a number measured, and takes back those that are not kept."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.goal import signals as s
from goalgate.engine.goal_runner.branch import GoalBranch
from goalgate.engine.goal_runner.inspector import Inspector
from goalgate.engine.goal_runner.proofs import MakeThrowaways
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Attempt, StoredCheckpoint
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.rewind import Rewound, remove_files, restore_file
from goalgate.engine.workspace.seen import SeenFiles
from goalgate.protocol.describe import some_names

if TYPE_CHECKING:
    from goalgate.engine.goal_runner.measurements import Measurement


@dataclass
class Tries:
    _current: CurrentGoal
    _checkout: Checkout
    _checkpoints: Checkpoints
    _inspector: Inspector
    _guard: Guard
    _jobs: Jobs
    _seen: SeenFiles
    _branch: GoalBranch
    _users_throwaways: MakeThrowaways

    async def measure_baseline(self, baseline: str, report: Callable[[str], None]) -> s.BaselineMeasured:
        return await (await self._measurement(report)).of_baseline(baseline)

    async def measure(self, work: s.Measure, report: Callable[[str], None]) -> s.Measured:
        checkpoint = await self._checkpoint_now(f"Try {self._attempt.state.turns}")
        return await (await self._measurement(report)).of_try(work, checkpoint.number)

    async def note_users_changes(self) -> None:
        """What changed while the goal was stopped is no part of a try, so no revert may take it away."""
        attempt = self._attempt
        metric, taken = attempt.state.metric, attempt.checkpoints
        if not (metric and attempt.on_branch and taken):
            return
        if metric.discarded or (
            attempt.state.turns and attempt.state.turns not in (one.turn for one in taken)
        ):
            return  # a kill has cut a revert or a turn short, and these changes are its own
        snapshots = self._checkout.snapshots
        tree = (await snapshots.take()).tree
        if changed := await snapshots.paths_changed(taken[-1].tree, tree) - attempt.state.gate_outputs:
            now = await self._checkpoints.take("With your changes", tree)
            attempt.on_branch.users_changes |= dict.fromkeys(changed, now.number)

    async def revert(self) -> s.Reverted:
        attempt, checkpoints = self._attempt, self._checkpoints
        metric, on_branch = attempt.state.metric, attempt.on_branch
        assert metric is not None
        assert metric.best_tree is not None
        assert on_branch is not None
        for job in [
            job for job in self._jobs.running if not job.service
        ]:  # it would write into the best tree
            self._jobs.kill(job)
            await self._jobs.wait(job)
        saved = await self._checkpoint_now(f"Try {attempt.state.turns}")
        best = checkpoints.find(metric.best_tree.checkpoint)
        differing = await self._checkout.snapshots.paths_changed(best.tree, saved.tree)
        spared = await self._guard.saved_in_an_editor(differing)
        on_branch.users_changes |= dict.fromkeys(spared, saved.number)
        users = {path: number for path, number in on_branch.users_changes.items() if number > best.number}
        async with self._guard.activity.during():
            done = await checkpoints.put_back(best.number, saved, lambda path: path not in users)
            for number in sorted(set(users.values())):
                own = {path for path, at in users.items() if at == number}
                done.restored += (await checkpoints.put_back(number, saved, own.__contains__)).restored
            await self._put_back_the_rest(metric.best_tree.tree, done)
            await self._branch.end_with_best()
        for path in (*done.restored, *done.removed):
            self._seen.forget(self._checkout.folder / path)
        await self._checkpoint_now("Back at the best")
        now = await self._inspector.look("idle", in_round=False)
        notes = {"Your own changes stay": sorted(users), "These could not be put back": done.left}
        note = " ".join(f"{title}: {some_names(paths)}." for title, paths in notes.items() if paths)
        tree = now.snapshot.tree if now.snapshot else metric.best_tree.tree
        return s.Reverted(saved.number, tree, now.tampered, well_formed(note))

    @property
    def _attempt(self) -> Attempt:
        assert self._current.attempt is not None
        return self._current.attempt

    async def _measurement(self, report: Callable[[str], None]) -> "Measurement":
        attempt = self._attempt
        # SciPy takes a second to load, which would hold up every other session.
        kind = await run_sync(_measurement_class)
        edited = attempt.on_branch.edited_outputs if attempt.on_branch else frozenset[str]()
        return kind(
            attempt.state,
            edited,
            self._checkout.folder,
            self._checkout.snapshots,
            self._users_throwaways(attempt),
            report,
        )

    async def _checkpoint_now(self, label: str) -> StoredCheckpoint:
        tree, last = (await self._checkout.snapshots.take()).tree, self._checkpoints.all[-1]
        return last if last.tree == tree else await self._checkpoints.take(label, tree)

    async def _put_back_the_rest(self, best: str, done: Rewound) -> None:
        """A checkpoint holds only the goal's own folder, and a try may have changed files beside it."""
        snapshots, folder, top = self._checkout.snapshots, self._checkout.folder, self._checkout.top
        if folder == top or not (scope := self._inspector.scope):
            return
        changed = await snapshots.entries_changed(best, (await scope.take()).tree)
        outside = {path for path in changed if path.startswith("../")}
        for path in outside - await self._guard.saved_in_an_editor(outside):
            from_top = os.path.relpath(folder / path, top)
            if entry := changed[path][0]:
                [content] = await snapshots.contents([entry[1]])
                await run_sync(restore_file, top, from_top, entry[0], content, True, done)
            else:
                await run_sync(remove_files, top, [from_top], done)


def _measurement_class() -> "type[Measurement]":
    from goalgate.engine.goal_runner.measurements import Measurement

    return Measurement
