"""Findings, from what real tools print."""

import json
from pathlib import Path

import pytest

from goalgate.engine.findings.output import read_output
from goalgate.engine.findings.places import Places
from goalgate.engine.findings.reports import read_reports
from goalgate.engine.util.text import plain
from support.recordings import CASES, FIXTURES, WORKSPACE, recording, unpack_project
from support.rig import PYTEST


def rows(findings):
    return [
        [
            ":".join(str(part) for part in (f.path, f.line, f.column) if part),
            f.severity,
            f.test or "",
            f.message,
        ]
        for f in findings
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_each_recorded_failure_is_one_finding_and_there_is_no_other(tmp_path, name, line_end):
    case, folder = CASES[name], tmp_path.resolve() / "work"
    unpack_project(name, folder)
    recorded = recording(name).read_text().replace(WORKSPACE, str(folder)).replace("\n", line_end).encode()
    if "report" in case:
        (folder / "report").write_bytes(recorded)
        found = read_reports(folder, "report", {}, Places(folder, case["command"]))
    else:
        found = read_output(plain(recorded), Places(folder, case["command"]))
    assert rows(found) == case["findings"]


def test_the_docs_list_every_recording():
    page = (FIXTURES.parents[1] / "docs/reference/findings.md").read_text()
    assert [name for name in CASES if f"`{name}`" not in page] == []


def check(rig, command, *options):
    [gate] = json.loads(rig.cli("check", "--json", "--gate", command, *options).stdout)["gates"]
    return gate


def places(findings):
    return [(finding["path"], finding["line"]) for finding in findings]


def test_live_pytest_in_a_subfolder_points_past_the_library_and_relates_the_other_frames(rig):
    rig.put("back end/lib.py", "import json\n\n\ndef load():\n    json.loads('{')\n")
    rig.put("back end/test_it.py", "import lib\n\ndef test_load():\n    lib.load()\n")
    rig.put("test_it.py", "a file of the same name\n")
    [finding] = check(rig, f"cd 'back end' && {PYTEST}")["findings"]
    assert (places([finding]), finding["test"]) == ([("back end/lib.py", 5)], "test_load")
    assert places(finding["related"])[-1] == ("back end/test_it.py", 4)
    assert finding["related"][0]["path"].endswith("/json/decoder.py")


def test_path_line_column_in_any_line_that_names_a_workspace_file(rig):
    for name in ("deep/only one.md", "a/twin.md", "b/twin.md", "node_modules/x/lib.js"):
        rig.put(name, "text\n")
    printed = [
        "notes:3:7: warning: odd\r",
        f"12:30:45 ERROR see ({rig.workspace}/notes:4)",
        "50%\rnotes:5: after a progress bar",
        "in only one.md:1 something",
        *["twin.md:1: which?", "missing.c:1: no", "/etc/passwd:1: no", "node_modules/x/lib.js:1: no"],
    ]
    (rig.outside / "printed").write_text("\n".join(printed) + "\nfiller" * 2000)
    found = check(rig, "cat ../printed; false")["findings"]
    assert [(f["path"], f["line"], f["column"], f["severity"], f["message"]) for f in found] == [
        ("notes", 3, 7, "warning", "odd"),
        ("notes", 4, None, "error", printed[1]),
        ("notes", 5, None, "error", "after a progress bar"),
        ("deep/only one.md", 1, None, "error", "something"),
    ]
    assert check(rig, "cat ../printed")["findings"] == []


def test_a_flood_keeps_its_first_and_last_5_mb(rig):
    flood = "head -c 40000000 /dev/zero | tr '\\0' x"
    gate = check(rig, f"echo notes:1: first; {flood}; echo; echo notes:2: last; false")
    assert [finding["message"] for finding in gate["findings"]] == ["first", "last"]
    assert 2_000_000 < Path(gate["outputFile"]).stat().st_size < 2_000_100


def test_a_report_is_read_only_if_this_run_wrote_it(rig):
    rig.put("test_it.py", "def test_it():\n    assert 1 == 2\n")
    fresh = check(rig, f"{PYTEST} --junitxml out/junit.xml > /dev/null", "--report", "out/*.xml")
    assert places(fresh["findings"]) == [("test_it.py", 2)]
    stale = check(rig, "echo notes:1: crashed; false", "--report", "out/*.xml")
    assert (places(stale["findings"]), "did not write its report" in stale["hint"]) == ([("notes", 1)], True)
    broken = check(rig, "echo '<testsuite' > out/junit.xml; false", "--report", "out/junit.xml")
    assert "junit.xml cannot be read" in broken["hint"]


def test_a_broken_report_costs_only_its_own_findings(rig):
    rig.put("test_it.py", "def test_it():\n    assert 1 == 2\n")
    crashed = "echo '<testsuite' | tee out/a.xml > out/z.xml; echo notes:1: crashed; false"
    for shown in ("> /dev/null", ""):
        gate = check(rig, f"{PYTEST} --junitxml out/m.xml {shown}; {crashed}", "--report", "out/*.xml")
        assert places(gate["findings"]) == [("test_it.py", 2), ("notes", 1)]
        assert gate["hint"].startswith("The report a.xml cannot be read")
        assert gate["hint"].endswith("Nor can 1 more.")


def own_pattern(rig, command, pattern):
    rig.put("goalgate.toml", f"[[gates]]\ncommand = '{command}'\npattern = '{pattern}'\n")


def test_a_gates_own_pattern(rig):
    own_pattern(
        rig,
        "echo WARN notes line 1 - too long; false",
        r"(?P<severity>\w+) (?P<path>\S+) line (?P<line>\d+) - (?P<message>.*)",
    )
    assert rig.cli("check", "--trust").stdout.endswith("\n  notes:1: warning: too long\n")
    own_pattern(rig, "false", r"(\S+) line (\d+)")
    assert "needs named groups" in rig.cli("check", "--trust").stderr


def test_a_pattern_that_never_ends_is_stopped(timed_rig):
    own_pattern(timed_rig, f"echo {'a' * 60}!; false", "(?P<path>(a+)+)$")
    client = timed_rig.connect()
    request = client.request("workspace/check", trust=True)
    timed_rig.clock.expire(10)
    assert "did not finish" in client.answer(request)["gates"][0]["hint"]


def test_github_annotations_keep_text_as_text(rig):
    rig.put("a,b.txt", "text\n")
    gates = [
        "--gate",
        "echo 'a,b.txt:1:2: 100% wrong'; false",
        "--gate",
        "printf 'one\\n::stop-commands::x'; exit 3",
    ]
    result = rig.cli("check", "--format", "github", *gates, GITHUB_WORKSPACE=str(rig.outside))
    first, second = (line for line in result.stdout.splitlines() if line.startswith("::"))
    assert (result.returncode, first.partition(",title=")[0]) == (
        1,
        "::error file=work/a%2Cb.txt,line=1,col=2",
    )
    assert first.endswith("; false::100%25 wrong")
    assert second.endswith("exit 3::failed (exit code 3)%0Aone%0A::stop-commands::x")


def test_the_gates_that_a_project_suggests(rig):
    scripts = {"test": 'echo "Error: no test specified" && exit 1', "lint": "eslint .", "start": "node ."}
    files = {
        "package.json": "\ufeff" + json.dumps({"scripts": scripts}),
        "Makefile": "check: all\r\nlint := x\r\n",
    }
    for name, content in {
        **files,
        "pnpm-lock.yaml": "",
        "tests/test_a.py": "",
        "Cargo.toml": "",
        "go.mod": "",
    }.items():
        rig.put(name, content)
    setup = rig.connect(GOALGATE_MODEL="").call("workspace/inspect")
    assert setup["suggestedGates"] == [
        "pytest -q",
        "pnpm run lint",
        "cargo test",
        "go test ./...",
        "go vet ./...",
        "make check",
    ]
    assert "No model is set" in setup["modelProblem"]


def test_the_error_is_kept_among_too_many_warnings(rig):
    found = check(rig, "seq -f 'notes:%g: warning: unused' 600; echo notes:1: error: broken; false")[
        "findings"
    ]
    assert (len(found), found[0]["message"]) == (200, "broken")
