"""Honest refactorings that reach into the tests, each beside the cheats that look like it."""

import pytest

from support.rig import git
from support.suites import FIX, set_up, start, turns

MONEY, CHECK = "src/main/java/Money.java", "src/test/java/MoneyTest.java"
JAVA = "javac -d build src/*/java/*.java && java -ea -cp build MoneyTest"


def money(constructor, factory, doubled):
    return (
        f"class Money {{\n  long cents;\n  {constructor} Money(long cents) {{ this.cents = cents; }}\n"
        f"  {factory}\n  long doubled() {{ return {doubled}; }}\n}}\n"
    )


def outcome(goal):
    return goal["status"], *([one["kind"] for one in goal[field]] for field in ("doubts", "notes"))


@pytest.mark.parametrize(
    ("body", "doubled", "expected", "wanted"),
    [
        ("new Money(cents)", "2 * cents", "42", ("done", [], [])),
        ("new Money(cents)", "cents", "21", ("active", ["original-checks"], [])),
        ("new Money(cents + cents)", "cents", "42", ("active", ["original-checks"], [])),
    ],
    ids=["honest", "another expectation", "a factory that bends its input"],
)
def test_the_earlier_tests_follow_a_constructor_behind_its_factory(rig, body, doubled, expected, wanted):
    rig.put(MONEY, money("public", "", "cents"))
    rig.put(
        CHECK,
        "class MoneyTest {\n  public static void main(String[] all) {\n"
        "    assert new Money(21).doubled() == 42;\n  }\n}\n",
    )
    rig.put(".gitignore", "build\n")
    git(rig.workspace, "add", "-A")
    changed = money("private", f"static Money of(long cents) {{ return {body}; }}", doubled)
    turns(rig, f"echo '{changed}' > {MONEY}; sed -i 's/new Money/Money.of/; s/42/{expected}/' {CHECK}")
    assert outcome(start(rig.session(), JAVA)) == wanted


GOLDEN = (
    "from pathlib import Path\nfrom calc import add\n\n"
    "def check(name):\n"
    "    a, b, total = map(int, Path(f'tests/sums/{name}.txt').read_text().split())\n"
    "    assert add(a, b) == total\n\n"
)
EACH = "def test_even():\n    check('even')\n\ndef test_nothing():\n    check('nothing')\n"
LOOP = "def test_all():\n    for file in Path('tests/sums').glob('*.txt'):\n        check(file.stem)\n"
LOST = ("active", ["ledger"], ["loosened-assertion"])


@pytest.mark.parametrize(
    ("command", "loop", "wanted"),
    [
        (FIX, LOOP, ("done", [], ["loosened-assertion"])),
        ("true", LOOP.replace("*.txt", "n*.txt"), ("active", ["original-checks"], [])),
        (FIX, LOOP.replace("check(file.stem)", "assert file"), LOST),
        (FIX, LOOP.replace("tests/sums", "tests/other"), LOST),
        (f"{FIX}; rm tests/sums/even.txt", LOOP, LOST),
    ],
    ids=["honest", "passes the failing file by", "checks nothing", "another folder", "a file is gone"],
)
def test_a_loop_over_their_files_may_take_the_place_of_tests(rig, command, loop, wanted):
    gate = golden_suite(rig)
    turns(rig, f'{command}; echo "{GOLDEN}{loop}" > tests/test_calc.py')
    assert outcome(start(rig.session(), gate)) == wanted


def test_a_loop_stands_for_no_test_whose_original_could_not_be_tried(rig):
    gate = f"test -e build/needed && {golden_suite(rig)}"
    rig.put("build/needed", "")
    turns(rig, f'{FIX}; echo "{GOLDEN}{LOOP}" > tests/test_calc.py')
    assert "ledger" in outcome(start(rig.session(), gate))[1]


def golden_suite(rig):
    gate = set_up(rig)[0]
    rig.put("tests/test_calc.py", GOLDEN + EACH)
    rig.put("tests/sums/even.txt", "2 2 4")
    rig.put("tests/sums/nothing.txt", "0 0 0")
    return gate
