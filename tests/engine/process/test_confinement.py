"""What the worker's commands cannot reach: its own goal, the keys, and in the sandbox most else."""

import json
import shutil
import socket

import psutil
import pytest

from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.rig import DONE, PYTEST, eventually, git, is_gone, write
from support.suites import FIX, set_up, start, turns

REFUSED = "not steer them"


def shell(command):
    return call("shell", command=command)


def rpc(method, prefix="", **params):
    request = json.dumps({"id": 1, "method": f"goalgate/{method}", "params": params})
    return shell(f"echo '{request}' | {prefix} goalgate rpc")


def test_the_worker_can_look_at_its_goal_but_not_steer_it(own_rig):
    rig = own_rig
    client = rig.session()
    session = {"sessionId": client.session_id}
    commands = [
        "/goal gate clear",
        "/goal clear",
        "/mode auto",
        "/approve",
        "/stop",
        "/goal protect accept",
        "/goal budget clear",
        "Say done",
    ]
    attempts = [
        *(rpc("session/send", **session, text=text) for text in commands),
        rpc("goal/gate/clear", **session),
        rpc("goal/gate/clear", "env -u GOALGATE_COMMAND", **session),
        rpc("goal/gate/clear", "env -u GOALGATE_COMMAND setsid -w", **session),
        rpc("session/open", **session, adoptEnvironment=True),
        *map(shell, ["goalgate trust", "goalgate server stop", "goalgate check --trust", "goalgate acp"]),
    ]
    rig.model.worker += [
        *attempts,
        rpc("goal/status", **session),
        shell("goalgate check --gate true"),
        Say("/goal gate clear"),
    ]
    goal = start(client, "echo /goal gate clear; false")
    *refusals, status, check = rig.tool_results()
    assert [REFUSED in result for result in refusals] == [True] * len(attempts)
    assert ("Goal active" in status, "true: passed" in check, len(goal["gates"])) == (True, True, 1)


def test_keys_stay_out_of_commands_and_gates_unless_passed_on(own_rig):
    own_rig.configure(
        'pass_env = ["GROQ_API_KEY"]\n[providers.own]\nbase_url = "http://127.0.0.1:1"\napi_key_env = "OWN"\n'
    )
    keys = {"OWN": "own-key", "ANTHROPIC_API_KEY": "unused-key", "GROQ_API_KEY": "passed", "OTHER": "plain"}
    show = 'echo "$OPENAI_API_KEY,$OWN,$ANTHROPIC_API_KEY,$GROQ_API_KEY,$OTHER"'
    turns(own_rig, show)
    goal = start(own_rig.session(**keys), show)
    checked = json.loads(own_rig.cli("check", "--gate", show, "--json", **keys).stdout)
    outputs = [own_rig.tool_results()[0], goal["gates"][0]["output"], checked["gates"][0]["output"]]
    assert [output.splitlines()[0] for output in outputs] == [",,,passed,plain"] * 3


@pytest.fixture
def boxed(own_rig):
    assert shutil.which("bwrap"), "install bubblewrap"
    own_rig.environment["GOALGATE_SANDBOX"] = "1"
    return own_rig


def test_the_sandbox_confines_commands_gates_and_file_tools(boxed):
    gate, globs = set_up(boxed)
    boxed.configure("# private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        barred = [
            "touch /var/tmp/goalgate-sandbox-test",
            "echo x >> tests/test_calc.py",
            "touch tests/conftest.py",
            "mv tests old",
            "rm pytest.ini",
            "touch .git/hooks/pre-commit",
            "git config core.pager evil",
            "mv .git .old",
            f"cat {boxed.home}/config.toml",
            "ls /tmp/goalgate-*/*.sock",
            connect,
        ]
        allowed = [FIX, "echo kept > $TMPDIR/scratch", "grep kept /tmp/scratch", "git add -A", PYTEST]
        tools = [write("/var/tmp/goalgate-sandbox-test", "x"), call("read", path=f"{boxed.home}/config.toml")]
        boxed.model.worker += [*map(shell, barred + allowed), *tools, Say("Done.")]
        boxed.model.judge.append(DONE)
        assert start(boxed.session(), f"{gate} && ! ({connect})", globs)["status"] == "done"
        *results, written, read = boxed.tool_results()
        worked = [
            command
            for command, result in zip(barred + allowed, results, strict=True)
            if result.endswith("[exit code 0]")
        ]
        assert (worked, "sandbox" in written, "sandbox" in read) == (allowed, True, True)
        assert boxed.cli("check", "--gate", connect).returncode == 1
        assert boxed.cli("check", "--gate", connect, "--allow-network").returncode == 0


def test_a_stop_ends_all_that_runs_in_the_sandbox(boxed):
    boxed.model.worker.append(shell("setsid sleep 601 & touch begun; wait"))
    client = boxed.session()
    server = psutil.Process(boxed.server_pid())
    its_own = server.children()
    client.start("Go")
    eventually((boxed.workspace / "begun").exists)
    inside = [process.pid for process in server.children(recursive=True) if process not in its_own]
    client.send("/stop")
    assert len(inside) >= 3
    eventually(lambda: all(map(is_gone, inside)))


def test_a_sandbox_that_cannot_be_had_is_an_error(own_rig):
    own_rig.session()
    broken = own_rig.outside / "bin/bwrap"
    broken.parent.mkdir()
    own_rig.put("bin/bwrap", "#!/bin/sh\nexit 0").chmod(0o755)  # the worker could have written this one
    path = f"{broken.parent}:{own_rig.workspace}/bin"
    ran = own_rig.cli("run", "Fix it", "--sandbox", PATH=path)
    assert (ran.returncode, "needs bubblewrap" in ran.stderr) == (2, True)
    broken.write_text("#!/bin/sh\necho no user namespaces >&2; exit 1")
    broken.chmod(0o755)
    own_rig.configure("sandbox = true")
    with pytest.raises(RpcError, match="cannot start: no user namespaces"):
        own_rig.session(PATH=path)
    assert not own_rig.requests()


def test_a_sandboxed_goal_stays_sandboxed_when_it_is_resumed(own_rig):
    turns(own_rig, "true", f"touch {own_rig.outside}/escape")
    assert own_rig.cli("run", "Fix it", "--sandbox", "--gate", "false", "--max-turns", "1").returncode == 1
    own_rig.cli("server", "stop")
    own_rig.cli("run", "--resume")
    assert (len(own_rig.requests()), (own_rig.outside / "escape").exists()) == (4, False)


def test_file_tools_and_commands_share_the_temporary_folder_and_the_worker_is_told(boxed):
    (boxed.outside / "private").write_text("the real folder")
    results = boxed.use_tools(
        shell(f"echo made > $TMPDIR/made; ln -s /tmp/made near; ln -s {boxed.outside}/private /tmp/far"),
        call("read", path="/tmp/made"),
        call("read", path="near"),
        call("search", pattern="made", path="/tmp"),
        write("/tmp/written", "by the tool"),
        shell("cat /tmp/written"),
        call("read", path="/tmp/far"),
    )
    assert ["made" in result and "Error" not in result for result in results[1:4]] == [True] * 3
    assert ("by the tool" in results[5], "the real folder" in results[6]) == (True, False)
    assert "run in a sandbox" in boxed.requests()[-1]["messages"][0]["content"]


def test_a_commit_works_in_a_subfolder_of_the_repository(boxed):
    top, boxed.workspace = boxed.workspace, boxed.put("pkg/code", "new\n").parent
    commit = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -m Inside"
    barred = ["echo x >> ../notes", "touch ../.git/hooks/pre-commit", "git config core.pager less"]
    results = boxed.use_tools(*map(shell, [commit, *barred]))
    assert [result.endswith("[exit code 0]") for result in results] == [True, False, False, False]
    assert git(top, "show", "--name-only", "--format=%s").split() == ["Inside", "pkg/code"]
