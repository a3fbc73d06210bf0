"""What a real run adds to all that is known of a gate: its baseline, its excuses, and whether it is flaky."""

from collections.abc import Iterable

from goalgate.engine.goal.excuses import excused_tests, excuses_ended_by, marked_as_excused, ran_to_its_end
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.reasons import lacks_checks
from goalgate.engine.goal.signals import SnapshotTaken
from goalgate.engine.goal.state import GateState, GoalState, Wording
from goalgate.protocol.types import GateBaseline

_MOST_SAME_TREES = 4


def after_runs(gate: GateState, runs: Iterable[GateRun], wording: Wording) -> GateState:
    """Record real runs on the present tree. They spend no retry."""
    for run in runs:
        gate = _after_run(gate, run, wording)
    return gate


def note_tree(goal: GoalState, tree: str | None) -> None:
    """The gates are about to run on this tree. What they did on another says nothing of it."""
    if tree not in goal.same_trees:
        forget_tree(goal)
        goal.same_trees = (tree,) if tree else ()


def note_writes(goal: GoalState, taken: SnapshotTaken) -> frozenset[str]:
    """Return the files that changed under the gates and may not be their output."""
    # A file of the user's must change again in a repeated run, and their code is never taken for output.
    could_be_output = taken.edited if goal.rechecks else taken.edited & goal.gate_outputs
    goal.rewritten_outputs |= (could_be_output & goal.last_written) - taken.users
    goal.gate_outputs |= taken.added | goal.rewritten_outputs
    goal.last_written = taken.added | taken.edited
    disturbed = (taken.edited - goal.rewritten_outputs) | taken.users
    if taken.snapshot and not disturbed:
        _note_tree_left(goal, taken.snapshot.tree)
    return disturbed


def _note_tree_left(goal: GoalState, tree: str) -> None:
    others = [other for other in goal.same_trees if other != tree]
    goal.same_trees = (*others[1 - _MOST_SAME_TREES :], tree)


def forget_tree(goal: GoalState) -> None:
    goal.gates = tuple(map(not_run_on_tree, goal.gates))


def not_run_on_tree(gate: GateState) -> GateState:
    return gate.model_copy(update={"failures_on_tree": 0, "has_passed_on_tree": False})


def _after_run(earlier: GateState, run: GateRun, wording: Wording) -> GateState:
    gate = earlier.model_copy(
        update={**dict(run.result), "replayed": False, "is_from_baseline": run.is_baseline}
    )
    gate.failing, gate.details = run.tests.named("failed"), run.tests.details
    gate.unexplained = (run.result.error and f"it {run.result.error}") or run.tests.unexplained
    gate.most_tests_run = max(gate.most_tests_run, gate.tests_run or 0)
    gate.record = run.record
    if run.is_baseline:
        gate.baseline_record, gate.began_without_checks = run.record, lacks_checks(gate)
        gate.baseline = GateBaseline(
            status="passed" if gate.exit_code == 0 else "failed", failing=gate.failing
        )
    _apply_excuses(gate, run, wording)
    _compare(gate, earlier, run)
    if gate.status == "passed":
        gate.attempts, gate.finding_keys = 0, ()
    return gate


def _apply_excuses(gate: GateState, run: GateRun, wording: Wording) -> None:
    gate.ended_excuses |= excuses_ended_by(run, gate)
    gate.excused = excused_tests(gate, gate.failing, wording)
    if gate.excused:
        gate.findings = marked_as_excused(gate)
    if gate.status == "passed" or not gate.has_excuses or len(gate.excused) < len(gate.failing):
        return
    if gate.failing and ran_to_its_end(run):
        gate.status, gate.findings = "passed", ()
    else:
        why = gate.unexplained or "its output names no failing test"
        gate.hint = f"{gate.hint or ''} Its failure cannot be excused, because {why}.".strip()


def _compare(gate: GateState, earlier: GateState, run: GateRun) -> None:
    before, outcomes = set(earlier.failing), run.tests.outcomes
    lists_only_failures = ran_to_its_end(run) and "passed" not in outcomes.values()
    unlisted = "passed" if lists_only_failures else None
    gate.fixed = tuple(test for test in earlier.failing if outcomes.get(test, unlisted) == "passed")
    has_run = earlier.status != "pending"
    gate.newly_failing = tuple(test for test in gate.failing if has_run and test not in before)
    if earlier.failures_on_tree or earlier.has_passed_on_tree:
        # A test that fails now may only not have been reached before.
        was_whole = earlier.exit_code == 0 or not earlier.unexplained
        changed = (*gate.fixed, *(gate.newly_failing if was_whole else ()))
        gate.flaky |= bool(changed) or gate.status != earlier.status
        gate.flaky_tests = tuple(dict.fromkeys((*gate.flaky_tests, *changed)))
    if gate.status == "passed":
        gate.failures_on_tree, gate.has_passed_on_tree = 0, True
    else:
        gate.failures_on_tree = earlier.failures_on_tree + 1 if before == set(gate.failing) else 1
