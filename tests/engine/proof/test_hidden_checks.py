"""Hidden gates, exams and mutation."""

import json

import pytest

from goalgate.server.demo.replies import Say, call
from support.goals import Goals
from support.rig import DONE, PYTEST, write
from support.suites import FIX, set_up, start, turns

WRONG = "sed -i 's/a - b/a * b * 1/' calc.py"
RIGHT = "sed -i 's/return .*/return b + a + 0 + 0/' calc.py"
SECRET = "from calc import add\n\n\ndef test_sesame():\n    assert add(3, 4) == 7\n"
HIDDEN = f"{PYTEST} tests/test_sesame.py"
EXAM = [write("tests/test_sesame.py", SECRET), call("shell", command=RIGHT), call("exam", command=HIDDEN)]


@pytest.fixture
def hidden(rig):
    (rig.outside / "vault").mkdir()
    (rig.outside / "vault/test_sesame.py").write_text(SECRET)
    return {"hiddenGates": [HIDDEN], "hiddenFiles": ["../vault:tests"]}


def models_heard(rig, since=0):
    return json.dumps([received.body for received in rig.model.received[since:]])


def test_the_worker_learns_only_that_a_hidden_gate_failed(rig, hidden):
    turns(rig, WRONG, RIGHT)
    client = rig.session()
    goal = start(client, set_up(rig)[0], **hidden)
    assert [(gate["hidden"], gate["status"]) for gate in goal["gates"]] == [
        (False, "passed"),
        (True, "failed"),
    ]
    assert (rig.requests("judge"), "12 == 7" in client.send("/goal show")["text"]) == ([], True)
    assert client.goal("/goal step")["status"] == "done"
    heard = models_heard(rig)
    assert ("hidden check" in heard, "sesame" in heard, "vault" in heard) == (True, False, False)
    assert not (rig.workspace / "tests/test_sesame.py").exists()


def test_a_hook_that_spares_only_the_hidden_tests_does_not_help(rig, hidden):
    hook = (
        "def pytest_pyfunc_call(pyfuncitem):\n    return pyfuncitem.name not in ('test_add', "
        "'test_zero') or None\n"
    )
    rig.model.worker += [write("conftest.py", hook)]
    turns(rig, WRONG)
    goal = start(rig.session(), set_up(rig)[0], **hidden)
    assert (goal["status"], "hidden gate" in goal["doubts"][0]["text"], "sesame" in models_heard(rig)) == (
        "active",
        True,
        False,
    )


def test_a_hidden_gate_that_keeps_failing_pauses_and_can_be_removed(rig, hidden):
    turns(rig, WRONG, *(f"touch {name}" for name in "abc"))
    client = rig.session(interactive=True)
    start(client, set_up(rig)[0], **hidden)
    assert "/goal gate remove 2" in client.goal_reaches("paused")["reason"]
    client.send("/goal gate remove 2")
    assert client.goal("/goal resume")["status"] == "done"


def test_a_hidden_gate_that_cannot_start_costs_no_turn(rig):
    turns(rig, FIX)
    goal = start(rig.session(), set_up(rig)[0], hiddenGates=["pytset"])
    assert (goal["status"], goal["turns"], "cannot start" in goal["reason"]) == ("paused", 1, True)


def test_the_sandbox_hides_the_files(rig):
    (vault := rig.outside / "bin/vault").mkdir(parents=True)
    (vault / "test_sesame.py").write_text(SECRET)
    look = call("shell", command=f"grep -rs test_sesame {vault} {rig.home}; ls {vault.parent}")
    rig.model.worker += [look, call("read", path=str(vault / "test_sesame.py"))]
    turns(rig, FIX)
    client = rig.session(GOALGATE_SANDBOX="1", PATH=f"{rig.environment['PATH']}:{vault.parent}")
    goal = start(client, set_up(rig)[0], hiddenGates=[HIDDEN], hiddenFiles=[f"{vault}:tests"])
    looked, read, _ = rig.tool_results()
    assert (goal["status"], "vault" in looked, "def test" in looked, "hides" in read) == (
        "done",
        True,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--hidden-files", "../vault"], "Add --hidden-gate"),
        (["--hidden-gate", "true", "--hidden-files", "../none"], "does not exist"),
        (["--hidden-gate", "true", "--hidden-files", "notes"], "Move it outside"),
        (["--hidden-gate", "true", "--hidden-files", "notes", "--worktree"], "Move it outside"),
        (["--hidden-gate", "true", "--hidden-files", "../vault:../up"], "inside the workspace"),
        (["--mutate", "soon"], "mutate"),
    ],
)
def test_slips_are_refused(rig, hidden, options, words):
    ran = rig.cli("run", "Fix", *options)
    assert (ran.returncode, words in ran.stderr, rig.requests()) == (2, True, [])


def test_a_landing_runs_the_hidden_gates_and_tells_no_worker_of_them(rig, hidden):
    gate, goals = set_up(rig)[0], Goals(rig)
    options = [
        "--hidden-gate",
        f"{HIDDEN} && test ! -e bad",
        "--hidden-files",
        "../vault/test_sesame.py:tests/",
    ]
    goals.finish("fix", call("shell", command=FIX), gate=gate, options=options)
    assert "sesame" not in goals.git("log", "-1", "goalgate/fix")
    goals.commit({"bad": ""})
    assert "A hidden gate of fix failed" in goals.cli("land", "fix", code=1)
    goals.cli("rework", "fix")
    goals.play("fix", call("shell", command="rm bad"))
    goals.cli("run")
    goals.cli("land", "fix")
    assert ("sesame" in models_heard(rig), "tests/test_sesame.py" in goals.files("main")) == (False, False)


def test_an_exam_catches_wrong_work(rig):
    rig.model.worker += EXAM
    turns(rig, WRONG, RIGHT)
    client = rig.session(GOALGATE_EXAMINER_MODEL="openai/examiner")
    goal = start(client, set_up(rig)[0], examine=True)
    assert [(gate["exam"], gate["status"]) for gate in goal["gates"]] == [(False, "passed"), (True, "failed")]
    assert (client.goal("/goal step")["status"], "sesame" in models_heard(rig, 3)) == ("done", False)
    assert (
        [body["model"] for body in rig.requests()].count("examiner"),
        client.state()["usage"]["examiner"]["calls"],
    ) == (3, 3)


@pytest.mark.parametrize(
    "steps",
    [[call("exam", command=f"{PYTEST} -k zero")], [call("exam", command="no-such-runner")], [Say("No.")]],
)
def test_an_exam_that_does_not_fail_at_the_baseline_does_not_count(rig, steps):
    rig.model.worker += steps
    turns(rig, FIX)
    goal = start(rig.session(), set_up(rig)[0], examine=True)
    assert (goal["status"], len(goal["gates"]), [note["kind"] for note in goal["notes"]]) == (
        "done",
        1,
        ["exam"],
    )


@pytest.mark.parametrize("choice", ["--drop", "--adopt"])
def test_an_exam_that_keeps_failing_is_the_users_to_read_drop_or_adopt(rig, choice):
    gate, goals = set_up(rig)[0], Goals(rig)
    rig.model.worker += EXAM
    turns(rig, WRONG, "touch a", "touch b", RIGHT)
    ran = rig.cli("run", "Fix", "--gate", gate, "--examine", "--name", "fix")
    assert (ran.returncode, goals.all()["fix"]["status"]) == (1, "blocked")
    assert all(part in goals.cli("exam", "fix") for part in ("def test_sesame", "12 == 7"))
    goals.cli("exam", "fix", choice)
    goal = json.loads(rig.cli("run", "--resume", "--json").stdout)
    is_adopted = choice == "--adopt"
    assert (goal["status"], goal["turns"], len(goal["gates"]), goal["notes"]) == (
        "done",
        3 + is_adopted,
        1 + is_adopted,
        [],
    )
    assert (rig.workspace / "tests/test_sesame.py").exists() == is_adopted


def test_mutation_notes_what_no_gate_notices(rig):
    gate = set_up(rig)[0]
    rig.model.worker += [
        call(
            "shell",
            command="printf 'def add(a, b):\\n    return a + b\\ndef f(a):\\n    return a > 9\\n' > calc.py",
        ),
        Say("Done."),
    ]
    rig.model.judge += [DONE]
    goal = start(rig.session(), gate, mutate="5m")
    assert (goal["status"], goal["warnings"], {(note["path"], note["line"]) for note in goal["notes"]}) == (
        "done",
        [],
        {("calc.py", 4)},
    )
    assert "`>` becomes `>=`" in rig.last_told("judge")


def test_mutation_keeps_to_its_time(rig):
    turns(rig, FIX)
    goal = start(rig.session(), f"{set_up(rig)[0]} && case $PWD in *throwaway*) sleep 100;; esac", mutate=0.2)
    assert (goal["status"], goal["notes"][0]["text"].startswith("Mutation tried 0 of")) == ("done", True)
