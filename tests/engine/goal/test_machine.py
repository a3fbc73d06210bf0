"""Properties of the goal's state machine, checked against what really ran."""

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from goalgate.engine.goal import signals as s
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.state import GateState, GoalState, Remark, Snapshot, new_goal
from goalgate.protocol.types import Doubt, GateResult, GateSpec, Tamper, Verdict, Wait

DOUBT = Doubt(id="own", kind="ledger", text="A test is gone.")
COMMANDS = st.sampled_from("abc")
SPECS = st.builds(GateSpec, command=COMMANDS, retries=st.integers(0, 3), always=st.booleans())
RESULTS = st.sampled_from(
    [GateResult(status="passed", exit_code=0)] * 2 + [GateResult(status="failed", exit_code=1)] * 2
)
RULINGS = st.sampled_from(
    [
        *[
            s.Judged(Verdict(verdict=word))
            for word in ("done", "done", "done", "continue", "wait", "blocked")
        ],
        s.Judged(Verdict(verdict="done", unmet=("G",))),
        s.Judged(Verdict(verdict="done", excused={"W1": "It is the goal."})),
        s.JudgeUnreadable("?"),
        s.JudgeFailed("500"),
    ]
)
CONTROLS = st.one_of(
    st.sampled_from([s.Paused("user"), s.Paused("left", unattended=True), s.Attended(), s.Interrupted()]),
    st.sampled_from([s.Resumed(), s.SubgoalAdded("more"), s.SubgoalsRemoved(("S1",)), s.GatesLeft(None)]),
    st.sampled_from(
        [s.Woken("over"), s.Woken("over"), s.Parked(Wait(kind="process"), "pid"), s.OutsideChange()]
    ),
    st.sampled_from(
        [
            s.Unpaused(),
            s.Rewound(0),
            s.ModelUnavailable(Wait(kind="time", seconds=1), "429"),
            s.ProtectionChanged((), ()),
            s.DoubtsAccepted(("W1",)),
        ]
    ),
    st.builds(s.GatesAdded, st.tuples(SPECS)),
    st.builds(s.GatesRemoved, st.tuples(COMMANDS)),
    st.builds(s.GateChecked, COMMANDS, st.tuples(st.builds(GateRun, RESULTS))),
    st.sampled_from([s.Steered(Remark(text="also")), s.MessageWaits(True), s.MessageWaits(False)]),
)
# Each move answers the work in hand with the part that fits, after something that may happen meanwhile.
MOVES = st.tuples(
    st.integers(0, 3).flatmap(
        lambda n: st.none() if n else CONTROLS | st.sampled_from(["edit", "unreadable", "tamper", "restore"])
    ),
    RESULTS,
    RULINGS,
    st.tuples(st.sampled_from(["passed"] * 3 + ["failed"]), st.sampled_from([(), (), (DOUBT,)])),
)
STORIES = st.tuples(st.lists(SPECS, max_size=3), st.lists(MOVES, min_size=15, max_size=60), st.booleans())


class World:
    """Plays the driver, and keeps its own account of what really happened."""

    def __init__(self, specs, is_strict):
        self.goal = new_goal("id", "Do it", specs, max_turns=4)
        self.goal.baseline_is_due = True
        self.goal.strict, self.goal.hidden_gates = is_strict, (GateState(command="h", hidden=True),)
        self.work = self.proved = self.proved_tree = None
        self.tree = 0
        self.tampered = ()  # in a file that no snapshot holds
        self.really_ran = {}  # since the worker's last turn
        self.asked_about = self.ruling = None

    def apply(self, event):
        before = self.goal.model_dump()
        goal, effects = advance(self.goal, event)
        assert self.goal.model_dump() == before
        self.goal = goal
        work = [effect for effect in effects if isinstance(effect, s.Work)]
        assert len(work) <= (0 if isinstance(event, s.Control) or goal.status != "active" else 1)
        if work and isinstance(work[0], s.AskJudge):
            assert self.all_really_green()
            assert not (self.tampered and isinstance(event, s.SnapshotTaken))
            self.asked_about = self.situation()
        return work[0] if work else None

    def all_really_green(self):
        return all(self.really_ran.get(gate.command) == "passed" for gate in self.goal.gates)

    def situation(self):
        return self.tree, self.goal.criteria, [gate.command for gate in self.goal.gates]

    def play(self, meanwhile, result, ruling, proof):
        if meanwhile == "edit":
            self.tree += 1
        elif meanwhile in ("tamper", "restore"):
            self.tampered = (Tamper(path="test", change="changed"),) if meanwhile == "tamper" else ()
        elif isinstance(meanwhile, s.Control):
            self.apply(meanwhile)
            if isinstance(meanwhile, s.Interrupted | s.Rewound):
                self.work = None
            if isinstance(meanwhile, s.GateChecked):
                self.really_ran[meanwhile.command] = meanwhile.runs[0].result.status
        match self.work:
            case None:
                outcome = s.StepAsked()
            case s.TakeTurn():
                self.apply(s.SteeringHeard())
                outcome, self.really_ran = s.TurnEnded("claim"), {}
            case s.TakeSnapshot():
                outcome = s.SnapshotTaken(
                    None if meanwhile == "unreadable" else Snapshot(tree=str(self.tree), head="h"),
                    tampered=self.tampered,
                )
            case s.RunGate(gate):
                outcome, self.really_ran[gate.command] = (
                    s.GateRan(gate.command, (GateRun(result),)),
                    result.status,
                )
            case s.Escalate(why):
                outcome = s.Escalated(why, handed_off=result.status == "passed")
            case s.Prove():
                hidden = tuple(
                    gate.model_copy(update={"status": proof[0]}) for gate in self.goal.hidden_gates
                )
                outcome = self.proved = s.Proved(proof[1], hidden_gates=hidden)
                self.proved_tree = self.tree
            case s.AskJudge():
                outcome = self.ruling = ruling
        self.work = self.apply(outcome)


def play(story):
    specs, moves, is_strict = story
    world = World(specs, is_strict)
    for move in moves:
        world.play(*move)
        assert 0 <= world.goal.turns_left <= 4
        assert (world.work is None) == (world.goal.phase == "idle")
        if world.goal.status == "done":
            break
    return world


@settings(max_examples=500)
@given(STORIES)
def test_no_sequence_of_events_reaches_done_past_a_red_gate_or_a_stale_verdict(story):
    world = play(story)
    if world.goal.status == "done":
        assert world.all_really_green()
        assert (world.tampered, world.goal.steering, world.goal.message_waits) == ((), (), False)
        assert (world.ruling.verdict.verdict, world.ruling.verdict.unmet) == ("done", ())
        assert (world.proved_tree, world.proved.hidden_gates[0].status) == (world.tree, "passed")
        is_excused = world.goal.accepted_doubts or (world.ruling.verdict.excused and not world.goal.strict)
        assert is_excused or not world.proved.doubts
        assert world.asked_about == world.situation()
    assert GoalState.model_validate_json(world.goal.model_dump_json()).model_dump() == world.goal.model_dump()


@pytest.mark.parametrize(
    "reached",
    [
        lambda goal: goal.status == "done" and len(goal.gates) > 1 and goal.turns > 1,
        lambda goal: any(gate.replayed for gate in goal.gates),
        lambda goal: goal.judge_outdated > 0,
        lambda goal: goal.tampered_turns > 0,
        lambda goal: goal.status == "done" and goal.doubts,
    ],
    ids=["done after red", "a replay", "a dropped verdict", "a protected file", "an excused doubt"],
)
def test_the_stories_reach_the_cases_that_matter(reached):
    found = find(
        STORIES,
        lambda story: reached(play(story).goal),
        settings=settings(max_examples=3000, phases=["generate"]),
    )
    assert reached(play(found).goal)
