"""Scheduled jobs. `goalgate cron` is made from these too, and the fields' descriptions are its help."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from goalgate.protocol.commands.base import Command
from goalgate.protocol.commands.goals import (
    PROOF_OPTIONS,
    TEST_OPTIONS,
    WORKTREE_OPTIONS,
    ProofTerms,
    WorktreeTerms,
)
from goalgate.protocol.types import Count, Dollars, Effort, Mode, Seconds, Text, Wire

_DELIVER = "local (the default), origin, all, or channels' names, with commas between."
_JOB_OPTIONS = {
    **{name: name for name in ("deliver", "tz", "repeat", "goal", "protect", "model", "effort", "mode")},
    "if": "condition",
    "gate": "gates",
    "no-baseline": "no_baseline",
    "worktree": "worktree",
    "setup": "setup",
    **TEST_OPTIONS,
    **PROOF_OPTIONS,
    **WORKTREE_OPTIONS,
    **{f"max-{name}": f"max_{name}" for name in ("turns", "tokens", "cost", "time")},
}


class CronTerms(ProofTerms, WorktreeTerms):
    """What `add` and `edit` can both be given."""

    deliver: Text | None = Field(default=None, title="TARGETS", description=_DELIVER)
    tz: Text | None = Field(default=None, title="ZONE", description="Like Europe/Paris. Yours by default.")
    repeat: int | None = Field(default=None, ge=1, title="N", description="Stop after N runs.")
    condition: str | None = Field(
        default=None, title='"COMMAND"', description="Run only if its output has changed."
    )
    goal: bool = Field(default=False, description="Run the prompt as a judged goal.")
    gates: tuple[Text, ...] = Field(default=(), title='"CMD"', description="A gate of that goal. Repeatable.")
    protect: tuple[Text, ...] = Field(default=(), title="GLOB", description="Files that it must leave alone.")
    no_baseline: bool = Field(default=False, description="Do not run the gates before the first turn.")
    allow_existing: bool = Field(default=False, description="Excuse the tests that fail before any work.")
    known_failures: tuple[Text, ...] = Field(default=(), title="TEST", description="Excuse it. Repeatable.")
    passes: int | None = Field(default=None, ge=1, title="N", description="Demand N passes in a row.")
    worktree: bool = Field(default=False, description="Run each goal in a new worktree, to be landed later.")
    setup: Text | None = Field(default=None, title='"CMD"', description="Prepares each worktree and copy.")
    model: Text | None = Field(default=None, description="The present one by default.")
    effort: Effort | None = Field(default=None, title="LEVEL", description="How hard the model thinks.")
    mode: Mode | None = Field(default=None, description="ask, edits or auto. Nobody is there to approve.")
    max_turns: int | None = Field(default=None, ge=1, title="N", description="Of a goal.")
    max_tokens: Count | None = Field(default=None, title="N", description="Of a goal.")
    max_cost: Dollars | None = Field(default=None, title="DOLLARS", description="Of a goal.")
    max_time: Seconds | None = Field(
        default=None, title="DURATION", description="Of each run. 1h by default."
    )


class _OfJob(Wire):
    job: Text = Field(title="NAME")


class CronAdd(Command, CronTerms):
    """Run a prompt on a schedule, in a fresh session each time."""

    name = "cron add"
    leading = "schedule"
    argument = "prompt"
    options: ClassVar[Mapping[str, str]] = {"name": "job", **_JOB_OPTIONS}
    schedule: Text
    prompt: Text
    job: Text | None = Field(default=None, title="NAME", description="From the prompt by default.")


class CronNext(Command):
    """Print when a schedule would fire."""

    name = "cron next"
    argument = "schedule"
    options: ClassVar[Mapping[str, str]] = {name: name for name in ("tz", "after", "count")}
    schedule: Text
    tz: Text | None = Field(default=None, title="ZONE")
    after: Text | None = Field(default=None, title="ISO")
    count: int = Field(default=3, ge=1, le=10_000, title="N")


class CronList(Command):
    """List the scheduled jobs."""

    name = "cron list"
    forms = ("cron list", "cron")


class CronShow(Command, _OfJob):
    """Show a job with its last runs and deliveries."""

    name = "cron show"
    argument = "job"


class CronEdit(Command, _OfJob, CronTerms):
    """Change what is given, from the next run on."""

    name = "cron edit"
    argument = "job"
    options: ClassVar[Mapping[str, str]] = {
        "schedule": "schedule",
        "prompt": "prompt",
        **_JOB_OPTIONS,
        "unset": "unset",
    }
    schedule: Text | None = Field(default=None, title='"SCHEDULE"')
    prompt: Text | None = Field(default=None, title='"PROMPT"')
    unset: tuple[Text, ...] = Field(
        default=(), title="OPTION", description="Take one back, like gate or max-cost. Repeatable."
    )


class CronRunNow(Command, _OfJob):
    """Run a job now, and wait for its end and each first delivery."""

    name = "cron run"
    argument = "job"
    options: ClassVar[Mapping[str, str]] = {"deliver": "deliver"}
    deliver: Text | None = Field(
        default=None, title="TARGETS", description="For a trial, which changes nothing."
    )


class CronPause(Command, _OfJob):
    """Start no more runs of a job."""

    name = "cron pause"
    argument = "job"


class CronResume(Command, _OfJob):
    """Start a job again, from its next time."""

    name = "cron resume"
    argument = "job"


class CronRemove(Command, _OfJob):
    """Remove a job, and stop its run. Its saved output stays."""

    name = "cron remove"
    argument = "job"


class CronReview(Command):
    """Show who receives what and how often, and flag the noise."""

    name = "cron review"


class CronDoctor(Command):
    """Find jobs that fail unseen."""

    name = "cron doctor"
