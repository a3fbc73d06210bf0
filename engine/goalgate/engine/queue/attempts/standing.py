"""Where a goal stands that has several attempts."""

from collections.abc import Sequence

from goalgate.engine.queue.entry import Entry
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.goals import Attempt
from goalgate.engine.state.usage import is_reached
from goalgate.protocol import types
from goalgate.protocol.describe import budget_line, headline, some_names
from goalgate.protocol.metrics import metric_line

_CARRIES_ON = "`goals run`"


def distance_from_done(attempt: Attempt | None) -> tuple[float, ...]:
    """An attempt that has changed nothing is the furthest, however green its gates were before any work."""
    if not attempt:
        return (3,)
    goal, metric = attempt.state, attempt.state.metric
    has_work = any(checkpoint.files for checkpoint in attempt.checkpoints)
    return (
        0 if not (goal.unfinished or goal.stale) else 1 if has_work else 2,
        not (goal.status == "blocked" and goal.is_held_by_doubts),  # only the user's word is lacking
        (metric.best or 0) * (1 if metric.direction == "minimize" else -1) if metric else 0,
        sum(gate.status != "passed" for gate in goal.gates),
        len(_failing(goal)),
        sum(gate.status != "passed" for gate in goal.hidden_gates),
        len(goal.open_doubts),
        len(goal.verdict.unmet) if goal.verdict else len(goal.criteria) + 1,
    )


def summary_of(entry: Entry, shown: types.Goal, group: AttemptGroup) -> types.Attempt:
    return types.Attempt(
        name=entry.name,
        model=entry.worker or entry.model or entry.variables.get("GOALGATE_MODEL", ""),
        status=shown.status,
        reason=shown.reason if shown.status == "done" or not shown.turns else _lacking(shown),
        branch=None if entry.dropped else entry.branch,
        chosen=group.chosen == entry.id,
        stale=shown.stale,
        dropped=bool(entry.dropped),
        session_id=entry.session_id,
        excused_doubts=len(shown.doubts) - len(shown.open_doubts),
        best=shown.metric.best if shown.metric else None,
        changes=shown.changes,
        usage=shown.usage,
    )


def as_whole(
    leading: types.Goal, each: Sequence[tuple[Entry, types.Goal]], group: AttemptGroup, is_claimed: bool
) -> types.Goal:
    """Once one is chosen, the goal stands where that one does."""
    whole = leading.model_copy()
    whole.id, whole.name, whole.choice = group.id, group.name, group.choice
    whole.usage, whole.seconds, whole.budget = group.usage, group.seconds, group.budget
    whole.attempts = tuple(summary_of(entry, shown, group) for entry, shown in each)
    if not (group.chosen or whole.dropped):
        open_ = [shown for entry, shown in each if not entry.dropped]
        whole.question, whole.stale, whole.commit = questions_of(open_) or None, False, None
        whole.status, whole.reason = _before_the_choice(whole, leading, open_, is_claimed)
    return whole


def questions_of(goals: Sequence[types.Goal]) -> str:
    asked = [goal.question for goal in goals if goal.question]
    by_words = {" ".join(question.casefold().split()): question for question in reversed(asked)}
    return "\n\n".join(question for question in dict.fromkeys(asked) if question in by_words.values())


def is_out_of_budget(group: AttemptGroup) -> bool:
    return is_reached(group.budget, group.usage, group.seconds)


def _before_the_choice(
    whole: types.Goal, leading: types.Goal, each: Sequence[types.Goal], is_claimed: bool
) -> tuple[types.GoalStatus, str]:
    done = sum(one.status == "done" and not one.stale for one in each)
    progress = f"{done} of {len(each)} attempts {'is' if done == 1 else 'are'} done."
    if is_claimed or any(one.is_going for one in each):
        return "active", progress
    if all(one.status == "queued" for one in each):
        return "queued", leading.reason
    is_spent = is_reached(whole.budget, whole.usage, whole.seconds)
    can_go_on = any(one.status == "queued" or _CARRIES_ON in one.reason for one in each)
    if whole.question and not done:
        return "blocked", f"The worker asks: {whole.question}"
    if done or (can_go_on and not is_spent):
        return "paused", f"{progress} {_CARRIES_ON} carries on."
    spent = (
        f" They have used their budget: {budget_line(whole.budget, whole.usage, whole.seconds)}. "
        f"`goals resume {whole.name}` with --max-tokens, --max-cost or --max-time raises it."
    )
    lines = [f"No attempt is done, and {leading.name} came closest.{spent * is_spent}"]
    lines += [
        f"{one.name} ({one.model}): {headline(one.reason, 500)}" for one in whole.attempts if not one.dropped
    ]
    return "blocked" if any(one.status == "blocked" for one in each) else "paused", "\n".join(lines)


def _lacking(goal: types.Goal) -> str:
    """What it lacks comes before why it stopped."""
    red = [
        f"`{headline(gate.command)}`" for gate in goal.gates if gate.status == "failed" and not gate.hidden
    ]
    failing = _failing(goal)
    parts = [
        red and f"It fails {', '.join(red)}{f' ({some_names(failing)})' * bool(failing)}.",
        any(gate.hidden and gate.status == "failed" for gate in goal.gates) and "A hidden gate fails.",
        *(f"Doubt {doubt.id}: {doubt.text}" for doubt in goal.open_doubts[:3]),
        goal.metric and metric_line(goal.metric),
        goal.verdict and goal.verdict.reason not in goal.reason and f"The judge: {goal.verdict.reason}",
        goal.reason.partition("\n")[0].replace("/goal resume renews them. ", ""),
    ]
    return " ".join(part for part in parts if part and isinstance(part, str))


def _failing(goal: types.Goal) -> list[str]:
    visible = (gate for gate in goal.gates if not gate.hidden)
    return list(dict.fromkeys(test for gate in visible for test in gate.failing if test not in gate.excused))
