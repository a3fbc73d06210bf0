"""The home frees what nothing needs, and never what may be the only copy of the user's work."""

import json
import re
import shutil
import tarfile

import pytest

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.state.checkpoints import KEPT_DAYS
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Say, call
from stored_home import HOMES
from support.clock import ManualClock, start_host
from support.goals import Goals
from support.rig import DONE, eventually, make_repository, write

DAY = 86_400
ASKS = call("ask", question="Well?")
LONG_OUTPUT = call("shell", command="seq 100000")


@pytest.fixture
def rig(timed_rig):
    """A client stays, so that the server outlives the weeks that pass."""
    keep_server(timed_rig)
    return timed_rig


def keep_server(rig):
    rig.connect().call("session/list")
    sweep_after(rig, 0)


def sweep_after(rig, days):
    """Let the days pass, and have a client come and go."""
    rig.clock.advance(days * DAY)
    record = rig.home / "sweep.json"

    def has_swept():
        visitor = rig.connect()
        visitor.call("session/list", running=True)
        visitor.kill()
        return record.exists() and json.loads(record.read_text())["time"] == rig.clock.now()

    workspace, rig.workspace = rig.workspace, rig.outside
    eventually(has_swept)
    rig.workspace = workspace


def held(rig, folder):
    return sorted(path.name for path in (rig.home / folder).glob("*"))


def run(rig, *steps, gate="true", options=()):
    """Return the session's id."""
    rig.model.worker += [*steps, *[Say("Finished.")] * (ASKS not in steps)]
    rig.model.judge += [DONE] * (ASKS not in steps)
    ran = rig.cli("run", "Work", "--gate", gate, *options)
    assert ran.returncode == (ASKS in steps), ran.stderr
    return re.search(r"session (\w+)", ran.stderr)[1]


def hidden_gate(rig):
    (rig.outside / "secret").write_text("")
    return ("--hidden-gate", "test -e secret", "--hidden-files", str(rig.outside / "secret"))


def test_a_removed_workspace_is_freed_only_after_it_has_long_been_missed(rig):
    stays = rig.workspace
    run(rig)
    rig.workspace = make_repository(rig.outside / "removed", notes="")
    run(rig, ASKS, gate="false", options=("--sandbox", *hidden_gate(rig)))
    sweep_after(rig, 90)
    shutil.rmtree(rig.workspace)
    digest = short_digest(rig.workspace)
    own = [f"snapshots/{digest}", f"scratch/{digest}", f"outputs/gates-{digest}"]
    own += [f"hidden/{name}" for name in held(rig, "hidden")]
    for days in (1, KEPT_DAYS - 1):
        sweep_after(rig, days)
        assert [(rig.home / path).exists() for path in own] == [True] * 4
    sweep_after(rig, 1)
    assert [(rig.home / path).exists() for path in own] == [False] * 4
    assert (held(rig, "snapshots"), held(rig, "trash")) == ([short_digest(stays)], [])


@pytest.mark.parametrize("sign_of_life", ["it is back for a day", "its goal is used"])
def test_a_sign_of_life_begins_the_grace_again(rig, sign_of_life):
    session_id = run(rig, write("notes", "changed"), ASKS)
    client, away = rig.connect().open(session_id), rig.outside / "away"
    rig.workspace.rename(away)
    sweep_after(rig, 1)
    if sign_of_life == "it is back for a day":
        away.rename(rig.workspace)
        sweep_after(rig, 20)
        rig.workspace.rename(away)
    else:
        sweep_after(rig, 20)
        client.send("/subgoal Tidy up")
    sweep_after(rig, 1)
    sweep_after(rig, KEPT_DAYS - 2)
    away.rename(rig.workspace)
    rig.put("notes", "later")
    client.send("/goal rewind 0")
    assert (rig.workspace / "notes").read_text() == "first\n"


def test_a_goal_whose_checkpoints_were_freed_does_not_go_on(rig):
    session_id = run(rig, write("notes", "changed"), ASKS)
    rig.workspace.rename(away := rig.outside / "away")
    for days in (1, KEPT_DAYS):
        sweep_after(rig, days)
    away.rename(rig.workspace)
    ran = rig.cli("run", "--resume", session_id, "--reply", "Yes")
    assert (ran.returncode, "/goal clear" in ran.stderr, rig.requests("judge")) == (2, True, [])
    rig.connect().open(session_id).send("/goal clear")
    run(rig)


def test_old_outputs_go_but_not_copies_of_the_users_files_or_those_of_an_unfinished_goal(rig):
    rig.put("draft", "the user's")
    rig.use_tools(LONG_OUTPUT, call("patch", patch="*** Begin Patch\n*** Delete File: draft\n*** End Patch"))
    [talk] = held(rig, "outputs")
    done = run(rig, LONG_OUTPUT)
    unfinished = run(rig, LONG_OUTPUT, ASKS)
    sweep_after(rig, KEPT_DAYS - 1)
    assert held(rig, "outputs") == sorted([talk, done, unfinished])
    sweep_after(rig, 1)
    assert held(rig, "outputs") == sorted([talk, unfinished])
    left = [path for path in (rig.home / "outputs" / talk).rglob("*") if path.is_file()]
    assert [path.read_text() for path in left] == ["the user's"]


def test_the_sandboxs_files_go_once_their_workspace_has_long_had_no_use(rig):
    run(rig, call("shell", command="touch /tmp/made"), options=("--sandbox",))
    sweep_after(rig, 1)
    sweep_after(rig, KEPT_DAYS - 1)
    assert held(rig, "scratch") == [short_digest(rig.workspace)]
    sweep_after(rig, 1)
    assert held(rig, "scratch") == []


def test_worktrees_kept_files_and_the_hidden_files_that_a_goal_or_a_landing_needs_stay(rig):
    goals, options = Goals(rig), hidden_gate(rig)
    goals.commit({".gitignore": "*.own\n"})
    goals.finish("landed", {"one": "", "data.own": "mine"}, options=options)
    goals.finish("later", {"two": ""})
    goals.cli("land", "landed")
    goals.add("queued", {"three": ""}, options=options)
    needed = held(rig, "hidden")
    goals.finish("dropped", {"four": ""}, options=options)
    for name in ("landed", "dropped"):
        goals.cli("drop", name)
    run(rig, options=options)
    assert (len(needed), len(held(rig, "hidden"))) == (2, 4)
    for days in (1, KEPT_DAYS):
        sweep_after(rig, days)
    assert held(rig, "hidden") == needed
    assert [path.read_text() for path in rig.home.glob("kept/*/data.own")] == ["mine"]
    assert "2 gates passed" in goals.cli("land", "later")
    goals.cli("run")


def test_all_of_a_throwaway_checkout_goes_at_the_start_after_a_crash(own_rig):
    rig, goals = own_rig, Goals(own_rig)
    lingers = 'case "$PWD" in */throwaway.*) echo $PWD > where; exec sleep 600;; esac'
    goals.finish("fix", {"made": ""}, gate=lingers, options=("--sandbox",))
    with rig.spawn("goals", "land", "fix") as landing:
        [where] = eventually(lambda: list(rig.home.glob("worktrees/throwaway*/*/where")))
        scratch = rig.home / "scratch" / short_digest(where.parent)
        assert scratch.exists()
        rig.crash_server()
        landing.communicate()
    goals.cli("list")
    assert (scratch.exists(), where.parent.exists(), goals.folder("fix").exists()) == (False, False, True)


def test_a_home_of_the_first_release_is_swept_by_the_same_rules(own_rig):
    """Its workspace was elsewhere, so it counts as removed."""
    rig = own_rig
    with tarfile.open(HOMES / "0.1.0.tar.xz") as archive:
        archive.extractall(rig.outside / "old", filter="tar")
    rig.home.mkdir()
    for path in (rig.outside / "old/home").iterdir():
        if path.name.startswith(("goalgate.db", "snapshots", "outputs")):
            path.rename(rig.home / path.name)
    rig.clock = ManualClock()
    host = start_host(home := Home(rig.home, rig.home), rig.clock)
    try:
        keep_server(rig)
        assert len(held(rig, "snapshots")) == 1
        sweep_after(rig, KEPT_DAYS)
        assert held(rig, "snapshots") == []
    finally:
        stop_server(home)
        host.join()
