"""Findings, from what the real tools print."""

import json

import pytest

from support.rig import PYTEST

LIBRARY = "import json\n\n\ndef load(text):\n    return json.loads(text)\n"
TESTS = """\
import pytest

from lib import load


@pytest.fixture
def broken():
    raise OSError("no disk")


def test_passes():
    import warnings
    warnings.warn("old")


def test_sum():
    print("lib.py:1: only printed")
    assert 1 + 1 == 3


def test_load():
    load("{")


def test_setup(broken):
    pass
"""


def findings(rig, command):
    [gate] = json.loads(rig.cli("check", "--json", "--gate", command).stdout)["gates"]
    return gate["findings"]


def places(found):
    return [(finding["path"], finding["line"]) for finding in found]


@pytest.mark.parametrize("options", ["", "--tb=short", "--tb=native", "--color=yes -vv"])
def test_pytest_gives_one_finding_a_failure_in_the_users_code(rig, options):
    rig.put("lib.py", LIBRARY)
    rig.put("my tests/test_é.py", TESTS)
    found = findings(rig, f"{PYTEST} {options}")
    assert places(found) == [("my tests/test_é.py", 8), ("my tests/test_é.py", 18), ("lib.py", 5)]
    assert [finding["test"] for finding in found] == ["ERROR at setup of test_setup", "test_sum", "test_load"]
    for finding, text in zip(
        found, ["OSError: no disk", "assert (1 + 1) == 3", "JSONDecodeError"], strict=True
    ):
        assert text in finding["message"]


def test_a_syntax_error_found_while_collecting(rig):
    rig.put("lib.py", "\ndef load(:\n")
    rig.put("test_it.py", TESTS)
    [finding] = findings(rig, PYTEST)
    assert (finding["path"], finding["line"], finding["message"]) == (
        "lib.py",
        2,
        "SyntaxError: invalid syntax",
    )


def test_a_chained_traceback_is_one_finding(rig):
    rig.put("lib.py", LIBRARY)
    rig.put("main.py", "import lib\ntry:\n    lib.load('{')\nexcept ValueError:\n    raise KeyError('bad')\n")
    [finding] = findings(rig, "python main.py")
    assert (finding["path"], finding["line"], finding["message"]) == ("main.py", 5, "KeyError: 'bad'")


def test_path_line_column_in_any_output(rig):
    printed = f"notes:3:7: warning: odd\r\n  at {rig.workspace}/notes:4\n"
    printed += "missing.c:1: no\n/etc/passwd:1: no\n12:30:45\n"
    (rig.outside / "printed").write_text(printed + "filler\n" * 2000)
    found = findings(rig, "cat ../printed; false")
    assert [(f["path"], f["line"], f["column"], f["severity"]) for f in found] == [
        ("notes", 3, 7, "warning"),
        ("notes", 4, None, "error"),
    ]
    assert findings(rig, "cat ../printed") == []


def test_a_flood_keeps_both_ends(rig):
    found = findings(
        rig, "echo notes:1: first; head -c 40000000 /dev/zero | tr '\\0' x; echo; echo notes:2: last; false"
    )
    assert [finding["message"] for finding in found] == ["first", "last"]
