"""`done` is a statement about one tree. This finds out whether the workspace still is that tree."""

from contextlib import suppress

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.scope import Scope
from goalgate.engine.goal.signals import TreeChecked
from goalgate.engine.goal.state import Snapshot
from goalgate.engine.process.programs import ahead_of_goals
from goalgate.engine.util.errors import GitFailed


async def present_folder(checkout: Checkout) -> Snapshot | None:
    try:
        with ahead_of_goals():
            return await checkout.snapshots.take()
    except GitFailed:
        return None


async def compare_with_judged(scope: Scope, folder: Snapshot | None) -> TreeChecked:
    """The gates' own output does not count. A workspace that cannot be read is not what was judged."""
    goal = scope.attempt.state
    present = None
    with suppress(GitFailed), ahead_of_goals():
        present = folder and (await scope.widen(folder)).tree
    if not present:
        return TreeChecked(is_stale=True, gates_are_outdated=True)

    async def differs(tree: str | None) -> bool:
        try:
            with ahead_of_goals():
                changed = await scope.snapshots.files_changed(tree or "", present)
        except GitFailed:  # it has been pruned
            return True
        tracked = repository.tracked if (repository := scope.snapshots.repository) else set()
        return any(
            file.path in tracked
            or file.path not in (goal.gate_outputs if file.change == "added" else goal.rewritten_outputs)
            for file in changed
        )

    judged = goal.left_by_gates.tree if goal.left_by_gates else None
    gated = goal.same_trees[-1] if goal.same_trees else judged
    is_stale = await differs(judged)
    return TreeChecked(is_stale, is_stale if gated == judged else await differs(gated))
