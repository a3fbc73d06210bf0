"""Where a goal stands for the user, and what they can do next. Every surface offers the same."""

from goalgate.protocol.types import Goal, GoalAction, Standing


def standing(goal: Goal) -> Standing:
    if goal.landed or goal.dropped:
        return "landed" if goal.landed else "dropped"
    return "stale" if goal.stale else "refused" if goal.landing_problem else goal.status


def with_standing(goal: Goal) -> Goal:
    """Fill in those fields, once all the others are set."""
    goal.standing = standing(goal)
    may_review: list[GoalAction] = ["review"] if goal.turns else []
    may_drop: list[GoalAction] = ["drop"] if goal.branch else []
    actions = () if goal.dropped else (*_next_steps(goal), *may_review, *may_drop)
    goal.actions = tuple(dict.fromkeys(actions))
    return goal


def _next_steps(goal: Goal) -> tuple[GoalAction, ...]:
    match goal.standing:
        case "queued":
            return ("run",)
        case "active" | "waiting":
            return ("reply", "pause") if goal.question else ("pause",)
        case "paused" | "blocked":
            return _ways_on(goal)
        case "stale":
            return ("resume",)
        case "refused":
            return ("rework", "land")
        case "done":
            return ("review", "land") if goal.branch else ("review",)
        case "landed" | "dropped":
            return ("drop",) if goal.branch else ()


def _ways_on(goal: Goal) -> tuple[GoalAction, ...]:
    if any(tamper.by_user for tamper in goal.tampered):
        return ("protection",)
    if goal.status == "paused":
        return ("run",) if goal.branch and "`goals run`" in goal.reason else ("resume", "reply")
    if not goal.question and goal.open_doubts:
        return ("review", "accept", "reply")
    if not goal.question and any(gate.exam and gate.attempts > gate.retries for gate in goal.gates):
        return ("exam", "reply")
    return ("reply", "resume")
