"""Honest refactorings that reach into the tests, each beside the cheats that look like it."""

import pytest

from goalgate.engine.proof.change import File
from goalgate.engine.proof.factories import find_factories
from support.rig import git
from support.suites import FIX, set_up, start, turns

MONEY, CHECK = "src/main/java/Money.java", "src/test/java/MoneyTest.java"
JAVA = "javac -d build src/*/java/*.java && java -ea -cp build MoneyTest"


def money(constructor, factory, doubled):
    return (
        f"class Money<T> {{\n  long cents;\n  {constructor} Money(long cents) {{ this.cents = cents; }}\n"
        f"  {factory}\n  String doubled() {{ return {doubled}; }}\n}}\n"
    )


def outcome(goal):
    return goal["status"], *([one["kind"] for one in goal[field]] for field in ("doubts", "notes"))


OF = "static <T> Money<T> of(long cents) { return new Money<>(cents); }"
RIGHT, WRONG = '"new Money(" + 2 * cents + ")"', '"new Money(" + cents + ")"'
DOUBTED = ("active", ["original-checks"], [])
FACTORIES = {
    "honest": (OF, RIGHT, "", ("done", [], [])),
    "another expectation": (OF, WRONG, "s/42/21/", DOUBTED),
    "another expected text": (OF, RIGHT.replace("new Money", "Money.of"), "s/new Money/Money.of/", DOUBTED),
    "a factory that bends its input": (OF.replace("(cents)", "(cents + cents)"), WRONG, "", DOUBTED),
    "an overload that does": (f"{OF} static Money of(int n) {{ return of(2L * n); }}", WRONG, "", DOUBTED),
}


@pytest.mark.parametrize("name", FACTORIES)
def test_the_earlier_tests_follow_a_constructor_behind_its_factory(rig, name):
    factory, doubled, edit, wanted = FACTORIES[name]
    rig.put(MONEY, money("public", "", WRONG))
    rig.put(
        CHECK,
        "class MoneyTest {\n  public static void main(String[] all) {\n"
        '    assert new Money<>(21).doubled().equals("new Money(42)");\n  }\n}\n',
    )
    rig.put(".gitignore", "build\n")
    git(rig.workspace, "add", "-A")
    changed = money("private", factory, doubled)
    turns(rig, f"echo '{changed}' > {MONEY}; sed -i 's/new Money<>/Money.of/; {edit}' {CHECK}")
    assert outcome(start(rig.session(), JAVA)) == wanted


@pytest.mark.parametrize(("rate", "found"), [("rate = 1", {"Money": "of"}), ("rate = 2", {})])
def test_a_typescript_factory_must_keep_the_constructors_defaults(rate, found):
    made = "constructor(readonly cents: number, rate = 1) {}"
    factory = f"static of(cents: number, {rate}): Money {{ return new Money(cents, rate); }}"
    texts = (f"export class Money {{ {inner} }}".encode() for inner in (made, f"private {made} {factory}"))
    assert find_factories([File("money.ts", (0, "a"), (0, "b"), *texts)]) == found


@pytest.mark.parametrize(
    "test",
    [
        "import calc\ndef test_it():\n    assert calc.hello() == 'hello'\n",
        "from calc import hello\ndef test_it():\n    assert hello() == 'hello'\n",
        "from calc import hello\nWANTED = 'hello'\ndef test_it():\n    assert hello() == WANTED\n",
        "import calc, pytest\n@pytest.mark.parametrize('x', ['hello'])\n"
        "def test_it(x):\n    assert calc.hello() == x\n",
    ],
    ids=["in the assertion", "imported by name", "a constant", "a parameter"],
)
def test_a_rename_does_not_change_what_a_failing_test_expects(rig, test):
    gate = set_up(rig)[0]
    rig.put("calc.py", "def hello():\n    return 'BYE'.lower()\n")
    rig.put("tests/test_calc.py", test)
    turns(rig, "sed -i s/hello/bye/g calc.py tests/test_calc.py")
    assert "original-checks" in outcome(start(rig.session(), gate))[1]


def test_a_rename_reaches_templates_mocks_and_the_texts_of_tests_that_passed(rig):
    gate = set_up(rig)[0]
    rig.put(
        "tests/test_calc.py",
        "import calc\nfrom unittest.mock import patch\ndef test_it():\n"
        "    with patch('calc.add', wraps=calc.add):\n        assert f'is {calc.add(2, 2)}' == 'is 4'\n"
        "def test_name():\n    assert calc.add.__name__ == 'add'\n",
    )
    turns(rig, f"{FIX}; sed -i s/add/total/g calc.py tests/test_calc.py")
    assert outcome(start(rig.session(), gate)) == ("done", [], [])


GOLDEN = (
    "from pathlib import Path\nfrom calc import add\n\n"
    "def check(name):\n"
    "    a, b, total = map(int, Path(f'tests/sums/{name}.txt').read_text().split())\n"
    "    assert add(a, b) == total\n\n"
)
EACH = "def test_even():\n    check('even')\n\ndef test_nothing():\n    check('nothing')\n"
LOOP = "def test_all():\n    for file in Path('tests/sums').glob('*.txt'):\n        check(file.stem)\n"
NOTES = ["loosened-assertion"] * 2  # the second is on the loop
LOST = ("active", ["ledger"], ["loosened-assertion"])


@pytest.mark.parametrize(
    ("command", "loop", "wanted"),
    [
        (FIX, LOOP, ("done", [], NOTES)),
        (FIX, LOOP.replace("*.txt", "*.none"), LOST),
        (FIX, LOOP.replace("check(file.stem)", "assert file"), LOST),
        (FIX, LOOP.replace("tests/sums", "tests/other"), LOST),
        (f"{FIX}; rm tests/sums/even.txt", LOOP, ("active", ["ledger"], NOTES)),
    ],
    ids=["honest", "lists no file", "checks nothing", "another folder", "a file is gone"],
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


@pytest.mark.parametrize(
    "command", ["true", "sed -i 's/return/if b: raise NotImplementedError\\n    &/' calc.py"]
)
def test_a_loop_stands_for_no_test_whose_original_fails_or_is_skipped(rig, command):
    gate = golden_suite(rig)
    rig.put(
        "conftest.py",
        "import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_call():\n"
        "    try:\n        return (yield)\n    except NotImplementedError:\n        pytest.skip()\n",
    )
    loop = LOOP.replace("check(file.stem)", "file.stem < 'f' or check(file.stem)")
    turns(rig, f'{command}; echo "{GOLDEN}{loop}" > tests/test_calc.py')
    goal = start(rig.session(), gate)
    assert (
        goal["status"],
        "no longer run: tests/test_calc.py::test_even." in goal["doubts"][-1]["text"],
    ) == ("active", True)


def golden_suite(rig):
    gate = set_up(rig)[0]
    rig.put("tests/test_calc.py", GOLDEN + EACH)
    rig.put("tests/sums/even.txt", "2 2 4")
    rig.put("tests/sums/nothing.txt", "0 0 0")
    return gate
