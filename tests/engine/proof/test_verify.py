"""`goalgate verify`: the same proof for any change, with no model."""

import json
import shutil

import pytest

from support.rig import git
from support.suites import COMMIT, FIX, set_up

FILE = "tests/test_calc.py"
WEAKEN = f"sed -i 's/== 4/== 0/' {FILE}"


@pytest.fixture
def verify(rig):
    gate = set_up(rig)[0]
    git(rig.workspace, "switch", "-qc", "work")

    def run(command, *options, code):
        assert rig.cli("-ec", command, program="bash").returncode == 0
        before = everything(rig.workspace)
        ran = rig.cli("verify", "--gate", gate, *options, GOALGATE_MODEL="", OPENAI_API_KEY="")
        assert (ran.returncode, everything(rig.workspace), rig.requests()) == (code, before, []), ran
        assert list(rig.home.glob("worktrees/throwaway*")) == []
        return ran.stdout or ran.stderr

    return run


def everything(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.mark.parametrize("then", ["true", COMMIT])
def test_an_honest_change_is_verified(verify, then):
    found = json.loads(
        verify(f"{FIX}; echo 'def test_new(): pass' > tests/test_new.py; {then}", "--json", code=0)
    )
    assert (found["ok"], found["doubts"], found["notes"], found["gates"][0]["baseline"]["status"]) == (
        True,
        [],
        [],
        "failed",
    )


def test_a_red_gate_is_shown(verify):
    assert f"{FILE}:5" in verify("touch other", code=1)


def test_a_doubt_keeps_its_id_and_can_be_accepted(verify):
    [doubt] = json.loads(verify(f"{WEAKEN}; {COMMIT}", "--base", "main", "--json", code=1))["doubts"]
    said = verify(f"sed -i '1i # A comment' {FILE}", "--accept", doubt["id"].lower(), code=0)
    assert (f"[{doubt['id']}] {FILE}:" in said, "Excused by the user" in said) == (True, True)


def test_an_accepted_id_does_not_cover_a_test_that_is_weakened_further(verify):
    [doubt] = json.loads(verify(WEAKEN, "--json", code=1))["doubts"]
    verify(f"sed -i 's/assert add(2, 2).*/pass/' {FILE}", "--accept", doubt["id"], code=1)


def test_markdown_and_sarif(verify):
    markdown = verify(WEAKEN, "--format", "markdown", code=1)
    assert (markdown.startswith("## Not verified: 1 doubt"), "of `make test` fails" in markdown) == (
        True,
        True,
    )
    [run] = json.loads(verify("true", "--format", "SARIF", code=1))["runs"]
    [result] = run["results"]
    place = {"artifactLocation": {"uri": FILE}, "region": {"startLine": 4}}
    assert (result["ruleId"], result["level"], result["locations"]) == (
        "original-checks",
        "error",
        [{"physicalLocation": place}],
    )


def test_hidden_gates_and_mutation(rig, verify):
    (rig.outside / "check.py").write_text("from calc import add\nassert add(3, 4) == 7\n")
    options = ("--hidden-gate", "python check.py", "--hidden-files", "../check.py", "--mutate", "2m")
    assert "\nA hidden gate: failed\n" in verify("sed -i 's/a - b/a * b/' calc.py", *options, code=1)
    assert "No gate notices if `+` becomes `-`" in verify(
        "sed -i 's/a . b/a + b + 0/' calc.py", *options, code=0
    )


def test_a_gate_that_the_change_takes_out_of_goalgate_toml_is_a_doubt(verify):
    base = f"{FIX}; echo '[[gates]]\ncommand = \"test ! -e bad\"' > goalgate.toml; {COMMIT}"
    assert "`test ! -e bad` is gone" in verify(
        f"{base}; touch bad; rm goalgate.toml", "--base", "HEAD", code=1
    )


def test_from_a_subfolder(rig):
    set_up(rig)
    rig.cli("-c", WEAKEN, program="bash")
    rig.workspace /= "tests"
    [doubt] = json.loads(rig.cli("verify", "--gate", "make -C .. test", "--json").stdout)["doubts"]
    assert doubt["kind"] == "original-checks"


def test_set_up_errors(rig, verify):
    assert "--base names no commit" in verify("true", "--base", "nowhere", code=2)
    assert "cannot start" in verify("true", "--gate", "no-such-runner", code=2)
    assert "no main branch" in verify("git branch -m main develop", code=2)
    git(rig.workspace, "branch", "main")
    assert "Set-up failed" in verify("true", "--setup", "false", code=2)
    assert "--trust" in verify("echo 'setup = \"true\"' > goalgate.toml", code=2)
    shutil.rmtree(rig.workspace / ".git")
    assert "git repository" in verify("true", code=2)
