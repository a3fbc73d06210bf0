"""Questions, steering and the queue over ACP, with and without `--interactive`."""

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.goals import Goals
from support.rig import DONE, Hold, eventually, is_gone, verdict, write

both_kinds = pytest.mark.parametrize("interactive", [False, True])
QUESTION = Say("NEEDS USER: Which colour?")


def run_queue(client, interactive, command="/goals run"):
    """Return all that was said. An interactive client's run goes on after its prompt."""
    start = len(client.frames)
    client.prompt(command)
    if interactive:
        client.until(lambda: "To land:" in client.said(start))
    assert "To land:" in client.said(start)
    return client.said(start)


def slow_goal(rig, name="slow"):
    """Its first turn runs a command that never ends, and its next one finishes."""
    return Goals(rig).play(name, call("shell", command=f"echo $$ > {rig.outside}/{name}; sleep 600"))


@both_kinds
def test_a_workers_question_ends_the_prompt_and_the_next_message_answers_it(rig, interactive):
    rig.model.worker += [QUESTION, Say("Painted.")]
    rig.model.judge.append(DONE)
    client = rig.acp(interactive).new()
    assert "The worker asks: Which colour?" in client.prompt("/goal Paint it")
    assert "Goal done" in client.prompt("Green")
    assert "Green" in rig.last_told()


@pytest.mark.parametrize(("interactive", "form"), [(False, "/steer "), (True, "/steer "), (True, "")])
def test_steering_reaches_the_running_turn(rig, interactive, form):
    rig.model.worker += [hold := Hold(call("read", path="notes")), Say("Done.")]
    rig.model.judge.append(DONE)
    client = rig.acp(interactive).new()
    opened = client.start("/goal Tidy up")
    hold.reached()
    steering = client.start(f"{form}Use tabs")
    assert client.stop_reason(opened) == "end_turn"
    hold.release()
    assert client.stop_reason(steering) == "end_turn"
    assert "Use tabs" in rig.last_told()
    assert "Use tabs" in rig.last_told("judge")
    assert "Goal done after 1 turn" in client.said()
    assert not client.updates("user_message_chunk")


@both_kinds
def test_goals_are_added_run_answered_and_landed(rig, interactive):
    goals, client = Goals(rig), rig.acp(interactive).new()
    slow = goals.play("two", Say("Half."), {"two": ""}, verdicts=[verdict("continue"), DONE])
    client.prompt(f'/goals add --name two "{slow}"')
    assert "Queued paint" in client.prompt(
        f'/goals add --name paint "{goals.play("paint", QUESTION, {"paint": "green"})}"'
    )
    said = run_queue(client, interactive, "/goals run --jobs 2")
    assert "two: Goal done after 2 turns" in said
    assert "paint: Goal blocked after 1 turn. The worker asks: Which colour?" in said
    assert "goals step" not in said
    assert "Which colour?" in client.prompt("/goals list")
    client.prompt("/goals reply paint Green, please")
    run_queue(client, interactive)
    assert "Green, please" in goals.told("paint")
    assert "Landed" in client.prompt("/goals land paint")
    assert (rig.workspace / "paint").read_text() == "green"
    assert "No goal can go on" in client.prompt("/goals run")


@both_kinds
def test_attempts_run_to_their_end_and_another_can_be_chosen(rig, interactive):
    for model, content in (("model-short", "a\n"), ("model-long", "a\nb\n")):
        rig.model.play(model, [write("fix", content), Say("Finished.")], [])
    rig.model.judge += [DONE, DONE, call("choice", best=["A", "B"], reason="Both will do.")]
    client = rig.acp(interactive).new()
    client.prompt("/goal gate add test -e fix")
    models = "--attempt-model openai/model-short --attempt-model openai/model-long"
    said = run_queue(client, interactive, f"/goal --attempts 2 {models} Fix")
    assert "goals step" not in said
    assert [gate["command"] for gate in Goals(rig).all()["fix"]["gates"]] == ["test -e fix"]
    assert "fix.2 is chosen" in client.prompt("/goals choose fix 2")
    client.prompt("/goals land fix")
    assert (rig.workspace / "fix").read_text() == "a\nb\n"


@pytest.mark.parametrize("form", ["queue", "attempts"])
def test_a_cancel_stops_the_run_and_the_next_run_carries_on(rig, form):
    client, text = rig.acp().new(), slow_goal(rig)
    if form == "queue":
        client.prompt(f'/goals add --name slow "{text}"')
    else:
        rig.model.play(text, [Say("Finished.")], [DONE])
        rig.model.judge.append(call("choice", best=["A"], reason="It is clearer."))
    opened = client.start("/goals run" if form == "queue" else f"/goal --attempts 2 {text}")
    pid = rig.pid_from("slow")
    client.cancel()
    assert client.stop_reason(opened) == "cancelled"
    assert is_gone(pid)
    assert "The queue is stopped" in client.said()
    assert [goal["status"] for goal in Goals(rig).all().values()] == ["paused"]
    assert "To land:" in client.prompt("/goals run")


@both_kinds
def test_a_run_can_be_looked_at_and_stopped_by_a_command(rig, interactive):
    client = rig.acp(interactive).new()
    client.prompt(f'/goals add --name slow "{slow_goal(rig)}"')
    client.start("/goals run")
    pid, start = rig.pid_from("slow"), len(client.frames)
    listing = client.start("/goals list")
    client.until(lambda: "running" in client.said(start) or "active" in client.said(start))
    if not interactive:
        assert client.is_open(listing)
        with pytest.raises(RpcError, match="running here already"):
            client.prompt("/goals run")
    assert "The queue is stopped" in client.prompt("/stop")
    eventually(lambda: is_gone(pid))
    assert Goals(rig).all()["slow"]["status"] == "paused"


def test_a_run_ends_with_its_editor(rig):
    client = rig.acp().new()
    client.prompt(f'/goals add --name slow "{slow_goal(rig)}"')
    client.start("/goals run")
    pid = rig.pid_from("slow")
    client.kill()
    eventually(lambda: is_gone(pid))
    assert Goals(rig).all()["slow"]["status"] == "paused"


def test_a_run_that_nobody_could_approve_is_refused(rig):
    client = rig.acp(GOALGATE_MODE="ask").new()
    client.prompt(f'/goals add "{Goals(rig).play("one", {"one": ""})}"')
    with pytest.raises(RpcError, match="--mode auto"):
        client.prompt("/goals run")
    assert "To land:" in client.prompt("/goals run --mode auto")
