import shutil

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.rig import DONE, PYTEST, Hold, eventually, git, is_gone, write

IDLE = Say("Nothing changed.")


def start(rig, *gates, turns=10):
    rig.model.worker += [IDLE] * turns
    rig.model.judge += [DONE]
    client = rig.session()
    for gate in gates:
        client.send(f"/goal gate add {gate}")
    return client, client.goal("/goal Make it green")


def test_the_command_reaches_the_shell_as_typed_with_no_input(rig):
    command = """printf '%s|' "a  b" 'c\\d' --timeout $PWD; cat; exit 1"""
    _, goal = start(rig, f"--timeout 1m --retries=1 {command}")
    [gate] = goal["gates"]
    assert (gate["command"], gate["timeout"], gate["retries"]) == (command, 60, 1)
    assert gate["output"] == f"a  b|c\\d|--timeout|{rig.workspace}|"


def test_all_gates_run_in_order_and_each_failure_is_in_the_continuation(rig):
    order = rig.outside / "order"
    long_output = f"echo 1 >> {order}; seq 5000; exit 1"
    client, goal = start(rig, long_output, f"echo 2 >> {order}", f"echo 3 >> {order}; echo oops >&2; exit 2")
    assert order.read_text() == "1\n2\n3\n" * 2  # the baseline, and the turn's round
    assert len(goal["gates"][0]["output"]) == 3072
    client.send("/goal step")
    assert all(part in rig.last_told() for part in ("4999\n5000", "exit code 2", "\noops\n"))
    assert "\n100\n" not in rig.last_told()


def test_a_red_gate_is_replayed_until_the_attempt_that_pauses(rig):
    client, _ = start(rig, rig.counting("false"), rig.counting("true", "green"))
    seen = []
    for _ in range(3):
        goal = client.goal("/goal step")
        seen.append(
            (goal["gates"][0]["attempts"], goal["gates"][0]["replayed"], rig.runs(), rig.runs("green"))
        )
    assert seen == [(2, True, 2, 2), (3, True, 2, 2), (4, False, 3, 3)]
    assert "replayed" in rig.last_told()
    assert goal["status"] == "paused"
    assert all(way in goal["reason"] for way in ("by hand", "/goal gate remove 1", "/goal resume"))

    goal = client.goal("/goal resume")
    assert (goal["status"], goal["gates"][0]["attempts"], rig.runs()) == ("active", 1, 4)


def test_a_cure_outside_the_tree_is_found_by_the_last_attempt(rig):
    client, _ = start(rig, f"--retries 2 test -f {rig.outside}/cure")
    (rig.outside / "cure").touch()
    assert [client.goal("/goal step")["status"] for _ in range(2)] == ["active", "done"]


def test_what_a_gate_writes_itself_does_not_end_the_replay(rig):
    client, _ = start(rig, rig.counting("echo again >> report.txt; false"))
    assert client.goal("/goal step")["gates"][0]["replayed"]


@pytest.mark.parametrize(
    "change",
    [
        lambda rig: rig.put("notes", "dirty, and edited again\n"),
        lambda rig: rig.put("untracked/inner", "edited\n"),
        lambda rig: git(rig.workspace, "commit", "--allow-empty", "-m", "Only HEAD moves"),
    ],
    ids=["dirty file", "untracked folder", "HEAD"],
)
def test_a_change_makes_the_gate_run_again(rig, change):
    rig.put("notes", "dirty\n")
    rig.put("untracked/inner", "first\n")
    client, _ = start(rig, rig.counting("false"))
    change(rig)
    assert (client.goal("/goal step")["gates"][0]["replayed"], rig.runs()) == (False, 3)


def test_nothing_is_replayed_with_always_or_outside_git(rig):
    client, _ = start(rig, f"--always {rig.counting('false')}")
    client.send("/goal step")
    assert rig.runs() == 3
    shutil.rmtree(rig.workspace / ".git")
    client, _ = start(rig, rig.counting("false", "plain"))
    client.send("/goal step")
    assert rig.runs("plain") == 3


def test_gate_run_is_real_and_spends_no_retry(rig):
    client, _ = start(rig, rig.counting("false"))
    reply = client.send("/goal gate run")
    assert (rig.runs(), reply["state"]["goal"]["gates"][0]["attempts"], len(rig.model.received)) == (3, 1, 1)
    assert "failed (exit code 1)" in reply["text"]


def test_gate_run_in_a_turn_waits_for_the_boundary_and_is_real(rig):
    client, _ = start(rig, rig.counting("false"), turns=1)
    rig.model.worker += [hold := Hold()]
    turn = client.start("/goal step")
    hold.reached()
    assert "when this turn ends" in client.send("/goal gate run")["text"]
    assert rig.runs() == 2
    hold.release()
    client.answer(turn)
    assert rig.runs() == 3


def test_gate_run_in_a_turn_still_happens_after_a_pause(rig):
    client, _ = start(rig, rig.counting("false"), turns=1)
    rig.model.worker += [hold := Hold()]
    client.start("/goal step")
    hold.reached()
    client.send("/goal gate run")
    client.send("/goal pause")
    hold.release()
    eventually(lambda: rig.runs() == 3)


def test_a_pause_in_a_gate_shows_its_result_and_a_changed_gate_is_not_replayed(rig):
    rig.model.worker += [IDLE] * 3
    client = rig.session()
    gate = rig.counting("echo $$ > ../pid; until test -f ../go; do sleep 0.01; done; false")
    client.send(f"/goal gate add {gate}")
    turn = client.start("/goal --no-baseline Fix it")
    rig.pid_from("pid")
    client.send("/goal pause")
    (rig.outside / "go").touch()
    [shown] = client.answer(turn)["state"]["goal"]["gates"]
    assert (shown["status"], shown["attempts"]) == ("failed", 0)
    for text in ("/goal resume", f"/goal gate add --timeout 1h {gate}", "/goal step"):
        client.send(text)
    assert rig.runs() == 3


def test_a_pass_does_not_outlive_an_edit_made_while_later_gates_ran(rig):
    rig.model.worker += [write("begun", "")]
    _, goal = start(rig, "grep -q first notes", "test ! -f begun || echo rewritten > notes")
    assert (goal["status"], goal["gates"][0]["status"], rig.requests("judge")) == ("active", "failed", [])


@pytest.mark.parametrize(("file", "runs"), [("new-report", 2), ("notes", 3)])
def test_a_green_gate_that_always_writes_still_ends_done(rig, file, runs):
    _, goal = start(rig, rig.counting(f"echo again >> {file}"))
    assert (goal["status"], rig.runs()) == ("done", runs)


def test_files_that_keep_changing_under_green_gates_are_not_taken_for_output(rig):
    rig.put("first.txt", "")
    rig.put("second.txt", "")
    in_turn = "case $(wc -l < ../gate.runs) in 2) echo a > first.txt;; 3) echo b > second.txt;; esac"
    _, goal = start(rig, rig.counting(in_turn))
    assert (goal["status"], rig.runs()) == ("done", 4)
    _, goal = start(rig, "echo again >> code.py")
    assert (goal["status"], "code.py" in goal["reason"]) == ("paused", True)


def test_a_path_that_is_not_utf8_is_shown_all_the_same(rig):
    rig.environment["PATH"] += ":/caf\udce9"
    client, _ = start(rig, "no-such-program")
    assert client.event("notice")["text"].endswith(":/caf\ufffd")


def test_staged_gates_run_and_end_with_their_goal(rig):
    client = rig.session()
    for command in ("true", "false", "exit 2"):
        client.send(f"/goal gate add {command}")
    assert [gate["status"] for gate in client.send("/goal gate run")["state"]["gates"]] == [
        "passed",
        "failed",
        "failed",
    ]
    with pytest.raises(RpcError, match="no gate 4"):
        client.send("/goal gate remove 4")
    assert [gate["command"] for gate in client.send("/goal gate remove 2")["state"]["gates"]] == [
        "true",
        "exit 2",
    ]
    client.send("/goal gate clear")
    client.send("/goal gate add true")
    rig.model.worker += [IDLE] * 2
    rig.model.judge += [DONE] * 2
    assert [gate["command"] for gate in client.goal("/goal The first")["gates"]] == ["true"]
    assert client.goal("/goal The second")["gates"] == []


def test_a_gate_added_in_a_turn_counts_at_its_end(rig):
    rig.model.worker += [hold := Hold()]
    client = rig.session()
    turn = client.start("/goal Fix it")
    hold.reached()
    client.send(f"/goal gate add {rig.counting('false')}")
    assert rig.runs() == 0
    hold.release()
    assert client.answer(turn)["state"]["goal"]["gates"][0]["status"] == "failed"


def test_progress_spends_no_retry_but_going_in_circles_does(rig):
    def failing(*names):
        return [
            write("test_it.py", "".join(f"def test_{name}():\n    assert False\n" for name in names)),
            IDLE,
        ]

    rig.put(".gitignore", "__pycache__\n")
    rig.model.worker += [*failing("a", "b", "c"), *failing("b", "c"), *failing("a"), *failing("b", "c")]
    client, goal = start(rig, PYTEST, turns=0)
    attempts = [
        goal["gates"][0]["attempts"],
        *(client.goal("/goal step")["gates"][0]["attempts"] for _ in range(3)),
    ]
    assert attempts == [1, 1, 1, 2]


def test_a_missing_program_shows_the_path(rig):
    client, goal = start(rig, "no-such-program")
    assert goal["gates"][0]["exitCode"] == 127
    assert rig.environment["PATH"] in client.event("notice")["text"]


def test_a_deleted_workspace_pauses_the_goal_at_once(rig):
    rig.model.worker += [call("shell", command=f"rm -rf {rig.workspace}")]
    _, goal = start(rig, "true")
    assert (goal["status"], "is gone" in goal["reason"], rig.requests("judge")) == ("paused", True, [])


def test_a_child_that_holds_the_output_does_not_delay_the_result(rig):
    _, goal = start(rig, f"sleep 600 & echo $! > {rig.outside}/child; echo last words; false")
    assert goal["gates"][0]["output"] == "last words\n"
    eventually(lambda: is_gone(rig.pid_from("child")))


@pytest.mark.parametrize("ending", ["timeout", "stop"])
def test_no_child_outlives_a_timeout_or_a_stop(timed_rig, ending):
    rig = timed_rig
    escape = "import os, time; os.setsid(); print(os.getpid(), file=open('../escaped', 'w')); time.sleep(600)"
    rig.model.worker += [IDLE]
    client = rig.session()
    client.send(f'/goal gate add (python -c "{escape}" &); sleep 600 & echo $! > {rig.outside}/child; wait')
    turn = client.start("/goal --no-baseline Fix it")
    children = [rig.pid_from("child"), rig.pid_from("escaped")]
    if ending == "timeout":
        rig.clock.expire(300)
        [gate] = client.answer(turn)["state"]["goal"]["gates"]
        assert (gate["status"], gate["exitCode"], gate["error"]) == ("failed", None, "timed out after 5m")
    else:
        assert client.goal("/stop")["status"] == "paused"
    eventually(lambda: all(map(is_gone, children)))


def test_goalgate_toml_needs_trust_and_is_copied_when_the_goal_starts(rig):
    rig.put("goalgate.toml", f'[[gates]]\ncommand = "{rig.counting("false")}"\ntimeout = "10m"\n')
    client = rig.session()
    for text in ("/goal Fix it", "/goal gate run"):
        with pytest.raises(RpcError, match="goalgate trust"):
            client.send(text)
    assert (rig.cli("check").returncode, rig.runs()) == (2, 0)
    assert (rig.cli("check", "--trust").returncode, rig.cli("check").returncode, rig.runs()) == (1, 2, 1)

    assert rig.cli("trust").returncode == 0
    rig.model.worker += [IDLE]
    client.send("/goal gate add exit 0")
    goal = client.goal("/goal Fix it")
    assert [(gate["status"], gate["timeout"]) for gate in goal["gates"]] == [("failed", 600), ("passed", 300)]
    rig.put("goalgate.toml", '[[gates]]\ncommand = "true"\n')
    assert [gate["timeout"] for gate in client.goal()["gates"]] == [600, 300]
    assert "has changed" in rig.cli("check").stderr
