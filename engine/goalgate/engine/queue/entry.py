"""All that is stored of a goal in a worktree, beside the goal itself."""

from pathlib import Path

from pydantic import Field

from goalgate.engine.checkouts.goal_names import BRANCH_PREFIX
from goalgate.engine.goal.state import GateState, MetricState, Wording
from goalgate.engine.state.goals import Goal
from goalgate.protocol.report import Report
from goalgate.protocol.types import Doubt, Effort, Mode, Usage, Wire


class Landing(Wire):
    """It is stored before the branch moves, so that the next server can find out whether it did."""

    commit: str
    branch: str  # a whole ref, or HEAD
    work: str  # the commit of the goal's that it was made from
    gates: tuple[GateState, ...]  # which later landings run too
    wording: Wording
    time: float
    rewritten: frozenset[str] = frozenset()  # committed files that those gates write at every run
    is_confirmed: bool = False


class Refusal(Wire):
    """Why the last landing was refused."""

    text: str
    work: str
    gates: tuple[GateState, ...] = ()  # that it must pass too, as they would run from the goal's own folder


class Dropped(Wire):
    ref: str | None = None  # that keeps its work
    report: Report | None = None


class Membership(Wire):
    """It makes an entry one of several attempts at a goal."""

    group_id: str
    goal_name: str
    number: int
    has_goals_branch: bool = False


class Prepared(Wire):
    """What the first attempt has found out before any work."""

    gates: tuple[GateState, ...]
    hidden_gates: tuple[GateState, ...]
    exam_notes: tuple[Doubt, ...]
    metric: MetricState | None
    records: tuple[str, ...]  # of each test's result


class Entry(Wire):
    name: str
    goal: Goal  # as it was asked for. Once it has begun, the goal's own row has the same id
    project: Path
    source: Path  # the top of the working tree in which it was added
    subfolder: Path
    top: Path  # of its worktree
    added_at: float
    from_ref: str  # the user's branch then, or their commit
    after: str | None = None  # the id of the goal that it follows
    setup: str = ""
    has_own_setup: bool = False  # and not that of goalgate.toml, which is read again until it has run
    mode: Mode | None = None
    effort: Effort | None = None
    notify: tuple[str, ...] = ()
    variables: dict[str, str]  # the models and the sandbox with which it was added. No key is among them
    member: Membership | None = None
    model: str | None = None  # that --attempt-model gave it
    note: str = ""  # for the worker
    earlier_work: tuple[str, str] | None = None
    first_base: str | None = None  # of a goal that was handed back. What has landed since must survive it
    earlier_usage: Usage = Field(default_factory=Usage)
    is_queued: bool = True  # false if it was started at once
    # The rest fills in as it goes.
    base: str | None = None
    start: str | None = None  # `base`, or the user's uncommitted changes on top of it
    has_worktree: bool = False
    is_set_up: bool = False
    prepared: Prepared | None = None  # until it begins
    session_id: str | None = None
    worker: str = ""  # the model that it began with
    problem: str = ""  # that kept it from beginning
    refusal: Refusal | None = None
    landing: Landing | None = None
    dropped: Dropped | None = None

    @property
    def id(self) -> str:
        return self.goal.id

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + (self.goal_name if self.member and self.member.has_goals_branch else self.name)

    @property
    def goal_id(self) -> str:
        """It is the same for all the attempts at a goal, as is the name."""
        return self.member.group_id if self.member else self.id

    @property
    def goal_name(self) -> str:
        return self.member.goal_name if self.member else self.name

    @property
    def start_ref(self) -> str:
        """It keeps the commits that the goal starts from safe from git's clean-up."""
        return f"refs/goalgate/queued/{self.id}"

    @property
    def folder(self) -> Path:
        return self.top / self.subfolder

    @property
    def is_landed(self) -> bool:
        return self.landing is not None and self.landing.is_confirmed
