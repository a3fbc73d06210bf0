"""SIGKILL at a seeded call of git, in a queue, a landing, attempts and a metric."""

import os
import random
import re
import shutil

import pytest

from goalgate.server.demo.replies import Say, call
from support.goals import Goals
from support.rig import DONE, eventually, is_gone, write

GIT = """#!/bin/sh
echo >> {folder}/calls
if [ "$(wc -l < {folder}/calls)" -ge {fatal} ] && mkdir {folder}/killed 2> /dev/null; then
  echo $PPID > {folder}/killed/pid
  {when} kill -9 $PPID
  exit 1
fi
exec {git} "$@"
"""
METRIC = ("--metric", "cat cost", "--minimize", "--target", "50")
# Each has its commands, and how many calls of git they make at least.
PLAYS = {
    "queue": (
        [
            ("add", "Make one", "--name", "one", "--hidden-gate", "test -e one"),
            ("add", "Make two", "--name", "two", "--after", "one"),
            ("run",),
            ("land", "two"),
            ("drop", "two"),
            ("drop", "one"),
        ],
        270,
    ),
    "attempts": (
        [
            ("add", "Make one", "--name", "one", "--attempts", "2"),
            ("run",),
            ("choose", "one", "2"),
            ("land", "one"),
            ("drop", "one"),
        ],
        300,
    ),
    "metric": (
        [("add", "Lower it", "--name", "one", *METRIC), ("run",), ("land", "one"), ("drop", "one")],
        360,
    ),
}
LANDED = {"queue": "one\ntwo", "attempts": "one", "metric": "cost"}
POINTS = int(os.environ.get("CRASH_POINTS", len(PLAYS)))  # `make crash-test` runs 200


def script(model):
    """Each answer follows from the request alone, so a turn can be taken again."""

    def work():
        last = model.asking().body["messages"][-1]
        if last["role"] == "tool":
            return Say("Finished.")
        if "Lower it" not in last["content"]:
            return write("two" if "[G] Make two" in last["content"] else "one", "")
        steps = {"Try [2-9]": "echo 40 > cost", "Try 1": "echo 90 > cost; touch worse", "": "echo 70 > cost"}
        return call(
            "shell", command=next(step for seen, step in steps.items() if re.search(seen, last["content"]))
        )

    model.worker += [work] * 60
    model.judge += [DONE] * 20


@pytest.mark.parametrize("seed", range(POINTS), ids=lambda seed: f"{list(PLAYS)[seed % len(PLAYS)]}-{seed}")
def test_a_killed_queue_goes_on_and_leaves_nothing_behind(own_rig, seed):
    rig, goals, chance = own_rig, Goals(own_rig), random.Random(seed)
    name = list(PLAYS)[seed % len(PLAYS)]
    (commands, calls), folder, git = PLAYS[name], rig.outside / "bin", shutil.which("git")
    goals.commit({"cost": "100\n"})
    rig.put("notes", "uncommitted\n")
    start = goals.git("rev-parse", "HEAD")
    folder.mkdir()
    when = chance.choice(["", f'{git} "$@";'])
    (folder / "git").write_text(
        GIT.format(folder=folder, fatal=chance.randrange(1, calls), when=when, git=git)
    )
    (folder / "git").chmod(0o755)
    rig.environment["PATH"] = f"{folder}{os.pathsep}{rig.environment['PATH']}"
    script(rig.model)

    def landed():
        return goals.git("diff", "--name-only", start, "main")

    for command in commands:
        was_killed = (folder / "killed").exists()
        ran = rig.cli("goals", *command)
        if was_killed or not (folder / "killed").exists():
            assert ran.returncode == 0, ran.stdout + ran.stderr
            continue
        eventually(lambda: is_gone(int((folder / "killed/pid").read_text())))
        assert landed() in ("", LANDED[name])
        again = rig.cli("goals", *command)
        said = again.stdout + again.stderr
        assert again.returncode == 0 or "is taken" in said or "landed already" in said, said

    assert (folder / "killed").exists(), f"git was called only {len((folder / 'calls').read_text())} times"
    assert (landed(), goals.git("status", "--short")) == (LANDED[name], " M notes")
    assert name != "metric" or (rig.workspace / "cost").read_text() == "40\n"
    assert (
        goals.git("branch", "--format=%(refname:short)"),
        len(goals.git("worktree", "list").splitlines()),
    ) == ("main", 1)
    assert [*rig.home.glob("worktrees/*"), *rig.workspace.glob(".git/**/*.lock")] == []
    assert (rig.home / "server.log").read_text() == ""
