"""What clients see of scheduled jobs and of deliveries."""

from typing import Literal

from goalgate.protocol.types import Budget, Effort, Mode, Wire
from goalgate.protocol.units import counted

LOCAL, ORIGIN, ALL = "local", "origin", "all"
DEFAULT_TIME_LIMIT = 3600.0
QUEUE_TIME_LIMIT = 12 * 3600.0
TEST_TERMS = (
    *("no_baseline", "allow_existing", "known_failures", "passes", "setup"),
    *("strict", "hidden_gates", "hidden_files", "examine", "mutate"),
)
WORKTREE_TERMS = ("attempts", "attempt_models", "metric", "minimize", "maximize", "target", "metric_timeout")
# A run hands these to its goal.
GOAL_TERMS = ("protect", "max_turns", "max_tokens", "max_cost", *TEST_TERMS, *WORKTREE_TERMS)


class DeliveryState(Wire):
    to: str
    label: str = ""  # the same in words, with no session's id
    # One that failed is tried again at `retry_at`, if that is set. `unconfirmed`: the server died as it sent.
    status: Literal["pending", "sent", "failed", "unconfirmed"] = "pending"
    attempts: int = 0
    error: str = ""
    retry_at: float | None = None


class CronRun(Wire):
    id: str
    status: Literal["running", "ok", "silent", "skipped", "failed"] = "running"
    started_at: float
    ended_at: float | None = None
    summary: str = ""
    session_id: str | None = None
    output_file: str | None = None
    skipped_before: int = 0  # runs in a row, which are not listed
    withheld: bool = False  # it failed as the run before did, so it was not sent
    deliveries: tuple[DeliveryState, ...] = ()


class CronJob(Budget):
    name: str
    schedule: str
    tz: str
    prompt: str
    cwd: str
    model: str
    mode: Mode
    effort: Effort | None = None
    deliver: tuple[str, ...] = (LOCAL,)
    status: Literal["active", "paused", "finished"] = "active"
    next_at: float | None = None
    runs_left: int | None = None
    condition: str | None = None
    goal: bool = False
    gates: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    no_baseline: bool = False
    allow_existing: bool = False
    known_failures: tuple[str, ...] = ()
    passes: int | None = None
    max_turns: int | None = None
    strict: bool = False
    hidden_gates: tuple[str, ...] = ()
    hidden_files: tuple[str, ...] = ()
    examine: bool = False
    mutate: float | None = None
    worktree: bool = False
    setup: str | None = None
    attempts: int | None = None
    attempt_models: tuple[str, ...] = ()
    metric: str | None = None
    minimize: bool = False
    maximize: bool = False
    target: str | None = None
    metric_timeout: float | None = None
    sandbox: bool = False
    runs: tuple[CronRun, ...] = ()  # oldest first

    @property
    def runs_the_queue(self) -> bool:
        return self.prompt.lower().split()[:2] == ["/goals", "run"]

    @property
    def time_limit(self) -> float:
        return self.max_time or (QUEUE_TIME_LIMIT if self.runs_the_queue else DEFAULT_TIME_LIMIT)


class CronReply(Wire):
    """The answer to a cron command that names no session."""

    text: str
    ok: bool = True
    jobs: tuple[CronJob, ...] = ()


def delivery_line(delivery: DeliveryState) -> str:
    to = delivery.label or delivery.to
    then = (
        "It will be tried again."
        if delivery.retry_at
        else f"It was given up after {counted(delivery.attempts, 'attempt')}."
    )
    return {
        "pending": f"Delivery to {to} is under way.",
        "sent": f"Sent to {to}.",
        "failed": f"Delivery to {to} failed: {delivery.error.rstrip('.')}. {then}",
        "unconfirmed": f"Delivery to {to} is unconfirmed: the server stopped as it sent.",
    }[delivery.status]
