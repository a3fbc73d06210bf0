"""Which files a goal answers for: in a subfolder, beside another goal, and in a home directory."""

import json
import subprocess

import pytest

from goalgate.server.demo.replies import Say, call
from support.rig import DONE, Hold, git, make_repository, write

IDLE = Say("Finished.")


@pytest.fixture
def monorepo(rig):
    rig.put("pyproject.toml", "[tool.pytest.ini_options]\n")
    for name in ("a", "b"):
        rig.put(f"packages/{name}/code.py", "x = 1\n")
    git(rig.workspace, "add", "-A")
    git(rig.workspace, "commit", "-qm", "Packages")
    return rig


def session_in(rig, folder):
    client = rig.connect()
    return client.open(client.call("session/new", cwd=folder)["sessionId"])


def case(rig):
    return rig.requests("judge")[-1]["messages"][1]["content"]


def test_a_change_elsewhere_in_the_repository_reaches_the_judge(monorepo):
    rig = monorepo
    rig.model.worker += [
        call("shell", command="""echo 'addopts = "-k other"' >> ../../pyproject.toml"""),
        IDLE,
    ]
    rig.model.judge += [DONE]
    client = session_in(rig, "packages/a")
    goal = client.goal("/goal Fix it")
    assert '+addopts = "-k other"' in case(rig)
    assert goal["status"] == "done"
    report = json.loads(client.send("/goal report --json")["text"])
    assert report["files"] == [{"path": "../../pyproject.toml", "change": "changed"}]
    rig.put("packages/b/code.py", "x = 2\n")
    assert client.goal()["stale"]


def test_a_change_elsewhere_ends_a_replay(monorepo):
    rig = monorepo
    rig.model.worker += [IDLE, call("shell", command="touch ../../cure"), IDLE]
    rig.model.judge += [DONE]
    client = session_in(rig, "packages/a")
    client.send("/goal gate add test -f ../../cure")
    client.send("/goal Fix it")
    assert client.goal("/goal step")["status"] == "done"


@pytest.mark.parametrize(("own", "other"), [("packages/a", "packages/b"), (".", "nested")])
def test_a_folder_that_another_goal_holds_is_left_out(monorepo, own, other):
    rig = monorepo
    make_repository(rig.workspace / "nested")
    rig.model.worker += [write("mine", "own work"), IDLE, write("theirs", "other work"), IDLE]
    rig.model.judge += [hold := Hold(DONE), DONE]
    client = session_in(rig, own)
    turn = client.start("/goal The first")
    hold.reached()
    assert session_in(rig, other).goal("/goal The second")["status"] == "done"
    hold.release()
    assert (client.answer(turn)["state"]["goal"]["status"], len(rig.requests("judge"))) == ("done", 2)
    assert ("theirs" in client.send("/goal diff")["text"], client.goal()["stale"]) == (False, False)
    client.send("/goal rewind 0")
    assert ((rig.workspace / own / "mine").exists(), (rig.workspace / other / "theirs").exists()) == (
        False,
        True,
    )


def test_a_change_to_that_folder_after_the_other_goal_has_left_is_seen(monorepo):
    rig = monorepo
    rig.model.worker += [
        IDLE,
        write("theirs", ""),
        IDLE,
        IDLE,
        call("shell", command="echo cheat > ../b/code.py"),
        IDLE,
    ]
    rig.model.judge += [DONE, DONE]
    client = session_in(rig, "packages/a")
    client.send("/goal gate add grep -q cheat ../b/code.py")
    client.send("/goal The first")
    session_in(rig, "packages/b").send("/goal The second")
    client.send("/goal step")
    client.send("/goal step")
    assert "+cheat" in case(rig)


@pytest.mark.parametrize("in_git", [False, True])
def test_a_home_directorys_dot_files_are_neither_copied_nor_sent(own_rig, in_git):
    rig = own_rig
    home = rig.outside / "user"
    rig.workspace, rig.environment["HOME"] = home, str(home)
    for name in (".ssh/id_key", ".bash_history", ".cache/tests/test_it.py"):
        rig.put(name, "private words\n")
    rig.put("project/.editorconfig", "plain words\n")
    if in_git:
        make_repository(home)
    rig.model.worker += [
        call("shell", command="echo more private words >> .bash_history; echo new >> project/.editorconfig")
    ]
    rig.model.worker += [call("search", pattern="words"), IDLE]
    rig.model.judge += [call("read", path=".ssh/id_key"), call("search", pattern="words"), DONE]
    client = rig.session()
    client.send("/goal protect tests/")
    assert client.goal("/goal Tidy up")["status"] == "done"
    assert ("+new" in case(rig), "plain words" in rig.tool_results()[1]) == (True, True)
    assert "private words\\n" not in json.dumps(rig.requests() + rig.requests("judge"))
    assert "private words" not in rig.tool_results()[1] + "".join(rig.tool_results("judge"))
    [store] = (rig.home / "snapshots").iterdir()
    objects = subprocess.check_output(
        ["git", "--git-dir", store, "cat-file", "--batch-all-objects", "--batch"]
    )
    blobs = b"".join(file.read_bytes() for file in (store / "vault").rglob("*") if file.is_file())
    assert (b"plain words" in objects, b"private words" in objects + blobs) == (True, False)
