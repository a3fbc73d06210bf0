"""`cron doctor` and `cron review`. They only read, so they also work with no server."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from goalgate.engine.config.home import Home
from goalgate.engine.config.settings import ChannelSettings, load_settings
from goalgate.engine.cron.job import Job
from goalgate.engine.cron.schedule import iso
from goalgate.engine.delivery.checks import bot_environment, settings_problems
from goalgate.engine.delivery.destinations import Channels, channel_problem, destinations, read_channels
from goalgate.engine.delivery.outbox import Delivery
from goalgate.engine.delivery.senders import url_service
from goalgate.engine.models.endpoints import MissingKey, find_endpoint
from goalgate.protocol.cron import ALL, LOCAL, delivery_line
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Role
from goalgate.protocol.units import counted

OVERDUE_SECONDS = 300.0
NOISY_A_WEEK = 21
_WEEK = 7 * 86_400
_MOST_COUNTED = 1500


def problems(jobs: Sequence[Job], deliveries: Sequence[Delivery], home: Home, now: float) -> list[str]:
    try:
        channels = read_channels(home)
    except Refused as broken:
        return [str(broken)]
    found = [f"{job.name}: {problem}" for job in jobs for problem in _of_job(job, home, channels, now)]
    for name, channel in channels.items():
        found += [f"The channel {name}: {problem}" for problem in channel_faults(name, channel, home)]
    # Only the latest to each place counts: one that arrived since shows that the way is open.
    latest = {(d.about.rpartition("/")[0], d.to): d for d in sorted(deliveries, key=lambda d: d.made_at)}
    for (subject, _), delivery in latest.items():
        if delivery.status in ("failed", "unconfirmed"):
            found.append(f"{subject.removeprefix('job/') or 'chat'}: {delivery_line(delivery)}")
    return found


def channel_faults(name: str, channel: ChannelSettings, home: Home) -> Iterator[str]:
    """What would keep it from delivering, or its chats from working."""
    yield from settings_problems(name, channel)
    if channel.token:
        yield from _of_models(["worker", "judge"], partial(bot_environment, home), home)


def diagnosis(found: Sequence[str], jobs: int) -> str:
    return "\n".join(found) or f"Nothing is wrong with {counted(jobs, 'job')}."


def obstacles(job: Job, home: Home, channels: Channels) -> Iterator[str]:
    """What would keep its next run from working, or from being heard of."""
    if not os.path.isdir(job.cwd):
        yield f"Its workspace {job.cwd} is gone."
    yield from _of_models(
        ["worker", "judge"] if job.goal else ["worker"], partial(job.environment, home), home
    )
    places = destinations(job.deliver, job.origin, channels)
    if ALL in job.deliver and not any(place.channel for place in places):
        yield "It delivers to all, and no channel is set up."
    for place in places:
        if place.chat and not (place.channel in channels and channels[place.channel].token):
            yield f"The bot of its origin, {place}, is no longer set up."
        elif place.channel and not place.chat:
            yield from _of_channel(place.channel, channels)


def missing_endpoints(job: Job, home: Home, environment: Mapping[str, str]) -> Iterator[str]:
    """Without its address, a job would send its key to the provider's own."""
    try:
        own = job.environment(home)
    except Refused:  # `obstacles` says so
        return
    for provider in {model.partition("/")[0].upper() for model in (job.model, job.judge_model)}:
        name = "OLLAMA_HOST" if provider == "OLLAMA" else f"{provider}_BASE_URL"
        if environment.get(name) and not own.get(name):
            yield (
                f"{name} is set here, but not in {home.secrets}. Add it there, or the job uses the usual "
                "address."
            )


def review(jobs: Sequence[Job], channels: Channels, now: float) -> str:
    received: dict[str, list[tuple[Job, float]]] = defaultdict(list)
    flags = []
    for job in (job for job in jobs if job.status == "active"):
        rate, places = _messages_a_week(job, now), destinations(job.deliver, job.origin, channels)
        for place in map(str, places) if places else [f"{LOCAL} (only saved)"]:
            received[place].append((job, rate))
        if places and rate > NOISY_A_WEEK:
            flags.append(
                f"{job.name} is noisy: {_count(rate)} a week. Run it less often, add --if COMMAND, "
                "or have it reply [SILENT] when there is no news."
            )
        if ALL in job.deliver and not job.timing.is_once:
            flags.append(f"{job.name} routinely goes to all. Name the channels that need it.")
    lines = []
    for place, rates in sorted(received.items()):
        lines.append(f"{place}: {_count(sum(rate for _, rate in rates))} a week")
        lines += [f"  {job.name} ({job.schedule}): {round(rate):,}" for job, rate in rates]
    return "\n".join([*lines, *flags]) or "No job is active."


def _of_job(job: Job, home: Home, channels: Channels, now: float) -> Iterator[str]:
    if job.status == "active":
        if job.next_at and now - job.next_at > OVERDUE_SECONDS and not job.claim:
            yield f"It is overdue since {iso(job.next_at, job.tz)}."
        yield from obstacles(job, home, channels)
    last = next((run for run in reversed(job.runs) if run.status != "running"), None)
    if last and last.status == "failed" and job.status != "paused":
        yield f"Its last run failed: {last.summary}"


def _of_models(
    roles: list[Role], read_environment: Callable[[], Mapping[str, str]], home: Home
) -> Iterator[str]:
    try:
        environment = read_environment()
        for role in roles:
            find_endpoint(role, load_settings(home.config_file, environment), environment)
    except MissingKey as missing:
        yield missing.unattended(home.secrets)
    except Refused as problem:
        yield str(problem)


def _of_channel(name: str, channels: Channels) -> Iterator[str]:
    if problem := channel_problem(name, channels):
        yield problem
    elif channels[name].url.strip():
        try:
            url_service(name, channels[name])
        except Refused as unknown:
            yield str(unknown)


def _messages_a_week(job: Job, now: float) -> float:
    """Its runs in the coming week, by the share of its last ones that had something to say."""
    coming = itertools.takewhile(lambda time: time <= now + _WEEK, job.timing.times_after(now, job.tz))
    times = list(itertools.islice(coming, _MOST_COUNTED))
    runs = len(times) if len(times) < _MOST_COUNTED else len(times) * _WEEK / (times[-1] - now)
    ended = [run for run in job.runs if run.status not in ("running", "skipped")]
    spoke = sum(run.status != "silent" and not run.withheld for run in ended)
    tries = (
        len(ended)
        + sum(run.skipped_before for run in job.runs)
        + sum(run.status == "skipped" for run in job.runs)
    )
    return min(runs, job.runs_left or runs) * (spoke / tries if tries else 1)


def _count(messages: float) -> str:
    return counted(round(messages), "message")
