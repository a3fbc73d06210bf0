"""Every client hears of each change of state, and a command acts only on what it was meant for."""

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.rig import Hold


@pytest.mark.parametrize(
    ("command", "field"),
    [
        ("/mode edits", "mode"),
        ("/model openai/other", "model"),
        ("/effort low", "effort"),
        ("/heartbeat every 1h Report", "heartbeat"),
        ("/sessions rename Mine", "title"),
        ("/goal gate add true", "gates"),
        ("/detach", "detached"),
    ],
)
def test_a_second_client_is_told(rig, command, field):
    first = rig.session(interactive=True)
    second = rig.connect(interactive=True).open(first.state()["sessionId"])
    state = first.send(command)["state"]
    assert second.event("state", lambda event: field in event["changes"])["changes"][field] == state[field]
    first.send("/attach")


def test_a_command_for_another_goal_or_gate_does_nothing(own_rig):
    rig = own_rig  # the listing below must hold no other test's goal
    rig.model.worker += [hold := Hold()]
    client = rig.session(interactive=True)
    client.send("/goal gate add true")
    session_id = client.state()["sessionId"]
    with pytest.raises(RpcError, match="have changed meanwhile"):
        client.call("goal/gate/remove", sessionId=session_id, number=1, command="false")
    with rig.spawn("run", "Go") as running:
        hold.reached()
        [going] = client.call("session/list", running=True)["sessions"]
        with pytest.raises(RpcError, match="another goal"):
            client.call("goal/clear", sessionId=going["sessionId"], goalId="earlier")
        client.call("stop", sessionId=going["sessionId"], goalId=going["goal"]["id"])
        assert "You stopped it" in running.communicate()[1]
    hold.release()


def test_a_stored_key_serves_a_terminal_too(own_rig):
    rig = own_rig
    rig.store_secrets()
    rig.model.worker += [Say("Gone.")]
    rig.cli("run", "Go", "--max-turns", "1", OPENAI_API_KEY="", OPENAI_BASE_URL="")
    assert rig.model.received[0].headers["authorization"] == "Bearer scripted-key"


def test_only_the_protected_changes_that_were_shown_are_accepted(rig):
    rig.model.worker += [call("ask", question="Which?")]
    client = rig.session()
    client.send("/goal protect notes")
    session_id = client.send("/goal Go")["state"]["sessionId"]
    rig.put("notes", "seen\n")
    shown = client.call("session/tampered", sessionId=session_id)
    assert [tamper["path"] for tamper in shown["tampered"]] == ["notes"]
    assert client.call("session/protected", sessionId=session_id, path="notes")["text"] == "first\n"
    rig.put("notes", "not seen\n")
    with pytest.raises(RpcError, match="changed again"):
        client.call("goal/protect/accept", sessionId=session_id, shown=shown["digest"])
    digest = client.call("session/tampered", sessionId=session_id)["digest"]
    assert "notes" in client.call("goal/protect/accept", sessionId=session_id, shown=digest)["text"]


def test_a_failing_test_is_listed_with_its_cause_first(rig):
    rig.put("test_it.py", "def test_it():\n    assert 1 + 1 == 3\n")
    client = rig.session()
    client.send("/goal gate add pytest -q")
    client.send("/goal gate run")
    [gate] = client.call("session/tests", sessionId=client.session_id)["gates"]
    [test] = gate["tests"]
    first, _, details = test["message"].partition("\n")
    assert (first, test["line"], "def test_it():" in details) == ("assert (1 + 1) == 3", 2, True)
