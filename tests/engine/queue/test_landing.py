"""Landing proves the merged tree, and neither it nor dropping loses any work."""

import re
import shutil

import pytest

from goalgate.server.demo.replies import call
from support.rig import PYTEST, Hold, eventually, git

LINES = "".join(f"{number}\n" for number in range(20))


def refused(goals, name, *options):
    before = goals.users_state()
    said = goals.cli("land", name, *options, code=1)
    assert (goals.users_state(), "throwaway" in goals.git("worktree", "list")) == (before, False)
    return said


def test_it_lands_on_a_newer_tip_beside_the_users_uncommitted_work(rig, goals):
    goals.commit({"code": LINES, "staged": ""})
    goals.finish("fix", {"code": LINES + "last\n"}, gate=rig.counting("grep -q last code"))
    goals.commit({"code": "first\n" + LINES})
    for name in ("notes", "staged", "new"):
        rig.put(name, "mine\n")
    goals.git("add", "staged")
    before, runs = goals.users_state(), rig.runs()
    assert "Landed fix on main" in goals.cli("land", "fix")
    assert (rig.workspace / "code").read_text() == f"first\n{LINES}last\n"
    assert (goals.users_state()[1:], goals.git("rev-parse", "HEAD^"), rig.runs()) == (
        before[1:],
        before[0],
        runs + 1,
    )
    assert goals.all()["fix"]["landed"] is True
    assert re.search(r"landed already, on main as \w+\.$", refused(goals, "fix"), re.M)
    goals.git("switch", "--quiet", "--discard-changes", "--create", "other", "HEAD^")
    assert f"git cherry-pick {goals.git('rev-parse', 'main')[:10]}" in refused(goals, "fix")


@pytest.mark.parametrize("path", ["notes", "new", "ignored", "folder"])
def test_uncommitted_work_in_the_same_files_stops_it(rig, goals, path):
    goals.finish("fix", dict.fromkeys(["notes", "new", "ignored", "folder/inner"], "theirs\n"))
    rig.put(".git/info/exclude", "ignored\nfolder\n")
    rig.put(path, "mine\n")
    assert f"uncommitted work: {path}." in refused(goals, "fix")
    assert (rig.workspace / path).read_text() == "mine\n"


def test_an_edit_that_git_was_told_to_overlook_stops_it(rig, goals):
    goals.finish("fix", {"notes": "theirs\n"})
    goals.git("update-index", "--assume-unchanged", "notes")
    rig.put("notes", "mine, and longer\n")
    refused(goals, "fix")
    assert ((rig.workspace / "notes").read_text(), goals.all()["fix"]["landed"]) == (
        "mine, and longer\n",
        False,
    )


@pytest.mark.parametrize("then", ["nothing", "edit", "commit"])
def test_changes_that_it_took_along(rig, goals, then):
    rig.put("notes", "mine\n")
    rig.put("new", "new\n")
    goals.finish("fix", {"notes": "mine\ntheirs\n"}, options=["--include-changes"])
    if then == "edit":
        rig.put("new", "newer\n")
        assert "uncommitted work: new." in refused(goals, "fix")
        return
    if then == "commit":
        goals.commit({"notes": "mine\n"})
    goals.cli("land", "fix")
    assert [(rig.workspace / name).read_text() for name in ("notes", "new")] == ["mine\ntheirs\n", "new\n"]
    assert goals.git("status", "--short") == ""


def test_a_conflict_changes_nothing_and_can_be_handed_back(rig, goals):
    goals.finish("fix", {"notes": "theirs\n", "made": ""})
    goals.commit({"notes": "mine\n"})
    said = refused(goals, "fix")
    assert ("conflicts with main in notes" in said, "goals rework fix" in said) == (True, True)
    assert "refused" in goals.cli("list")
    goals.cli("rework", "fix")
    goals.play("fix", call("read", path="notes"), {"notes": "mine\ntheirs\n"})
    goals.cli("run")
    assert all(part in goals.told("fix") for part in ("<<<<<<<", "conflicts with main"))
    assert "b/made" in goals.told("fix", "judge")
    goals.cli("land", "fix")
    assert ((rig.workspace / "notes").read_text(), goals.files("main")) == (
        "mine\ntheirs\n",
        ["made", "notes"],
    )


def test_the_gates_of_goals_that_landed_since_and_the_projects_run_too(rig, goals):
    goals.finish("old", {"old": ""}, gate=rig.counting("true", "old"))
    goals.cli("land", "old")
    goals.finish("tidy", {"tidy": ""}, gate="test ! -e mess")
    goals.finish("messy", {"mess": ""})
    goals.cli("land", "tidy")
    goals.cli("drop", "tidy")
    runs = rig.runs("old")
    assert "`test ! -e mess`, a gate of tidy, failed" in refused(goals, "messy")
    assert rig.runs("old") == runs
    goals.cli("rework", "messy")
    goals.play("messy", call("shell", command="mv mess order"))
    goals.cli("run")
    assert len(goals.all()["messy"]["gates"]) == 2
    rig.put("goalgate.toml", '[[gates]]\ncommand = "test ! -e order"')
    assert "goalgate trust" in goals.cli("land", "messy", code=2)
    rig.cli("trust")
    assert "a gate of the project" in refused(goals, "messy")


def test_an_excuse_does_not_cover_a_test_that_a_landed_goal_fixed(goals):
    tests = (
        "import os\ndef test_a(): assert os.path.exists('a') and not os.path.exists('b')\ndef "
        "test_old(): assert 0\n"
    )
    goals.commit({"test_it.py": tests, ".gitignore": "__pycache__\n"})
    for name in ("a", "b"):
        goals.finish(name, {name: ""}, gate=PYTEST, options=["--allow-existing"])
    goals.cli("land", "a")
    assert "failed (exit code 1): test_it.py::test_a\n" in refused(goals, "b")


def test_it_starts_again_if_the_tip_moves(rig, goals):
    commit = "git -c user.name=U -c user.email=u@example.invalid commit -qm Meanwhile --allow-empty"
    (rig.outside / "user.sh").write_text(f"cd {rig.workspace} && {commit}")
    gate = rig.counting(f'test -z "$LANDING" || ! mkdir {rig.outside}/once || sh {rig.outside}/user.sh')
    goals.finish("fix", {"made": ""}, gate=gate)
    runs = rig.runs()
    assert "starts again" in goals.cli("land", "fix", LANDING="1")
    assert (goals.git("log", "--format=%s").split("\n")[:2], rig.runs()) == (
        ["Work on <fix>", "Meanwhile"],
        runs + 2,
    )


def test_only_a_goal_that_is_done_and_not_stale_lands_unforced(rig, goals):
    goals.finish("fix", {"made": "1"}, gate="test ! -e bad")
    (goals.folder("fix") / "bad").touch()
    assert "stale" in refused(goals, "fix")
    assert "it fails" in refused(goals, "fix", "--force")
    (goals.folder("fix") / "bad").rename(goals.folder("fix") / "mine")
    goals.cli("land", "fix", "--force")
    assert goals.files("main") == ["made", "mine", "notes"]
    assert "not judged done" in goals.git("log", "-1")


def test_a_child_lands_with_its_parent_or_not_at_all(goals):
    goals.add("parent", {"parent": ""})
    goals.add("child", {"child": ""}, gate="test ! -e blocker", options=["--after", "parent"])
    assert "Drop them first" in goals.cli("drop", "parent", code=2)
    goals.cli("run")
    goals.commit({"blocker": ""})
    refused(goals, "child")
    goals.git("reset", "-q", "--hard", "HEAD^")
    assert "Landed parent and child" in goals.cli("land", "child")
    assert goals.git("rev-parse", "main") == goals.git("rev-parse", "goalgate/child")


def test_a_merge_under_way_stops_it(rig, goals):
    goals.finish("fix", {"made": ""})
    rig.put(".git/MERGE_HEAD", goals.git("rev-parse", "HEAD"))
    assert "A merge is under way" in refused(goals, "fix")


def test_a_kill_during_a_landing_leaves_nothing_behind(own_rig, own_goals):
    own_goals.finish("fix", {"made": ""}, gate='test -z "$SLOW" || { echo $$ > $SLOW; sleep 100; }')
    before = own_goals.users_state()
    with own_rig.spawn("goals", "land", "fix", SLOW=str(own_rig.outside / "pid")) as landing:
        own_rig.pid_from("pid")
        own_rig.crash_server()
        landing.communicate()
    assert (own_goals.all()["fix"]["landed"], own_goals.users_state()) == (False, before)
    assert (
        len(own_goals.git("worktree", "list").splitlines())
        == len(list(own_rig.home.glob("worktrees/*"))) + 1
        == 2
    )
    own_goals.cli("land", "fix")


def test_dropping_keeps_all_that_is_not_landed(rig, goals):
    goals.commit({".gitignore": ".env\nscratch/\n__pycache__\n", ".worktreeinclude": ".env\n"})
    rig.put(".env", "KEY=1\n")
    goals.finish("fix", {"made": "1\n"})
    folder = goals.folder("fix")
    (folder / "made").write_text("staged\n")
    git(folder, "add", "made")
    for name in ("made", "mine", ".env", "scratch/idea", "__pycache__/junk"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("by the user\n")
    said = goals.cli("drop", "fix")
    ref = re.search(r"refs/goalgate/\S+(?=\.)", said)[0]
    assert [goals.git("show", f"{ref}{path}") for path in (":made", ":mine", "^2:made", "^:made")] == [
        *["by the user", "by the user", "staged", "1"]
    ]
    assert (".env" in goals.files(ref), said.rstrip().endswith(": .env, scratch")) == (False, True)
    assert (folder.exists(), goals.git("branch", "--list", "goalgate/*"), "fix" in goals.cli("list")) == (
        False,
        "",
        False,
    )
    assert ("b/mine" in goals.cli("diff", "fix"), "`made` added" in goals.cli("report", "fix")) == (
        True,
        True,
    )
    goals.finish("fix", {"again": ""})
    assert f"{ref}-2" in goals.cli("drop", "fix")


def test_dropping_what_is_landed_queued_running_or_deleted(rig, goals):
    goals.finish("landed", {"made": ""}, gate="echo $RANDOM > gate.log")
    goals.cli("land", "landed")
    goals.add("queued")
    assert [goals.cli("drop", name) for name in ("landed", "queued")] == [
        "Dropped landed.\n",
        "Dropped queued.\n",
    ]
    goals.finish("deleted", {"other": ""})
    shutil.rmtree(goals.folder("deleted"))
    assert "kept as" in goals.cli("drop", "deleted")
    goals.add("running", {"half": ""}, hold := Hold())
    with rig.spawn("goals", "run") as run:
        hold.reached()
        goals.cli("drop", "running")
        run.communicate()
    hold.release()
    assert "half" in goals.files("refs/goalgate/dropped/running")
    assert eventually(lambda: len(goals.git("worktree", "list").splitlines()) == 1)


def test_a_goal_that_is_handed_back_must_keep_what_it_conflicted_with(goals):
    for name in ("a", "b"):
        goals.finish(name, {"notes": f"{name}\n"}, gate=f"grep -qx {name} notes")
    goals.cli("land", "a")
    assert "a has landed since: Work on <a>" in refused(goals, "b")
    spent = goals.all()["b"]["usage"]["calls"]
    goals.cli("rework", "b")
    goals.rig.model.by_text.pop("Work on <a>")
    goals.play("b", call("shell", command="echo b > notes"), verdicts=())
    goals.play("b", call("shell", command="echo a >> notes"))
    goals.cli("run")
    assert (goals.all()["b"]["turns"], goals.all()["b"]["usage"]["calls"] > spent) == (2, True)
    assert "2 gates passed" in goals.cli("land", "b")


def test_a_landing_that_the_user_undid_counts_as_none(goals):
    goals.add("parent", {"parent": ""}, gate="test -e parent")
    goals.add("child", {"child": ""}, options=["--after", "parent"])
    goals.add("other", {"other": ""})
    goals.cli("run")
    goals.cli("land", "parent")
    goals.git("reset", "-q", "--hard", "HEAD^")
    assert "Landed parent and child" in goals.cli("land", "child")
    goals.cli("drop", "parent")
    goals.git("reset", "-q", "--hard", "HEAD~2")
    assert "kept as" in goals.cli("drop", "child")
    goals.cli("land", "other")


def test_a_child_does_not_land_on_a_branch_that_lacks_its_parent(goals):
    goals.add("parent", {"parent": ""})
    goals.add("child", {"child": ""}, options=["--after", "parent"])
    goals.cli("run")
    goals.cli("land", "parent")
    goals.git("switch", "-qc", "older", "HEAD^")
    assert "which landed on main" in refused(goals, "child")


def test_what_it_took_along_and_the_user_threw_away_does_not_land(rig, goals):
    for name in ("notes", "secret", "wanted"):
        rig.put(name, "mine\n")
    goals.finish("fix", {"made": ""}, options=["--include-changes"])
    (rig.workspace / "secret").unlink()
    goals.git("checkout", "notes")
    assert "committed too: wanted." in goals.cli("land", "fix")
    assert (goals.files("main"), goals.git("show", "main:notes")) == (["made", "notes", "wanted"], "first")


def test_an_excuse_does_not_cover_a_test_that_the_user_fixed_since(goals):
    tests = (
        "import os\ndef test_a(): assert os.path.exists('a') and not os.path.exists('b')\ndef "
        "test_old(): assert 0\n"
    )
    goals.commit({"test_it.py": tests, ".gitignore": "__pycache__\n"})
    for name in ("b", "c"):
        goals.finish(name, {name: ""}, gate=PYTEST, options=["--allow-existing"])
    goals.commit({"a": ""})
    assert "failed (exit code 1): test_it.py::test_a\n" in refused(goals, "b")
    assert "excused: test_it.py::test_old." in goals.cli("land", "c")


def test_the_committed_gates_count_though_the_users_copy_lacks_them(rig, goals):
    goals.finish("fix", {"made": ""})
    goals.commit({"goalgate.toml": '[[gates]]\ncommand = "test ! -e made"'})
    rig.cli("trust")
    rig.put("goalgate.toml", "")
    assert "a gate of the project" in refused(goals, "fix")


def test_gates_that_rewrite_the_merged_tree_have_not_passed_on_it(goals):
    goals.commit({"made": "first\n", "stamp": ""})
    goals.finish("copy", {"one": ""}, gate="cp notes made")
    goals.finish("stamp", {"two": ""}, gate="echo $RANDOM$RANDOM > stamp")
    goals.commit({"notes": "second\n"})
    assert "only as they rewrite: made." in refused(goals, "copy")
    goals.cli("land", "stamp")


def test_it_names_what_only_the_worktree_had(goals):
    goals.commit({".gitignore": "*.local\nbuild/\n"})
    goals.finish("fix", {"conf.local": "", "made": "", "build/notes": ""}, gate="test -e conf.local")
    assert "which do not land: build, conf.local." in refused(goals, "fix")
    goals.cli("land", "fix", "--setup", "touch conf.local")
    assert goals.cli("drop", "fix").rstrip().endswith(": build, conf.local")


def test_a_deleted_worktree_still_lands_and_takes_no_turn(rig, goals):
    goals.finish("fix", {"made": ""})
    goals.finish("asks", call("ask", question="Well?"), code=1)
    for name in ("fix", "asks"):
        shutil.rmtree(goals.folder(name))
    goals.cli("land", "fix")
    goals.cli("reply", "asks", "Yes")
    asked = len(rig.requests())
    assert ("is gone" in goals.cli("run", code=1), len(rig.requests())) == (True, asked)
