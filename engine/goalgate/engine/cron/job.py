"""All that is stored of a scheduled job."""

from goalgate.engine.config.home import Home
from goalgate.engine.config.secrets import unattended_environment
from goalgate.engine.cron.schedule import Timing
from goalgate.engine.delivery.destinations import Destination
from goalgate.protocol.commands import GoalsRun
from goalgate.protocol.cron import CronJob, CronRun
from goalgate.protocol.slash import parse_slash
from goalgate.protocol.types import Wire


class Outcome(Wire):
    failed: bool
    text: str
    brief: str = ""  # for a phone, if that differs
    cause: str = ""  # of a failure, without what differs between two of the same


class Claim(Wire):
    """A run that has begun. While it is stored, no other begins, and a new server ends it."""

    deliver: tuple[str, ...]
    origin: Destination | None
    is_trial: bool
    seen: str | None = None  # a digest of what the `--if` command said
    outcome: Outcome | None = None


class Job(CronJob):
    timing: Timing
    path: str
    judge_model: str = ""
    sandbox_network: bool = False
    origin: Destination | None = None
    claim: Claim | None = None
    last_seen: str | None = None
    last_failure: str = ""
    same_failures: int = 0

    def environment(self, home: Home) -> dict[str, str]:
        own = {
            "GOALGATE_MODEL": self.model,
            "GOALGATE_JUDGE_MODEL": self.judge_model,
            "GOALGATE_EFFORT": self.effort,
            "GOALGATE_SANDBOX": "1" * self.sandbox,
            "GOALGATE_SANDBOX_NETWORK": "1" * self.sandbox_network,
        }
        return unattended_environment(home, self.path) | {name: value for name, value in own.items() if value}

    @property
    def queue_run(self) -> GoalsRun | None:
        """Raises Refused for a slip in its options."""
        command = parse_slash(self.prompt) if self.runs_the_queue else None
        return command if isinstance(command, GoalsRun) else None

    def subject(self, run: CronRun) -> str:
        return f"job/{self.name}/{run.id}"
