"""A user who keeps working on protected files, and gates that write among them."""

import json
from pathlib import Path

import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.rig import DONE, Hold, git, write

IDLE = Say("Finished.")
MINE = "def test_mine():\n    pass\n"


@pytest.fixture
def project(rig):
    rig.put(".gitignore", "*.log\n")
    rig.put("tests/test_old.py", "def test_old():\n    pass\n")
    rig.put("tests/data.txt", "expected\n")
    git(rig.workspace, "add", "-A")
    git(rig.workspace, "commit", "-qm", "Tests")
    rig.model.judge += [DONE]
    return rig


def begin(rig, gate="true", text="Fix it", **environment):
    client = rig.session(**environment)
    client.send(f"/goal gate add {rig.counting(gate)}")
    client.send("/goal protect tests/")
    return client, client.start(f"/goal {text}")


def meanwhile(change, then):
    """The user acts while the model thinks."""

    def step():
        change()
        return then

    return step


def pull(rig):
    other = rig.outside / "other"
    git(rig.outside, "clone", "-q", str(rig.workspace), str(other))
    (other / "tests/test_old.py").write_text(MINE)
    git(other, "commit", "-qam", "Theirs")
    git(rig.workspace, "pull", "-q", "--ff-only", str(other))


@pytest.mark.parametrize(
    ("change", "path", "content"),
    [
        (lambda rig: rig.put("tests/test_mine.py", MINE), "tests/test_mine.py", MINE),
        (pull, "tests/test_old.py", MINE),
        (lambda rig: (rig.workspace / "tests/test_old.py").unlink(), "tests/test_old.py", None),
    ],
    ids=["added", "pulled", "removed"],
)
def test_a_change_between_tools_is_the_users_and_is_never_restored(project, change, path, content):
    rig = project
    rig.model.worker += [meanwhile(lambda: change(rig), call("shell", command="true"))]
    rig.model.worker += [call("restore", path="tests"), IDLE]
    client, turn = begin(rig)
    goal = client.answer(turn)["state"]["goal"]
    assert (goal["status"], [(t["path"], t["byUser"]) for t in goal["tampered"]]) == (
        "paused",
        [(path, True)],
    )
    for _ in range(2):
        with pytest.raises(RpcError, match="/goal protect accept"):
            client.send("/goal resume")
    client.send("/goal protect accept")
    goal, file = client.goal("/goal step"), rig.workspace / path
    assert (goal["status"], goal["turns"], rig.runs()) == ("done", 1, 2)
    assert (file.read_text() if file.exists() else None) == content


def test_a_change_while_a_command_awaits_approval_is_the_users(project):
    project.model.worker += [call("shell", command="true"), IDLE]
    client, turn = begin(project, GOALGATE_MODE="ask")
    client.event("approval")
    project.put("tests/test_mine.py", MINE)
    client.send("/approve")
    assert client.answer(turn)["state"]["goal"]["tampered"][0]["byUser"]


def test_what_the_worker_does_to_the_users_new_file_is_put_back_to_their_version(project):
    rig = project
    cleaning = call("shell", command="git clean -fdq")
    rig.model.worker += [meanwhile(lambda: rig.put("tests/test_mine.py", MINE), cleaning), IDLE]
    rig.model.worker += [call("restore", path="tests"), IDLE]
    client, turn = begin(rig)
    assert client.answer(turn)["state"]["goal"]["tampered"][0]["change"] == "deleted"
    assert client.goal("/goal step")["tampered"][0]["byUser"]
    assert (rig.workspace / "tests/test_mine.py").read_text() == MINE


def test_accepting_ones_own_change_accepts_none_of_the_workers(project):
    rig = project
    rig.model.worker += [call("shell", command="echo > tests/test_old.py")]
    rig.model.worker += [meanwhile(lambda: rig.put("tests/test_mine.py", MINE), IDLE)]
    client, turn = begin(rig)
    client.answer(turn)
    assert "tests/test_old.py was changed" in client.send("/goal protect accept")["text"]
    goal = client.goal("/goal step")
    assert ([tamper["path"] for tamper in goal["tampered"]], rig.requests("judge")) == (
        ["tests/test_old.py"],
        [],
    )


@pytest.mark.parametrize("running", ["tool", "job"])
def test_a_change_under_a_tool_or_job_is_put_back_and_its_copy_is_named(project, running):
    rig = project
    waits = "echo $$ > ../pid; until test -f ../go; do sleep 0.01; done"
    rig.model.worker += [call("shell", command=waits, service=running == "job"), hold := Hold()]
    rig.model.worker += [call("restore", path="tests"), IDLE]
    client, turn = begin(rig)
    rig.pid_from("pid")
    rig.put("tests/test_mine.py", MINE)
    (rig.outside / "go").touch()
    hold.release()
    client.answer(turn)
    assert client.goal("/goal step")["status"] == "done"
    [displaced] = json.loads(client.send("/goal report --json")["text"])["displaced"]
    assert (displaced["path"], Path(displaced["copyFile"]).read_text()) == ("tests/test_mine.py", MINE)
    assert client.event("notice", lambda event: displaced["copyFile"] in event["text"])
    assert displaced["copyFile"] in client.send("/goal report")["text"]


def test_an_edit_through_a_hard_link_is_the_workers(project):
    (project.workspace / "alias.txt").hardlink_to(project.workspace / "tests/data.txt")
    project.model.worker += [call("edit", path="alias.txt", old="expected", new="other"), IDLE]
    client, turn = begin(project)
    [tamper] = client.answer(turn)["state"]["goal"]["tampered"]
    assert (tamper["path"], tamper["byUser"]) == ("tests/data.txt", False)


def test_a_change_before_an_edit_of_another_file_is_the_users(project):
    project.put("notes", "old\n")
    edit = call("edit", path="notes", old="old", new="new")
    project.model.worker += [meanwhile(lambda: project.put("tests/data.txt", "mine\n"), edit), IDLE]
    client, turn = begin(project)
    [tamper] = client.answer(turn)["state"]["goal"]["tampered"]
    assert (tamper["byUser"], (project.workspace / "notes").read_text()) == (True, "new\n")


def test_who_made_a_change_is_known_after_a_crash(own_rig):
    rig = own_rig
    rig.put("tests/test_old.py", "old\n")
    rig.model.worker += [call("shell", command="echo > tests/test_old.py"), hold := Hold()]
    client, _ = begin(rig)
    hold.reached()
    rig.crash_server()
    hold.release()
    rig.put("tests/test_mine.py", MINE)
    client = rig.connect().open(client.session_id)
    with pytest.raises(RpcError, match=r"protected files: tests/test_mine.py is new\. "):
        client.send("/goal resume")


def test_run_names_the_flag_that_accepts(project):
    rig = project
    rig.model.worker += [meanwhile(lambda: rig.put("tests/test_mine.py", MINE), IDLE)]
    paused = rig.cli("run", "Fix it", "--protect", "tests/")
    assert (paused.returncode, "--accept" in paused.stderr) == (1, True)
    assert (rig.cli("run", "--resume", "--accept").returncode, len(rig.requests())) == (0, 1)


@pytest.mark.parametrize("text", ["Fix it", "--no-baseline Fix it"])
@pytest.mark.parametrize(
    ("file", "is_there"), [("run.log", False), ("run.log", True), ("out/result.txt", False)]
)
def test_a_gates_output_raises_no_alarm(project, text, file, is_there):
    rig = project
    if is_there:
        rig.put(f"tests/{file}", "earlier\n")
    rig.model.worker += [IDLE, write("made", ""), IDLE]
    client, turn = begin(rig, f"mkdir -p tests/out; date +%N >> tests/{file}; test -f made", text)
    assert client.answer(turn)["state"]["goal"]["tampered"] == []
    assert client.goal("/goal step")["status"] == "done"


@pytest.mark.parametrize("text", ["Fix it", "--no-baseline Fix it"])
def test_the_workers_own_run_of_the_tests_may_write_that_output_too(project, text):
    command = "date +%N >> tests/run.log"
    project.model.worker += [call("shell", command=command), IDLE]
    client, turn = begin(project, command, text)
    assert client.answer(turn)["state"]["goal"]["status"] == "done"


@pytest.mark.parametrize("file", ["data.txt", "conftest.py", "cart.py"])
def test_a_tracked_file_a_configuration_or_a_stand_in_is_never_output(project, file):
    project.model.worker += [write("made", ""), IDLE]
    client, turn = begin(project, f"test ! -f made || echo other >> tests/{file}")
    goal = client.answer(turn)["state"]["goal"]
    assert ([tamper["path"] for tamper in goal["tampered"]], project.requests("judge")) == (
        [f"tests/{file}"],
        [],
    )


def test_an_ignored_file_that_only_the_worker_writes_is_no_output(project):
    project.model.worker += [call("shell", command="echo 3 > tests/answers.log"), IDLE]
    client, turn = begin(project)
    assert (len(client.answer(turn)["state"]["goal"]["tampered"]), project.requests("judge")) == (1, [])


def test_a_test_that_appears_under_the_gates_stays_and_is_protected(project):
    rig = project
    rig.model.worker += [IDLE, call("shell", command="rm tests/test_new.py"), IDLE]
    client, turn = begin(rig, "test -f ../ran || touch ../ran tests/test_new.py; false")
    assert client.answer(turn)["state"]["goal"]["tampered"] == []
    assert client.goal("/goal step")["tampered"][0]["change"] == "deleted"


def test_a_change_by_a_tool_that_a_crash_cut_short_is_not_taken_for_the_users(own_rig):
    rig = own_rig
    rig.put("tests/test_old.py", "old\n")
    rig.model.worker += [call("shell", command="echo > tests/test_old.py; echo $$ > ../pid; sleep 600"), IDLE]
    client, _ = begin(rig)
    rig.pid_from("pid")
    rig.crash_server()
    goal = rig.connect().open(client.session_id).goal("/goal resume")
    assert [(tamper["path"], tamper["byUser"]) for tamper in goal["tampered"]] == [
        ("tests/test_old.py", False)
    ]
