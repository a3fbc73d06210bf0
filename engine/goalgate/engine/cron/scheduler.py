"""Keeps the jobs, sleeps until one is due, and sees each run from its claim to its end."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import anyio

from goalgate.engine.checkouts.project import working_tree
from goalgate.engine.cron.job import Claim, Job, Outcome
from goalgate.engine.cron.results import drop_old_runs, settle
from goalgate.engine.cron.run import Run, failure
from goalgate.engine.delivery.destinations import Destination
from goalgate.engine.queue.run import ServeCommand
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.util.waiting import Signal
from goalgate.protocol.cron import CronJob, CronRun
from goalgate.protocol.errors import Refused

LATE_SECONDS = 60.0
LATE_AT_ONCE = 4
_AFTER_A_FAULT = 60.0


class Scheduler:
    def __init__(self, sessions: SessionRegistry, shared: SharedParts, serve: ServeCommand) -> None:
        self.shared = shared
        self._serve = serve
        self._runtime = shared.runtime
        self.jobs: dict[str, Job] = {}
        self.changed = Signal()
        self.version = int(shared.runtime.clock.now() * 1000)  # so that none of an earlier server's matches
        self._sessions = sessions
        self._in_hand: dict[str, anyio.CancelScope] = {}  # running, or waiting their turn
        self._late = anyio.Semaphore(LATE_AT_ONCE)
        self._working_trees: dict[Path, anyio.Lock] = defaultdict(anyio.Lock)
        shared.outbox.on_attempt = self._note_change

    async def start(self) -> None:
        for job in await self.shared.store.documents(Job, "job"):
            self.jobs[job.name] = job
            if job.claim:
                await self._end(job, job.claim.outcome or await self._what_a_crash_left(job.runs[-1]))
        self._runtime.tasks.start_soon(self._keep_time)

    def save(self, job: Job) -> None:
        if self.jobs.setdefault(job.name, job) is job:
            self.shared.store.put_document("job", job.name, job.model_dump_json())
        self._note_change()

    async def remove(self, job: Job) -> None:
        job.status = "paused"
        while scope := self._in_hand.get(job.name):
            scope.cancel()
            await self.changed.next().wait()
        self.jobs.pop(job.name, None)
        self.shared.store.delete_document("job", job.name)
        for run in job.runs:
            self.shared.outbox.forget(job.subject(run))
        self._note_change()
        await self._erase_sessions(job.runs)

    def public(self, job: Job) -> CronJob:
        shown = CronJob(**{name: getattr(job, name) for name in CronJob.model_fields})
        about = self.shared.outbox.about
        shown.runs = tuple(
            run.model_copy(update={"deliveries": tuple(d.public() for d in about(job.subject(run)))})
            for run in job.runs
        )
        return shown

    def is_waiting(self, job: Job) -> bool:
        return job.name in self._in_hand and not job.claim

    def run_now(self, job: Job, deliver: tuple[str, ...] | None, origin: Destination | None) -> anyio.Event:
        """With `deliver` it is a trial. It goes on if whoever asked leaves."""
        if job.name in self._in_hand:
            raise Refused(
                f"{job.name} is running, or waiting its turn. `cron show {job.name}` says how that ends."
            )
        return self._begin(
            job, Claim(deliver=deliver or job.deliver, origin=origin or job.origin, is_trial=bool(deliver))
        )

    def _note_change(self) -> None:
        self.version += 1
        self.changed.notify()

    async def _keep_time(self) -> None:
        clock = self._runtime.clock
        while True:
            changed, now, soonest = self.changed.next(), clock.now(), None
            for job in self.jobs.values():
                if job.status == "active" and job.next_at is not None and job.name not in self._in_hand:
                    if job.next_at <= now:
                        self._begin(job, None)
                    else:
                        soonest = min(soonest or job.next_at, job.next_at)
            if soonest is None:
                await changed.wait()
                continue
            with self._runtime.standing_work.hold():
                async with anyio.create_task_group() as alarm:
                    alarm.start_soon(self._wake_at, soonest)
                    await changed.wait()
                    alarm.cancel_scope.cancel()

    async def _wake_at(self, moment: float) -> None:
        await self._runtime.clock.sleep_until(moment)
        self.changed.notify()

    def _begin(self, job: Job, asked: Claim | None) -> anyio.Event:
        scope, ended = self._in_hand.setdefault(job.name, anyio.CancelScope()), anyio.Event()
        self._runtime.tasks.start_soon(self._see_through, job, asked, scope, ended)
        return ended

    async def _see_through(
        self, job: Job, asked: Claim | None, scope: anyio.CancelScope, ended: anyio.Event
    ) -> None:
        try:
            with scope, self._runtime.activity.hold():
                try:
                    async with AsyncExitStack() as turn:
                        await self._await_turn(job, asked is None, turn)
                        if claim := asked or self._claim_if_due(job):
                            await self._run(job, claim, turn)
                except Exception as error:  # a full disk, most likely
                    logging.getLogger(__name__).error("%s: %s", job.name, self._runtime.as_refusal(error))
                    ended.set()
                    await self._runtime.clock.sleep(_AFTER_A_FAULT)
        finally:
            del self._in_hand[job.name]
            ended.set()
            self._note_change()

    async def _await_turn(self, job: Job, is_scheduled: bool, turn: AsyncExitStack) -> None:
        is_late = is_scheduled and self._runtime.clock.now() - (job.next_at or 0) > LATE_SECONDS
        workspace = Path(job.cwd)
        is_in_place = job.goal and not job.worktree
        if is_in_place:
            await turn.enter_async_context(self._working_trees[working_tree(workspace)])
            await self.shared.checkouts.at(workspace).lease.wait_until_free()
        if is_late:
            await turn.enter_async_context(self._late)
        if is_in_place:
            await self.shared.checkouts.at(workspace).lease.wait_until_free()

    def _claim_if_due(self, job: Job) -> Claim | None:
        """It may have been paused or edited while it waited."""
        now = self._runtime.clock.now()
        if job.status != "active" or job.next_at is None or job.next_at > now:
            return None
        job.runs_left = job.runs_left and job.runs_left - 1
        job.next_at = None if job.runs_left == 0 else job.timing.next_after(now, job.tz)
        job.status = "active" if job.next_at else "finished"
        return Claim(deliver=job.deliver, origin=job.origin, is_trial=False)

    async def _run(self, job: Job, claim: Claim, turn: AsyncExitStack) -> None:
        writer, now = self.shared.store.writer, self._runtime.clock.now()
        stamp = datetime.fromtimestamp(now, UTC).strftime("%Y%m%dT%H%M%SZ")
        record = CronRun(id=f"{stamp}-{secrets.token_hex(4)}", started_at=now)
        if job.runs and job.runs[-1].status == "skipped":
            job.runs, record.skipped_before = job.runs[:-1], job.runs[-1].skipped_before + 1
        job.claim, job.runs = claim, (*job.runs, record)
        self.save(job)
        run = Run(job, claim, self._sessions, self.shared, self._serve)
        turn.callback(run.close)
        try:
            while await writer.try_to_commit():  # the claim is stored first, and the run is not given up
                await self._runtime.clock.sleep(_AFTER_A_FAULT)
            if session := await run.prepare():
                record.session_id = session.record.id
                self.save(job)
                claim.outcome = await run.perform(session)
        except Exception as error:
            claim.outcome = failure(str(self._runtime.as_refusal(error)))
        self.save(job)
        await writer.try_to_commit()  # if that fails, people must hear of the run even so
        await self._end(job, claim.outcome)

    async def _end(self, job: Job, outcome: Outcome | None) -> None:
        run, claim, job.claim = job.runs[-1], job.claim, None
        assert claim is not None
        run.ended_at = now = self._runtime.clock.now()
        if outcome:
            settle(job, run, claim, outcome, self.shared)
        else:
            run.status, run.summary = "skipped", "The output of its command has not changed."
        stands_in = claim.outcome and not claim.is_trial and not job.timing.is_once
        if stands_in and job.next_at and run.started_at < job.next_at <= now:
            job.next_at = job.timing.next_after(
                now, job.tz
            )  # a time that passed under its own run is dropped
        old_runs = drop_old_runs(job, self.shared)
        self.save(job)
        await self.shared.store.writer.try_to_commit()
        await self._erase_sessions(old_runs)

    async def _what_a_crash_left(self, run: CronRun) -> Outcome:
        events = await self.shared.store.events(run.session_id) if run.session_id else []
        said = [
            event["text"] for event in events if event["type"] == "message" and event["role"] == "assistant"
        ]
        reason = "The server stopped during this run, which is not repeated. Some of its work may be done."
        return failure(reason, f"Its last words:\n{said[-1]}" if said else "")

    async def _erase_sessions(self, runs: Iterable[CronRun]) -> None:
        """One that the user has carried on becomes theirs instead."""
        for run in runs:
            with suppress(Refused):
                session = await self._sessions.find(run.session_id or "")
                events = await self.shared.store.events(session.id)
                spoken = [event["time"] for event in events if event["type"] == "message"]
                is_carried_on = spoken and run.ended_at and spoken[-1] > round(run.ended_at, 3)
                if is_carried_on:
                    session.record.cron_job = None
                    session.journal.save()
                elif not (session.clients.all or session.has_work):
                    self._sessions.erase(session, thoroughly=False)
