"""A large workspace is not looked at again while Linux says that all is quiet, unless `done` rests on it."""

import os
import subprocess

import pytest

from goalgate.engine.config.home import Home
from goalgate.engine.workspace.private_index import FEWEST_FOR_A_SPLIT_INDEX
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.server.demo.replies import Say
from support.rig import DONE, eventually, git, make_repository, verdict, write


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


@pytest.mark.parametrize(
    "between", ["echo two >file", "rmdir empty; mkdir empty", "mv empty ../old; mkdir empty"]
)
async def test_a_watch_that_begins_again_forgets_the_past_and_follows_a_new_folder(snapshots, run, between):
    await snapshots.take()
    for command in ("true", "true", between):
        run(command)
        before = await snapshots.take("begin")
    assert snapshots.has_been_quiet
    run("echo new >empty/new")
    assert before != await snapshots.take("trust") == await snapshots.take()


async def test_only_a_whole_look_sees_a_write_through_a_link_elsewhere(snapshots, run):
    await snapshots.take()
    before = await snapshots.take("begin")
    run("echo more >>../elsewhere")
    assert await snapshots.take("trust") == before
    snapshots.watch.end()
    assert await snapshots.take("trust") != before


def fill(rig):
    (rig.workspace / "many").mkdir()
    for number in range(FEWEST_FOR_A_SPLIT_INDEX):
        (rig.workspace / f"many/{number}").touch()
    git(rig.workspace, "add", "--all")


def test_the_watch_outlasts_a_step_only_by_a_moment(timed_rig):
    rig = timed_rig
    fill(rig)

    def is_watched():
        inode = f" ino:{(rig.workspace / 'many').stat().st_ino:x} "
        found = subprocess.run(["grep", "-rqs", f"^inotify.*{inode}", f"/proc/{os.getpid()}/fdinfo"])
        return found.returncode == 0

    rig.model.worker += [write("made", ""), Say("Made.")]
    rig.model.judge += [verdict("continue")]
    rig.session().send("/goal Make it")
    assert is_watched()
    rig.clock.expire(2)
    eventually(lambda: not is_watched())


def test_a_change_that_linux_does_not_tell_of_still_outdates_a_verdict(rig):
    fill(rig)
    os.link(rig.workspace / "many/0", link := rig.outside / "link")
    rig.model.worker += [write("made", ""), Say("Made."), Say("Left it.")]
    rig.model.judge += [DONE, verdict("continue")]
    gate = f"test ! -e made || test -s {link} || echo changed >>{link}"
    ran = rig.cli("run", "Make it", "--gate", gate, "--max-turns", "1")
    assert (ran.returncode, len(rig.requests("judge"))) == (1, 2)
