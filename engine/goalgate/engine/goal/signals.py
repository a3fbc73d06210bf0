"""What goes into the goal's machine, and the effects that come out."""

from dataclasses import dataclass

from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, MetricForm, OwnRun, Remark, Snapshot
from goalgate.protocol.types import Budget, Doubt, Gate, GateSpec, Protect, Tamper, Usage, Verdict, Wait


# Controls. They may come at any moment, and never start work.
@dataclass
class Paused:
    reason: str
    unattended: bool = False  # only for want of an interactive client
    at_limit: bool = False  # so the reason also says how far the goal has come


@dataclass
class Resumed:
    max_turns: int | None = None


@dataclass
class Reopened:
    """A stale goal is unfinished again, until its new tree has passed the gates and the judge."""


@dataclass
class Unpaused:
    """The pause is taken back, and nothing is renewed."""


@dataclass
class CarriedOn:
    """It goes on after an interruption. Nothing is renewed, and a turn that had ended is not taken again."""


@dataclass
class Answered:
    """The user's words wait for the goal's next turn. Even a goal that is done has more to do then."""

    text: str
    reason: str
    question: str = ""  # that another attempt has asked


@dataclass
class Landed:
    """Its work is on the user's branch, or they have taken it off again."""

    is_landed: bool = True


@dataclass
class Attended:
    """An interactive client came back in time."""


@dataclass
class Woken:
    why: str


@dataclass
class Parked:
    wait: Wait
    reason: str


@dataclass
class OutsideChange:
    """A job has ended, and may have changed what no snapshot shows."""


@dataclass
class Interrupted:
    """The work in hand was cancelled, and no outcome will come."""


@dataclass
class GatesAdded:
    specs: tuple[GateSpec, ...]


@dataclass
class GatesRemoved:
    commands: tuple[str, ...]


@dataclass
class GatesStarting:
    """The user or the worker is about to run the gates on this tree, outside a round."""

    tree: str | None


@dataclass
class GateChecked:
    """One gate of such a run has ended."""

    command: str
    runs: tuple[GateRun, ...]


@dataclass
class GatesLeft:
    """How such a run left the tree. None forbids the next replay."""

    taken: "SnapshotTaken | None"


@dataclass
class OtherTurnBegan:
    """The worker takes a turn that is not the goal's, and may change files in it."""


@dataclass
class Asked:
    """The worker has a question, in a turn that a job's result began."""

    question: str


@dataclass
class TreeChecked:
    """How the workspace of a goal that is done differs from what was judged, and from what was gated last."""

    is_stale: bool
    gates_are_outdated: bool


@dataclass
class Steered:
    remark: Remark


@dataclass
class SteeringHeard:
    """The worker has been given all that waited."""


@dataclass
class MessageWaits:
    """Whether a message of the user's waits for a turn of its own."""

    waits: bool


@dataclass
class SubgoalAdded:
    text: str


@dataclass
class SubgoalsRemoved:
    ids: tuple[str, ...]


@dataclass
class Spent:
    usage: Usage


@dataclass
class BudgetSet:
    budget: Budget


@dataclass
class ModelUnavailable:
    """A rate limit or an outage has interrupted the work in hand, which is tried again after the wait."""

    wait: Wait
    reason: str


@dataclass
class ModelAnswered:
    """Any outage is over."""


@dataclass
class ProtectionChanged:
    """The user changed the globs, or restored or accepted files. `tampered` is what differs now."""

    rules: tuple[Protect, ...]
    tampered: tuple[Tamper, ...]


@dataclass
class Rewound:
    number: int


@dataclass
class DoubtsAccepted:
    ids: tuple[str, ...]


@dataclass
class HiddenGateRemoved:
    command: str


@dataclass
class Renamed:
    """Its branch has another name, since the chosen attempt's is the goal's own."""

    branch: str


# Outcomes. Each but the first answers a piece of work.
@dataclass
class StepAsked:
    user_reply: str = ""
    unsaved: tuple[str, ...] = ()  # files that the worker edited in an editor that has yet to save them


@dataclass
class TurnEnded:
    reply: str
    unsaved: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()  # begun in this turn and still running, services aside
    used_tools: bool = True
    wrote_call_as_text: bool = False
    question: str = ""
    own_run: OwnRun | None = None


@dataclass
class SnapshotTaken:
    snapshot: Snapshot | None
    error: str = ""
    added: frozenset[str] = frozenset()  # paths, since the tree that was asked about
    edited: frozenset[str] = frozenset()
    tampered: tuple[Tamper, ...] = ()
    place: str | None = None  # names the tree without what the gates write, if they write any
    users: frozenset[str] = frozenset()  # those of `edited` that are code, or that an editor saved
    commit: str | None = None  # of this tree, on the branch of a goal that the judge has found done


@dataclass
class GateRan:
    command: str
    runs: tuple[GateRun, ...]  # several if it must pass several times


@dataclass
class Examined:
    exam: GateState | None
    problem: str = ""  # why there is none that counts


@dataclass
class Proved:
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[Doubt, ...] = ()
    hidden_gates: tuple[GateState, ...] = ()
    problem: str = ""  # that kept the proof from its end


@dataclass
class BaselineMeasured:
    value: float = 0
    form: MetricForm | None = None
    is_exact: bool = False
    problem: str = ""


@dataclass
class Measured:
    """A try is good enough to keep if there is no `objection` to it."""

    checkpoint: int = 0
    is_unchanged: bool = False  # it is the best tree, as far as the metric goes
    value: float | None = None
    against: float | None = None
    runs: int = 0
    is_exact: bool = False
    finding: str = ""  # what the runs showed in its favour
    objection: str = ""
    details: str = ""  # for the worker
    confirmation: str = ""  # empty unless fresh runs have met the target
    shortfall: str = ""  # what fresh runs showed, if they did not
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[Doubt, ...] = ()
    problem: str = ""  # that is not the try's fault


@dataclass
class Reverted:
    checkpoint: int  # that holds the try
    tree: str
    tampered: tuple[Tamper, ...] = ()
    undone: tuple[str, ...] = ()
    note: str = ""  # on files that did not go back


@dataclass
class Judged:
    verdict: Verdict  # a `wait` names a job, a watch or seconds


@dataclass
class JudgeUnreadable:
    cause: str
    cut_off: bool = False


@dataclass
class JudgeFailed:
    cause: str


@dataclass
class Escalated:
    reason: str
    handed_off: bool


# Work. At most one piece is asked for at a time.
@dataclass
class TakeTurn:
    prompt: str


@dataclass
class TakeSnapshot:
    since: str | None = None


@dataclass
class RunGate:
    gate: GateState


@dataclass
class Examine:
    baseline: str


@dataclass
class Prove:
    baseline: str
    tree: str


@dataclass
class MeasureBaseline:
    baseline: str


@dataclass
class Measure:
    baseline: str
    tree: str


@dataclass
class Keep:
    """Commit the try. Its outcome is a snapshot."""


@dataclass
class Revert:
    """Bring the files back to the best tree."""


@dataclass
class AskJudge:
    baseline: str
    tree: str


@dataclass
class Escalate:
    why: str  # the goal would pause
    advice: str


# Reports.
@dataclass
class ShowGate:
    gate: Gate


@dataclass
class ShowVerdict:
    verdict: Verdict


@dataclass
class ShowNotice:
    text: str


Control = (
    Paused
    | Resumed
    | Reopened
    | Unpaused
    | CarriedOn
    | Answered
    | Landed
    | Attended
    | Woken
    | Parked
    | OutsideChange
    | Interrupted
    | GatesAdded
    | GatesRemoved
    | GatesStarting
    | GateChecked
    | GatesLeft
    | OtherTurnBegan
    | Asked
    | TreeChecked
    | Steered
    | SteeringHeard
    | MessageWaits
    | SubgoalAdded
    | SubgoalsRemoved
    | Spent
    | BudgetSet
    | ModelUnavailable
    | ModelAnswered
    | ProtectionChanged
    | Rewound
    | DoubtsAccepted
    | HiddenGateRemoved
    | Renamed
)
Outcome = (
    StepAsked
    | TurnEnded
    | SnapshotTaken
    | GateRan
    | Examined
    | Proved
    | BaselineMeasured
    | Measured
    | Reverted
    | Judged
    | JudgeUnreadable
    | JudgeFailed
    | Escalated
)
Work = (
    TakeTurn
    | TakeSnapshot
    | RunGate
    | Examine
    | Prove
    | MeasureBaseline
    | Measure
    | Keep
    | Revert
    | AskJudge
    | Escalate
)
Effect = Work | ShowGate | ShowVerdict | ShowNotice
