"""Rewinds on a disk that ignores letter case."""

import ctypes.util
import os
import subprocess
import sys

import pytest

import support
from goalgate.server.demo.replies import Say, call
from support.rig import DONE, eventually, git, make_repository

pytestmark = pytest.mark.skipif(
    not (os.access("/dev/fuse", os.W_OK) and ctypes.util.find_library("fuse")), reason="it needs FUSE 2"
)


@pytest.fixture
def folding_rig(rig):
    real, rig.workspace = rig.outside / "real", rig.outside / "mounted"
    make_repository(real)
    rig.workspace.mkdir()
    program = os.path.join(support.__path__[0], "folding_disk.py")
    with subprocess.Popen([sys.executable, program, real, rig.workspace]) as disk:
        try:
            eventually((rig.workspace / ".GIT").exists)
            git(rig.workspace, "config", "core.ignoreCase", "true")
            yield rig
        finally:
            disk.terminate()


@pytest.mark.parametrize(
    ("move", "renamed"),
    [("ui/button.tsx ui/Button.tsx", "ui/Button.tsx"), ("ui UI", "UI/button.tsx")],
    ids=["file", "folder"],
)
def test_a_rename_of_letter_case_is_rewound_and_redone(folding_rig, move, renamed):
    rig = folding_rig

    def files():
        real = rig.outside / "real"
        return {str(file.relative_to(real)): file.read_text() for file in real.rglob("*.tsx")}

    rig.put("ui/button.tsx", "export {}\n")
    git(rig.workspace, "add", "-A")
    old, new = move.split()
    rig.model.worker += [call("shell", command=f"mv {old} other && mv other {new}"), Say("Renamed.")]
    rig.model.judge += [DONE]
    client = rig.session()
    assert client.goal("/goal Rename it")["status"] == "done"
    client.send("/goal rewind 0")
    assert files() == {"ui/button.tsx": "export {}\n"}
    client.send("/goal rewind --undo")
    assert files() == {renamed: "export {}\n"}


def test_an_edit_of_a_protected_file_under_another_spelling_is_the_workers(folding_rig):
    rig = folding_rig
    rig.put("tests/data.txt", "expected\n")
    rig.model.worker += [call("edit", path="TESTS/data.txt", old="expected", new="other"), Say("Done.")]
    client = rig.session()
    client.send("/goal protect tests/")
    tampered = client.goal("/goal Fix it")["tampered"]
    assert {tamper["byUser"] for tamper in tampered} == {False}
