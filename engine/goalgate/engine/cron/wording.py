"""Jobs, runs and deliveries in words."""

import itertools
from collections.abc import Iterable

from goalgate.engine.cron.job import Job
from goalgate.engine.cron.schedule import iso
from goalgate.engine.delivery.destinations import Channels, Destination, destinations
from goalgate.protocol.cron import ALL, CronJob, CronRun, delivery_line
from goalgate.protocol.describe import headline
from goalgate.protocol.units import counted, format_dollars, format_duration

_SHOWN_RUNS = 5


def job_line(job: CronJob) -> str:
    last = job.runs[-1] if job.runs else None
    state = f"next {iso(job.next_at, job.tz)}" if job.status == "active" and job.next_at else job.status
    lost = [d.to for d in last.deliveries if d.status in ("failed", "unconfirmed")] if last else []
    parts = [
        job.schedule,
        state,
        f"to {','.join(job.deliver)}",
        last and ("running" if last.status == "running" else f"last run {last.status}"),
    ]
    return f"{job.name}: {', '.join(part for part in parts if isinstance(part, str))}" + (
        f", delivery failed: {', '.join(lost)}" if lost else ""
    )


def plan(job: Job, channels: Channels, reader: Destination | None) -> str:
    """Its next runs, and who will receive them. A session other than the reader's is named by its id."""
    lines = []
    if job.status == "active" and job.next_at:
        times = itertools.chain([job.next_at], job.timing.times_after(job.next_at, job.tz))
        lines = [f"  {iso(time, job.tz)}" for time in itertools.islice(times, min(3, job.runs_left or 3))]
    found = destinations(job.deliver, job.origin, channels)
    own = "the session that asked for it"
    places = ", ".join(own if place.session and place == reader else str(place) for place in found)
    sent = f"Sent to: {places}" if places else "Sent to nobody, and only saved"
    later = ", and to any channel that is added later" * (ALL in job.deliver)
    return "\n".join(
        [f"Next runs ({job.tz}):" if lines else f"It is {job.status}.", *lines, f"{sent}{later}."]
    )


def job_in_full(job: CronJob, its_plan: str) -> str:
    limits = [
        format_duration(job.time_limit),
        job.max_turns and counted(job.max_turns, "turn"),
        job.max_tokens and counted(job.max_tokens, "token"),
        job.max_cost and format_dollars(job.max_cost),
    ]
    fields = {
        "Goal" if job.goal else "Prompt": job.prompt,
        "Schedule": job.schedule + (f", {counted(job.runs_left, 'run')} left" if job.runs_left else ""),
        "If changed": job.condition,
        "Gates": "; ".join(job.gates),
        "Excused": ", ".join([*["what fails before any work"] * job.allow_existing, *job.known_failures]),
        "Passes in a row": job.passes,
        "Doubts": job.strict and "only you may excuse them",
        "Hidden gates": "; ".join(job.hidden_gates),
        "Hidden files": ", ".join(job.hidden_files),
        "Exam": job.examine and "written for each run",
        "Mutation": job.mutate and format_duration(job.mutate),
        "Attempts": ", ".join(filter(None, [str(job.attempts or ""), *job.attempt_models])),
        "Metric": job.metric
        and f"{job.metric}, to {'minimize' if job.minimize else 'maximize'}, target {job.target}",
        "Baseline": "none" if job.no_baseline else "",
        "Worktree": job.worktree and f"a new one for each run, set up by {job.setup or 'goalgate.toml'}",
        "Protected": ", ".join(job.protect),
        "Runs in": f"{job.cwd}, with {job.model}{f' at effort {job.effort}' if job.effort else ''}, "
        f"in mode {job.mode}{', in the sandbox' * job.sandbox}",
        "Limits": ", ".join(str(limit) for limit in limits if limit),
    }
    lines = [job.name, *(f"{label}: {text}" for label, text in fields.items() if text), its_plan]
    return "\n".join([*lines, *(line for run in job.runs[-_SHOWN_RUNS:] for line in run_lines(run, job.tz))])


def run_lines(run: CronRun, tz: str) -> Iterable[str]:
    yield f"{iso(run.started_at, tz)} {run.status}" + (run.summary and f": {headline(run.summary, 120)}")
    yield from [f"  Saved in {run.output_file}"] * bool(run.output_file)
    yield from [f"  Session {run.session_id}"] * bool(run.session_id)
    yield from ["  Not sent, since it failed as the run before did."] * run.withheld
    yield from (f"  {delivery_line(delivery)}" for delivery in run.deliveries)
