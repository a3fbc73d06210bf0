"""What clients see of sessions, goals and gates."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from goalgate.protocol.units import parse_duration

DEFAULT_MAX_TURNS = 20


class Wire(BaseModel):
    """A message with snake_case fields in Python and camelCase keys in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _read_duration(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


def _require_text(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    if "\0" in text:
        raise ValueError("must be text, but holds a NUL character")
    return text


Text = Annotated[str, AfterValidator(_require_text)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_read_duration)]
Mode = Annotated[Literal["ask", "edits", "auto"], BeforeValidator(fold_case)]
Role = Literal["worker", "judge"]
GoalStatus = Literal["active", "waiting", "paused", "blocked", "done"]


class Usage(Wire):
    calls: int = 0
    input_tokens: int = 0  # includes the cached ones
    cached_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: Self) -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields})


class Finding(Wire):
    path: str
    line: int
    column: int | None = None
    severity: Literal["error", "warning", "info"] = "error"
    message: str
    test: str | None = None


class GateSpec(Wire):
    """A gate as the user declares it."""

    model_config = ConfigDict(extra="forbid")

    command: Text
    timeout: Seconds = 300
    retries: int = Field(default=3, ge=0)
    always: bool = False


class GateResult(Wire):
    """What one run of a gate gave."""

    status: Literal["pending", "passed", "failed"] = "pending"
    exit_code: int | None = None
    error: str | None = None  # why there is no exit code
    hint: str | None = None  # for the user
    output: str = ""  # the last 3 KB
    seconds: float = 0
    findings: tuple[Finding, ...] = ()


class Gate(GateResult, GateSpec):
    attempts: int = 0  # failures in a row that spent a retry
    replayed: bool = False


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


class Goal(Wire):
    id: str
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
    usage: Usage = Field(default_factory=Usage)


class Draft(Wire):
    """A goal that the model proposed. Nothing in it runs until `/goal accept`."""

    text: str
    gates: tuple[str, ...] = ()


class Approval(Wire):
    id: str
    tool: str
    subject: str  # the command, or the real path
    detail: str = ""


class State(Wire):
    session_id: str
    cwd: str
    busy: bool
    mode: Mode
    goal: Goal | None
    gates: tuple[Gate, ...]
    heartbeat: None = None
    draft: Draft | None = None
    approval: Approval | None = None
    usage: dict[Role, Usage]
    updated_at: float


class Reply(Wire):
    text: str
    state: State
