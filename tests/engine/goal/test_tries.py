"""Seeded walks through the machine of a goal on a number, with controls at any moment."""

import random

import pytest

from goalgate.engine.goal import signals as s
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.state import MetricState, Remark, Snapshot, new_goal
from goalgate.protocol.types import Doubt, GateResult, GateSpec, Verdict

CONTROLS = [
    s.Paused("Stop."),
    s.Interrupted(),
    s.Steered(Remark(text="So.")),
    s.SteeringHeard(),
    s.Rewound(0),
    s.SubgoalAdded("More"),
]


class World:
    """A tree is a number, which says all that is true of it."""

    def __init__(self, seed):
        self.chance, self.tree = random.Random(seed), 100

    def answer(self, work, goal):
        chance, tree = self.chance, self.tree
        is_green, is_doubted = tree % 3 != 0, tree % 5 == 1
        match work:
            case s.TakeTurn():
                self.tree = chance.choice([tree, chance.randrange(1, 120)])
                return s.TurnEnded("Tried.")
            case s.TakeSnapshot() | s.Keep():
                self.tree = chance.randrange(1, 120) if chance.random() < 0.03 else tree
                snapshot = Snapshot(tree=str(self.tree), head="")
                is_agreed = goal.phase == "keeping" or (goal.verdict and goal.verdict.verdict == "done")
                commit = snapshot.tree if is_agreed and snapshot == goal.left_by_gates else None
                edited = frozenset(["file"] * (getattr(work, "since", None) not in (None, snapshot.tree)))
                return s.SnapshotTaken(snapshot, commit=commit, edited=edited, users=edited)
            case s.RunGate(gate):
                result = GateResult(status="passed" if is_green else "failed", exit_code=int(not is_green))
                return s.GateRan(gate.command, (GateRun(result),))
            case s.Prove():
                return s.Proved((Doubt(id=str(tree), kind="any", text="Hm."),) * is_doubted)
            case s.MeasureBaseline():
                return s.BaselineMeasured(100)
            case s.Measure():
                is_same, is_good = (
                    str(tree) == goal.metric.best_tree.tree,
                    tree < (51 if goal.metric.is_met else goal.metric.best),
                )
                confirmation = "Confirmed." * (tree <= 50 and (is_good or is_same))
                return s.Measured(
                    1, is_same, tree, objection="No better." * (not is_good), confirmation=confirmation
                )
            case s.Revert():
                self.tree = int(goal.metric.best_tree.tree)
                return s.Reverted(1, str(self.tree))
            case s.AskJudge():
                word, unmet = chance.choice(
                    [("done", ()), ("done", ()), ("continue", (f"T{goal.turns}",)), ("blocked", ())]
                )
                return s.Judged(Verdict(verdict=word, unmet=unmet))
            case s.Escalate(why):
                return s.Escalated(why, False)


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_nothing_is_kept_or_done_that_is_red_doubted_or_short_of_the_target(first_seed):
    ends = 0
    for seed in range(first_seed, first_seed + 100):
        world, work = World(seed), None
        goal = new_goal("id", "Lower it", [GateSpec(command="check")], 20)
        goal.branch, goal.metric = (
            "branch",
            MetricState(command="cost", direction="minimize", target=50, timeout=1),
        )
        for _ in range(200):
            if world.chance.random() < 0.04:
                goal = advance(goal, world.chance.choice(CONTROLS))[0]
                work = None if goal.phase == "idle" else work
            if not (work or goal.is_going):
                goal = advance(goal, s.Resumed())[0]
            goal, effects = advance(goal, world.answer(work, goal) if work else s.StepAsked())
            work = next((effect for effect in effects if isinstance(effect, s.Work)), None)
            assert all(
                int(one.tree) % 3 and int(one.tree) % 5 != 1 for one in goal.metric.history if one.kept
            ), seed
            if goal.status == "done":
                assert (goal.commit, world.tree <= 50, world.tree % 3 != 0, world.tree % 5 != 1) == (
                    str(world.tree),
                    True,
                    True,
                    True,
                ), seed
                ends += 1
                break
    assert ends > 50
