"""A project's goals by name: queueing, running and landing them. `goalgate goals` is made from these too."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from goalgate.protocol.commands.base import Command
from goalgate.protocol.commands.goals import NEW_GOAL_OPTIONS, NewGoalTerms
from goalgate.protocol.types import Budget, Count, Dollars, GateSpec, Mode, Seconds, Text, Wire

_TypedGate = Annotated[
    GateSpec, BeforeValidator(lambda gate: {"command": gate} if isinstance(gate, str) else gate)
]
_MODE = "ask, edits or auto. Nobody is there to approve."


class _OfGoal(Wire):
    goal_name: Text = Field(alias="name", title="NAME")


class GoalsAdd(Command, NewGoalTerms):
    """Queue a goal, to run in a worktree of its own. It starts nothing."""

    name = "goals add"
    argument = "text"
    options: ClassVar[Mapping[str, str]] = {
        "gate": "gates",
        **{name: name for name in ("after", "protect", "mode", "effort", "notify", "trust")},
        "allow-new": "allow_new",
        **NEW_GOAL_OPTIONS,
        **{f"max-{name}": f"max_{name}" for name in ("turns", "tokens", "cost", "time")},
    }
    gates: tuple[_TypedGate, ...] = Field(default=(), title='"CMD"')
    after: Text | None = Field(default=None, title="NAME")
    staged_in: str | None = None  # the session whose staged gates, protection and budget it takes
    mode: Mode | None = None


class GoalsRun(Command):
    """Run the queue, or one goal of it. Goals that were interrupted or answered carry on."""

    name = "goals run"
    argument = "goal_name"
    options: ClassVar[Mapping[str, str]] = {
        **{name: name for name in ("jobs", "notify", "mode")},
        "max-cost": "max_cost",
    }
    goal_name: Text | None = Field(default=None, alias="name", title="NAME")
    jobs: int = Field(
        default=1, ge=1, le=100, title="N", description="How many goals run at once. 1 by default."
    )
    max_cost: Dollars | None = Field(default=None, title="DOLLARS", description="For the whole run.")
    notify: Text | None = Field(
        default=None, title="TARGETS", description="Send one summary to these channels."
    )
    mode: Mode | None = Field(default=None, description=_MODE)


class GoalsStep(Command):
    """Take one turn of this client's run of the queue. Keep as many going as its `steps` says."""

    name = "goals step"


class GoalsStop(Command):
    """Stop the project's queue, or one goal of it. What was running pauses."""

    name = "goals stop"
    argument = "goal_name"
    goal_name: Text | None = Field(default=None, alias="name", title="NAME")


class GoalsStart(Command, NewGoalTerms):
    """Set a goal in a new worktree and session, and take no turn. `goal step` in that session takes one."""

    name = "goals start"
    argument = "text"
    mode: Mode | None = None


class GoalsList(Command):
    """List the project's goals, with those that need you first."""

    name = "goals list"
    forms = ("goals list", "goals")
    options: ClassVar[Mapping[str, str]] = {"all": "all"}
    all: bool = Field(
        default=False, description="Also those that were dropped, or that ended over a day ago."
    )


class GoalsShow(Command, _OfGoal):
    """Show a goal with its criteria, gates and branch."""

    name = "goals show"
    argument = "goal_name"


class GoalsDiff(Command, _OfGoal):
    """Show what a goal has changed."""

    name = "goals diff"
    argument = "goal_name"


class GoalsReport(Command, _OfGoal):
    """Write a goal's report, in Markdown or JSON."""

    name = "goals report"
    argument = "goal_name"
    options: ClassVar[Mapping[str, str]] = {"json": "as_json"}
    as_json: bool = Field(default=False, description="As JSON.")


class GoalsReply(Command, _OfGoal):
    """Answer a goal's question, or tell its worker what to change. The queue then carries on with it."""

    name = "goals reply"
    leading = "goal_name"
    argument = "text"
    reads_as_shell = False
    text: Text


class GoalsResume(Command, _OfGoal, Budget):
    """Have the queue carry on with a goal that is paused or stale, with new turns and retries."""

    name = "goals resume"
    argument = "goal_name"
    options: ClassVar[Mapping[str, str]] = {
        f"max-{name}": f"max_{name}" for name in ("tokens", "cost", "time")
    }
    max_tokens: Count | None = Field(default=None, title="N", description="Its new budget in tokens.")
    max_cost: Dollars | None = Field(default=None, title="DOLLARS", description="Its new budget in dollars.")
    max_time: Seconds | None = Field(default=None, title="DURATION", description="Its new budget in time.")


class GoalsChoose(Command, _OfGoal):
    """Choose another attempt that is done, by its name or number. Its branch becomes the goal's."""

    name = "goals choose"
    leading = "goal_name"
    argument = "attempt"
    attempt: Text | None = Field(default=None, title="ATTEMPT")


class GoalsAccept(Command, _OfGoal):
    """Excuse a goal's doubt, or all that are open. With none, keep its changes to protected files."""

    name = "goals accept"
    leading = "goal_name"
    argument = "doubt"
    doubt: Text | None = Field(default=None, title="DOUBT")
    shown: str | None = None  # as for `goal protect accept`


class GoalsExam(Command, _OfGoal):
    """Show a goal's exam, or drop or adopt it."""

    name = "goals exam"
    argument = "goal_name"
    options: ClassVar[Mapping[str, str]] = {"drop": "drop", "adopt": "adopt"}
    drop: bool = Field(default=False, description="Go on without it.")
    adopt: bool = Field(default=False, description="Make it a gate, with files, that the worker sees.")


class GoalsLand(Command, _OfGoal):
    """Rebase a goal onto your branch in another folder, run the gates there, and then fast-forward."""

    name = "goals land"
    argument = "goal_name"
    options: ClassVar[Mapping[str, str]] = {"force": "force", "setup": "setup"}
    setup: Text | None = Field(default=None, title='"CMD"', description="Run this on the merged tree first.")
    commit: str | None = None  # that the user has seen, so that no later work lands in its place
    force: bool = Field(
        default=False, description="Even if it is stale or not done. The gates must still pass."
    )


class GoalsRework(Command, _OfGoal):
    """Queue a goal again on the tip of your branch, with its work and with what stopped its landing."""

    name = "goals rework"
    argument = "goal_name"


class GoalsDrop(Command, _OfGoal):
    """Free a goal's worktree and branch. Work that is not landed stays under a ref."""

    name = "goals drop"
    argument = "goal_name"
