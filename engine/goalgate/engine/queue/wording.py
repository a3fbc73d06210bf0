"""A project's goals in words."""

from collections.abc import Sequence

from goalgate.protocol.describe import changes_text, cost_text, goal_in_full, headline, some_names
from goalgate.protocol.standing import standing
from goalgate.protocol.types import Goal, Usage
from goalgate.protocol.units import counted

_ORDER = ("blocked", "paused", "refused", "stale", "done", "active", "waiting", "queued", "landed", "dropped")
_HEADINGS = ("NAME", "STATE", "GATES", "LINES", "COST", "NOTE")
_LONGEST_NOTE = 70
NO_GOALS = 'There are no goals here. Queue one: goals add "GOAL" --gate "COMMAND"'


def by_urgency(goals: Sequence[Goal]) -> list[Goal]:
    """A done goal in the user's own folder asks nothing of them, even once it is stale."""
    return sorted(
        goals, key=lambda goal: (goal.status == "done" and not goal.branch, _ORDER.index(standing(goal)))
    )


def table(goals: Sequence[Goal]) -> str:
    rows = [_HEADINGS, *map(_row, goals)]
    widths = [max(len(row[at]) for row in rows) for at in range(len(_HEADINGS))]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    names = {goal.name for goal in goals if standing(goal) != "done" and not goal.landed}
    steps: dict[str, str] = {}
    for goal in goals:
        if (step := next_step(goal)) and not (goal.status == "queued" and goal.after in names):
            steps.setdefault(standing(goal), step)
    if others := [goal.name for goal in goals if goal.branch and standing(goal) == "done"][1:]:
        steps["done"] += f" (and then {some_names(others, 10)})"
    return "\n".join([*lines, *["", *steps.values()] * bool(steps)]) if goals else NO_GOALS


def next_step(goal: Goal) -> str:
    name = goal.name
    if not goal.branch:
        is_open = goal.status in ("paused", "blocked")
        return f"To carry on with {name}, in its folder: goalgate run --resume {goal.session_id}" * is_open
    if goal.status == "paused" and ("`goals run`" in goal.reason or not goal.session_id):
        return "To carry on: goalgate goals run"
    if goal.status == "blocked" and not goal.question and "`goalgate goals " in goal.reason:
        return f"To decide: goalgate goals show {name}"
    if goal.attempts and goal.status == "paused":
        return f"To carry on: goalgate goals resume {name}, and then goalgate goals run"
    slash = f"\nFor /goal commands: goalgate chat --resume {goal.session_id}" * ("/goal " in goal.reason)
    return {
        "blocked": f'To answer: goalgate goals reply {name} "YOUR ANSWER"',
        "paused": f"To carry on: goalgate goals resume {name}, and then goalgate goals run{slash}",
        "refused": f"To hand it back to the worker: goalgate goals rework {name}",
        "stale": f"To prove it again: goalgate goals resume {name}, and then goalgate goals run",
        "done": f"To land: goalgate goals land {name}",
        "queued": "To start: goalgate goals run",
        "landed": f"To free its folder: goalgate goals drop {name}" * (not goal.dropped),
    }.get(standing(goal), "")


def in_full(goal: Goal) -> str:
    changes = goal.changes
    fields = {
        "Name": f"{goal.name} ({standing(goal)})",
        "After": goal.after,
        "Branch": None if goal.dropped else goal.branch,
        "Worktree": goal.worktree,
        "Commit": goal.commit,
        "Session": goal.session_id,
        "Changed": changes and changes_text(changes),
        "Not landed": goal.landing_problem,
    }
    head = "\n".join(f"{label}: {text}" for label, text in fields.items() if text)
    return "\n\n".join(filter(None, [head, goal_in_full(goal), next_step(goal)]))


def summary(goals: Sequence[Goal], spent: Usage, project: str) -> str:
    done = sum(goal.status == "done" for goal in goals)
    cost = f", for {cost_text(spent)}" if spent.cost else ""
    queued = sum(goal.status == "queued" for goal in goals)
    left = f" {queued} could not start yet." * bool(queued)
    return f"The queue of {project}: {done} of {counted(len(goals) - queued, 'goal')} done{cost}.{left}"


def _row(goal: Goal) -> tuple[str, ...]:
    is_changed = bool(goal.changes and goal.changes.files) and goal.status != "done"
    has_run = any(
        gate.status != "pending" and not (gate.is_from_baseline and is_changed) for gate in goal.gates
    )
    passed = sum(gate.status == "passed" for gate in goal.gates)
    usage, changes = goal.usage, goal.changes
    cost = f"{usage.tokens:,} tokens" if usage.unpriced_tokens else cost_text(usage) if usage.calls else "-"
    excused = goal.doubts and f"{counted(len(goal.doubts), 'doubt')} excused. {goal.text}"
    why = goal.reason if goal.status != "done" else excused or ""
    return (
        goal.name,
        standing(goal),
        f"{passed}/{len(goal.gates)}" if has_run and not goal.landing_problem else "-",
        f"+{changes.added:,} -{changes.removed:,}" if changes else "-",
        cost,
        headline(goal.question or goal.landing_problem or why or goal.text, _LONGEST_NOTE),
    )
