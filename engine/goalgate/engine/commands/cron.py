"""`/cron` and `goalgate cron`."""

import itertools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.hidden_files import NEEDS_A_HIDDEN_GATE
from goalgate.engine.commands.table import Result
from goalgate.engine.commands.terms import NEEDS_A_BASELINE, plan_metric
from goalgate.engine.config.settings import Settings, load_settings
from goalgate.engine.cron import checkup, wording
from goalgate.engine.cron.job import Job
from goalgate.engine.cron.schedule import Timing, next_times, read_schedule, read_zone
from goalgate.engine.cron.scheduler import Scheduler
from goalgate.engine.delivery.destinations import Destination, reaches, read_channels, read_targets
from goalgate.engine.models.endpoints import HOW_TO_SET_A_MODEL, MissingKey, find_endpoint
from goalgate.engine.protect.rules import read_glob
from goalgate.engine.sessions.session import Session
from goalgate.engine.state.clients import Client
from goalgate.engine.util.text import cut_middle
from goalgate.engine.workspace.files import read_text
from goalgate.protocol import commands as c
from goalgate.protocol.commands.goals import PROOF_OPTIONS, TEST_OPTIONS, WorktreeTerms
from goalgate.protocol.cron import GOAL_TERMS, TEST_TERMS, WORKTREE_TERMS, CronReply
from goalgate.protocol.errors import INVALID_PARAMS, Refused

_LONGEST_NAME = 60
_SHOWN_OUTPUT = 20_000
_COPIED = (
    "prompt",
    "model",
    "effort",
    "mode",
    "gates",
    "max_turns",
    "max_tokens",
    "max_cost",
    "max_time",
    "worktree",
    *TEST_TERMS,
    *WORKTREE_TERMS,
)
_CLEARED_BY = {
    "goal": ("goal", "gates", "worktree", *GOAL_TERMS),
    "worktree": ("worktree", *WORKTREE_TERMS),
    "attempts": ("attempts", "attempt_models"),
    "metric": ("metric", "minimize", "maximize", "target", "metric_timeout"),
    "setup": ("setup",),
    "gate": ("gates",),
    "protect": ("protect",),
    "effort": ("effort",),
    "no-baseline": ("no_baseline",),
    **{flag: (name,) for flag, name in (TEST_OPTIONS | PROOF_OPTIONS).items()},
    "if": ("condition", "last_seen"),
    "repeat": ("runs_left",),
    **{f"max-{name}": (f"max_{name}",) for name in ("turns", "tokens", "cost", "time")},
}


async def list_jobs_after(scheduler: Scheduler, version: int | None) -> Result:
    """Wait until the jobs differ from that version, and list them."""
    while scheduler.version == version:
        await scheduler.changed.next().wait()
    jobs = [scheduler.public(job).to_json() for job in scheduler.jobs.values()]
    return {"jobs": jobs, "version": scheduler.version}


@dataclass
class CronCommands:
    """Serves one command, for a client that may be in a session."""

    scheduler: Scheduler
    client: Client
    session: Session | None
    workspace: Callable[[], Path]

    def __post_init__(self) -> None:
        self._shared = self.scheduler.shared
        self._home = self._shared.home
        self._now = self._shared.runtime.clock.now()

    async def serve(self, command: c.Command) -> CronReply | Callable[[], Awaitable[CronReply]]:
        jobs = sorted(self.scheduler.jobs.values(), key=lambda job: job.name)
        match command:
            case c.CronAdd():
                return await self._add(command)
            case c.CronEdit():
                return await self._edit(self._find(command.job), command)
            case c.CronNext():
                return CronReply(text=next_times(command, self.client.environment, self._now))
            case c.CronList():
                shown = tuple(map(self.scheduler.public, jobs))
                none = 'There are no jobs. Add one: cron add "every day at 9am" "PROMPT"'
                return CronReply(text="\n".join(map(wording.job_line, shown)) or none, jobs=shown)
            case c.CronShow():
                job = self._find(command.job)
                waits = "\nIt is due, and waits its turn." * self.scheduler.is_waiting(job)
                return self._reply(
                    job, wording.job_in_full(self.scheduler.public(job), self._plan(job) + waits)
                )
            case c.CronRunNow():
                return self._run(self._find(command.job), command.deliver)
            case c.CronPause():
                return self._pause(self._find(command.job))
            case c.CronResume():
                return self._resume(self._find(command.job))
            case c.CronRemove():
                return partial(self._remove, self._find(command.job))
            case c.CronReview():
                return CronReply(
                    text=await run_sync(checkup.review, jobs, read_channels(self._home), self._now)
                )
            case _:
                outbox = self._shared.outbox
                found = await run_sync(checkup.problems, jobs, outbox.all, self._home, self._now)
                found += [f"The channel {name}: {problem}" for name, problem in outbox.bot_problems.items()]
                return CronReply(text=checkup.diagnosis(found, len(jobs)), ok=not found)

    async def _add(self, command: c.CronAdd) -> CronReply:
        settings = self._settings()
        job = Job(
            name=self._new_name(command),
            schedule="",
            tz=read_zone(command.tz, self.client.environment),
            timing=Timing(),
            prompt=command.prompt,
            cwd=str(self.workspace()),
            model=settings.model.strip(),
            judge_model=settings.judge_model.strip(),
            effort=settings.chosen_effort,
            mode=self.session.record.choices.mode if self.session else settings.mode,
            sandbox=settings.sandbox,
            sandbox_network=settings.sandbox_network,
            path=self.client.environment.get("PATH", ""),
        )
        vars(job).update(await self._changes(job, command))
        if job.name in self.scheduler.jobs:
            raise Refused(f"There is a job {job.name} already. Give another --name, or use `cron edit`.")
        return await self._keep(job, "Added")

    async def _edit(self, job: Job, command: c.CronEdit) -> CronReply:
        cleared = _unset(command.unset)
        if not (changes := cleared | await self._changes(job.model_copy(update=cleared), command)):
            raise Refused(f"Say what to change. Usage: {command.usage()}", INVALID_PARAMS)
        if changes.get("prompt", job.prompt) != job.prompt:
            changes["last_seen"] = None  # the new prompt has yet to see what `--if` says
        vars(job).update(changes)
        return await self._keep(job, "Changed")

    async def _changes(self, job: Job, terms: c.CronAdd | c.CronEdit) -> dict[str, object]:
        """All is checked before anything is changed."""
        changes = {name: value for name in _COPIED if (value := getattr(terms, name))}
        if terms.protect:
            changes["protect"] = tuple(read_glob(glob, Path(job.cwd)) for glob in terms.protect)
        if terms.minimize or terms.maximize:
            changes |= {"minimize": terms.minimize, "maximize": terms.maximize}
        if terms.needs_a_worktree:
            changes["worktree"] = True
        changed = job.model_copy(update=changes)
        plan_metric(WorktreeTerms(**changed.model_dump(include=set(WORKTREE_TERMS))))
        if changed.no_baseline and (changed.allow_existing or changed.known_failures):
            raise Refused(NEEDS_A_BASELINE)
        if changed.hidden_files and not changed.hidden_gates:
            raise Refused(NEEDS_A_HIDDEN_GATE)
        is_goal = terms.goal or terms.gates or terms.protect or changes.keys() & {"worktree", *TEST_TERMS}
        if changed.queue_run and (
            is_goal or job.goal or terms.max_turns or terms.max_tokens or terms.max_cost
        ):
            raise Refused('Each queued goal has its own terms. For one cap on all: "/goals run --max-cost 5"')
        if is_goal:
            changes["goal"] = True
            self._shared.checkouts.at(Path(job.cwd)).trusted_project_file()
        elif not job.goal and (terms.max_turns or terms.max_tokens or terms.max_cost):
            raise Refused("Only a goal has a budget. Add --goal, or limit the run with --max-time.")
        if terms.condition is not None:
            changes |= {"condition": terms.condition.strip() or None, "last_seen": None}
        if terms.deliver:
            changes["deliver"] = self._targets(job, terms.deliver)
        was_in = job.origin and job.origin.session
        is_gone = was_in and not await self._shared.store.has_session(was_in)
        changes["origin"] = (self._origin() or job.origin) if is_gone else (job.origin or self._origin())
        self._check_model(str(changes.get("model") or job.model))
        changes |= self._timing(job, terms)
        return changes if changes.keys() - {"origin"} else {}

    def _timing(self, job: Job, terms: c.CronAdd | c.CronEdit) -> dict[str, object]:
        if not (terms.schedule or terms.tz or terms.repeat):
            return {}
        tz = read_zone(terms.tz, {}) if terms.tz else job.tz
        schedule = " ".join((terms.schedule or job.schedule).split())
        is_relative = schedule.lower().startswith("in ") or job.timing.interval
        timing = job.timing if is_relative and not terms.schedule else read_schedule(schedule, tz, self._now)
        if timing.is_once and (terms.repeat or 1) > 1:
            raise Refused(f"{schedule!r} fires once, so it cannot --repeat. Write it with `every`.")
        is_spent = job.runs_left == 0 and not (terms.schedule or terms.repeat)
        next_at = None if is_spent else timing.next_after(self._now, tz)
        return {
            "schedule": schedule,
            "tz": tz,
            "timing": timing,
            "next_at": next_at,
            "runs_left": 0 if is_spent else terms.repeat or job.runs_left or None,
            "status": "finished" if not next_at else "paused" if job.status == "paused" else "active",
        }

    async def _keep(self, job: Job, done: str) -> CronReply:
        self.scheduler.save(job)
        said = [f"{done} {job.name}.", self._plan(job)]
        warnings = await run_sync(list, checkup.obstacles(job, self._home, read_channels(self._home)))
        warnings += checkup.missing_endpoints(job, self._home, self.client.environment)
        if job.mode != "auto":
            cannot = "writes a file or runs a command" if job.mode == "ask" else "runs a command"
            warnings.append(
                f"Its mode is {job.mode}, so a run fails if it {cannot}. --mode auto allows that."
            )
        return self._reply(job, "\n".join([*said, *(f"Warning: {warning}" for warning in warnings)]))

    def _run(self, job: Job, deliver: str | None) -> Callable[[], Awaitable[CronReply]]:
        earlier = job.runs[-1:]
        ended = self.scheduler.run_now(
            job, self._targets(job, deliver) if deliver else None, None if job.origin else self._origin()
        )

        async def finish() -> CronReply:
            await ended.wait()
            if job.runs[-1:] == earlier or job.runs[-1].status == "running":
                raise Refused(f"{job.name} was removed before its run ended.")
            await self._shared.outbox.first_attempts(job.subject(ran := job.runs[-1]))
            run = next(run for run in self.scheduler.public(job).runs if run.id == ran.id)
            output = cut_middle(read_text(Path(run.output_file or "")).strip(), _SHOWN_OUTPUT)
            run.summary = "" if output else run.summary
            output = "" if self._was_sent_here(job.subject(ran)) else output
            reply = self._reply(job, "\n".join([*filter(None, [output]), *wording.run_lines(run, job.tz)]))
            reply.ok = run.status != "failed" and all(
                delivery.status == "sent" for delivery in run.deliveries
            )
            return reply

        return finish

    def _was_sent_here(self, subject: str) -> bool:
        if not (here := self._origin()):
            return False
        sent = [d.destination for d in self._shared.outbox.about(subject) if d.status == "sent"]
        return any(
            place == here
            or (here.chat and not place.chat and reaches(place.channel, here, read_channels(self._home)))
            for place in sent
        )

    def _pause(self, job: Job) -> CronReply:
        job.status = "paused" if job.status == "active" else job.status
        self.scheduler.save(job)
        return self._reply(
            job, f"{job.name} is {job.status}." + " Its present run goes on." * bool(job.claim)
        )

    def _resume(self, job: Job) -> CronReply:
        if job.status == "finished":
            raise Refused(
                f"{job.name} has had its runs. Give it more: cron edit {job.name} --schedule … or --repeat N"
            )
        if job.status == "paused":  # one that was to run once still does
            job.status, job.next_at = "active", job.timing.next_after(self._now, job.tz) or self._now
            self.scheduler.save(job)
        return self._reply(job, f"{job.name} is active.\n{self._plan(job)}")

    async def _remove(self, job: Job) -> CronReply:
        await self.scheduler.remove(job)
        folder = self._home.cron_output / job.name
        return CronReply(text=f"Removed {job.name}." + f" Its output stays in {folder}." * folder.exists())

    def _find(self, typed: str) -> Job:
        if job := self.scheduler.jobs.get(_as_name(typed)):
            return job
        raise Refused(f"There is no job {typed.strip()!r}. `cron list` has their names.")

    def _new_name(self, command: c.CronAdd) -> str:
        if command.job:
            if not re.fullmatch(rf"\w[\w.-]{{0,{_LONGEST_NAME - 1}}}", name := _as_name(command.job)):
                raise Refused(
                    f"A job's name is up to {_LONGEST_NAME} letters, digits, dots and hyphens.",
                    INVALID_PARAMS,
                )
            return name
        stem = "-".join(re.findall(r"\w+", command.prompt[:200].lower())[:4])[:40] or "job"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in self.scheduler.jobs)

    def _check_model(self, name: str) -> None:
        if not name:
            raise Refused(HOW_TO_SET_A_MODEL)
        try:
            find_endpoint(
                "worker", self._settings().model_copy(update={"model": name}), self.client.environment
            )
        except MissingKey:  # it is looked for in secrets.env
            return

    def _settings(self) -> Settings:
        return (
            self.session.settings.read()
            if self.session
            else load_settings(self._home.config_file, self.client.environment)
        )

    def _origin(self) -> Destination | None:
        return self.client.chat or (Destination(session=self.session.id) if self.session else None)

    def _targets(self, job: Job, typed: str) -> tuple[str, ...]:
        return read_targets(typed, read_channels(self._home), has_origin=bool(job.origin or self._origin()))

    def _plan(self, job: Job) -> str:
        return wording.plan(job, read_channels(self._home), self._origin())

    def _reply(self, job: Job, text: str) -> CronReply:
        return CronReply(text=text, jobs=(self.scheduler.public(job),))


def _as_name(typed: str) -> str:
    return "-".join(typed.lower().split())


def _unset(options: tuple[str, ...]) -> dict[str, object]:
    names = {name for option in options for name in re.findall(r"\w[\w-]*", option.lower())}
    if unknown := sorted(names - _CLEARED_BY.keys()):
        raise Refused(f"--unset takes {', '.join(_CLEARED_BY)}, and not {unknown[0]}.", INVALID_PARAMS)
    return {field: Job.model_fields[field].default for name in names for field in _CLEARED_BY[name]}
