"""A large workspace is not looked at again while Linux says that all is quiet, unless `done` rests on it."""

import os
import subprocess

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.workspace.private_index import FEWEST_FOR_A_SPLIT_INDEX
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.server.demo.replies import Say
from support.rig import DONE, git, make_repository, verdict, write


@pytest.fixture
def run(tmp_path):
    return lambda command: subprocess.run(["sh", "-ec", command], cwd=tmp_path / "repo", check=True)


@pytest.fixture
def snapshots(tmp_path, monkeypatch, run):
    monkeypatch.setattr("goalgate.engine.workspace.private_index.FEWEST_FOR_A_SPLIT_INDEX", 1)
    root = make_repository(tmp_path.resolve() / "repo", file="one\n", **{".gitignore": "dist\n"})
    run("mkdir dist empty; echo one >dist/kept; git add -f dist/kept; ln file ../elsewhere")
    (home := Home(tmp_path.resolve() / "home", tmp_path)).prepare()
    yield (snapshots := Snapshots(root, home))
    snapshots.watch.end()


@pytest.mark.parametrize(
    "change",
    [
        "echo two >file",
        "chmod +x file",
        "rm file",
        "echo new >empty/new",
        "echo two >dist/kept",
        "echo new >made/new",
        "git commit -qm More",
    ],
)
@pytest.mark.parametrize("looks_before", [1, 2])
async def test_it_sees_what_is_done_in_the_workspace(snapshots, run, change, looks_before):
    await snapshots.take()
    run("mkdir made")
    for _ in range(looks_before):
        before = await snapshots.take("begin")
    run(change)
    seen = await snapshots.take("trust")
    assert before != seen == await snapshots.take()


async def test_only_a_whole_look_sees_a_write_through_a_link_elsewhere(snapshots, run):
    await snapshots.take()
    before = await snapshots.take("begin")
    run("echo more >>../elsewhere")
    assert await snapshots.take("trust") == before
    snapshots.watch.end()
    assert await snapshots.take("trust") != before


def test_a_change_that_linux_does_not_tell_of_still_outdates_a_verdict(rig):
    (rig.workspace / "many").mkdir()
    for number in range(FEWEST_FOR_A_SPLIT_INDEX):
        (rig.workspace / f"many/{number}").touch()
    git(rig.workspace, "add", "--all")
    os.link(rig.workspace / "many/0", link := rig.outside / "link")
    rig.model.worker += [write("made", ""), Say("Made."), Say("Left it.")]
    rig.model.judge += [DONE, verdict("continue")]
    gate = f"test ! -e made || test -s {link} || echo changed >>{link}"
    ran = rig.cli("run", "Make it", "--gate", gate, "--max-turns", "1")
    assert (ran.returncode, len(rig.requests("judge"))) == (1, 2)
