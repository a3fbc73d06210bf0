"""What clients see of sessions, goals and gates."""

import base64
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from goalgate.protocol.units import parse_count, parse_dollars, parse_duration

DEFAULT_MAX_TURNS = 20
_LARGEST_IMAGE = 5 << 20  # of base64, which is Anthropic's limit


class Wire(BaseModel):
    """A message with snake_case fields in Python and camelCase keys in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _typed_as(parse: Callable[[str], float]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _require_text(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    if "\0" in text:
        raise ValueError("must be text, but holds a NUL character")
    return text


Text = Annotated[str, AfterValidator(_require_text)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), _typed_as(parse_duration)]
Count = Annotated[int, Field(gt=0, lt=2**53), _typed_as(parse_count)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), _typed_as(parse_dollars)]
Mode = Annotated[Literal["ask", "edits", "auto"], BeforeValidator(fold_case)]
EffortLevel = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Effort = Annotated[EffortLevel, BeforeValidator(fold_case)]
Role = Literal["worker", "judge", "delegate", "review", "compaction", "examiner"]
GoalStatus = Literal["active", "waiting", "paused", "blocked", "done", "queued"]


Standing = Literal[
    "blocked", "paused", "refused", "stale", "done", "active", "waiting", "queued", "landed", "dropped"
]
GoalAction = Literal[
    "reply", "accept", "exam", "protection", "resume", "run", "pause", "review", "land", "rework", "drop"
]


class Usage(Wire):
    calls: int = 0
    input_tokens: int = 0  # includes the cached ones
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0  # in US dollars, of the tokens with a known price
    unpriced_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields})

    def __sub__(self, other: Self) -> "Usage":
        return Usage(**{name: getattr(self, name) - getattr(other, name) for name in Usage.model_fields})


class Budget(Wire):
    max_tokens: Count | None = None
    max_cost: Dollars | None = None
    max_time: Seconds | None = None

    def over(self, defaults: "Budget") -> "Budget":
        return Budget(
            **{name: getattr(self, name) or getattr(defaults, name) for name in Budget.model_fields}
        )


class Protect(Wire):
    glob: Text
    allow_new: bool = False


class Tamper(Wire):
    """How a protected file differs from the goal's baseline."""

    path: str
    change: Literal["changed", "deleted", "added", "rewritten"]  # the last: while the gates ran, and put back
    by_user: bool = False  # saved from an editor, or changed while no tool, job or gate ran


class Checkpoint(Wire):
    number: int
    label: str
    turn: int | None = None  # that it follows
    tree: str
    files: int = 0  # that differ from the checkpoint before
    outcome: str = ""  # of that turn
    tokens: int = 0
    time: float = 0


class FileChange(Wire):
    path: str
    change: Literal["added", "changed", "deleted"]


class Related(Wire):
    """Another frame of a failure. Its path is absolute if it lies outside the workspace."""

    path: str
    line: int
    column: int | None = None  # in characters, from 1
    message: str


class Finding(Related):
    severity: Literal["error", "warning", "info"] = "error"
    test: str | None = None
    excused: bool = False  # its test's failure does not count
    related: tuple[Related, ...] = ()


def _require_path_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groupindex
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if "path" not in groups:
        raise ValueError(r"needs named groups, like (?P<path>\S+) line (?P<line>\d+): (?P<message>.*)")
    return pattern


class GateSpec(Wire):
    """A gate as the user declares it."""

    model_config = ConfigDict(extra="forbid")

    command: Text
    """A shell command that must exit with 0"""
    timeout: Seconds = 300
    """It fails after this long"""
    retries: int = Field(default=3, ge=0)
    """Failures in a row before the one that pauses the goal"""
    always: bool = False
    """Never replay it. For a gate that depends on more than the tree"""
    report: Text | None = None
    """The JUnit, TRX, NUnit, xUnit or SARIF report that it writes. It may be a glob"""
    pattern: Annotated[str, AfterValidator(_require_path_group)] | None = None
    """Your own pattern for its [findings](findings.md)"""
    allow_existing: bool = False
    """Excuse the tests that failed before any work"""
    known_failures: tuple[Text, ...] = Field(default=(), title="TEST")
    """Tests whose failure is excused"""
    passes: int = Field(default=1, ge=1, title="N")
    """How many times in a row it must pass"""

    @property
    def has_excuses(self) -> bool:
        return self.allow_existing or bool(self.known_failures)


class GateResult(Wire):
    """What one run of a gate gave."""

    status: Literal["pending", "passed", "failed"] = "pending"
    exit_code: int | None = None
    error: str | None = None  # why there is no exit code
    hint: str | None = None  # for the user
    output: str = ""  # the last 3 KB
    output_file: str | None = None  # the whole of a red gate's output, until the gate runs again
    seconds: float = 0
    findings: tuple[Finding, ...] = ()
    tests_run: int | None = None  # if its output says
    tree: str | None = None  # that it ran on, in a goal
    failing: tuple[str, ...] = ()  # every failing test's name
    excused: tuple[str, ...] = ()  # those of them that do not count. With no others, the gate has passed


class GateBaseline(Wire):
    """How a gate stood before any work, with nothing excused."""

    status: Literal["passed", "failed"]
    failing: tuple[str, ...] = ()


class Gate(GateResult, GateSpec):
    hidden: bool = False  # the worker learns only whether it failed
    exam: bool = False  # a hidden one that a model wrote from the goal's text
    attempts: int = 0  # failures in a row that spent a retry
    replayed: bool = False
    baseline: GateBaseline | None = None
    is_from_baseline: bool = False  # its last run is that one
    flaky: bool = False  # it has both failed and passed on one tree
    flaky_tests: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()  # since its run before
    fixed: tuple[str, ...] = ()

    def spec(self) -> GateSpec:
        return GateSpec(**self.model_dump(include=set(GateSpec.model_fields), exclude_defaults=True))


class Criterion(Wire):
    id: str
    kind: Literal["goal", "verify", "done_when", "subgoal"]
    text: str


class Contract(Wire):
    verify: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    boundaries: tuple[str, ...] = ()
    stop_when: tuple[str, ...] = ()
    done_when: tuple[str, ...] = ()


class Verdict(Wire):
    verdict: Literal["done", "continue", "wait", "blocked"]
    reason: str = ""
    unmet: tuple[str, ...] = ()
    evidence: dict[str, str] = Field(default_factory=dict)
    excused: dict[str, str] = Field(default_factory=dict)  # why the goal calls for each, by the doubt's id
    job: str | None = None  # what a `wait` is for: this job's end,
    watch: str | None = None  # or this job's watch,
    seconds: float | None = None  # or time


class Doubt(Wire):
    """A reason why green may not mean done. As a note, it is only worth knowing."""

    id: str
    kind: str
    text: str
    path: str | None = None
    line: int | None = None
    evidence: str = ""
    may_be_users: bool = False  # the checks changed between two turns, so the worker must not undo it
    excused_by: Literal["judge", "user"] | None = None
    excuse: str | None = None  # the judge's. In a strict goal it excuses nothing


class Wait(Wire):
    kind: Literal["save", "jobs", "watch", "process", "time"]
    jobs: tuple[str, ...] = ()  # it is over when all have ended
    pid: int | None = None
    seconds: float | None = None  # by default, the deadline for jobs
    until: float | None = None  # when a model that is out of service is tried again


class Try(Wire):
    """What one turn of a goal on a number came to."""

    turn: int
    kept: bool = False
    value: float | None = None  # None if it was not measured
    against: float | None = None  # what the best so far measured in the same runs
    runs: int = 0
    reason: str = ""  # why it was kept, or not
    summary: str = ""  # in the worker's words
    checkpoint: int | None = None  # that holds it


class Metric(Wire):
    command: str
    direction: Literal["minimize", "maximize"]
    name: str | None = None  # of the METRIC line that counts
    gain: float | None = None  # in percent, if the target was given so
    baseline: float | None = None  # this and the next are None until it has been measured
    best: float | None = None
    target: float | None = None
    confirmation: str = ""  # how fresh runs have shown that the best meets the target
    history: tuple[Try, ...] = ()


class ChangedLines(Wire):
    files: int = 0
    added: int = 0
    removed: int = 0


class Attempt(Wire):
    """One of several attempts at a goal."""

    name: str  # by which the `goals` commands find it
    model: str
    status: GoalStatus
    reason: str = ""  # for one that is not done, what it lacks
    branch: str | None = None
    chosen: bool = False
    stale: bool = False
    dropped: bool = False
    session_id: str | None = None
    excused_doubts: int = 0
    best: float | None = None  # of the goal's metric
    changes: ChangedLines | None = None
    usage: Usage = Field(default_factory=Usage)


class Goal(Wire):
    id: str
    name: str = ""  # by which the `goals` commands find it in its project
    text: str
    status: GoalStatus = "active"
    reason: str = ""
    turns: int = 0
    max_turns: int = DEFAULT_MAX_TURNS
    turns_left: int = DEFAULT_MAX_TURNS
    subgoals: tuple[str, ...] = ()
    criteria: tuple[Criterion, ...] = ()
    contract: Contract = Field(default_factory=Contract)
    gates: tuple[Gate, ...] = ()
    verdict: Verdict | None = None
    wait: Wait | None = None  # it stays after the wake-up, until the step that follows
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0  # that it has been active or waiting
    budget: Budget = Field(default_factory=Budget)
    protect: tuple[Protect, ...] = ()
    tampered: tuple[Tamper, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # these three are from the last time that the gates were green
    notes: tuple[Doubt, ...] = ()
    warnings: tuple[str, ...] = ()  # the text of each doubt, and of each loosened assertion
    strict: bool = False  # only the user may excuse a doubt
    question: str | None = None  # the worker's, while the goal is blocked for it
    stale: bool = False  # it is done, but the files are no longer those that were judged
    branch: str | None = None  # of a goal in a worktree
    worktree: str | None = None  # its folder, while that exists
    commit: str | None = None  # of the tree that was last judged done
    landed: bool = False
    metric: Metric | None = None
    standing: Standing = "active"  # the status, or what has become of a goal that is done
    actions: tuple[GoalAction, ...] = ()  # that the user can take now, with the next step first
    # Only the `goals` commands fill in the rest.
    after: str | None = None  # the goal from whose branch it starts
    dropped: bool = False
    landing_problem: str | None = None  # why its last landing was refused
    session_id: str | None = None
    changes: ChangedLines | None = None
    attempts: tuple[Attempt, ...] = ()  # only if there are several
    choice: str = ""  # why the chosen one won

    @property
    def is_going(self) -> bool:
        return self.status in ("active", "waiting")

    @property
    def open_doubts(self) -> tuple[Doubt, ...]:
        return tuple(doubt for doubt in self.doubts if not doubt.excused_by)


class Verification(Wire):
    ok: bool  # the gates are green, and no doubt is left
    base: str  # the commit that the change was compared with
    folder: str = "."  # from the repository's top. Paths start there
    gates: tuple[Gate, ...]
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[Doubt, ...] = ()


class Draft(Wire):
    """A goal that the model proposed. Nothing in it runs until `/goal accept`."""

    text: str
    gates: tuple[str, ...] = ()


def _require_image_data(data: str) -> str:
    data = "".join(data.split())
    if len(data) > _LARGEST_IMAGE:
        raise ValueError("is over 5 MB, which models refuse. Scale it down")
    if not base64.b64decode(data, validate=True):
        raise ValueError("must not be empty")
    return data


class Image(Wire):
    mime_type: Annotated[
        Literal["image/png", "image/jpeg", "image/gif", "image/webp"], BeforeValidator(fold_case)
    ]
    data: Annotated[str, AfterValidator(_require_image_data)]  # base64


class McpServer(Wire):
    model_config = ConfigDict(extra="forbid")

    command: Text | None = None
    """A program on standard streams. It runs in the workspace"""
    args: tuple[str, ...] = ()
    """The program's arguments"""
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    """Variables that are added to the session's environment for the program"""
    url: Text | None = Field(default=None, repr=False)
    """The address of a server over streamable HTTP, in place of `command`. There is no OAuth login"""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Headers that are sent to `url`"""
    tools: tuple[str, ...] | None = None
    """The tools that the worker gets. It gets all by default, and none with `[]`"""
    judge_tools: tuple[str, ...] = ()
    """The tools that the judge gets"""
    timeout: Seconds = 120
    """How long one call may take"""
    startup_timeout: Seconds = 10
    """How long a session's first turn waits for it"""

    @model_validator(mode="after")
    def _require_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        return self


class Location(Wire):
    path: str  # absolute
    line: int | None = None


class FileDiff(Wire):
    """A whole file, or the part of it that an edit replaces."""

    path: str  # absolute
    old: str | None = None  # None for a new file
    new: str


class Approval(Wire):
    id: str
    tool: str
    subject: str  # the command, the real path, or the MCP tool
    detail: str = ""
    call_id: str | None = None
    diff: FileDiff | None = None


class Job(Wire):
    id: str = ""
    kind: Literal["command", "delegation"] = "command"
    command: str  # or the delegated task
    pid: int | None = None
    status: Literal["running", "exited", "killed", "lost"] = "running"
    exit_code: int | None = None
    error: str | None = None  # why there is no exit code
    service: bool = False
    watch: str | None = None
    started_at: float = 0
    ended_at: float | None = None


class Heartbeat(Wire):
    prompt: str
    interval: float
    condition: str | None = None
    status: Literal["active", "paused"] = "active"
    reason: str = ""
    next_at: float = 0


class ContextUse(Wire):
    """Tokens of the worker's window."""

    used: int
    size: int


class State(Wire):
    session_id: str
    cwd: str
    busy: bool
    mode: Mode
    model: str | None = None  # that `/model` chose
    effort: Effort | None = None  # that `/effort` chose
    title: str = ""
    goal: Goal | None
    gates: tuple[Gate, ...]
    heartbeat: Heartbeat | None = None
    jobs: tuple[Job, ...] = ()
    detached: bool = False
    sandbox: bool = False
    checkpoints: tuple[Checkpoint, ...] = ()
    draft: Draft | None = None
    approval: Approval | None = None
    queued: tuple[str, ...] = ()  # the user's messages that the worker has yet to get
    usage: dict[Role, Usage]
    context: ContextUse | None = None
    updated_at: float


class EditorOptions(Wire):
    """An editor's `initializationOptions`, or its settings."""

    run_on_save: bool = False
    own_interface: bool = (
        False  # it shows answers and approvals, registers the commands, and saves on request
    )


class LearnedFile(Wire):
    kind: Literal["memory", "skill"]
    name: str
    description: str
    path: str


class Setup(Wire):
    model: str
    model_problem: str | None = None  # why the model cannot be used, if so
    file_gates: tuple[str, ...] = ()  # in goalgate.toml
    suggested_gates: tuple[str, ...] = ()
    mode: Mode = "ask"  # these three are what a new session and a new goal would have
    max_turns: int = DEFAULT_MAX_TURNS
    budget: Budget = Field(default_factory=Budget)


class GoalChanges(Wire):
    """All that a goal has changed. `goalgate/session/file` reads a file in either tree."""

    name: str  # for a goal with several attempts, that of the one which is shown
    session_id: str
    before: str
    after: str
    files: tuple[FileChange, ...]
    modes: dict[str, str] = Field(default_factory=dict)  # how a file's mode has changed, which no text shows


class TestState(Wire):
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    # A failure is excused, or else was there before any work, or else is new. With no baseline it is none.
    kind: Literal["known", "old", "new", "flaky"] | None = None
    message: str = ""
    path: str | None = None
    line: int | None = None


class GateTests(Wire):
    gate: Gate
    tests: tuple[TestState, ...] = ()


class Reply(Wire):
    text: str
    state: State


class GoalsAnswer(Wire):
    """The answer to a `goals` command that names no session."""

    text: str
    ok: bool = True
    goals: tuple[Goal, ...] = ()
    has_more: bool = False  # the run of the queue awaits another step
    steps: int = 1  # how many of those can be taken at once
    may_rework: str | None = None  # the goal whose worker could mend what stopped a landing
