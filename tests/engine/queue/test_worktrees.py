"""A goal in a worktree: what it gets, what it commits, and what it leaves alone."""

import json
import shutil

import pytest

from goalgate.server.demo.replies import Say, call
from support.rig import DONE, git, make_repository, write


def test_it_works_on_a_branch_and_leaves_the_users_work_alone(rig, goals):
    rig.put("notes", "stashed\n")
    goals.git("stash", "-q")
    rig.put("staged", "staged\n")
    goals.git("add", "staged")
    rig.put("notes", "mine\n")
    before = goals.users_state()
    said = goals.finish("fix", {"made": "1\n"}, gate="echo $RANDOM > gate.log; test -f made -a ! -f staged")
    assert "uncommitted changes are left out: notes, staged" in said
    assert goals.users_state() == before
    goal = goals.all()["fix"]
    assert (goal["branch"], goal["status"], goal["stale"], goal["landed"]) == (
        "goalgate/fix",
        "done",
        False,
        False,
    )
    assert goal["changes"] == {"files": 1, "added": 1, "removed": 0}
    assert goals.files("goalgate/fix") == ["made", "notes"]
    assert goals.git("rev-parse", "goalgate/fix", "goalgate/fix^").split() == [goal["commit"], before[0]]
    message = goals.git("log", "-1", "--format=%B", "goalgate/fix")
    assert all(
        part in message for part in ("Work on <fix>", "passed. It was red before any work", "Because.")
    )
    assert not goals.folder("fix").is_relative_to(rig.workspace)


def test_it_takes_the_users_changes_along_when_asked(rig, goals):
    rig.put("my draft", "new\n")
    (rig.workspace / "notes").unlink()
    before = goals.users_state()
    goals.finish("fix", {"made": ""}, gate="test -f 'my draft' -a ! -e notes", options=["--include-changes"])
    assert (goals.files("goalgate/fix"), goals.users_state()) == (["made", "my draft"], before)
    assert "my draft" not in goals.cli("diff", "fix")


def test_a_file_that_the_gates_made_and_the_worker_then_wrote_is_committed(goals):
    goals.finish("fix", {"table.csv": "real\n"}, gate="touch table.csv out.log; grep -q real table.csv")
    assert goals.files("goalgate/fix") == ["notes", "table.csv"]


@pytest.mark.parametrize("listing", [".env\nconf/*.key\nloose\n", "\ufeff.env\r\nconf/*.key\r\nloose\r\n"])
def test_included_files_are_copied_and_never_committed(rig, goals, listing):
    goals.commit({".gitignore": ".env\n*.key\nother\n", ".worktreeinclude": listing})
    for name in (".env", "conf/a.key", "other", "loose"):
        rig.put(name, "secret\n")
    unignore = call("shell", command=": > .gitignore; git add -f .env")
    goals.finish("fix", unignore, gate="test -f .env -a -f conf/a.key -a ! -e other -a ! -e loose")
    assert goals.files("goalgate/fix") == [".gitignore", ".worktreeinclude", "notes"]


def test_the_commit_goes_through_the_users_line_end_rules(rig, goals):
    goals.commit({".gitattributes": "*.bat text eol=crlf\n"})
    goals.finish(
        "fix", call("shell", command=r"printf 'a\r\n' > run.bat; chmod +x run.bat; ln -s notes link")
    )
    assert goals.git("cat-file", "-s", "goalgate/fix:run.bat") == "2"
    modes = goals.git("ls-tree", "--format=%(objectmode)", "goalgate/fix", "link", "run.bat").split()
    assert modes == ["120000", "100755"]


def test_submodules_are_there_and_a_change_in_one_is_never_done(rig, goals):
    library = make_repository(rig.outside / "library", code="one\n")
    goals.git("submodule", "add", "-q", str(library), "vendor/lib")
    goals.git("commit", "-qm", "Add it")
    shutil.rmtree(library)
    goals.finish("reads", {"made": ""}, gate="grep -q one vendor/lib/code")
    assert "1 gate passed" in goals.cli("land", "reads")
    said = goals.finish("edits", {"vendor/lib/code": "two\n"}, code=1)
    assert "cannot hold changes inside a submodule (vendor/lib/code)" in said
    assert "vendor/lib" in goals.cli("drop", "edits")
    assert [file.read_text() for file in rig.home.glob("kept/edits-*/vendor/lib/code")] == ["two\n"]


def test_setup_runs_once_before_the_baseline_and_needs_trust(rig, goals):
    setup = rig.counting("echo $GOALGATE_PORT > port", "setup")
    rig.put("goalgate.toml", f"setup = {json.dumps(setup)}")
    assert "goalgate trust" in goals.cli("add", "Work", code=2)
    assert setup in rig.cli("trust").stdout
    for name in ("one", "two"):
        goals.add(
            name, call("ask", question="Well?"), {name: ""}, gate='test "$(cat port)" = "$GOALGATE_PORT"'
        )
    goals.cli("run", code=1)
    goals.cli("reply", "one", "Yes")
    goals.cli("run")
    assert (rig.runs("setup"), goals.all()["one"]["gates"][0]["baseline"]["status"]) == (2, "passed")
    assert len({(goals.folder(name) / "port").read_text() for name in ("one", "two")}) == 2
    assert goals.files("goalgate/one") == ["notes", "one"]


def test_a_failed_setup_is_told_as_that(rig, goals):
    options = ["--setup", f"echo No compiler; test -e {rig.outside}/cured"]
    said = goals.finish("now", options=options, code=2)
    assert ("Set-up failed" in said, "No compiler" in said) == (True, True)
    assert (goals.all(), goals.git("branch", "--list", "goalgate/*"), rig.requests()) == ({}, "", [])
    assert len(goals.git("worktree", "list").splitlines()) == 1
    goals.add("later", options=options)
    goals.cli("run", code=1)
    assert goals.all()["later"]["reason"].startswith("Set-up failed")
    (rig.outside / "cured").touch()
    goals.cli("run")


def test_a_goal_in_a_subfolder_commits_the_whole_repository(rig, goals):
    goals.commit({"pkg/code": "one\n"})
    top, rig.workspace = rig.workspace, rig.workspace / "pkg"
    goals.finish(
        "fix", {"code": "two\n"}, call("shell", command="echo more > ../notes"), gate="grep -q two code"
    )
    rig.workspace = top
    goals.cli("land", "fix")
    assert [(top / name).read_text() for name in ("pkg/code", "notes")] == ["two\n", "more\n"]


def test_approvals_belong_to_the_project(rig, goals):
    rig.model.worker += [call("shell", command="touch made"), Say("Made.")]
    client = rig.session(GOALGATE_MODE="edits")
    turn = client.start("Make it")
    client.event("approval")
    client.send("/approve always")
    client.answer(turn)
    goals.finish("fix", call("shell", command="touch made"), gate="test -f made", options=["--mode", "edits"])


def test_the_sandbox_works_there_and_still_hides_the_home(rig, goals):
    look = f"git status --short; echo x > {rig.workspace}/notes; ls {rig.home}; git branch -f main HEAD"
    steps = {"made": "1"}, call("shell", command=look), call("read", path="made")
    goals.finish("fix", *steps, gate="test -f made && git log -1", options=["--sandbox"])
    results = rig.tool_results()
    assert ("?? made" in results[1], "goalgate.db" in results[1], "1" in results[2]) == (True, False, True)
    assert (rig.workspace / "notes").read_text() == "first\n"
    goals.cli("land", "fix")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--name", "Taken"], "is taken"),
        (["--name", "branch"], "is taken"),
        (["--name", "branch/below"], "is taken"),
        *(
            (["--name", name], "cannot be part of a branch")
            for name in ("a b", "a..b", "x.lock", "-x", "a~1")
        ),
        (["--after", "nothing"], "Those here are: taken"),
        (["--after", "taken", "--include-changes"], "cannot --include-changes"),
        (["--no-baseline", "--allow-existing", "--gate", "true"], "need the baseline"),
    ],
)
def test_a_bad_request_creates_nothing(goals, arguments, cause):
    goals.git("branch", "goalgate/branch")
    goals.add("taken")
    refs = goals.git("for-each-ref")
    assert cause in goals.cli("add", "Work", *arguments, code=2)
    assert (list(goals.all()), goals.git("for-each-ref")) == (["taken"], refs)


def test_it_needs_a_repository_with_a_commit(rig, goals):
    rig.workspace = rig.outside / "plain"
    rig.workspace.mkdir()
    assert "is not in one" in goals.finish("fix", code=2)
    git(rig.workspace, "init", "-q")
    assert "has none yet" in goals.cli("add", "Work", code=2)
    assert "Add --worktree" in rig.cli("run", "Work", "--include-changes").stderr
    assert goals.all() == {}


def test_the_slash_form_takes_the_staged_gates_along(rig, goals):
    client = rig.session()
    client.send("/goal gate add test -f made")
    reply = client.send(f"/goal --worktree --name fix {goals.play('fix', {'made': ''})}")
    assert (reply["state"]["goal"]["status"], reply["state"]["goal"]["branch"]) == ("done", "goalgate/fix")
    assert (reply["state"]["goal"]["gates"][0]["command"], client.state()["gates"]) == ("test -f made", [])


def test_goals_in_the_users_own_folder_are_found_by_name(rig, goals):
    rig.model.worker += [write("one", "1\n"), Say("Done."), write("two", "2\n"), Say("Done.")]
    rig.model.judge += [DONE, DONE]
    client = rig.session()
    client.send("/goal Write the first file")
    client.send("/goal --name Second Write another")
    assert {name: goal["stale"] for name, goal in goals.all().items()} == {
        "write-first-file": True,
        "Second": False,
    }
    first = goals.cli("diff", "write-first-file")
    assert ("b/one" in first, "b/two" in first) == (True, False)
    assert "`one` added" in goals.cli("report", "write-first-file")
    assert json.loads(goals.cli("show", "second", "--json"))["text"] == "Write another"
    assert "your own folder" in goals.cli("land", "second", code=2)
    assert client.send("/diff")["text"].startswith("diff --git a/two")
