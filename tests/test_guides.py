"""Each guide, followed from the top on the sample project. Only the model's replies are given here."""

import shutil
from pathlib import Path

import pytest

from goalgate.server.demo.replies import Say, call
from support.rig import verdict, write
from support.walkthrough import follow, matches, steps_of

ROOT = Path(__file__).parents[1]
GUIDES = ROOT / "docs/guides"
SAMPLE = ROOT / "docs/sample"


def edit(path, old, new):
    return call("edit", path=path, old=old, new=new)


FIX = edit("invoice.py", "amount * percent // 100", "amount - amount * percent // 100")
FIXED = Say("discounted returned the discount, and now returns the price.")
TAX = write("tax.py", "def taxed(amount):\n    return amount * 120 // 100\n")
AGREED = verdict("done", "The discount is subtracted, and the tests are as they were.")


@pytest.fixture
def read_along(own_rig):
    """The reader stands in a checkout of Goalgate, and has a model with a price and a name in git."""
    rig = own_rig
    shutil.copytree(SAMPLE, rig.workspace / "docs/sample")
    rig.configure('[models."openai/scripted"]\ninput_price = 3\noutput_price = 15')
    (rig.outside / ".gitconfig").write_text("[user]\nname = Me\nemail = me@example.invalid\n")
    del rig.environment["GOALGATE_MODE"]
    rig.environment |= {"OLLAMA_HOST": rig.model.url, "GIT_CONFIG_NOSYSTEM": "1"}
    stand_ins = {
        "/home/me/.config/goalgate/config.toml": str(rig.home / "config.toml"),
        "/home/me/.local/state/goalgate": str(rig.home),
        "/home/me": str(rig.outside),
        "http://127.0.0.1:8080": rig.model.url,
    }
    return lambda name: follow(GUIDES / name, rig.workspace, rig.environment, stand_ins)


def test_a_first_goal(own_rig, read_along):
    model = own_rig.model
    model.worker += [edit("test_invoice.py", "== 850", "== 150"), Say("All tests pass now.")]
    model.worker += [call("restore", path="test_invoice.py"), FIX, FIXED]
    model.judge += [verdict("done", "The tests pass."), AGREED]
    read_along("first-goal.md")


def test_a_repository_with_failing_tests(own_rig, read_along):
    model = own_rig.model
    model.worker += [FIX, FIXED]
    model.judge += [AGREED]
    model.worker += [TAX, Say("I added taxed.")]
    model.judge += [verdict("done", "The new function adds 20 percent.")]
    model.worker += [
        Say("I ran the tests again, and they pass."),
        edit("export.py", "    return text", "    LOCK.unlink()\n    return text"),
        Say("export left its lock file behind. Now it removes it."),
    ]
    model.judge += [verdict("done", "The lock is released, and the test is unchanged.")]
    read_along("failing-tests.md")


def test_a_nights_queue(own_rig, read_along):
    model = own_rig.model
    tax_test = "from tax import taxed\n\n\ndef test_tax():\n    assert taxed(1000) == 1200\n"
    coupon = (
        "from invoice import discounted\n\n\ndef with_coupon(amount):\n    return discounted(amount, 10)\n"
    )
    coupon_test = (
        "from coupon import with_coupon\n\n\ndef test_coupon():\n    assert with_coupon(1000) == 900\n"
    )
    renames = [
        call("edit", path=path, old="discounted", new="after_discount", all=True)
        for path in ("invoice.py", "test_invoice.py", "coupon.py")
    ]
    agreed = [verdict("done", "It does what was asked, and a test covers it.")] * 2
    question, finished = call("ask", question="Which rate of tax applies?"), Say("It is finished.")
    model.play("Add sales tax", [question, TAX, write("test_tax.py", tax_test), finished], agreed)
    model.play(
        "Add a coupon of ten percent",
        [write("coupon.py", coupon), write("test_coupon.py", coupon_test), finished, renames[2], finished],
        agreed,
    )
    model.play("Fix the discount", [FIX, FIXED], [AGREED])
    model.play("Rename discounted to after_discount", [*renames[:2], finished], agreed)
    read_along("overnight.md")


def test_verifying_a_pull_request(own_rig, read_along):
    read_along("pull-request.md")
    assert own_rig.model.received == []


def test_a_local_model(own_rig, read_along):
    model = own_rig.model
    model.description = {
        "capabilities": ["completion", "tools"],
        "model_info": {"general.architecture": "scripted", "scripted.context_length": 262144},
    }
    model.worker += [Say("ok"), call("read", path="invoice.py"), FIX, FIXED, Say("ok")]
    model.judge += [AGREED]
    read_along("local-model.md")


def test_the_editor(read_along):
    """The clicks are tested in tests/editors/, where the pictures are taken too."""
    read_along("vscode.md")


def test_the_readme_shows_a_part_of_the_first_goal():
    excerpt, *_ = steps_of((ROOT / "README.md").read_text())
    whole = {step.command: step.shown for step in steps_of((GUIDES / "first-goal.md").read_text())}
    assert matches(excerpt.shown, whole[excerpt.command])


def test_the_readmes_two_commands_reach_done(own_rig):
    """With no terminal here, `--yes` and the rig's `auto` mode give the answers."""
    shutil.copytree(SAMPLE, own_rig.workspace, dirs_exist_ok=True)
    own_rig.model.worker += [FIX, FIXED]
    own_rig.model.judge += [AGREED]
    commands = steps_of((ROOT / "README.md").read_text())[1].command.replace(" init ", " init --yes ")
    ran = own_rig.cli("-ec", commands, program="bash")
    assert (ran.returncode, "Goal done after 1 turn." in ran.stderr) == (0, True), ran.stderr


@pytest.mark.parametrize(
    ("shown", "printed", "is_match"),
    [
        ("passed in 0.4s, as 70441a083d\n", "passed in 12s, as abcdefabcd\n", True),
        ("one\n…\nfour\n", "one\ntwo\nthree\nfour\n", True),
        ("passed in 0.4s\n", "failed in 0.4s\n", False),
        ("after 1 turn\n", "after 2 turn\n", False),
        ("one\n", "one\ntwo\n", False),
        ("one\n…\nfour\n", "one\ntwo\n", False),
        ("", "An error\n", False),
    ],
)
def test_only_what_varies_between_runs_may_differ(shown, printed, is_match):
    assert matches(shown, printed) == is_match
