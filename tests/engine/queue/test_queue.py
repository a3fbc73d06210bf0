"""Queueing goals and running them."""

import signal

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.cron import Cron
from support.rig import DONE, Hold, eventually, write

PRICES = '[models."openai/scripted"]\ninput_price = 1000\noutput_price = 1\n'


def statuses(goals):
    return {name: goal["status"] for name, goal in goals.all().items()}


def test_adding_starts_nothing_and_a_question_holds_up_only_what_follows_it(rig, goals):
    goals.add("asks", call("ask", question="Which colour?"), {"colour": "red\n"})
    goals.add("child", {"child": ""}, gate="test -f colour", options=["--after", "ASKS"])
    goals.add("other", {"other": ""})
    assert (set(statuses(goals).values()), rig.requests()) == ({"queued"}, [])
    assert goals.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    goals.cli("run", code=1)
    assert statuses(goals) == {"asks": "blocked", "child": "queued", "other": "done"}
    rows = goals.cli("list").splitlines()
    assert [row.split()[0] for row in rows[1:4]] == ["asks", "other", "child"]
    assert rows[1].endswith("Which colour?")
    calls = len(rig.requests())
    assert "No goal can go on" in goals.cli("run")
    goals.cli("reply", "asks", "Red, please")
    assert len(rig.requests()) == calls
    goals.cli("run")
    assert set(statuses(goals).values()) == {"done"}
    assert all("Red, please" in goals.told("asks", role) for role in ("worker", "judge"))
    assert goals.git("rev-parse", "goalgate/child^") == goals.git("rev-parse", "goalgate/asks")


def test_jobs_bounds_how_many_run_at_once(rig, goals):
    holds = {name: Hold(write(name, "")) for name in ("one", "two", "three")}
    for name, hold in holds.items():
        goals.add(name, hold)
    with rig.spawn("goals", "run", "--jobs", "2") as run:
        holds["one"].reached()
        holds["two"].reached()
        assert statuses(goals) == {"one": "active", "two": "active", "three": "queued"}
        assert "still at work" in goals.cli("land", "one", "--force", code=1)
        holds["one"].release()
        holds["three"].reached()
        for hold in holds.values():
            hold.release()
        assert "3 of 3 goals done" in run.communicate()[0]
    assert run.returncode == 0


def test_a_script_gets_one_turn_for_each_step(rig, goals):
    goals.add("one", {"one": ""})
    goals.add("two", {"two": ""})
    client = rig.connect()
    with pytest.raises(RpcError, match="`goals run` first"):
        client.call("goals/step")
    assert client.call("goals/run", jobs=2)["hasMore"]
    assert rig.requests() == []
    client.call("goals/step")
    assert statuses(goals) == {"one": "done", "two": "queued"}
    client.call("goals/step")
    last = client.call("goals/step")
    assert (last["hasMore"], last["ok"], len(last["goals"])) == (False, True, 2)


def test_an_interactive_client_runs_it_in_the_server_while_it_is_there(rig, goals):
    client = rig.session(interactive=True)
    hold = Hold()
    client.send(f'/goals add {goals.play("one", hold, {"one": ""})} --name one --gate "test -f one"')
    client.send("/goals run")
    hold.reached()
    client.kill()
    eventually(lambda: statuses(goals) == {"one": "paused"})
    hold.release()
    client = rig.session(interactive=True)
    client.send("/goals run")
    client.event("notice", lambda event: "1 of 1 goal done" in event["text"])
    client.send(f"/goal --worktree --name two {goals.play('two', {'two': ''})}")
    client.event("notice", lambda event: event["text"].startswith("two: Goal done"))
    assert client.state()["goal"] is None


def test_it_goes_on_for_a_detached_session_and_stops_when_told(rig, goals):
    goals.add("one", first := Hold(write("one", "")))
    goals.add("two", second := Hold())
    client = rig.session(interactive=True)
    client.send("/goals run")
    client.send("/detach")
    session_id = client.state()["sessionId"]
    first.reached()
    client.kill()
    first.release()
    second.reached()
    assert "queue is stopped" in rig.connect().open(session_id).send("/stop")["text"]
    eventually(lambda: statuses(goals) == {"one": "done", "two": "paused"})
    second.release()


def test_an_interrupt_pauses_and_the_next_run_carries_on(rig, goals):
    goals.add("one", hold := Hold(), {"one": ""})
    with rig.spawn("goals", "run") as run:
        hold.reached()
        run.send_signal(signal.SIGTERM)
        run.communicate()
    hold.release()
    assert run.returncode == 130
    eventually(lambda: statuses(goals) == {"one": "paused"})
    goals.cli("run")
    assert statuses(goals) == {"one": "done"}


def test_a_kill_while_the_judge_rules_costs_no_further_turn(own_rig, own_goals):
    text = own_goals.play("one", {"one": ""}, verdicts=[hold := Hold(DONE), DONE])
    own_goals.cli("add", text, "--setup", own_rig.counting("true", "setup"), "--gate", "true")
    with own_rig.spawn("goals", "run") as run:
        hold.reached()
        own_rig.crash_server()
        run.communicate()
    hold.release()
    own_goals.cli("run")
    assert (len(own_rig.requests()), own_rig.runs("setup")) == (2, 1)


def test_one_cap_covers_the_whole_run_and_one_summary_is_sent(own_rig, own_goals, platforms):
    own_rig.configure(platforms.webhook())
    for name in ("one", "two", "three"):
        own_goals.add(name, {name: ""})
    assert "No price is known" in own_goals.cli("run", "--max-cost", "5", code=2)
    own_rig.configure(PRICES + platforms.webhook())
    said = own_goals.cli("run", "--max-cost", "5", "--notify", "team", code=1)
    assert statuses(own_goals) == {"one": "done", "two": "paused", "three": "queued"}
    assert "reached its cap" in said
    assert [text.startswith("The queue of work: 1 of 2 goals done") for text in platforms.texts()] == [True]
    own_goals.play("two")
    own_goals.cli("run")


def test_a_mode_that_asks_is_refused_before_the_night(rig, goals):
    goals.add("one", {"one": ""}, GOALGATE_MODE="ask")
    assert "--mode auto" in goals.cli("run", code=2, GOALGATE_MODE="ask")
    goals.cli("run", "--mode", "auto", GOALGATE_MODE="ask")


def test_a_goal_that_paused_by_itself_waits_for_the_user(rig, goals):
    goals.add("one", Say("No."), {"one": ""}, gate="test -f one", options=["--max-turns", "1"])
    goals.cli("run", code=1)
    assert "No goal can go on" in goals.cli("run")
    goals.cli("resume", "one")
    goals.cli("run")


def test_a_reply_to_a_done_goal_asks_for_more(goals):
    goals.finish("one", {"one": ""})
    goals.play("one", {"more": ""})
    goals.cli("reply", "one", "Add more")
    assert "not done" in goals.cli("land", "one", code=1)
    goals.cli("run")
    goals.cli("land", "one")
    assert (goals.files("main"), goals.git("rev-list", "--count", "main")) == (["more", "notes", "one"], "2")


def test_a_scheduled_job_runs_the_queue_or_its_own_goal_in_a_worktree(own_rig, own_goals):
    cron = Cron(own_rig)
    own_goals.add("one", {"one": ""})
    with pytest.raises(RpcError, match="no option --job"):
        cron.add("every 1h", "/goals run --job 2")
    cron.add("every 1h", "/goals run --jobs 2", job="night")
    assert "1 of 1 goal done" in cron.run("night")["summary"]
    own_goals.add("waits")
    cron.add("every 1h", own_goals.play("tidy", {"tidy": ""}), job="tidy", worktree=True)
    assert cron.run("tidy")["status"] == "ok"
    assert statuses(own_goals) == {"one": "done", "waits": "queued", "work-on-tidy": "done"}
    assert own_goals.git("status", "--short") == ""


def test_the_worker_may_look_at_goals_but_not_land_them(rig, goals):
    goals.finish("one", {"one": ""})
    command = "goalgate goals land one; goalgate goals list --json | grep -o '\"branch\"' | wc -l"
    goals.finish("two", call("shell", command=command))
    refusal, listed = rig.tool_results()[0].splitlines()[:2]
    assert ("not steer" in refusal, listed.strip(), goals.files("main")) == (True, "2", ["notes"])


def test_a_window_that_reloads_gets_its_run_back(rig, goals):
    goals.add("one", hold := Hold(), {"one": ""})
    client = rig.session(interactive=True)
    session_id = client.state()["sessionId"]
    client.send("/goals run")
    hold.reached()
    client.kill()
    eventually(lambda: statuses(goals) == {"one": "paused"})
    hold.release()
    rig.connect(interactive=True).open(session_id).event(
        "notice", lambda event: "1 of 1 goal done" in event["text"]
    )


def test_a_queued_goal_can_take_what_a_session_has_staged_and_lands_only_as_it_was_seen(rig, goals):
    client = rig.session()
    client.send("/goal gate add --timeout 20m true")
    client.send("/goal protect notes")
    text = goals.play("one", call("shell", command="touch run; chmod +x run"))
    plain = rig.connect()
    [goal] = plain.call("goals/add", text=text, name="one", stagedIn=client.state()["sessionId"])["goals"]
    assert (goal["gates"][0]["timeout"], goal["protect"][0]["glob"], client.state()["gates"]) == (
        1200,
        "notes",
        [],
    )
    goals.cli("run")
    assert plain.call("workspace/changes", name="one")["modes"] == {"run": "It is now executable."}
    with pytest.raises(RpcError, match="other work by now"):
        plain.call("goals/land", name="one", commit=goals.git("rev-parse", "main"))
