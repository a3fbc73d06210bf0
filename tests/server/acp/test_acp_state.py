"""State that an editor shows beside the conversation: the mode, and the goal in JetBrains AIR."""

from unittest.mock import Mock

import pytest

from goalgate.server.acp.updates import Updates
from goalgate.server.demo.replies import Say
from support.acp import declaring
from support.client import RpcError
from support.rig import DONE, Hold, verdict, write

both_kinds = pytest.mark.parametrize("interactive", [False, True])


def air(rig, interactive=True, version=1):
    declared = {"_meta": {"jetbrains": {"air": {"version": version, "capabilities": []}}}}
    return declaring(rig, declared, interactive)


def shown(client):
    return [update["_meta"]["jetbrains"]["air"]["goal"] for update in client.updates("session_info_update")]


def reaches(client, status):
    return client.until(lambda: (goal := [None, *shown(client)][-1]) and goal["status"] == status and goal)


def control(client, action, **more):
    return client.call("_session/goal", sessionId=client.session_id, action=action, **more)


@both_kinds
def test_a_mode_and_a_model_that_another_client_chose_reach_the_editor(rig, interactive):
    client = rig.acp(interactive).new()
    other = rig.connect().open(client.session_id)
    other.send("/mode edits")
    client.until(lambda: client.updates("config_option_update"))
    assert [update["currentModeId"] for update in client.updates("current_mode_update")] == ["edits"]
    other.send("/model openai/other")
    client.until(lambda: len(client.updates("config_option_update")) == 2)
    options = client.updates("config_option_update")[-1]["configOptions"]
    assert [option["currentValue"] for option in options] == ["edits", "openai/other"]


@pytest.mark.parametrize("event", [{"type": "state", "changes": {"busy": True}}, {"type": "not-yet-made"}])
def test_an_event_of_an_unknown_type_shows_nothing(event):
    Updates(editor := Mock()).show(event, echoes_user=True)
    assert not editor.mock_calls


@pytest.mark.parametrize("version", [None, 0, "1", True])
def test_a_client_that_is_not_air_gets_none_of_it(rig, version):
    rig.model.worker.append(Say("Done."))
    rig.model.judge.append(DONE)
    client = (air(rig, version=version) if version is not None else rig.acp()).new()
    client.prompt("/goal Tidy up")
    assert "jetbrains" not in str(client.frames)
    with pytest.raises(RpcError) as refusal:
        control(client, "clear")
    assert refusal.value.code == -32601


@both_kinds
def test_air_sets_follows_and_clears_a_goal(rig, interactive):
    rig.model.worker += [hold := Hold(Say("NEEDS USER: Which cache?")), Say("Cleared.")]
    rig.model.judge.append(DONE)
    client = air(rig, interactive).new()
    assert client.welcome["_meta"]["jetbrains"]["air"] == {
        "version": 1,
        "capabilities": [],
        "goal": {
            "version": 1,
            "controlMethod": "_session/goal",
            "actions": ["set", "pause", "resume", "clear"],
        },
    }
    assert control(client, "set", objective="--attempts 2 clear") == {}
    assert reaches(client, "active")["objective"] == "--attempts 2 clear"
    hold.release()
    assert "Which cache?" in reaches(client, "blocked")["lastReason"]
    client.until(lambda: "The worker asks" in client.said())
    client.prompt("The small one")
    goal = reaches(client, "complete")
    assert (goal["iterations"], goal["controlMethod"], goal["tokenBudget"]) == (2, "_session/goal", None)
    assert goal["tokensUsed"] > 0
    control(client, "clear")
    client.until(lambda: shown(client)[-1] is None)


def test_air_pauses_and_resumes_a_goal_whose_prompt_is_open(rig):
    rig.model.worker += [hold := Hold(), Say("Done.")]
    rig.model.judge.append(DONE)
    client = air(rig).new()
    opened = client.start("/goal Tidy up")
    hold.reached()
    with pytest.raises(RpcError, match="already has a goal"):
        control(client, "set", objective="Another")
    control(client, "pause")
    reaches(client, "paused")
    assert client.is_open(opened)
    hold.release()
    assert client.stop_reason(opened) == "end_turn"
    control(client, "resume")
    reaches(client, "complete")


def test_the_stop_button_stops_a_goal_that_air_set(rig):
    rig.model.worker.append(hold := Hold())
    client = air(rig).new()
    control(client, "set", objective="Tidy up")
    hold.reached()
    client.cancel()
    reaches(client, "paused")
    hold.release()


@pytest.mark.parametrize("params", [{"action": "set"}, {"action": "set", "objective": " "}, {"action": "go"}])
def test_a_malformed_control_is_refused(rig, params):
    with pytest.raises(RpcError) as refusal:
        control(air(rig).new(), **params)
    assert refusal.value.code == -32602


def test_a_goal_at_its_budget_is_limited(rig):
    rig.model.worker += [Say("Started.")] * 2
    rig.model.judge.append(verdict("continue"))
    client = air(rig, interactive=False).new()
    client.prompt("/goal Tidy up")
    client.prompt("/goal budget --max-tokens 10")
    if client.state()["goal"]["status"] == "active":
        client.prompt("/goal step")
    assert reaches(client, "limited")["tokenBudget"] == 10


@both_kinds
def test_a_stale_goal_is_never_complete(rig, interactive):
    rig.model.worker += [write("notes", "fixed\n"), Say("Done.")]
    rig.model.judge += [DONE, DONE]
    client = air(rig, interactive).new()
    client.prompt("/goal Fix the notes")
    reaches(client, "complete")
    rig.put("notes", "broken again\n")
    loaded = air(rig, interactive)
    loaded.load(client.session_id)
    moved = air(rig, interactive).new()
    moved.prompt(f"/resume {client.session_id}")
    for one in (client, loaded, moved):
        assert "stale" in reaches(one, "paused")["lastReason"]
    assert {goal["status"] for one in (loaded, moved) for goal in shown(one)} == {"paused"}
    moved.prompt("/new")
    assert shown(moved)[-1] is None
    control(client, "resume")
    reaches(client, "complete")
