"""Whatever is slow shows its progress and can be cancelled on every surface, and no half of it is left."""

import asyncio
import contextlib
import os
import select
import signal
import subprocess

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from goalgate.protocol.errors import REQUEST_CANCELLED
from goalgate.server.demo.replies import Say, call
from support.client import GOALGATE, RpcError
from support.goals import Goals
from support.rig import Hold, eventually, is_gone, write
from support.slow_git import SlowGit

ASKS = call("ask", question="Well?")


@pytest.fixture
def git(own_rig):
    yield (git := SlowGit(own_rig))
    git.release()


@pytest.fixture
def rig(own_rig, git):
    return own_rig


@contextlib.contextmanager
def interrupted_at(rig, shown, *arguments):
    """Run a command in a terminal, and press Ctrl-C once it shows those words."""
    screen, terminal = os.openpty()
    environment = rig.environment | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(
        [GOALGATE, *arguments],
        cwd=rig.workspace,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
    ) as process:
        seen = bytearray()

        def read():
            while select.select([screen], [], [], 0)[0]:
                seen.extend(os.read(screen, 1 << 16))
            return seen

        try:
            eventually(lambda: shown.encode() in read())
            yield
            process.send_signal(signal.SIGINT)
            eventually(lambda: read() and process.poll() is not None)
            assert process.returncode == 130
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


def with_changes(rig, client):
    """Leave a blocked goal that has changed `notes`."""
    rig.model.worker += [call("shell", command="echo changed > notes"), ASKS]
    assert client.goal("/goal Change it")["status"] == "blocked"
    return client


def stop_until_answered(client, request):
    """A stop leaves a request alone until it shows as slow."""
    eventually(lambda: client.send("/stop") and client.is_answered(request))


@pytest.mark.parametrize(
    ("arguments", "slow_call", "shown"),
    [
        (["run", "Fix it"], "write-tree", "baseline, reading the workspace"),
        (["run", "Fix it", "--worktree", "--name", "fix"], " reset ", "Worktree for fix"),
        (["goals", "add", "Fix it"], "for-each-ref", "Adding the goal"),
        (["verify", "--gate", "true"], "", "Verifying"),
        (["doctor"], "--version", "Checking: git"),
    ],
)
def test_a_terminal_shows_a_slow_git_and_ctrl_c_ends_it(rig, git, arguments, slow_call, shown):
    git.hold(slow_call)
    with interrupted_at(rig, shown, *arguments):
        git.reached()
    if arguments != ["doctor"]:  # its git gets Ctrl-C from the terminal, which this signal is not
        git.was_ended()
    git.release()
    eventually(lambda: all(goal["status"] == "paused" for goal in Goals(rig).all().values()))
    assert (rig.requests(), list(rig.home.glob("worktrees/*"))) == ([], [])


@pytest.mark.parametrize(
    "arguments",
    [["check", "--gate"], ["init", "--yes", "--gate"], ["run", "Fix it", "--worktree", "--setup"]],
)
def test_a_terminal_shows_a_slow_command_and_ctrl_c_ends_it(rig, arguments):
    with interrupted_at(rig, "Ctrl-C cancels", *arguments, f"echo $$ > {rig.outside}/pid; exec sleep 600"):
        pid = rig.pid_from("pid")
    eventually(lambda: is_gone(pid))
    assert not (rig.workspace / "goalgate.toml").exists()


@pytest.mark.parametrize(
    ("command", "shown"),
    [("diff", "Reading the changes of fix"), ("land", "Landing fix"), ("drop", "Dropping fix")],
)
def test_a_cancelled_command_of_the_queue_changes_nothing(rig, git, command, shown):
    goals = Goals(rig)
    goals.finish("fix", {"made": ""})
    before = goals.users_state(), goals.all()
    git.hold("diff-tree")
    with interrupted_at(rig, shown, "goals", command, "fix"):
        git.reached()
    git.was_ended()
    assert (goals.users_state(), goals.all()) == before
    assert "Landed fix" in goals.cli("land", "fix")


def test_a_run_of_the_queue_shows_what_its_goal_is_doing(rig):
    Goals(rig).add("fix", hold := Hold())
    with interrupted_at(rig, "Goal: Work on <fix>: turn 1, working", "goals", "run"):
        hold.reached()
    eventually(lambda: Goals(rig).all()["fix"]["status"] == "paused")
    hold.release()


@pytest.mark.parametrize("text", ["/goal diff", "/goal report", "/goal rewind 0", "/goal protect restore"])
def test_stop_cancels_a_slow_command_of_a_session(rig, git, text):
    client = with_changes(rig, rig.session())
    git.hold()
    request = client.start(text)
    stop_until_answered(client, request)
    with pytest.raises(RpcError, match="was cancelled") as refusal:
        client.answer(request)
    git.was_ended()
    assert (refusal.value.code, (rig.workspace / "notes").read_text()) == (REQUEST_CANCELLED, "changed\n")


def test_requests_behind_a_slow_one_keep_their_order(rig, git):
    client, watcher = with_changes(rig, rig.session()), rig.connect()
    git.hold()
    requests = [client.start(text) for text in ("/goal protect restore", "/mode ask", "/mode edits", "/stop")]
    assert [client.answer(request)["state"]["mode"] for request in requests[1:]] == ["ask", "edits", "edits"]
    assert watcher.open(client.session_id).state()["mode"] == "edits"


def test_a_rewind_that_has_begun_is_finished_and_says_so(rig, git):
    client = with_changes(rig, rig.session())
    git.hold(" ls-tree ")
    rewinding = client.start("/goal rewind --force 0")
    git.reached()
    stopping = client.start("/stop")
    client.state()
    git.release()
    assert "Rewound to checkpoint 0" in client.answer(rewinding)["text"]
    client.answer(stopping)
    assert "too late to cancel" in client.event("notice")["text"]
    assert (rig.workspace / "notes").read_text() == "first\n"


@pytest.mark.parametrize(("command", "slow_call"), [("land", "goalgate: land"), ("rework", "/dropped/")])
def test_a_change_of_the_queue_that_has_begun_is_finished_and_says_so(rig, git, command, slow_call):
    goals, client = Goals(rig), rig.session()
    goals.finish("fix", {"made": ""})
    git.hold(slow_call)
    request = client.start(f"/goals {command} fix")
    git.reached()
    eventually(lambda: client.send("/stop")["text"] == "Stopped.")
    git.release()
    assert ("Landed fix" if command == "land" else "queued again") in client.answer(request)["text"]
    assert (rig.workspace / "made").exists() == (command == "land")
    assert goals.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("command", "params", "title"),
    [("goal.diff", {}, "Reading the changes"), ("goal.rewind", {"number": 0}, "Preparing the rewind")],
)
async def test_an_editor_shows_a_slow_command_and_its_button_cancels_it(
    rig, git, open_editor, command, params, title
):
    rig.model.worker += [write("made", ""), ASKS]
    editor = await open_editor(rig=rig)
    await editor.command("goal.set", text="Make it")
    git.hold()
    pending = asyncio.ensure_future(editor.command(command, **params))
    reports = editor.client.progress_reports
    [token] = await editor.until(
        lambda: [t for t, told in reports.items() if told and told[0].title == title]
    )
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    with pytest.raises(JsonRpcException, match=f"{title} was cancelled"):
        await pending
    await asyncio.to_thread(git.was_ended)
    assert (reports[token][-1].kind, (rig.workspace / "made").exists()) == ("end", True)
    await editor.stop()


@pytest.mark.parametrize(
    ("text", "slow_call", "title"),
    [
        ("/goal Fix it", "write-tree", "Reading the workspace"),
        ("/goals add Fix it", "for-each-ref", "Adding the goal"),
        ("/goal --worktree --name fix Fix it", " reset ", "Worktree for fix"),
    ],
)
def test_an_acp_editor_shows_slow_work_and_cancels_it(rig, git, text, slow_call, title):
    client = rig.acp().new()
    git.hold(slow_call)
    prompt = client.start(text)
    git.reached()
    client.until(lambda: client.progress().get(title) == "in_progress")
    client.cancel()
    assert client.stop_reason(prompt) == "cancelled"
    git.was_ended()
    assert (client.progress()[title], rig.requests()) == ("completed", [])


def test_a_compaction_shows_and_a_cancel_leaves_the_conversation(rig):
    client = rig.acp().new()
    rig.model.worker += [Say("Long. " * 500), Say("Short."), hold := Hold()]
    for text in ("Tell all", "Tell less"):
        client.prompt(text)
    prompt = client.start("/compact")
    hold.reached()
    client.until(lambda: client.progress().get("Compacting the conversation") == "in_progress")
    client.cancel()
    assert client.stop_reason(prompt) == "cancelled"
    hold.release()
    rig.model.worker += [Say("Fine.")]
    client.prompt("Go on")
    assert "Tell all" in str(rig.requests()[-1])
