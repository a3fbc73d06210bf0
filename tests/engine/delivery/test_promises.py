"""Whoever was promised word of a goal with several attempts gets it, however the server ends."""

import pytest

from support.rig import Hold

STOPPED = "The server stopped before its attempts had ended"


@pytest.fixture
def running(own_rig, platforms):
    own_rig.configure("attempts_at_once = 1\n" + platforms.webhook())
    own_rig.model.worker += [hold := Hold()]
    client = own_rig.session(interactive=True)
    client.send("/goals add --attempts 2 --notify team --name tidy-up Tidy up")
    client.start("/goals run")
    hold.reached()
    return client


@pytest.mark.parametrize("crashes", [False, True])
def test_attempts_that_the_servers_end_cuts_off_are_announced_once(own_rig, platforms, running, crashes):
    if crashes:
        own_rig.crash_server()
    else:
        own_rig.cli("server", "stop")
        assert len(platforms.texts()) == 1
    own_rig.cli("goals", "list")
    platforms.hears(f"Tidy up\n{STOPPED}")
    own_rig.cli("server", "stop")
    assert len(platforms.texts()) == 1


def test_a_goal_that_was_dropped_is_owed_no_word(own_rig, platforms, running):
    running.send("/stop")
    assert own_rig.cli("goals", "drop", "tidy-up").returncode == 0
    own_rig.cli("server", "stop")
    assert STOPPED not in "".join(platforms.texts())
