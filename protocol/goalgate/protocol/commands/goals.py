"""Setting and steering a goal."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from goalgate.protocol.commands.base import Command
from goalgate.protocol.types import Budget, Count, Dollars, Draft, Effort, GateSpec, Seconds, Text, Wire
from goalgate.protocol.units import parse_target

MOST_ATTEMPTS = 20
TEST_OPTIONS = {"allow-existing": "allow_existing", "known-failure": "known_failures", "passes": "passes"}


class GoalTerms(Budget):
    """What `set` and `resume` can both be given."""

    gates: tuple[GateSpec, ...] = ()
    max_turns: int | None = Field(default=None, ge=1)
    protect: tuple[Text, ...] = ()
    allow_new: bool = False  # under all of the goal's globs
    notify: Text | None = None
    effort: Effort | None = None  # it stays the session's, as with `/effort`
    # These three are set on each of the goal's gates.
    allow_existing: bool = False
    known_failures: tuple[Text, ...] = Field(default=(), title="TEST")
    passes: int | None = Field(default=None, ge=1, title="N")


class ProofTerms(Wire):
    """What a goal's proof does beyond the usual."""

    strict: bool = Field(default=False, description="Only you may excuse a doubt.")
    hidden_gates: tuple[Text, ...] = Field(
        default=(), title='"CMD"', description="A gate that the worker never sees. Repeatable."
    )
    hidden_files: tuple[Text, ...] = Field(
        default=(), title="SRC[:DEST]", description="Copy these in for the hidden gates. Repeatable."
    )
    examine: bool = Field(default=False, description="Have another model write hidden tests first.")
    mutate: Seconds | None = Field(
        default=None, title="TIME", description="For this long, look for changes that no gate notices."
    )


PROOF_OPTIONS = {
    **{name: name for name in ("strict", "examine", "mutate")},
    "hidden-gate": "hidden_gates",
    "hidden-files": "hidden_files",
}


def _require_target(text: str) -> str:
    parse_target(text)
    return text.strip()


Target = Annotated[
    str,
    BeforeValidator(lambda given: repr(given) if type(given) in (int, float) else given),
    AfterValidator(_require_target),
]


class WorktreeTerms(Wire):
    """Several attempts, and a number to reach. Either puts a goal in a worktree."""

    attempts: int | None = Field(
        default=None, ge=1, le=MOST_ATTEMPTS, title="N", description="Make N attempts, and choose the best."
    )
    attempt_models: tuple[Text, ...] = Field(
        default=(), title="MODEL", description="The worker of an attempt. Repeatable."
    )
    metric: Text | None = Field(default=None, title='"CMD"', description="Prints the number to improve.")
    minimize: bool = Field(default=False, description="Lower is better.")
    maximize: bool = Field(default=False, description="Higher is better.")
    target: Target | None = Field(
        default=None,
        title="VALUE|PERCENT%",
        description="The number to reach, or the gain over the baseline.",
    )
    metric_timeout: Seconds | None = Field(
        default=None, title="DURATION", description="Of one run of the metric. 10m by default."
    )

    @property
    def needs_a_worktree(self) -> bool:
        return any(getattr(self, name) for name in WorktreeTerms.model_fields)

    @property
    def attempt_count(self) -> int:
        return self.attempts or len(self.attempt_models) or 1


WORKTREE_OPTIONS = {
    **{name: name for name in ("attempts", "metric", "minimize", "maximize", "target")},
    "attempt-model": "attempt_models",
    "metric-timeout": "metric_timeout",
}


class NewGoalTerms(GoalTerms, ProofTerms, WorktreeTerms):
    """What a goal can be given only as it is set or queued."""

    text: Text
    no_baseline: bool = False
    trust: bool = False
    goal_name: Text | None = Field(default=None, alias="name", title="NAME")
    include_changes: bool = False  # the user's uncommitted ones, in a worktree
    setup: Text | None = Field(default=None, title='"CMD"')  # it prepares worktrees and copies


NEW_GOAL_OPTIONS = {
    "no-baseline": "no_baseline",
    **TEST_OPTIONS,
    "name": "goal_name",
    "include-changes": "include_changes",
    "setup": "setup",
    **PROOF_OPTIONS,
    **WORKTREE_OPTIONS,
}


class GoalSet(Command, NewGoalTerms):
    """Set the session's goal and start its first turn. `/goal set TEXT` takes any text."""

    name = "goal set"
    forms = ("goal", "goal set")
    takes_turn = True
    argument = "text"
    options: ClassVar[Mapping[str, str]] = {**NEW_GOAL_OPTIONS, "worktree": "worktree"}
    worktree: bool = False  # on a branch, in a folder and a session of its own
    or_subgoal: bool = False  # if the session has a goal already, add to it and carry on


class GoalLoad(Command):
    """Set the goal from a file."""

    name = "goal load"
    forms = ("goal @",)
    takes_turn = True
    argument = "file"
    file: Text


class GoalStatus(Command):
    """Say where the goal stands."""

    name = "goal status"
    forms = ("goal status", "goal")


class GoalShow(Command):
    """Show the goal with its criteria, contract and gates."""

    name = "goal show"


class GoalPause(Command):
    """Start nothing more for the goal. A running turn finishes."""

    name = "goal pause"


class GoalResume(Command, GoalTerms):
    """Renew the goal's turns and retries, and start a turn. A stale goal is checked and judged again."""

    name = "goal resume"
    takes_turn = True
    options: ClassVar[Mapping[str, str]] = TEST_OPTIONS
    reply: str = ""


class GoalStep(Command):
    """Take one turn of the goal, with its gates and verdict."""

    name = "goal step"
    takes_turn = True


class GoalClear(Command):
    """Drop the goal with its gates, and any draft. Files stay as they are."""

    name = "goal clear"


class GoalDraft(Command):
    """Have the model propose a contract and gates from the repository."""

    name = "goal draft"
    argument = "text"
    text: Text


class GoalAccept(Command):
    """Start the drafted goal with its gates."""

    name = "goal accept"
    takes_turn = True
    shown: Draft | None = None  # that the user has seen


class GoalWait(Command):
    """Park the goal until a process exits."""

    name = "goal wait"
    leading = "pid"
    argument = "reason"
    pid: int = Field(gt=0)
    reason: str = ""


class GoalUnwait(Command):
    """End the goal's wait."""

    name = "goal unwait"


class GateAdd(Command, GateSpec):
    """Add a gate, or stage it for the next goal. The command reaches the shell as typed."""

    name = "goal gate add"
    argument = "command"
    options: ClassVar[Mapping[str, str]] = {
        **{name: name for name in ("timeout", "retries", "always", "report")},
        **TEST_OPTIONS,
    }


class GateList(Command):
    """List the gates."""

    name = "goal gate list"
    forms = ("goal gate list", "goal gate")


class GateRemove(Command):
    """Remove a gate by its number in the list."""

    name = "goal gate remove"
    argument = "number"
    number: int = Field(title="N")
    command: str | None = None  # that the gate of this number must have


class GateClear(Command):
    """Remove every gate."""

    name = "goal gate clear"


class GateRun(Command):
    """Run the gates now, or when the running turn ends. It spends no retry."""

    name = "goal gate run"


class ProtectAdd(Command):
    """Protect the files that match, by gitignore's rules. `--allow-new` lets the worker add tests there."""

    name = "goal protect add"
    forms = ("goal protect", "goal protect add")
    argument = "glob"
    options: ClassVar[Mapping[str, str]] = {"allow-new": "allow_new"}
    glob: Text
    allow_new: bool = False


class ProtectList(Command):
    """List the protected globs, and the files that differ."""

    name = "goal protect list"
    forms = ("goal protect list", "goal protect status", "goal protect")


class ProtectRemove(Command):
    """Stop protecting a glob, by its number in the list."""

    name = "goal protect remove"
    argument = "number"
    number: int = Field(title="N")


class ProtectRestore(Command):
    """Put the protected files back as they were, after a checkpoint."""

    name = "goal protect restore"


class ProtectAccept(Command):
    """Keep your own changes to protected files, or if there are none, all that differs."""

    name = "goal protect accept"
    shown: str | None = None  # the digest of the changes that the user has seen


class DoubtAccept(Command):
    """Excuse a doubt by its id, or all that are open."""

    name = "goal doubt accept"
    argument = "doubt"
    doubt: Text | None = None


class DoubtList(Command):
    """List the doubts and notes, with their evidence."""

    name = "goal doubt list"
    forms = ("goal doubt list", "goal doubt", "goal doubts")


class ExamShow(Command):
    """Show the exam's command, its files and its last output."""

    name = "goal exam show"
    forms = ("goal exam show", "goal exam")


class ExamDrop(Command):
    """Go on without the exam."""

    name = "goal exam drop"


class ExamAdopt(Command):
    """Put the exam's files into the workspace, and make it a gate that the worker sees."""

    name = "goal exam adopt"


class BudgetSet(Command, Budget):
    """Show or set the goal's limits, or stage them for the next goal. They are totals."""

    name = "goal budget set"
    forms = ("goal budget",)
    options: ClassVar[Mapping[str, str]] = {
        f"max-{name}": f"max_{name}" for name in ("tokens", "cost", "time")
    }
    max_tokens: Count | None = Field(default=None, title="N")
    max_cost: Dollars | None = Field(default=None, title="DOLLARS")
    max_time: Seconds | None = Field(default=None, title="DURATION")


class BudgetClear(Command):
    """Remove the limits on tokens, cost and time."""

    name = "goal budget clear"


class GoalDiff(Command):
    """Show all that has changed since the goal began, or the changes that led to checkpoint N."""

    name = "goal diff"
    forms = ("goal diff", "diff")
    argument = "number"
    number: int | None = Field(default=None, title="N")


class GoalRewind(Command):
    """Put the workspace back to checkpoint N, after saving the present. Without N, list the checkpoints."""

    name = "goal rewind"
    argument = "number"
    options: ClassVar[Mapping[str, str]] = {"undo": "undo", "force": "force"}
    number: int | None = Field(default=None, title="N")
    undo: bool = False  # the session's last rewind, even if its goal has been cleared
    force: bool = False  # on another branch, in a merge, or over a later goal's work


class GoalReport(Command):
    """Write the goal's report, in Markdown or JSON."""

    name = "goal report"
    options: ClassVar[Mapping[str, str]] = {"json": "as_json"}
    as_json: bool = False


class GoalNotify(Command):
    """Send the goal's end to these channels, or with `local` to none. Alone, it says what was sent."""

    name = "goal notify"
    argument = "targets"
    targets: Text | None = None


class Steer(Command):
    """Tell the goal's worker something at its next model call. The judge sees it as part of the goal."""

    name = "steer"
    argument = "text"
    text: Text


class SubgoalAdd(Command):
    """Add a criterion to the goal. `/subgoal -- TEXT` takes any text."""

    name = "subgoal add"
    forms = ("subgoal", "subgoal --")
    argument = "text"
    text: Text


class SubgoalList(Command):
    """List the subgoals."""

    name = "subgoal list"
    forms = ("subgoal", "subgoal list")


class SubgoalRemove(Command):
    """Remove a subgoal by its number in the list."""

    name = "subgoal remove"
    argument = "number"
    number: int = Field(title="N")


class SubgoalClear(Command):
    """Remove every subgoal."""

    name = "subgoal clear"
