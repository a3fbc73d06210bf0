"""Follows a goal's protected files as its tools, jobs and gates run, and keeps its baseline."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.protect.activity import Activity
from goalgate.engine.protect.authorship import (
    Authorship,
    GateFacts,
    is_inert,
    put_back_under_gates,
    users_changes,
    written_between,
)
from goalgate.engine.protect.baseline import Baseline, Change
from goalgate.engine.protect.rules import Rules
from goalgate.engine.protect.scan import Scan, Scanner
from goalgate.engine.state.checkpoints import is_among
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Tamper

Moment = Literal["before_gates", "after_gates"]
_FRESH_SECONDS = 0.02  # about as long as a second look would take


class Watch:
    def __init__(
        self, current: CurrentGoal, scanner: Scanner, snapshots: Snapshots, authorship: Authorship
    ) -> None:
        self.activity = Activity(self._look_after_quiet, self._look_after_work)
        self.last = Scan()
        self._current = current
        self._scanner = scanner
        self._snapshots = snapshots
        self._authorship = authorship
        self._loaded: tuple[str, Baseline] | None = None
        self._touched_by_gates: list[str] = []
        self._before_gates = -1, 0.0  # how much had begun to run by the look before the gates, and its time
        self._after_gates: tuple[int, Scan] | None = None  # with how much had begun to run by then

    @property
    def baseline(self) -> Baseline | None:
        attempt = self._current.attempt
        if not (attempt and attempt.state.unfinished and (digest := attempt.protected_baseline)):
            return None
        if not self._loaded or self._loaded[0] != digest:
            self._loaded = digest, Baseline.load(self._snapshots.blobs, digest)
        return self._loaded[1]

    def keep(self, baseline: Baseline) -> None:
        if (attempt := self._current.attempt) and baseline != self.baseline:
            attempt.protected_baseline = digest = self._snapshots.blobs.put_json(vars(baseline))
            self._loaded = digest, baseline
            self._current.save()

    def rules(self) -> Rules:
        globs = (self._current.unfinished or self._current.draft).protect
        return Rules(globs, self.baseline.link_targets if self.baseline and globs else ())

    async def differences(self, moment: Moment | None = None) -> dict[str, Tamper]:
        """Right after the gates, a file that was changed and put back under them counts too."""
        async with self.activity.lock:
            is_fresh = moment == "after_gates" and self._scan_after_gates() is self.last
            self._after_gates = None
            if not is_fresh:
                await self._look(was_quiet=not self.activity.running)
            if moment == "before_gates" and not self.activity.running:
                self._before_gates = self.activity.begun, time.monotonic()
        if not (baseline := self.baseline):
            return {}
        own = users_changes(baseline, self.rules())
        others: dict[str, Change] = baseline.with_users_changes().compare(self.last, self.rules())[0]
        touched = self._touched_by_gates if moment == "after_gates" else []
        for path in (path for path in touched if path not in own):
            others.setdefault(path, "rewritten")
        return {
            path: Tamper(path=well_formed(path), change=change, by_user=path not in others)
            for path, change in (own | others).items()
        }

    async def may_be_output(self, paths: list[str]) -> set[str]:
        """The worker's run of the tests may have written these. If so, the gates write them again."""
        inert = [path for path in paths if path in self.last.files and is_inert(path, self.last)]
        ignored = set(await self._snapshots.ignored()) if inert else set()
        return {path for path in inert if is_among(path, ignored)}

    @asynccontextmanager
    async def running_gates(self) -> AsyncIterator[None]:
        async with self.activity.during():
            begun = self.activity.begun if self.activity.running == 1 else None
            async with self.activity.lock:
                if begun is None:
                    await self._look(was_quiet=False)
                before = self.last
            try:
                yield
            finally:
                with anyio.CancelScope(shield=True), suppress(GitFailed, OSError):
                    async with self.activity.lock:
                        await self._look_after_gates(before, were_alone=begun == self.activity.begun)

    async def _look_after_gates(self, before: Scan, were_alone: bool) -> None:
        if not (self.baseline and (goal := self._current.state)):
            return
        after = await run_sync(self._scanner.scan, self.rules())
        self._after_gates = (self.activity.begun, after) if self.activity.running == 1 else None
        if were_alone and written_between(before, after) - set(self.baseline.outputs):
            await self._snapshots.take()
            repository, ignored = self._snapshots.repository, set(await self._snapshots.ignored())
            tracked = repository.tracked if repository else set()
            facts = GateFacts(
                tracked.__contains__, lambda path: is_among(path, ignored), goal.baseline_is_due
            )
            if known := self.baseline:
                self.keep(await run_sync(self._authorship.after_gates, known, before, after, facts))
        touched = (
            put_back_under_gates(self.baseline, before, after)
            if self.baseline and not goal.baseline_is_due
            else []
        )
        self._touched_by_gates = [path for path in touched if not self._authorship.was_saved(path, after)]

    async def _look_after_quiet(self) -> None:
        begun, looked_at = self._before_gates
        if begun != self.activity.begun or time.monotonic() - looked_at > _FRESH_SECONDS:
            await self._look(was_quiet=True)
        goal = self._current.unfinished
        if goal and not goal.baseline_is_due and self.baseline and (goal.protect or self.baseline.files):
            self._note_work(True)

    async def _look_after_work(self) -> None:
        # While the baseline is due, no work of the worker's can be behind a change.
        was_quiet = bool(self._current.state and self._current.state.baseline_is_due)
        with suppress(Refused, OSError):  # the next look, before the gates, says what is wrong
            await self._look(was_quiet, self._scan_after_gates())

    def _scan_after_gates(self) -> Scan | None:
        """Return it only if nothing has begun to run since."""
        taken = self._after_gates
        return taken[1] if taken and taken[0] == self.activity.begun else None

    async def _look(self, was_quiet: bool, scan: Scan | None = None) -> None:
        """`scan` is one after which nothing has run."""
        if not ((known := self.baseline) and (attempt := self._current.attempt)):
            return
        rules, unwatched = self.rules(), attempt.has_unwatched_work
        accused = {t.path for t in attempt.state.tampered if unwatched is None and not t.by_user}
        self.last = scan or await run_sync(self._scanner.scan, rules)
        baseline = await run_sync(
            self._authorship.after_look,
            known,
            self.last,
            rules,
            lambda path: was_quiet and not unwatched and path not in accused,
        )
        if self.baseline is known:  # the goal may have been cleared meanwhile
            self.keep(baseline)
            if not self.activity.running:
                self._note_work(False)

    def _note_work(self, is_under_way: bool) -> None:
        """After a crash, this says whether the worker could be behind a change that nobody has seen yet."""
        if (attempt := self._current.attempt) and attempt.has_unwatched_work != is_under_way:
            attempt.has_unwatched_work = is_under_way
            self._current.save()
