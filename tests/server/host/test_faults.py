"""Trouble from outside gets a clear message, harms no other session, and destroys nothing."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import threading
from pathlib import Path

import psutil
import pytest

from goalgate.engine.config.home import Home
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Http, Say, call, openai_stream
from goalgate.server.rendezvous import socket_path
from support.client import GOALGATE, PATIENCE, RpcError
from support.rig import DONE, Hold, eventually, is_gone, make_repository, write

ALL_AS_IT_IS = ["--dev-bind", "/", "/"]


def stop(rig):
    stop_server(Home(rig.home, rig.home))


def said(client):
    return [event["text"] for event in client.history() if event["type"] == "message"]


@pytest.mark.parametrize("text", ["Hello again", "/goal Make the file"])
def test_a_full_disk_stops_the_work_until_there_is_room(own_rig, text):
    rig = own_rig
    rig.home.mkdir()
    rig.model.worker += [Say("One."), Say("Two.")]
    small_home = [*ALL_AS_IT_IS, "--size", str(4 << 20), "--tmpfs", rig.home, GOALGATE]
    with rig.spawn(*small_home, "server", "run", program="bwrap") as server:
        try:
            server.stderr.readline()
            client, other = rig.session(), rig.session()
            client.send("Hello")
            filler = Path(f"/proc/{rig.server_pid()}/root{rig.home}/filler")
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(4 << 20))
            with pytest.raises(RpcError, match="disk is full"):
                client.send(text)
            assert len(rig.requests()) == 1  # nothing is spent that could not be stored
            filler.unlink()
            assert other.send("Hello")["text"] == "Two."
            assert said(client)[:2] == ["Hello", "One."]
            rig.model.worker += [write("made", ""), Say("Made.")]
            rig.model.judge += [DONE]
            assert (
                client.goal("/goal resume" if client.state()["goal"] else "/goal Make it")["status"] == "done"
            )
        finally:
            stop(rig)
        assert "Traceback" not in server.stderr.read()


def test_a_read_only_home_is_named(own_rig):
    own_rig.session()
    stop(own_rig)
    read_only = [*ALL_AS_IT_IS, "--ro-bind", own_rig.home, own_rig.home, GOALGATE]
    result = own_rig.cli(*read_only, "run", "Fix it", program="bwrap")
    assert (result.returncode, result.stderr) == (
        2,
        f"goalgate: {own_rig.home} cannot be used: Read-only file system. "
        "Set GOALGATE_HOME to a folder of yours.\n",
    )
    assert len(own_rig.connect().call("session/list")["sessions"]) == 1


def test_a_deleted_workspace_pauses_its_goal_and_is_not_made_again(rig):
    doomed, other = rig.connect(), rig.session()
    folder = make_repository(rig.outside / "doomed")
    doomed.session_id = doomed.call("session/new", cwd=str(folder))["sessionId"]
    rig.model.worker += [lambda: shutil.rmtree(folder) or write("src/made", ""), Say("Fine.")]
    goal = doomed.goal("/goal Make the file")
    assert (goal["status"], f"{folder} is gone" in goal["reason"], folder.exists()) == ("paused", True, False)
    assert other.send("Hello")["text"] == "Fine."
    assert len(rig.requests()) == 2


def test_a_stale_socket_and_20_racing_clients_give_one_server(own_rig):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(socket_path(Home(own_rig.home, own_rig.home))))
    clients = [own_rig.connect() for _ in range(20)]
    made = {client.open().session_id for client in clients}
    assert {state["sessionId"] for state in clients[0].call("session/list")["sessions"]} == made
    assert (len(made), (own_rig.home / "server.log").read_text()) == (20, "")


@contextlib.contextmanager
def stalling_model():
    """It begins a reply, and then says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection:
                connection.recv(1)
                start = next(iter(openai_stream(Say("Half of a"), "r", 1)))
                connection.sendall(
                    f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{start}".encode()
                )
                while connection.recv(1 << 16):
                    pass

        (thread := threading.Thread(target=serve)).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread.join()


def test_a_stream_that_stalls_pauses_the_goal(own_rig):
    own_rig.configure('[models."openai/scripted"]\ntimeout = "1s"\nretries = 0')
    with stalling_model() as url:
        client = own_rig.session(OPENAI_BASE_URL=url)
        goal = client.goal("/goal Fix it")
    assert (goal["status"], "silent for 1s" in goal["reason"], len(said(client))) == ("paused", True, 1)


def test_a_stream_that_is_cut_runs_no_half_of_a_call(own_rig):
    own_rig.configure('[models."openai/scripted"]\nretries = 0')
    *most, _, _, _ = openai_stream(write("notes", "whole"), "r", 1)
    own_rig.model.worker += [Http(200, "".join(most).encode(), {"Content-Type": "text/event-stream"})]
    with pytest.raises(RpcError, match="the stream ended before the reply did"):
        own_rig.session().send("Write it")
    assert (own_rig.workspace / "notes").read_text() == "first\n"


@pytest.mark.parametrize("damage", [slice(0, 100), slice(4096, None)], ids=["header", "pages"])
def test_a_damaged_database_is_named_and_left_as_it_is(own_rig, damage):
    own_rig.session()
    stop(own_rig)
    content = bytearray((file := own_rig.home / "goalgate.db").read_bytes())
    content[damage] = b"\xaa" * len(content[damage])
    file.write_bytes(content)
    result = own_rig.cli("run", "Fix it")
    assert (result.returncode, f"{file} is damaged" in result.stderr, ".recover" in result.stderr) == (
        2,
        True,
        True,
    )
    assert file.read_bytes() == content


def test_a_damaged_session_hides_no_other(own_rig):
    damaged, healthy = own_rig.session().session_id, own_rig.session().session_id
    stop(own_rig)
    with contextlib.closing(sqlite3.connect(own_rig.home / "goalgate.db")) as database, database:
        database.execute("UPDATE sessions SET record = 'garbage' WHERE id = ?", [damaged])
    client = own_rig.connect()
    assert [state["sessionId"] for state in client.call("session/list")["sessions"]] == [healthy]
    with pytest.raises(RpcError, match=f"{damaged} is damaged"):
        client.open(damaged)


def test_a_killed_servers_gate_ends_with_no_next_server(own_rig):
    gate = "setsid sleep 600 & echo $! > ../apart; env -i /bin/sh -c 'echo $$ > ../bare; sleep 600' & wait"
    with own_rig.spawn("check", "--gate", gate) as check:
        children = [own_rig.pid_from(name) for name in ("apart", "bare")]
        helpers = psutil.Process(own_rig.server_pid()).children()
        own_rig.crash_server()
        assert check.wait(PATIENCE) == 1
    eventually(lambda: all(map(is_gone, [*children, *(helper.pid for helper in helpers)])))


KILL_BEFORE_THE_RENAME = """
import os, sys
def watch(event, paths):
    if event == "os.rename" and str(paths[1]).endswith("/notes"):
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
"""


@pytest.mark.parametrize("cleared_by", ["clean-up process", "next server"])
def test_a_server_killed_within_a_write_leaves_the_workspace_as_it_was(own_rig, cleared_by):
    rig = own_rig
    rig.put("notes", "old")
    before = set(rig.workspace.iterdir())
    (rig.outside / "sitecustomize.py").write_text(KILL_BEFORE_THE_RENAME)
    rig.model.worker += [write("other", "whole"), write("notes", "new")]
    with rig.spawn("server", "run", PYTHONPATH=str(rig.outside)) as server:
        try:
            server.stderr.readline()
            assert rig.server_pid() == server.pid
            if cleared_by == "next server":
                psutil.Process(server.pid).children()[0].kill()
            assert rig.cli("run", "Rewrite the notes").returncode != 0
            assert server.wait(PATIENCE) == -9
        finally:
            server.kill()
    if cleared_by == "next server":
        assert len(list(rig.workspace.glob(".goalgate-*.tmp"))) == 1
        rig.session()
    eventually(lambda: not any((rig.home / "writes").iterdir()))
    assert set(rig.workspace.iterdir()) == before | {rig.workspace / "other"}
    assert (rig.workspace / "notes").read_text() == "old"


@pytest.mark.parametrize("dialect", ["rpc", "acp"])
@pytest.mark.parametrize(
    ("excess", "refusal"),
    [(" " * (65 << 20), "at most 64 MiB"), ("[" * 100_000, "not valid JSON")],
    ids=["size", "depth"],
)
def test_a_frame_past_a_limit_is_refused_and_the_next_is_served(rig, dialect, excess, refusal):
    with rig.spawn(dialect) as bridge:
        method = "_" * (dialect == "acp") + "goalgate/session/new"
        bridge.stdin.write(f"{excess}\n{json.dumps({'id': 1, 'method': method})}\n")
        bridge.stdin.flush()
        refused, served = (json.loads(bridge.stdout.readline()) for _ in range(2))
    assert (refusal in refused["error"]["message"], served["result"]["busy"]) == (True, False)


def test_an_lsp_frame_past_the_limit_is_refused_before_it_is_read(rig):
    assert "at most 64 MiB" in rig.cli("lsp", stdin=f"Content-Length: {1 << 30}\r\n\r\n").stdout


def test_a_flood_of_messages_is_refused_and_commands_still_answer(rig):
    rig.model.worker += [hold := Hold()]
    client = rig.session(interactive=True)
    *_, last = [client.start(f"Message {number}") for number in range(102)]
    with pytest.raises(RpcError, match="100 requests are waiting"):
        client.answer(last)
    assert client.send("/goal status")["state"]["busy"]
    client.kill()
    hold.release()


def test_a_file_past_the_limit_is_left_to_the_shell(rig):
    rig.put("huge", "short\n" + "x" * (17 << 20))
    results = rig.use_tools(
        call("read", path="huge", offset=2),
        call("edit", path="huge", old="short", new="s"),
        write("huge", ""),
    )
    assert ["over 16 MiB" in result for result in results] == [True] * 3
    assert (rig.workspace / "huge").stat().st_size > 17 << 20


def test_workspaces_in_which_git_hangs_hold_up_no_other_and_can_be_stopped(own_rig):
    rig, stuck = own_rig, []
    for number in range(41):
        os.mkfifo(make_repository(folder := rig.outside / f"stuck{number}") / ".gitignore")
        stuck.append(
            (client := rig.clients[0] if rig.clients else rig.connect()).call("session/new", cwd=str(folder))
        )
        client.request("goal/set", sessionId=stuck[-1]["sessionId"], text="Fix it")
    server = psutil.Process(rig.server_pid())
    rig.model.worker += [Say("Done.")]
    rig.model.judge += [DONE]
    assert rig.session().goal("/goal Fix it")["status"] == "done"
    assert "git" in [child.name() for child in server.children()]
    for state in stuck:
        assert client.call("stop", sessionId=state["sessionId"])["state"]["goal"]["status"] == "paused"
    eventually(lambda: len(server.children()) == 1)


def test_lost_and_damaged_rows_stop_nothing_else(own_rig):
    own_rig.model.worker += [Say("One."), Say("Two."), Say("Three.")]
    (client := own_rig.session()).send("First")
    client.send("Second")
    stop(own_rig)
    with contextlib.closing(sqlite3.connect(own_rig.home / "goalgate.db")) as database, database:
        database.execute("DELETE FROM messages WHERE position = 2")
        database.execute("INSERT INTO red_gates VALUES ('/', 'false', 'garbage')")
        database.executemany("INSERT INTO documents VALUES (?, 'x', 'garbage')", [["job"], ["delivery"]])
    assert own_rig.connect().open(client.session_id).send("Third")["text"] == "Three."
    assert [message["content"] for message in own_rig.requests()[-1]["messages"][1:]] == [
        "First",
        "Second",
        "Two.",
        "Third",
    ]
    assert "a stored Job is damaged" in (own_rig.home / "server.log").read_text()


def test_a_file_is_replaced_whole_so_that_no_kill_can_leave_half_of_it(rig):
    with (rig.workspace / "notes").open() as before:
        rig.use_tools(write("notes", "second\n"), call("edit", path="notes", old="second", new="third"))
        assert (before.read(), (rig.workspace / "notes").read_text()) == ("first\n", "third\n")
