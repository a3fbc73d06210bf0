"""`goalgate chat` in a real terminal, which tmux provides."""

import re
import subprocess

import pytest

from goalgate.server.demo.replies import Say, call
from support.jobs import release, start
from support.rig import Hold, eventually


class Terminal:
    def __init__(self, rig):
        self._rig = rig
        self.tmux("new-session", "-d", "-x", "100", "-y", "50", "sh")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self._rig.outside / "tmux", "-f", "/dev/null", *arguments]
        environment = {**self._rig.environment, "LANG": "C.UTF-8"}
        return subprocess.check_output(command, cwd=self._rig.workspace, env=environment, text=True)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, text):
        def screen():
            self.last = self.tmux("capture-pane", "-p", "-J")
            return text in self.last

        eventually(screen)
        return [line.rstrip() for line in self.last.splitlines()]


@pytest.fixture
def terminal(rig):
    terminal = Terminal(rig)
    yield terminal
    print(terminal.last)
    terminal.tmux("kill-server")


def test_a_chat_with_completion_an_approval_a_job_and_ctrl_c(rig, terminal):
    reply = Say("Some **bold** and <b>tags</b>.\n\n- one\n- two")
    edit = call("edit", path="notes", old="first", new="second")
    rig.model.worker += [
        edit,
        reply,
        start(rig, "build"),
        Say("Started."),
        Say("The build is done."),
        hold := Hold(),
    ]
    terminal.press("goalgate chat --mode ask", "Enter")
    terminal.shows("idle · mode ask")
    terminal.press("line one", "M-Enter", "line two", "Enter")
    terminal.shows("-first\n    +second")
    terminal.shows("[y]es")
    assert rig.requests()[0]["messages"][-1]["content"] == "line one\nline two"
    terminal.press("y", "Enter")
    assert "Some bold and <b>tags</b>." in terminal.shows("• two")

    terminal.press("/mod")
    terminal.shows("Show or set")
    terminal.press("Tab", "auto", "Enter")
    terminal.shows("mode auto")
    terminal.press("Build it", "Enter")
    terminal.shows("idle · mode auto · 1 job")
    terminal.press("half a thou")
    terminal.shows("> half a thou")
    release(rig, "build")
    terminal.shows("The build is done.")
    terminal.press("ght")
    eventually(
        lambda: "The build is done.\n> half a thought" in "\n".join(terminal.shows("> half a thought"))
    )

    terminal.press("Enter")
    hold.reached()
    terminal.shows("Ctrl-C stops)")
    terminal.press("C-c")
    terminal.shows("Stopped.")
    terminal.press("C-d")
    terminal.shows("To return: goalgate chat --resume")

    terminal.press("clear; goalgate chat --resume", "Enter")
    assert "The build is done." in terminal.shows("idle · mode auto")
    terminal.press("Up", "Up")
    eventually(lambda: terminal.shows("> Build it").count("> Build it") == 2)


def test_reasoning_is_dim_and_apart_from_the_reply(rig, terminal):
    rig.model.worker.append(Say("The answer.", reasoning="First this.\n\n" + "Then that. " * 12))
    terminal.press("goalgate chat", "Enter")
    terminal.shows("idle")
    terminal.press("Why?", "Enter")
    # The reply is drawn at once, and the last row of the reasoning is printed above it a moment later.
    eventually(lambda: "".join(terminal.shows("The answer.")).count("that.") == 12)
    lines = terminal.shows("The answer.")
    label, first, *wrapped = lines[lines.index("> Why?") + 1 : lines.index("The answer.")]
    assert (label, first, [row[:4] for row in wrapped]) == ("  thinking", "  │ First this.", ["  │ "] * 2)
    assert "".join(wrapped).count("that.") == 12
    assert re.search(r"\x1b\[(0;)?2m(\x1b\[\d+m)*  │ First", terminal.tmux("capture-pane", "-p", "-e"))


def test_the_session_picker(rig, terminal):
    rig.model.worker += [Say("The parser is ported."), Say("The docs are written.")]
    terminal.press("goalgate chat", "Enter")
    terminal.shows("idle")
    for typed, shown in (
        ("Port it", "is ported."),
        ("/new", "Now in session"),
        ("Write them", "are written."),
    ):
        terminal.press(typed, "Enter")
        terminal.shows(shown)
    terminal.press("/resume", "Enter")
    terminal.shows("Port it (just now)")
    terminal.press("Enter")
    assert terminal.shows(": Port it").count("The parser is ported.") == 2


def test_the_users_own_commands_the_diff_and_the_queue(rig, terminal):
    rig.model.worker += [call("write", path="made", content="new line\n"), Say("Made.")]
    rig.model.judge += [call("verdict", verdict="done", reason="It is there.")]
    terminal.press("goalgate chat", "Enter")
    terminal.shows("idle")
    terminal.press("!read word; echo got $word", "Enter")
    terminal.shows("! read word")
    terminal.press("this", "Enter")
    terminal.shows("got this")
    terminal.press("!echo sleeps $((6 * 7)); sleep 100", "Enter")
    terminal.shows("sleeps 42")
    terminal.press("C-c")
    terminal.shows("It ended with code")
    assert rig.requests() == []
    terminal.press("/goal Make a file", "Enter")
    terminal.shows("Goal done")
    terminal.press("/diff", "Enter")
    terminal.shows("+++ b/made")
    terminal.press("/goals", "Enter")
    terminal.shows("make-file  done")
