"""Messages, ticks, completions, reads and restarts in any order, against the real host in virtual time."""

import re
import tempfile
import threading
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from goalgate.engine.config.home import Home
from goalgate.server.client.connect import stop_server
from goalgate.server.demo.replies import Say
from goalgate.server.demo.scripted_model import ScriptedModel
from support.client import PATIENCE
from support.clock import ManualClock, start_host
from support.jobs import finish, start, turns
from support.rig import Rig

JOBS = 6


class Inbox(RuleBasedStateMachine):
    """The model's calls stay open until a rule lets them through, so that work queues up behind them."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        root = Path(self.folder.name).resolve()
        self.home, self.clock = Home(root / "home", root / "home"), ManualClock()
        self.rig = Rig(root, self.home.state, ScriptedModel().__enter__())
        self.host = start_host(self.home, self.clock)
        self.door = threading.Event()
        self.rig.model.worker += [start(self.rig, *(f"job{n}" for n in range(1, JOBS + 1))), Say("Started.")]
        self.rig.model.worker += [self.answer] * 200
        self.client = self.rig.session(interactive=True)
        self.client.send("Start")
        self.client.send("/heartbeat every 10m Look")
        self.running = list(range(1, JOBS + 1))
        self.sent, self.ended, self.dropped = [], [], []
        self.ticks = self.restarts = 0

    def answer(self):
        self.door.wait(PATIENCE)
        return Say("Seen.")

    def reported(self):
        return [int(n) for told in turns(self.client) for n in re.findall(r"Background job p(\d)", told)]

    @rule()
    def send_a_message(self):
        self.sent.append(f"Message {len(self.sent)}")
        self.client.start(self.sent[-1])
        self.client.state()

    @rule(intervals=st.integers(1, 5))
    def tick(self, intervals):
        self.ticks += 1
        self.clock.advance(600 * intervals)

    @precondition(lambda self: self.running)
    @rule(choice=st.integers(0, JOBS))
    def end_a_job(self, choice):
        number = self.running.pop(choice % len(self.running))
        finish(self.rig, self.client, f"job{number}", f"p{number}")
        self.ended.append(number)

    @precondition(lambda self: self.ended)
    @rule(choice=st.integers(0, JOBS))
    def read_a_log(self, choice):
        number = self.ended[choice % len(self.ended)]
        self.client.send(f"/jobs log p{number}")
        if number not in self.reported():
            self.dropped.append(number)

    @rule()
    def let_everything_through(self):
        self.door.set()
        self.client.send("/heartbeat")
        self.client.idle()
        self.door.clear()

    @precondition(lambda self: self.restarts < 2)
    @rule()
    def restart(self):
        self.restarts += 1
        stop_server(self.home)
        self.host.join()
        self.host = start_host(self.home, self.clock)
        self.client = self.rig.connect(interactive=True).open(self.client.session_id)
        self.ended, self.running = self.ended + self.running, []

    def teardown(self):
        try:
            self.let_everything_through()
            self.check()
        finally:
            self.door.set()
            stop_server(self.home)
            self.host.join()
            for client in self.rig.clients:
                client.kill()
            self.rig.model.__exit__()
            self.folder.cleanup()

    def check(self):
        # A message that a restart has left takes along the results that wait by then.
        assert [told.rpartition("\n")[2] for told in turns(self.client, "user")[1:]] == self.sent
        assert self.reported() == [number for number in self.ended if number not in self.dropped]
        assert min(1, self.ticks) <= len(turns(self.client, "heartbeat")) <= self.ticks
        # A turn begins only after the last one's reply, unless a restart cut that one short.
        roles = "".join(event["role"][0] for event in self.client.history() if event["type"] == "message")
        assert len(re.findall("u(?!a)", roles)) <= self.restarts


TestInbox = Inbox.TestCase
TestInbox.settings = settings(max_examples=20, stateful_step_count=14)
