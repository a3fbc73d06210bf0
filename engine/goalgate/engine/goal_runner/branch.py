"""The branch of a goal in a worktree. `done` there is a commit of the tree that was judged."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.commits import is_within, tree_with_files
from goalgate.engine.checkouts.merging import apply_change
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal.signals import SnapshotTaken
from goalgate.engine.goal.state import GoalState, MetricState
from goalgate.engine.protect.activity import Activity
from goalgate.engine.state.attempt_groups import AttemptGroups
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Attempt
from goalgate.engine.state.session_settings import Environment
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.redaction import redacted
from goalgate.protocol.describe import gate_history, gate_outcome, headline, proof_lines, some_names
from goalgate.protocol.metrics import metric_line
from goalgate.protocol.units import counted

GOING_BACK = "Go back to the best try\n"


@dataclass
class GoalBranch:
    _current: CurrentGoal
    _checkout: Checkout
    _environment: Environment
    _activity: Activity
    _groups: AttemptGroups

    async def commit_around(self, look: Callable[[], Awaitable[SnapshotTaken]]) -> SnapshotTaken:
        """Take the look that ends a step. The files are read before it, so it vouches for them too."""
        attempt = self._current.attempt
        assert attempt is not None
        assert attempt.on_branch is not None
        goal, start, git = attempt.state, attempt.on_branch.start, self._git(attempt)
        try:
            tree, problem = await tree_with_files(git, start, await self._own_paths(attempt, start)), ""
        except GitFailed as error:
            tree, problem = "", str(error)
        taken = await look()
        if tree and taken.snapshot == goal.left_by_gates and not taken.tampered:
            try:
                taken.commit = await _commit(git, goal, start, tree)
                if not self._groups.is_open(goal.group_id):  # the other attempts could read the branch
                    await publish(git, goal, taken.commit)
                    if goal.phase == "keeping" and taken.snapshot:  # the judge may follow, at this HEAD
                        taken.snapshot = taken.snapshot.model_copy(update={"head": taken.commit})
            except GitFailed as error:
                taken.commit, problem = None, str(error)
        taken.error = taken.error or problem
        return taken

    async def end_with_best(self) -> None:
        """The files are back at the best, but the branch may still hold a try. The user's commits stay."""
        attempt = self._current.attempt
        assert attempt is not None
        assert attempt.on_branch is not None
        goal, start, git = attempt.state, attempt.on_branch.start, self._git(attempt)
        best = (goal.metric.commit if goal.metric else None) or start
        tip = await git.resolve(f"refs/heads/{goal.branch}") or start
        if self._groups.is_open(goal.group_id) and not await git.descends(tip, best):
            return  # the best is held back from the branch
        users = from_top(attempt, set(attempt.on_branch.users_changes))
        if undone := await git.changed_paths(tip, best) - users:
            tip = await git.commit(await tree_with_files(git, tip, undone), [tip], GOING_BACK)
            await publish(git, goal, tip)

    async def bring_in_earlier_work(self) -> str:
        """It comes after the baseline, so that the judge sees all of it. Return what to tell the worker."""
        attempt = self._current.attempt
        if not (attempt and attempt.on_branch and (earlier := attempt.on_branch.earlier_work)):
            return ""
        git = self._git(attempt)
        async with self._activity.during():
            with anyio.CancelScope(shield=True):
                conflicts = await apply_change(git, *earlier)
                attempt.on_branch.earlier_work, attempt.on_branch.holds_earlier_work = None, True
                self._current.save()
                await git.output("reset", "--quiet")
        files = some_names(sorted(await git.changed_paths(*earlier)), 50)
        marked = (
            f" Resolve the conflicts, which are marked in: {some_names(conflicts, 50)}. Above `=======` "
            "is the "
            "user's side, whose behaviour must survive, and below it is the earlier try."
        )
        return (
            f"An earlier try at this goal changed: {files}. That is now applied on top of the user's newer "
            f"commit. Any result of a gate below is from before it was applied.{marked * bool(conflicts)}"
        )

    def _git(self, attempt: Attempt) -> UsersGit:
        return UsersGit.of(Path(attempt.state.worktree or ""), self._environment.variables)

    async def _own_paths(self, attempt: Attempt, start: str) -> set[str]:
        goal, isolation, git = attempt.state, self._checkout.isolation, self._git(attempt)
        if not (goal.baseline and goal.left_by_gates and isolation):
            raise GitFailed("its worktree is gone")
        changed = await self._checkout.snapshots.paths_changed(goal.baseline, goal.left_by_gates.tree)
        paths = from_top(attempt, changed) - await gate_outputs(attempt, git)
        submodules = await git.submodules(start)
        if inside := sorted(path for path in paths if is_within(path, submodules)):
            raise GitFailed(
                f"a commit on {goal.branch} cannot hold changes inside a submodule ({some_names(inside)}). "
                "Commit those in the submodule's own repository, and undo them here."
            )
        return {path for path in paths if not is_within(path, isolation.made)}


async def gate_outputs(attempt: Attempt, git: UsersGit) -> set[str]:
    """Return their paths from the worktree's top. A file that the first commit holds is never output."""
    assert attempt.on_branch is not None
    outputs = from_top(attempt, attempt.state.gate_outputs - attempt.on_branch.edited_outputs)
    return outputs and outputs - (await git.entries(attempt.on_branch.start)).keys()


def from_top(attempt: Attempt, paths: set[str] | frozenset[str]) -> set[str]:
    folder = attempt.workspace.relative_to(attempt.state.worktree or "")
    return {os.path.normpath(folder / path) for path in paths}


async def _commit(git: UsersGit, goal: GoalState, start: str, tree: str) -> str:
    """Commits that the worker or the user made on the branch stay below it."""
    tip = await git.resolve(f"refs/heads/{goal.branch}")
    parent = tip if tip and await git.descends(tip, start) else start
    if goal.metric and goal.metric.commit and await git.descends(goal.metric.commit, parent):
        parent = goal.metric.commit  # it has been held back from the branch
    return await git.commit(
        tree, [parent], _message_of_try(goal) if goal.phase == "keeping" else _message(goal)
    )


async def publish(git: UsersGit, goal: GoalState, commit: str) -> None:
    """Put the commit on the goal's branch. `git` is in its worktree, whose files stay as they are."""
    ref = f"refs/heads/{goal.branch}"
    await git.output("update-ref", "-m", "goalgate", ref, commit)
    await git.output("symbolic-ref", "HEAD", ref)
    await git.output("reset", "--quiet")


def _message_of_try(goal: GoalState) -> str:
    assert goal.metric is not None
    assert goal.metric.candidate is not None
    one = goal.metric.candidate
    parts = [headline(f"Try {one.turn}: {one.summary}", 72), one.reason, f"Goalgate-Goal: {goal.name}"]
    return redacted("\n\n".join(parts)).replace("\0", "") + "\n"


def _message(goal: GoalState) -> str:
    assert goal.verdict is not None
    subject = headline(goal.text.partition("\n")[0], 72)
    gates = [
        " ".join([f"- `{gate.command}` {gate_outcome(gate)}.", *gate_history(gate, 10)])
        for gate in goal.gates
    ]
    gates += [f"- {counted(len(goal.hidden_gates), 'hidden gate')} passed."] * bool(goal.hidden_gates)
    evidence = [f"- {name}: {proof}" for name, proof in goal.verdict.evidence.items()]
    parts = [
        subject,
        goal.text * (goal.text != subject),
        "\n".join(["Gates:", *gates]) if gates else "There was no gate, so only the judge vouched for it.",
        _measured(goal.metric) if goal.metric else "",
        "\n".join([f"The judge: {goal.verdict.reason}", *evidence]),
        "\n".join(proof_lines(goal)),
        f"Goalgate-Goal: {goal.name}",
    ]
    return redacted("\n\n".join(filter(None, parts))).replace("\0", "") + "\n"


def _measured(metric: MetricState) -> str:
    if one := metric.candidate:  # it is kept as the goal ends
        metric = metric.model_copy(update={"best": one.value, "confirmation": one.confirmation})
    return f"`{metric.command}`\n{metric_line(metric)}"
