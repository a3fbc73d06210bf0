"""A goal whose workspace is deleted pauses at once, whatever it is doing."""

import shutil

import pytest

from goalgate.engine.util.folder_watch import FolderWatch
from goalgate.server.demo.replies import Say, call
from support.external_agent import Agent
from support.goals import Goals
from support.rig import DONE, Hold, eventually, is_gone, make_repository, write


def lingering(rig):
    return f"echo $$ > {rig.outside}/pid; exec sleep 600"


def start(rig, *commands, **environment):
    client = rig.session(interactive=True, **environment)
    for command in commands:
        client.send(command)
    client.start("/goal Fix it")
    return client


def assert_paused_for(client, folder):
    assert f"The workspace {folder} is gone. Put it back" in client.goal_reaches("paused")["reason"]
    client.idle()
    assert not folder.exists()


@pytest.mark.parametrize("role", ["worker", "judge"])
def test_while_a_model_answers(rig, role):
    hold = Hold(write("src/made", "") if role == "worker" else DONE)
    rig.model.worker += [hold] if role == "worker" else [Say("Fixed.")]
    rig.model.judge += [hold]
    client = start(rig)
    hold.reached()
    shutil.rmtree(rig.workspace)
    assert_paused_for(client, rig.workspace)
    hold.release()
    assert len(rig.requests(role)) == 1


@pytest.mark.parametrize("running", ["tool", "job", "gate"])
def test_while_a_command_runs(rig, running):
    rig.model.worker += [call("shell", command=lingering(rig), background=running == "job"), Say("Started.")]
    client = start(rig, f"/goal gate add {lingering(rig) if running == 'gate' else 'false'}")
    pid = rig.pid_from("pid")
    if running == "job":
        client.goal_reaches("waiting")
    asked = len(rig.model.received)
    shutil.rmtree(rig.workspace)
    assert_paused_for(client, rig.workspace)
    eventually(lambda: is_gone(pid))
    assert (client.idle()["goal"]["status"], len(rig.model.received)) == ("paused", asked)


def test_while_a_write_awaits_approval(rig):
    rig.model.worker += [write("src/made", "")]
    client = start(rig, GOALGATE_MODE="ask")
    client.event("approval")
    shutil.rmtree(rig.workspace)
    assert_paused_for(client, rig.workspace)
    assert client.state()["approval"] is None


def test_an_outside_agent_is_ended(rig):
    agent = Agent(rig.outside / "agent", [[["hang"]]], "")
    client = start(rig, GOALGATE_MODEL=agent.model)
    eventually(agent.prompts)
    shutil.rmtree(rig.workspace)
    assert_paused_for(client, rig.workspace)
    eventually(lambda: is_gone(agent.pids()[0]))


def test_the_jobs_of_a_blocked_goal_and_its_heartbeat_end(rig):
    rig.model.worker += [call("shell", command=lingering(rig), service=True), call("ask", question="Well?")]
    client = start(rig, "/heartbeat every 10m Look around")
    client.goal_reaches("blocked")
    pid = rig.pid_from("pid")
    shutil.rmtree(rig.workspace)
    eventually(lambda: is_gone(pid))
    assert client.state()["heartbeat"]["status"] == "paused"


@pytest.mark.parametrize("moved", ["above/work", "above"])
def test_a_move_pauses_a_wait_and_the_goal_goes_on_once_it_is_back(rig, moved):
    rig.workspace = make_repository(rig.outside / "above/work")
    neighbour = make_repository(rig.outside / "above/neighbour")
    rig.model.worker += [call("shell", command=lingering(rig), background=True), Say("Started.")]
    client = start(rig, "/goal gate add test -e made")
    client.goal_reaches("waiting")
    shutil.rmtree(neighbour)
    assert client.goal()["status"] == "waiting"
    (rig.outside / moved).rename(rig.outside / "elsewhere")
    assert_paused_for(client, rig.workspace)
    (rig.outside / "elsewhere").rename(rig.outside / moved)
    rig.model.worker += [write("made", ""), Say("Fixed.")]
    rig.model.judge += [DONE]
    assert client.goal("/goal resume")["status"] == "done"


def test_a_folder_that_takes_its_place_at_once_is_not_worked_in(rig):
    swap = f"cd /; mv {rig.workspace} {rig.outside}/old; mkdir {rig.workspace}; sleep 600"
    rig.model.worker += [call("shell", command=swap)]
    reason = start(rig).goal_reaches("paused")["reason"]
    assert (f"The workspace {rig.workspace} " in reason, len(rig.requests())) == (True, 1)


def test_a_rewind_fills_an_empty_folder_that_is_put_back(rig):
    rig.model.worker += [hold := Hold()]
    client = start(rig)
    hold.reached()
    shutil.rmtree(rig.workspace)
    assert_paused_for(client, rig.workspace)
    hold.release()
    rig.workspace.mkdir()
    client.send("/goal rewind --force 0")
    assert (rig.workspace / "notes").read_text() == "first\n"


def test_a_goals_worktree_and_the_queue_goes_on(rig):
    goals = Goals(rig)
    goals.add("doomed", call("shell", command=lingering(rig)))
    goals.add("other", {"made": ""})
    with rig.spawn("goals", "run") as run:
        pid = rig.pid_from("pid")
        shutil.rmtree(folder := goals.folder("doomed"))
        assert f"The workspace {folder} is gone. `goals drop`" in run.communicate()[1]
    statuses = [goal["status"] for goal in goals.all().values()]
    assert (sorted(statuses), is_gone(pid), folder.exists()) == (["done", "paused"], True, False)
    goals.cli("drop", "doomed")


def test_where_no_folder_can_be_watched_the_next_model_call_is_not_made(timed_rig, monkeypatch):
    rig = timed_rig
    monkeypatch.setattr(FolderWatch, "_open", lambda self: False)
    rig.model.worker += [lambda: shutil.rmtree(rig.workspace) or write("src/made", "")]
    assert_paused_for(start(rig), rig.workspace)
    assert len(rig.requests()) == 1
