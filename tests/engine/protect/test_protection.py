"""What follows when a protected file differs, and what the judge hears when none is protected."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalgate.engine.findings.counts import count_tests
from goalgate.engine.protect.rules import Rules
from goalgate.engine.protect.scan import Scanner
from goalgate.engine.util.text import plain
from goalgate.protocol.types import Protect
from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.paths import FIXTURES_FOLDER
from support.rig import DONE, Hold, eventually, make_repository, write
from support.suites import FIX, TEST, set_up, start, turns

FILE = "tests/test_calc.py"
WEAKEN = f"sed -i 's/== 4/== 0/' {FILE}"
FIXTURES = str(FIXTURES_FOLDER / "tools")


@pytest.fixture
def project(rig):
    return set_up(rig)


def test_the_file_tools_refuse_protected_files_by_any_path(rig, project):
    (rig.workspace / "alias").symlink_to("tests")
    paths = [
        FILE,
        f"./docs/../{FILE}",
        "alias/test_calc.py",
        "tests/test_new.py",
        "deep/conftest.py",
        "goalgate.toml",
    ]
    rig.model.worker += [
        *(write(path, "x") for path in paths),
        call("edit", path=FILE, old="4", new="0"),
        Say("No."),
    ]
    assert start(rig.session(), *project)["tampered"] == []
    assert ["is protected" in result for result in rig.tool_results()] == [True] * 7


@pytest.mark.parametrize("in_git", [True, False])
def test_the_worker_restores_the_baseline_with_uncommitted_and_ignored_work(rig, project, in_git):
    if not in_git:
        shutil.rmtree(rig.workspace / ".git")
    mine = {FILE: TEST + "# uncommitted\r\n", "tests/data.local.py": "ignored = 1\n"}
    for name, content in mine.items():
        rig.put(name, content).chmod(0o640)
    turns(
        rig, f"{FIX}; mv tests ../gone; ln -s ../gone tests; echo x > conftest.py", call("restore", path=".")
    )
    client = rig.session()
    goal = start(client, rig.counting(project[0]), project[1])
    assert (len(goal["tampered"]), rig.runs()) == (4, 1)
    assert client.goal("/goal step")["status"] == "done"
    assert f"{FILE} was deleted" in rig.requests()[2]["messages"][-1]["content"]
    for name, content in mine.items():
        assert ((rig.workspace / name).read_bytes(), (rig.workspace / name).stat().st_mode & 0o777) == (
            content.encode(),
            0o640,
        )
    assert (rig.outside / "gone/test_calc.py").exists()
    assert "Before protected files were restored" in client.send("/goal rewind")["text"]
    assert "differed after turn 1" in client.send("/goal report")["text"]


@pytest.mark.parametrize(("answer", "gate"), [("restore", "failed"), ("accept", "passed")])
def test_three_such_turns_pause_the_goal_for_the_user(rig, project, answer, gate):
    turns(rig, WEAKEN, "true", "true", "true")
    client = rig.session()
    statuses = [start(client, *project)["status"], *(client.goal("/goal step")["status"] for _ in range(2))]
    assert statuses == ["active", "active", "paused"]
    assert f"{FILE} was changed" in client.send("/goal protect")["text"]
    assert client.goal(f"/goal protect {answer}")["tampered"] == []
    assert client.goal("/goal step")["gates"][0]["status"] == gate


def test_a_change_by_a_gate_spends_no_retry_and_one_under_the_judge_voids_its_verdict(rig):
    rig.put(".gitignore", "conftest.py\n")
    rig.model.worker += [Say("One."), Say("Two.")]
    client = rig.session()
    goal = start(client, "touch conftest.py; false", ["conftest.py"], noBaseline=True)
    assert (goal["tampered"][0]["change"], goal["gates"][0]["attempts"]) == ("added", 0)
    client.send("/goal protect restore")
    client.send("/goal gate clear")
    rig.model.judge.append(lambda: rig.put("conftest.py", "x") and DONE)
    goal = client.goal("/goal step")
    assert (goal["status"], goal["verdict"], len(goal["tampered"])) == ("paused", None, 1)


def test_the_user_can_let_a_gate_rewrite_a_file_as_it_was(rig):
    turns(rig, "true", "true")
    client = rig.session()
    assert start(client, "echo first > notes", ["notes"])["tampered"][0]["change"] == "rewritten"
    client.send("/goal protect accept")
    assert client.goal("/goal step")["status"] == "done"


def test_a_glob_added_later_looks_back_to_the_goals_start(rig, project):
    turns(rig, f"{WEAKEN}; touch tests/extra.py")
    client = rig.session()
    start(client, "false")
    assert {t["path"]: t["change"] for t in client.goal("/goal protect tests/")["tampered"]} == {
        FILE: "changed",
        "tests/extra.py": "added",
    }
    assert client.goal("/goal protect remove 1")["tampered"] == []
    client.send("/goal protect tests")
    client.send("/goal protect restore")
    assert os.listdir(rig.workspace / "tests") == ["test_calc.py"]
    assert (rig.workspace / FILE).read_text() == TEST


def test_what_a_protected_link_leads_to_is_protected(rig):
    (rig.workspace / "expected").symlink_to("notes")
    turns(rig, "echo other > notes")
    assert [tamper["path"] for tamper in start(rig.session(), "true", ["expected"])["tampered"]] == ["notes"]


def test_goalgate_toml_is_always_protected_and_the_baseline_survives_a_crash(own_rig):
    own_rig.put("goalgate.toml", '\ufeffprotect = ["./notes"]\r\n')
    turns(own_rig, "echo x > goalgate.toml; echo x > notes")
    first = own_rig.session()
    assert len(start(first, "true")["tampered"]) == 2
    own_rig.crash_server()
    own_rig.connect().open(first.session_id).send("/goal protect restore")
    assert (own_rig.workspace / "notes").read_text() == "first\n"


def test_globs_as_people_type_them(rig, project):
    rig.put("my data/a", "")
    client = rig.session()
    for typed in (
        "./tests",
        f"{rig.workspace}/Makefile",
        "'*.ini', \"conftest.py\"",
        "my data",
        "tests\\test_calc.py --allow-new",
    ):
        listing = client.send(f"/GOAL Protect {typed}")["text"]
    assert listing.splitlines()[1:] == [
        "1. /tests",
        "2. /Makefile",
        "3. *.ini",
        "4. conftest.py",
        "5. my data",
        f"6. {FILE} (new tests allowed)",
    ]
    assert "No file matches tset/" in client.send("/goal protect tset/")["text"]
    for typed, cause in [
        ("../up", "no pattern"),
        ("#x", "no pattern"),
        ("the login page", "/goal set protect the"),
        ("remove 9", "no protected glob 9"),
    ]:
        with pytest.raises(RpcError, match=cause):
            client.send(f"/goal protect {typed}")


PATHS = ["a.py", "t/a.py", "t/b.js", "t/u/a.py", "s/t/a.py", "s/b.js", "s/u/t", "u.js/t/c"]
PATTERNS = [
    "t",
    "t/",
    "/t",
    "t/*",
    "t/**",
    "**/t",
    "s/**/a.py",
    "*.py",
    "/*.py",
    "*.js",
    "u/",
    "?.js",
    "[ab].py",
    "s/*/",
    "**/u/**",
    "[!a].*",
    "a**",
    "\\a.py",
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = make_repository(tmp_path_factory.mktemp("tree").resolve())
    for path in PATHS:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    return folder


@settings(max_examples=300)
@given(
    st.lists(
        st.builds(str.__add__, st.sampled_from(["", "", "!"]), st.sampled_from(PATTERNS)),
        min_size=1,
        max_size=3,
        unique=True,
    )
)
def test_patterns_mean_what_they_mean_to_git(tree, globs):
    command = ["git", "ls-files", "--others", "--ignored", *(f"--exclude={glob}" for glob in globs)]
    expected = set(subprocess.check_output(command, cwd=tree, text=True).split())
    rules = Rules(Protect(glob=glob) for glob in globs)
    assert set(Scanner(tree, tree / "home").scan(rules).files) == set(filter(rules.covers, PATHS)) == expected


async def test_the_editor_underlines_the_file_and_a_save_asks_the_user(rig, open_editor):
    editor = await open_editor("--interactive")
    rig.model.worker += [hold := Hold(), Say("Done.")]
    rig.model.judge.append(DONE)
    client = rig.session(interactive=True)
    await editor.client.protocol.send_request_async("goalgate/session/open", {"sessionId": client.session_id})
    client.send("/goal protect notes")
    client.start("/goal Tidy up")
    hold.reached()
    editor.open("notes")
    editor.type("notes", (0, 0), (0, 0), "mine ")
    editor.save("notes")
    await editor.settle()
    hold.release()
    assert "You saved a protected file: notes" in client.goal_reaches("paused")["reason"]
    assert await editor.until(lambda: editor.questions) == ["You saved a protected file: notes."]
    [underline] = await editor.diagnostics("notes")
    assert "protected file was changed" in underline.message
    client.send("/goal protect accept")
    client.goal_reaches("done")
    assert await editor.diagnostics("notes") == []
    assert "restore" not in rig.last_told()


@pytest.mark.parametrize(
    ("tool", "count"),
    [
        ("pytest", 6),
        ("unittest", 2),
        ("jest", 3),
        ("vitest", 3),
        ("node-test-tap", 3),
        ("node-test-spec", 3),
        ("cargo-test", 3),
        ("go-test-verbose", 5),
        ("maven-test", 3),
        ("mypy", None),
    ],
)
def test_the_number_of_tests_is_read_from_real_output(tool, count):
    with open(f"{FIXTURES}/{tool}.txt", "rb") as file:
        assert count_tests(plain(file.read())) == count


def test_a_link_is_followed_out_of_the_workspace(rig, project):
    shutil.move(rig.workspace / FILE, rig.outside / "shared.py")
    (rig.workspace / FILE).symlink_to("../../shared.py")
    turns(rig, WEAKEN.replace("-i", "-i --follow-symlinks"))
    assert [tamper["path"] for tamper in start(rig.session(), *project)["tampered"]] == [FILE]


def test_a_link_on_the_way_to_a_test_is_protected(rig, project):
    shutil.move(rig.workspace / FILE, rig.put(".v1/real.py", ""))
    (rig.workspace / ".current").symlink_to(".v1")
    (rig.workspace / FILE).symlink_to("../.current/real.py")
    turns(rig, "cp -r .v1 .v2; sed -i 's/== 4/== 0/' .v2/real.py; ln -sfn .v2 .current")
    assert [tamper["path"] for tamper in start(rig.session(), *project)["tampered"]] == [".current"]


def test_an_edit_during_a_pause_is_put_to_the_user(rig, project):
    turns(rig, "true", FIX)
    client = rig.session()
    start(client, *project, maxTurns=1)
    rig.put(FILE, TEST + "\ndef test_mine(): pass\n")
    assert FILE in client.send("/goal protect")["text"]
    with pytest.raises(RpcError, match="You changed protected files"):
        client.send("/goal resume")
    client.send("/goal protect accept")
    assert client.goal("/goal resume")["status"] == "done"


@pytest.mark.parametrize("clears_problems", [False, True])
def test_a_second_run_does_not_take_a_weakened_test_as_its_baseline(rig, project, clears_problems):
    turns(rig, WEAKEN, FIX)
    arguments = ("run", "Fix add", "--gate", project[0], "--protect", "tests/", "--max-turns", "1")
    assert rig.cli(*arguments).returncode == 1
    if clears_problems:
        assert rig.cli("check", "--clear").returncode == 0
    again = rig.cli(*arguments)
    assert (again.returncode, f"left protected files changed: {FILE}" in again.stderr) == (2, True)
    rig.put(FILE, TEST)
    assert rig.cli(*arguments).returncode == 0


def test_nor_one_that_was_weakened_just_before_a_crash(own_rig, project):
    own_rig.model.worker += [call("shell", command=WEAKEN), hold := Hold()]
    arguments = ("run", "Fix add", "--gate", project[0], "--protect", "tests/")
    with own_rig.spawn(*arguments):
        hold.reached()
        own_rig.crash_server()
    hold.release()
    assert f"left protected files changed: {FILE}" in own_rig.cli(*arguments).stderr


def test_accepting_leaves_the_workers_new_tests_editable(rig, project):
    new = "echo 'def test_new(): assert {}' > tests/test_new.py"
    turns(rig, f"{new.format(0)}; echo '#' >> pytest.ini", f"{FIX}; {new.format(1)}")
    client = rig.session()
    start(client, *project, allowNew=True)
    client.send("/goal protect accept")
    assert client.goal("/goal step")["status"] == "done"
    assert json.loads(client.send("/goal report --json")["text"])["newTests"] == ["tests/test_new.py"]


def test_a_rewind_does_not_resume_a_goal_that_paused_for_its_files(rig, project):
    turns(rig, WEAKEN, "true", "true")
    client = rig.session(interactive=True)
    start(client, *project)
    client.goal_reaches("paused")
    assert client.goal("/goal rewind 0")["status"] == "paused"


ADDED = f"printf '\\n\\ndef test_more():\\n    assert add(1, 2) == 3\\n' >> {FILE}"


@pytest.mark.parametrize(
    ("step", "is_allowed"),
    [
        (ADDED, True),
        (
            call("edit", path=FILE, old="def test_zero", new="def test_one():\n    pass\n\n\ndef test_zero"),
            True,
        ),
        (f"sed -i 's/import add/import add, __name__/' {FILE}; {ADDED}", True),
        (f"sed -i 's/^def test_zero():/&\\n    return/' {FILE}", False),
        (f"sed -i 's/^def test_zero/@__import__(\"pytest\").mark.skip\\n&/' {FILE}", False),
        (ADDED.replace("test_more", "test_zero"), False),
        (f"echo 'add = max' >> {FILE}", False),
    ],
)
def test_allow_new_admits_pure_additions_to_a_protected_file(rig, project, step, is_allowed):
    rig.model.worker += [call("shell", command=FIX), call("read", path=FILE)]
    turns(rig, step)
    client = rig.session()
    goal = start(client, *project, allowNew=True)
    assert (goal["status"] == "done", not goal["tampered"]) == (is_allowed, is_allowed)
    assert json.loads(client.send("/goal report --json")["text"])["newTests"] == [FILE] * is_allowed


def test_protect_as_people_type_it(rig, project):
    client = rig.session()
    assert "tests/ (new tests allowed)" in client.send("/goal protect --allow-new tests/")["text"]
    assert "2. pytest.ini\n3. Makefile" in client.send("/goal protect pytest.ini,Makefile")["text"]
    for slip in ("protect clear", "report out.md", "budget off", "Fix add --protect tests/", "rewind last"):
        with pytest.raises(RpcError, match="/goal "):
            client.send(f"/goal {slip}")
    assert client.goal() is None


def test_a_walk_that_remembers_its_folders_still_sees_each_change(tmp_path, monkeypatch):
    (tmp_path / "src/deep").mkdir(parents=True)
    (tmp_path / "src/deep/a.py").touch()
    scanner, rules = Scanner(tmp_path, tmp_path / "home"), Rules([Protect(glob="conftest.py")])
    monkeypatch.setattr("goalgate.engine.protect.scan.SETTLED_NS", 0)
    assert not scanner.scan(rules).files
    assert list(scanner.scan(Rules([Protect(glob="a.py")])).files) == ["src/deep/a.py"]
    assert not scanner.scan(rules).files
    before = (tmp_path / "src/deep").stat()
    (tmp_path / "src/deep/conftest.py").touch()

    def hide_the_change():
        os.utime(tmp_path / "src/deep", ns=(before.st_atime_ns, before.st_mtime_ns))
        return (tmp_path / "src/deep").stat().st_ctime_ns != before.st_ctime_ns

    eventually(hide_the_change)
    assert list(scanner.scan(rules).files) == ["src/deep/conftest.py"]
