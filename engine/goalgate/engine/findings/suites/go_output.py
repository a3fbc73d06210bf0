"""The output of `go test`, with or without -v or -json."""

import json
import re

from goalgate.engine.findings.suites.run import Run, Test
from goalgate.engine.findings.suites.sections import above, under
from goalgate.engine.goal.gate_run import TestOutcome

PACKAGE = re.compile(r"^(ok  |FAIL)\t(\S+)[\t ](.*)$", re.M)
# A test may print with no line end, so these need not begin their lines.
MARKER = re.compile(
    r"(?:=== (?P<step>RUN|PAUSE|CONT|NAME) +(?P<running>\S*)"
    r"|(?:^ +)?--- (?P<result>PASS|FAIL|SKIP): (?P<ended>\S+) \([\d.]+s\)|^(?:PASS|FAIL))$",
    re.M,
)
_OUTCOMES: dict[str, TestOutcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_ORDERLY_END = re.compile(r"(?:\A|\n)FAIL\n(?:(?:coverage: .*|exit status 1)\n)*\Z")


def read(output: str) -> list[Run]:
    """The output does not show where one `go test` ends, so all make one run."""
    output = _without_json(output)
    packages = list(above(PACKAGE, output))
    if not packages:
        return []
    run = Run("go", names_all="=== RUN " in output)
    for line, text in packages:
        _add_package(run, line[2], text, has_failed=line[1] == "FAIL")
        if line[3].endswith(" failed]"):
            run.problems.insert(0, f"{line[2]} did not build")
    if "=== RUN " in output[packages[-1][0].end() :]:
        run.problems.append("go test stopped early")
    if re.search(r"^# \S+.*\n\S+\.go:\d+", output, re.M):  # as for a package that has no tests
        run.problems.append("a Go package did not build")
    run.names_all &= not run.problems
    return [run]


def _add_package(run: Run, package: str, text: str, has_failed: bool) -> None:
    printed: dict[str, list[str]] = {}
    results: list[tuple[str, TestOutcome]] = []
    for marker, body in under(MARKER, text):
        if name := marker["running"] or marker["ended"]:
            printed.setdefault(name, []).append(body.strip("\n"))
        if marker["result"]:
            results.append((name, _OUTCOMES[marker["result"]]))
    failed = [name for name, outcome in results if outcome == "failed"]
    parents = {name[: slash.start()] for name in failed for slash in re.finditer("/", name)} & set(failed)
    run.parents += sorted(parents) * (not run.names_all)
    for name, outcome in dict.fromkeys(results):  # -count repeats each
        detail = "\n".join(filter(None, printed[name]))
        # If a subtest's failure were its parent's too, an excuse would cover a later one of the parent's own.
        if outcome != "failed" or (has_failed and (detail or name not in parents)):
            run.tests.append(Test(f"{package}::{name}", outcome, detail))
    if not has_failed:
        return
    if printed.keys() - dict(results).keys() or not _ORDERLY_END.search(text[-1000:]):
        run.problems.append(f"the tests of {package} crashed or stopped early")
    elif all(outcome != "failed" for _, outcome in results):
        run.problems.append(f"{package} failed outside any test")


def _without_json(output: str) -> str:
    """The events of packages are interleaved, so each package's text is put together again."""
    if '"Action":"' not in output:
        return output
    texts: dict[str, list[str]] = {}
    for line in output.split("\n"):
        try:
            event = json.loads(line)
            texts.setdefault(str(event.get("Package", "")), []).append(str(event.get("Output", "")))
        except (ValueError, AttributeError, RecursionError):
            texts.setdefault("", []).append(f"{line}\n")
    return "".join(part for parts in texts.values() for part in parts)
