"""All that is stored of a goal: what clients see, and what the machine needs beside it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field, model_validator

from goalgate.engine.goal.contract import first_criteria, read_contract
from goalgate.protocol.standing import with_standing
from goalgate.protocol.types import Doubt, Gate, GateResult, GateSpec, Goal, Metric, Try, Wire

Phase = Literal[
    "idle",
    "baseline",
    "measuring_baseline",
    "working",
    "before_gates",
    "gates",
    "after_gates",
    "examining",
    "proving",
    "measuring",
    "keeping",
    "reverting",
    "judging",
    "after_verdict",
    "escalating",
]


class Snapshot(Wire):
    tree: str
    head: str | None  # None outside git, and empty before the first commit


class GateState(Gate):
    finding_keys: tuple[str, ...] = ()  # of the last counted run
    seen_finding_sets: tuple[str, ...] = ()
    most_tests_run: int = 0
    attempts_before: int = 0  # this round
    details: dict[str, str] = Field(default_factory=dict)  # of the last run's first failures, by test
    unexplained: str = ""  # why that run's failing tests may not be all that is wrong
    ended_excuses: frozenset[str] = frozenset()  # tests that have passed, which nothing excuses any more
    failures_on_tree: int = 0  # real runs in a row that failed alike on the present tree
    has_passed_on_tree: bool = False
    record: str | None = None  # these two are digests of each test's result, in the checkout's blob store
    baseline_record: str | None = None
    began_without_checks: bool = False  # at the baseline it had no tests, or no script
    hidden_store: str | None = None  # the folder that holds a hidden gate's files

    def public(self) -> Gate:
        return Gate.model_construct(**{name: getattr(self, name) for name in Gate.model_fields})

    def without_result(self) -> "GateState":
        return self.model_copy(
            update={**dict(GateResult()), "replayed": False, "newly_failing": (), "fixed": ()}
        )


class Remark(Wire):
    """Something that the user said during the goal."""

    text: str
    question: str = ""  # that it answers
    attachment: str = ""

    def with_question(self) -> str:
        """For a worker that did not ask it."""
        return (
            f"The user was asked:\n{self.question}\nThey answered:\n{self.text}"
            if self.question
            else self.text
        )


class Wording(NamedTuple):
    """What the user has asked for, in their own words."""

    criteria: str = ""
    remarks: str = ""


class OwnRun(Wire):
    """A run of the gates by the worker, after which nothing could change a file."""

    left: Snapshot
    specs: tuple[GateSpec, ...]


class StallState(Wire):
    """Where the turns have led, to tell a stall from progress."""

    start: str | None = None  # the tree that this turn began with
    end: str | None = None  # and the one that it left, before any gate ran
    place: str | None = None  # names `end` without what the gates write
    visited: tuple[str, ...] = ()
    unmet: tuple[str, ...] | None = None
    idle_turns: int = 0
    stall: str = ""  # that the worker is being warned of


class OutageState(Wire):
    began: float  # in the goal's own seconds
    tries: int = 0


class ProofPlan(Wire):
    """What the user has asked of the proof, beside `strict` and the hidden gates."""

    setup: str = ""  # prepares each throwaway checkout
    examine: bool = False
    mutate: float | None = None
    hidden_files: tuple[tuple[str, str], ...] = ()  # each source, and its place


class MetricForm(Wire):
    """How a metric printed its number before any work."""

    name: str | None = None  # None for the output's last line
    unit: str = ""
    is_repeated: bool = False


class TryState(Try):
    tree: str = ""
    confirmation: str = ""
    commit: str | None = None


class BestTree(Wire):
    """The tree that a goal on a number goes back to, and what is known of it."""

    tree: str
    checkpoint: int = 0
    results: dict[str, GateResult] = Field(default_factory=dict)  # of the gates that passed on it
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[Doubt, ...] = ()


class MetricState(Metric):
    history: tuple[TryState, ...] = ()
    timeout: float
    form: MetricForm | None = None
    is_exact: bool = False  # it has shown no noise so far
    best_tree: BestTree | None = None
    commit: str | None = None  # of the last try that was kept
    is_met: bool = False  # so a try need only still meet the target
    candidate: TryState | None = None  # it has measured well in this round, and is not kept yet
    confirmed_tree: str | None = None  # in this round
    discarded: TryState | None = None  # its files have yet to go back
    feedback: str = ""  # what the worker needs to know of the last try
    objection: str = ""  # the judge's last, which tries that are not kept leave standing
    failed_confirmations: int = 0  # of the best

    def as_of(self, kept: Sequence[TryState], baseline: str | None) -> "MetricState":
        """Return it with the last of these as the best."""
        last = kept[-1] if kept else TryState(turn=0, value=self.baseline, tree=baseline or "")
        best = BestTree(tree=last.tree, checkpoint=last.checkpoint or 0) if last.tree else None
        fields = {
            "best": last.value,
            "best_tree": best,
            "commit": last.commit,
            "confirmation": last.confirmation,
        }
        return self.model_copy(
            update=fields | {"is_met": bool(last.confirmation), "discarded": None, "feedback": ""}
        )


class GoalState(Goal):
    metric: MetricState | None = None
    group_id: str | None = None  # of the attempts that it is one of
    stops_when_prepared: bool = False  # so that the other attempts can take its baseline and its exam
    gates: tuple[GateState, ...] = ()
    hidden_gates: tuple[GateState, ...] = ()  # clients see them among `gates`
    proof: ProofPlan = Field(default_factory=ProofPlan)
    exam_is_due: bool = False
    exam_notes: tuple[Doubt, ...] = ()  # on an exam that does not count, which each proof repeats
    doubt_ids: dict[str, str] = Field(default_factory=dict)  # by the proof's own id of each
    accepted_doubts: frozenset[str] = frozenset()
    is_held_by_doubts: bool = False  # the judge agreed with all else
    phase: Phase = "idle"
    baseline: str | None = None  # the tree before the first turn
    baseline_is_due: bool = False  # the gates have yet to run on it
    skips_baseline: bool = False
    same_trees: tuple[str, ...] = ()  # that the gates last ran on, without and with their own output
    own_run: OwnRun | None = None
    before_gates: str | None = None  # the tree when this round began
    left_by_gates: Snapshot | None = None
    reverted_to: str | None = None  # the tree that the last try went back to
    replayable: bool = False  # the red gates' results still speak for `left_by_gates`
    gate_outputs: frozenset[str] = frozenset()  # paths that appeared under the gates, or that they rewrite
    rewritten_outputs: frozenset[str] = frozenset()  # those that two runs in a row have written
    last_written: frozenset[str] = frozenset()  # under the gates' last run
    rechecks: int = 0  # rounds in a row that were repeated because files changed under them
    settled: tuple[str, ...] = ()  # commands of the gates that ran or were replayed in this round
    claim: str = ""  # the worker's final reply
    remarks: tuple[Remark, ...] = ()  # that the worker has been given
    steering: tuple[Remark, ...] = ()  # that it has yet to get
    reply_due: str = ""  # the user's, for the next turn's prompt
    asked: str = ""  # why the goal was blocked, until the next turn begins
    message_waits: bool = False  # for a turn of its own, which may change files
    woken_by: str = ""
    turn_jobs: tuple[str, ...] = ()  # begun in the last turn, and still running at its end
    changed_outside: bool = False  # a wait or a job has ended since the gates last began
    resumed: bool = False  # the worker has yet to hear of it
    paused_unattended: bool = False
    subgoals_added: int = 0
    changed_while_judging: bool = False  # the gates or the files
    criteria_changed: bool = False  # since the judge was asked
    judge_unreadable: int = 0
    judge_failed: int = 0
    judge_outdated: int = 0
    judge_cut_off: int = 0
    tampered_turns: int = 0  # in a row
    paused_for_protection: bool = False
    verdict_is_due: bool = False  # so the next step starts with the gates, and takes no turn
    was_cut_after_turn: bool = False  # its gates or its verdict were interrupted
    turn_is_due: bool = False  # one of those interrupted the turn, which goes on after the wait
    outage: OutageState | None = None
    turns_without_tools: int = 0  # in a row
    wrote_call_as_text: bool = False  # in its last reply, in a way that could not be run
    escalated: bool = False
    was_reopened: bool = False  # it was done and then stale, and the worker has taken no turn since
    gates_are_outdated: bool = False  # it is done, and files have changed since its gates last ran
    stall_state: StallState = Field(default_factory=StallState)

    @model_validator(mode="before")
    @classmethod
    def _keep_last_reply(cls, stored: Any) -> Any:
        """Version 0.1.0 stored only the user's last reply."""
        if isinstance(stored, dict) and stored.get("lastReply"):
            return {"remarks": [{"text": stored["lastReply"]}], **stored}
        return stored

    @property
    def unfinished(self) -> bool:
        return self.status != "done"

    def public(self) -> Goal:
        shown = Goal.model_construct(**{name: getattr(self, name) for name in Goal.model_fields})
        shown.gates = (*self.gates, *self.hidden_gates)
        if self.gates_are_outdated:
            shown.gates = tuple(gate.without_result() for gate in (*self.gates, *self.hidden_gates))
        return with_standing(shown)

    @property
    def wording(self) -> Wording:
        said = "\n".join(remark.text for remark in self.remarks)
        return Wording("\n".join(criterion.text for criterion in self.criteria), said)


def new_goal(goal_id: str, text: str, gates: Iterable[GateSpec], max_turns: int) -> GoalState:
    contract = read_contract(text)
    return GoalState(
        id=goal_id,
        text=text,
        contract=contract,
        criteria=first_criteria(text, contract),
        gates=with_gates((), gates),
        max_turns=max_turns,
        turns_left=max_turns,
    )


def with_gates(gates: Iterable[GateState], added: Iterable[GateSpec]) -> tuple[GateState, ...]:
    """A gate is known by its command, so adding that again only sets the options that were given."""
    by_command = {gate.command: gate for gate in gates}
    for spec in added:
        given = spec.model_dump(include=spec.model_fields_set & set(GateSpec.model_fields), by_alias=False)
        known = by_command.get(spec.command)
        by_command[spec.command] = known.model_copy(update=given) if known else GateState(**given)
    return tuple(by_command.values())
