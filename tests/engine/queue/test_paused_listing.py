"""What the terminal says of a goal that is paused in its worktree."""

import re

from goalgate.server.demo.replies import call


def test_its_row_follows_a_rewind_and_counts_no_gate_that_ran_before_the_work(rig, goals):
    goals.finish("half", {"made": "one\ntwo\n"}, call("ask", question="More?"), code=1)
    assert re.search(r"half +blocked +- +\+2 -0", goals.cli("list"))
    session_id = goals.all()["half"]["sessionId"]
    assert f"goalgate run --resume {session_id}" in rig.cli("run", "--resume").stderr
    client = rig.connect().open(session_id)
    client.send("/goal rewind 0")
    assert goals.all()["half"]["changes"]["added"] == 0
    client.send("/goal rewind --undo")
    assert goals.all()["half"]["changes"]["added"] == 2
