"""An editor's pipes go to the server, and its child still starts, fails and ends as a server would."""

import json
import os
import signal
import socket
import subprocess

import psutil
import pytest

from support.client import PATIENCE
from support.rig import GOALGATE, eventually

HELLO = (
    json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}) + "\n"
)


def greeted(rig):
    bridge = rig.spawn("acp")
    bridge.stdin.write(HELLO)
    bridge.stdin.flush()
    assert json.loads(bridge.stdout.readline())["result"]["protocolVersion"] == 1
    return bridge


def test_no_python_stays_for_a_window_and_the_end_of_input_ends_it(rig):
    with greeted(rig) as bridge:
        eventually(lambda: psutil.Process(bridge.pid).cmdline()[:1] == ["sh"])
        assert (bridge.communicate(timeout=PATIENCE), bridge.returncode) == (("", ""), 0)


def test_an_interrupt_ends_the_child_with_130(rig):
    with greeted(rig) as bridge:
        child = psutil.Process(bridge.pid)
        eventually(lambda: child.cmdline()[:1] == ["sh"] and child.status() == psutil.STATUS_SLEEPING)
        bridge.send_signal(signal.SIGINT)
        assert bridge.wait(PATIENCE) == 130


def test_the_server_lets_go_of_the_pipes_of_a_child_that_was_killed(rig):
    with greeted(rig) as bridge:
        bridge.kill()
        assert bridge.stdout.read() == ""


def test_a_crash_of_the_server_ends_the_child_with_a_word(own_rig):
    with greeted(own_rig) as bridge:
        own_rig.crash_server()
        assert (bridge.wait(PATIENCE), "connect again" in bridge.stderr.read()) == (1, True)


def test_an_editor_that_stops_reading_holds_up_no_other(rig):
    with greeted(rig) as bridge:
        bridge.stdin.write(HELLO * 500)  # the answers are more than a pipe holds
        bridge.stdin.flush()
        assert rig.cli("acp", stdin=HELLO).stdout.count("\n") == 1
        assert bridge.communicate(timeout=PATIENCE)[0].count("\n") == 500


def test_one_socket_may_serve_both_ways_and_is_left_as_it_was(rig):
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile() as answers:
        ours.sendall(HELLO.encode())
        ours.shutdown(socket.SHUT_WR)
        ran = subprocess.run(
            [GOALGATE, "acp"], stdin=theirs, stdout=theirs, env=rig.environment, timeout=PATIENCE
        )
        assert (ran.returncode, json.loads(answers.readline())["id"]) == (0, 1)
        assert os.get_blocking(theirs.fileno())


@pytest.mark.parametrize(
    "command", ["goalgate acp < ../in | cat > ../out", "cat ../in | goalgate acp > ../out"]
)
def test_a_file_may_stand_for_either_pipe(rig, command):
    (rig.outside / "in").write_text(HELLO)
    assert rig.cli("-o", "pipefail", "-c", command, program="bash").returncode == 0
    assert json.loads((rig.outside / "out").read_text())["id"] == 1
