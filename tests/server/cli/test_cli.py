import json
import os
import pty
import re
import signal
import subprocess

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import GOALGATE, PATIENCE
from support.rig import DONE, Hold, http_error, verdict, write

RUN = ("run", "Make the file", "--gate", "test -f made", "--json")


def test_run_shows_plain_progress_and_prints_only_the_goal(rig):
    rig.model.worker += [Say("Clear \x1b[2Jthe [bold]screen"), write("made", "x"), Say("Made it.")]
    rig.model.judge += [DONE]
    result = rig.cli(*RUN, "--mode", "AUTO", GOALGATE_MODE="ask")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (0, "done")
    expected = [
        r"session \w+",
        r"  gate test -f made: failed \(exit code 1\) in [\d.]+s, before any work",
        "turn 1 of 20",
        re.escape(r"  worker: Clear \x1b[2Jthe [bold]screen"),
        r"  gate test -f made: failed \(exit code 1\) in [\d.]+s, attempt 1 of 4",
        r"  [\d,]+ tokens in .* 1 model call",
        "turn 2 of 20",
        "  write made",
        "  worker: Made it.",
        r"  gate test -f made: passed in [\d.]+s",
        "  verdict done: Because.",
        r"  [\d,]+ tokens in .* 4 model calls",
        "Goal done after 2 turns. Because.\n",
    ]
    assert re.fullmatch("\n".join(expected), result.stderr), result.stderr


def test_a_paused_run_exits_1_and_resumes_with_the_new_environment(rig):
    rig.put("goal.md", "Make the file\n")
    rig.model.worker += [Say("Try."), http_error(401), write("made", "x"), Say("Made it.")]
    rig.model.judge += [DONE]
    first = rig.cli("run", "--file", "goal.md", "--gate", "test -f made", "--max-turns", "1")
    assert (first.returncode, first.stdout, "used its 1 turn" in first.stderr) == (1, "", True)
    session_id = re.search(r"--resume (\w+)", first.stderr)[1]
    assert "refused the key" in rig.cli("run", "--resume", session_id, GOALGATE_MODE="").stderr
    last = rig.cli("run", "--resume", "--json", OPENAI_API_KEY="a-better-key")
    assert (last.returncode, json.loads(last.stdout)["turns"]) == (0, 3)
    assert rig.model.received[-1].headers["authorization"] == "Bearer a-better-key"


@pytest.mark.parametrize(
    ("arguments", "environment", "advice"),
    [
        (RUN, {"GOALGATE_MODEL": "", "GOALGATE_MODE": ""}, "export GOALGATE_MODEL="),
        (RUN, {"GOALGATE_MODE": ""}, "--mode auto"),
        (RUN, {"GOALGATE_MODE": "yolo"}, "GOALGATE_MODE is 'yolo'"),
        (RUN, {"GOALGATE_HOME": "notes/home"}, "Set GOALGATE_HOME"),
        (["run"], {}, "Give one of"),
        (["run", " "], {}, "must not be empty"),
        (["run", "Fix it", "--gate", ""], {}, "must not be empty"),
        (["run", "--file", "missing.md"], {}, "missing.md cannot be read"),
        (["run", "--resume"], {}, "no unfinished goal"),
        (["run", "--resume", "abc"], {}, "no session 'abc'"),
        (["check"], {}, "no gate"),
        (["trust"], {}, "no goalgate.toml"),
        (["rpc", "--bogus"], {}, "No such option"),
    ],
)
def test_usage_and_set_up_errors_exit_2_before_any_model_call(rig, arguments, environment, advice):
    result = rig.cli(*arguments, **environment)
    assert (result.returncode, result.stdout, rig.model.received) == (2, "", [])
    assert advice in result.stderr


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"[[gates]\n", "line 1"),
        (b'[[gates]]\ncomand = "make"\n', "gates.1.comand: unknown key"),
        (b'model = "openai/theirs"\n', "model: unknown key"),
        (b'[[gates]]\ncommand = "make"\ntimeout = "soon"\n', "like 90s"),
        ('[[gates]]\ncommand = "make"\n'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_goalgate_toml_is_explained(rig, content, advice):
    rig.put("goalgate.toml", content)
    result = rig.cli("check", "--trust")
    assert (result.returncode, "goalgate.toml" in result.stderr, advice in result.stderr) == (2, True, True)


def test_check_adds_to_the_files_gates_and_trust_outlives_a_change_of_line_ends(rig):
    rig.put("goalgate.toml", '[[gates]]\ncommand = "true"\ntimeout = "10m"\n')
    rig.cli("trust")
    rig.put("goalgate.toml", '\ufeff[[gates]]\r\ncommand = "true"\r\ntimeout = "10 MIN"\r\n')
    assert rig.cli("check").returncode == 0
    result = rig.cli("check", "--gate", "echo why; exit 4", "--gate", "true", "--json")
    gates = [(gate["exitCode"], gate["timeout"]) for gate in json.loads(result.stdout)["gates"]]
    assert (result.returncode, gates) == (1, [(0, 600), (4, 300)])
    assert "\n  why\n" in rig.cli("check", "--gate", "echo why; false").stdout


def test_resume_can_drop_a_gate_and_answer_a_blocked_goal(rig):
    rig.model.worker += [Say("Try.")] * 6
    rig.model.judge += [verdict("blocked", "Which database?"), DONE]
    assert "--remove-gate 1" in rig.cli("run", "Migrate", "--gate", "pytets").stderr
    assert rig.cli("run", "--resume", "--remove-gate", "2").returncode == 2
    assert "--reply" in rig.cli("run", "--resume", "--remove-gate", "1").stderr
    assert rig.cli("run", "--resume", "--reply", "Use postgres").returncode == 0
    assert rig.last_told().startswith("Use postgres")


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_pauses_the_goal_and_exits_130(rig, interrupt):
    rig.model.worker += [hold := Hold()]
    with rig.spawn(*RUN) as run:
        hold.reached()
        assert "already running" in rig.cli("run", "--resume").stderr
        run.send_signal(interrupt)
        output, _ = run.communicate(timeout=PATIENCE)
    assert (run.returncode, json.loads(output)["status"]) == (130, "paused")


def test_run_reports_a_killed_server_and_resume_carries_on(own_rig):
    rig = own_rig
    rig.model.worker += [hold := Hold(), write("made", "x"), Say("Made it.")]
    rig.model.judge += [DONE]
    with rig.spawn(*RUN) as run:
        hold.reached()
        rig.crash_server()
        output, _ = run.communicate(timeout=PATIENCE)
    assert (run.returncode, json.loads(output)["status"]) == (1, "paused")
    assert rig.cli("run", "--resume").returncode == 0


def test_run_asks_on_a_terminal_and_pauses_without_one(rig):
    rig.model.worker += [
        call("shell", command="touch wrong"),
        call("shell", command="touch made"),
        Say("Made it."),
    ]
    rig.model.judge += [verdict("blocked", "Say which colour.")]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"what?\nno, use make\n Yes\n")
    asked = subprocess.run(
        [GOALGATE, *RUN, "--mode", "ask"],
        cwd=rig.workspace,
        env=rig.environment,
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    os.close(keyboard)
    os.close(terminal)
    assert (asked.returncode, json.loads(asked.stdout)["status"]) == (1, "blocked")
    assert "Allow shell: touch wrong" in asked.stderr
    assert rig.tool_results()[0].endswith("use make")
    assert [(rig.workspace / name).exists() for name in ("wrong", "made")] == [False, True]

    rig.model.worker += [write("notes", "edited"), call("shell", command="ls")]
    unasked = rig.cli(*RUN, "--mode", "edits")
    assert (unasked.returncode, "--mode" in json.loads(unasked.stdout)["reason"]) == (1, True)


@pytest.mark.parametrize(("typed", "code"), [(b"Y\n", 0), (b"no\n", 1)])
def test_run_asks_whether_to_keep_the_users_protected_change(rig, typed, code):
    def user_adds_a_test():
        rig.put("tests/test_mine.py", "mine\n")
        return Say("Finished.")

    rig.put("tests/test_old.py", "old\n")
    rig.model.worker += [user_adds_a_test]
    rig.model.judge += [DONE]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    asked = subprocess.run(
        [GOALGATE, "run", "Work", "--gate", "true", "--protect", "tests/"],
        cwd=rig.workspace,
        env=rig.environment,
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    os.close(keyboard)
    os.close(terminal)
    assert "You changed protected files: tests/test_mine.py is new" in asked.stderr
    assert (asked.returncode, "--accept" in asked.stderr) == (code, bool(code))
    assert (rig.workspace / "tests/test_mine.py").read_text() == "mine\n"


def test_doctor_tries_the_model(rig):
    rig.model.worker += [Say("OK"), http_error(400, "smol does not support tools")]
    assert rig.cli("doctor").returncode == 0
    result = rig.cli("doctor")
    assert (result.returncode, "This model cannot call tools" in result.stdout) == (2, True)


def test_the_demo_goes_red_green_done_and_says_that_it_is_scripted(rig):
    result = rig.cli("demo", GOALGATE_MODEL="")
    assert (result.returncode, "scripted" in result.stdout, rig.model.received) == (0, True, [])
    assert re.findall(r"unittest: (\w+)|verdict (\w+)", result.stderr) == [
        ("failed", ""),
        ("failed", ""),
        ("passed", ""),
        ("", "done"),
    ]


def test_the_demo_uses_the_users_model_if_there_is_one(rig):
    rig.model.worker += [Say("I would rather not.")] * 4
    result = rig.cli("demo")
    assert (result.returncode, "your model, openai/scripted" in result.stdout, len(rig.requests())) == (
        1,
        True,
        4,
    )
