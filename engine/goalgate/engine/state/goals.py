"""What is stored of a goal and its attempts. A goal has a row of its own, which outlasts the next goal."""

from pathlib import Path

from pydantic import Field

from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.signals import Interrupted, Paused, SubgoalAdded
from goalgate.engine.goal.state import GateState, GoalState, MetricState, ProofPlan, Remark, new_goal
from goalgate.engine.workspace.repository import Position
from goalgate.protocol.report import Displaced
from goalgate.protocol.types import DEFAULT_MAX_TURNS, Budget, Checkpoint, Draft, Protect, Wire

SERVER_STOPPED = Paused("The server stopped. /goal resume carries on.")


class StoredCheckpoint(Checkpoint):
    # The next four are digests in the checkout's blob store.
    permissions: str
    ignored: str | None = None  # only the first checkpoint has this
    instructions: str | None = None  # and this
    # The states of the ignored files that tools have changed. The first checkpoint has each as it was
    # before its first change, which also holds for a later checkpoint that does not name it.
    ignored_files: str | None = None
    tampered: bool = False
    position: Position | None = None  # None outside git


class HeldFolder(Wire):
    """A folder in which another goal has worked during this attempt. Each value is a tree, if it existed."""

    shown: str | None  # as this attempt last saw it before that
    actual: str | None  # as the other goal left it


class OnBranch(Wire):
    """What an attempt in a worktree builds on."""

    start: str  # the commit
    earlier_work: tuple[str, str] | None = (
        None  # two commits, whose difference is applied before the first turn
    )
    edited_outputs: frozenset[str] = frozenset()  # files that the gates made, and that a tool then changed
    # The rest is for a goal on a number, whose tries are taken back.
    holds_earlier_work: bool = False
    users_changes: dict[str, tuple[int, str] | None] = Field(
        default_factory=dict
    )  # each file's mode and blob
    left_tree: str | None = None  # by the last step. It is None during a step, and so after a kill
    is_reverting: bool = False


class WorkStart(Wire):
    """What no snapshot holds of the moment before the first turn."""

    time_ns: int  # on the disk's clock
    ignored_code: str | None = (
        None  # a digest of the states of the ignored files that are code or configuration
    )


class Attempt(Wire):
    """One try at a goal, by one session in one checkout."""

    session_id: str
    workspace: Path
    state: GoalState  # it holds the terms in force, with what the user has changed since the start
    checkpoints: tuple[StoredCheckpoint, ...] = ()
    rewound_tree: str | None = None  # what a rewind has left, until the next checkpoint
    protected_baseline: str | None = None  # a digest in the checkout's blob store
    # Whether a tool, job or gate may have run since the protected files were last read. None is from 0.1.0.
    has_unwatched_work: bool | None = None
    displaced: tuple[Displaced, ...] = ()
    sees_repository: bool = False  # its trees also hold what lies outside its folder
    held_folders: dict[Path, HeldFolder] = Field(default_factory=dict)
    on_branch: OnBranch | None = None
    work_start: WorkStart | None = None
    users_files: dict[str, str] = Field(default_factory=dict)  # the digest of what they saved during the goal
    changed_while_idle: frozenset[str] = frozenset()  # while the goal was paused or blocked

    def state_after_restart(self) -> GoalState:
        paused, _ = advance(self.state, SERVER_STOPPED)
        return advance(paused, Interrupted())[0]


class Goal(Wire):
    """What the user asked for at the start. The terms in force are in each attempt's state.

    Until it has an attempt it is a draft, which collects what is staged.
    """

    id: str = ""
    name: str = ""
    text: str = ""
    gates: tuple[GateState, ...] = ()
    protect: tuple[Protect, ...] = ()
    budget: Budget = Field(default_factory=Budget)
    max_turns: int = DEFAULT_MAX_TURNS
    skips_baseline: bool = False
    strict: bool = False
    hidden_gates: tuple[GateState, ...] = ()
    proof: ProofPlan = Field(default_factory=ProofPlan)
    metric: MetricState | None = None
    subgoals: tuple[str, ...] = ()  # this and the next come from a goal that is handed back
    remarks: tuple[Remark, ...] = ()
    proposal: Draft | None = None  # of the model, until the user accepts it
    attachments: tuple[str, ...] = ()  # that came with the user's commands, for the goal's next turn
    attempts: tuple[Attempt, ...] = ()
    is_cleared: bool = False
    updated_at: float = 0

    def new_attempt(self, session_id: str, workspace: Path) -> Attempt:
        state = new_goal(self.id, self.text, (), self.max_turns)
        for text in self.subgoals:
            state = advance(state, SubgoalAdded(text))[0]
        state.name, state.remarks = self.name, self.remarks
        state.gates, state.protect, state.budget = self.gates, self.protect, self.budget
        state.skips_baseline, state.baseline_is_due = self.skips_baseline, not self.skips_baseline
        state.strict, state.hidden_gates, state.proof = self.strict, self.hidden_gates, self.proof
        state.metric = self.metric
        state.exam_is_due = self.proof.examine and not any(gate.exam for gate in self.hidden_gates)
        return Attempt(session_id=session_id, workspace=workspace, state=state, has_unwatched_work=False)
