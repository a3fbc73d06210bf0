"""Gather a goal's report from what really ran."""

from goalgate.engine.checkouts.scope import Scope
from goalgate.engine.goal.state import GoalState
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.checkpoints import Checkpoints
from goalgate.protocol.describe import tamper_lines
from goalgate.protocol.report import JudgedCriterion, Report
from goalgate.protocol.types import Criterion


async def write_report(scope: Scope, checkpoints: Checkpoints, guard: Guard) -> Report:
    """A done goal's report is about the tree that the judge ruled on, and any other about the present."""
    goal = scope.attempt.state
    snapshots, tree, files, warnings = checkpoints.snapshots, None, [], list(goal.warnings)
    judged = goal.left_by_gates if goal.status == "done" else None
    if (
        goal.baseline
        and await snapshots.holds(goal.baseline)
        and (not judged or await snapshots.holds(judged.tree))
    ):
        tree = (judged or await scope.take()).tree
        files = await snapshots.files_changed(goal.baseline, tree)
    elif goal.baseline:
        warnings.append("The checkpoints have been pruned, so the changed files are not known.")
    warnings += [f"Protected: {line}." for line in tamper_lines(goal.tampered)]
    if not goal.tampered and (turns := [str(c.turn) for c in checkpoints.all if c.tampered]):
        warnings.append(
            f"Protected files differed after turn {', '.join(turns)}, and were then restored or accepted."
        )
    return Report(
        text=goal.text,
        status=goal.status,
        stale=goal.stale,
        reason=goal.reason,
        criteria=tuple(_judged(goal, criterion) for criterion in goal.criteria),
        remarks=tuple(remark.text for remark in goal.remarks),
        gates=(*goal.gates, *goal.hidden_gates),
        tree=tree,
        files=tuple(files),
        ignored_files=tuple(await checkpoints.ignored_changes(0)) if tree and checkpoints.all else (),
        protected=tuple(rule.glob for rule in goal.protect),
        new_tests=tuple(await guard.new_tests()) if tree else (),
        displaced=scope.attempt.displaced,
        doubts=goal.doubts,
        notes=goal.notes,
        warnings=tuple(warnings),
        turns=tuple(checkpoint for checkpoint in checkpoints.all if checkpoint.turn),
        usage=goal.usage,
        seconds=goal.seconds,
        budget=goal.budget,
        metric=goal.metric,
    )


def _judged(goal: GoalState, criterion: Criterion) -> JudgedCriterion:
    verdict = goal.verdict
    met = True if goal.status == "done" else None
    if verdict and verdict.unmet and criterion.id in (*verdict.unmet, *verdict.evidence):
        met = criterion.id not in verdict.unmet
    return JudgedCriterion(
        **dict(criterion), met=met, evidence=verdict.evidence.get(criterion.id, "") if verdict else ""
    )
