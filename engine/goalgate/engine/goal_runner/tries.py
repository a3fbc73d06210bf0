"""Has the tries of a goal on a number measured, and takes back those that are not kept."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.state import BestTree
from goalgate.engine.goal_runner.branch import GoalBranch
from goalgate.engine.goal_runner.inspector import Inspector
from goalgate.engine.goal_runner.proofs import MakeThrowaways
from goalgate.engine.jobs.jobs import Jobs
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Attempt, OnBranch, StoredCheckpoint
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.rewind import Rewound, remove_files, restore_file
from goalgate.engine.workspace.seen import SeenFiles
from goalgate.engine.workspace.trees import Entry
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
    _kept: Path

    async def measure_baseline(self, baseline: str, report: Callable[[str], None]) -> s.BaselineMeasured:
        return await (await self._measurement(report)).of_baseline(baseline)

    async def measure(self, work: s.Measure, report: Callable[[str], None]) -> s.Measured:
        checkpoint = await self._checkpoint_now(f"Try {self._attempt.state.turns}")
        return await (await self._measurement(report)).of_try(work, checkpoint.number)

    async def begin_step(self) -> None:
        """What has changed since the last step is no part of a try, so no revert may take it away."""
        if on_branch := self._on_branch:
            left, on_branch.left_tree = on_branch.left_tree, None
            if left and not on_branch.is_reverting:
                await self._note_users_changes(left)

    async def end_step(self) -> None:
        if (
            (on_branch := self._on_branch)
            and self._attempt.state.baseline
            and not self._attempt.state.turn_is_due
        ):
            with anyio.CancelScope(shield=True), suppress(GitFailed, OSError):
                on_branch.left_tree = await self._present_tree()

    async def keep(self) -> s.SnapshotTaken:
        taken = await self._branch.commit_around(lambda: self._inspector.look("keeping"))
        if taken.commit and (on_branch := self._on_branch):
            on_branch.holds_earlier_work = False
            # The best tree has them now, perhaps with the worker's changes on top.
            on_branch.users_changes = {}
        return taken

    async def revert(self) -> s.Reverted:
        metric, on_branch = self._attempt.state.metric, self._on_branch
        assert metric is not None
        assert metric.best_tree is not None
        assert metric.discarded is not None
        assert on_branch is not None
        jobs = [job for job in self._jobs.running if not job.service]
        for job in jobs:  # it would write into the best tree
            self._jobs.kill(job)
            await self._jobs.wait(job)
        saved = await self._checkpoint_now(f"Try {self._attempt.state.turns}")
        if on_branch.holds_earlier_work:
            note = "The files stay as they are, since they hold the earlier work."
            return s.Reverted(saved.number, await self._present_tree(), await self._guard.inspect(), (), note)
        if metric.discarded.tree and not (jobs or on_branch.is_reverting):
            await self._note_users_changes(metric.discarded.tree)  # while it was measured
        on_branch.is_reverting = True
        self._current.save()
        async with self._guard.activity.during():
            done, aside = await self._go_back(metric.best_tree, saved, on_branch)
            await self._branch.end_with_best()
        undone = sorted({*done.restored, *done.removed})
        for path in undone:
            self._seen.forget(self._checkout.folder / path)
        await self._checkpoint_now("Back at the best")
        now, on_branch.is_reverting = await self._inspector.look("idle", in_round=False), False
        notes = {
            "The user's own changes stay": sorted(on_branch.users_changes),
            "These could not be put back": done.left,
            f"What the try had outside the goal's folder is kept in {self._aside}": aside,
        }
        note = " ".join(f"{title}: {some_names(paths)}." for title, paths in notes.items() if paths)
        tree = now.snapshot.tree if now.snapshot else metric.best_tree.tree
        return s.Reverted(
            saved.number, tree, now.tampered, tuple(map(well_formed, undone)), well_formed(note)
        )

    @property
    def _on_branch(self) -> OnBranch | None:
        attempt = self._current.attempt
        return attempt.on_branch if attempt and attempt.state.metric else None

    @property
    def _aside(self) -> Path:
        return self._kept / self._checkout.top.parent.name / f"try-{self._attempt.state.turns}"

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

    async def _present_tree(self) -> str:
        assert self._inspector.scope is not None
        return (await self._inspector.scope.take()).tree

    async def _note_users_changes(self, since: str) -> None:
        assert self._on_branch is not None
        changed = await self._checkout.snapshots.entries_changed(since, await self._present_tree())
        outputs = self._attempt.state.gate_outputs
        self._on_branch.users_changes |= {
            path: new for path, (_, new) in changed.items() if path not in outputs
        }

    async def _go_back(
        self, best: BestTree, saved: StoredCheckpoint, on_branch: OnBranch
    ) -> tuple[Rewound, list[str]]:
        """A checkpoint holds only the goal's own folder. Also list the others, which are copied aside."""
        snapshots, folder, top = self._checkout.snapshots, self._checkout.folder, self._checkout.top
        present, users = await self._present_tree(), on_branch.users_changes
        changed = await snapshots.entries_changed(best.tree, present)
        users |= {path: changed[path][1] for path in await self._guard.saved_in_an_editor(set(changed))}
        wanted_tree = await snapshots.with_files(best.tree, users)
        # A change that leads to the best, as a rewind does, needs no keeping.
        users = on_branch.users_changes = {
            path: users[path]
            for path in await snapshots.paths_changed(best.tree, wanted_tree)
            if path in users
        }
        done = await self._checkpoints.put_back(best.checkpoint, saved, lambda path: path not in users)
        rest = await snapshots.entries_changed(wanted_tree, present)
        aside = []
        for path, (wanted, now) in rest.items():
            from_top, own = os.path.relpath(folder / path, top), Rewound()
            if path.startswith("../") and now:
                await self._write(self._aside, from_top, now, Rewound())
                aside.append(from_top)
            if path.startswith("../") or path in users:
                await (
                    self._write(top, from_top, wanted, own)
                    if wanted
                    else run_sync(remove_files, top, [from_top], own)
                )
                (done.left if own.left else done.restored).append(path)
        return done, aside

    async def _write(self, top: Path, path: str, entry: Entry, done: Rewound) -> None:
        async for batch in self._checkout.snapshots.in_batches({path: entry[1]}):
            await run_sync(restore_file, top, path, entry[0], batch[path], True, done)


def _measurement_class() -> "type[Measurement]":
    from goalgate.engine.goal_runner.measurements import Measurement

    return Measurement
