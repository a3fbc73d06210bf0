"""The XML reports that Surefire and Failsafe wrote in this run, checked against Maven's output."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from goalgate.engine.findings.reports import Stamps, report_stamps
from goalgate.engine.findings.suites.maven_parents import outside_parents
from goalgate.engine.findings.suites.run import Run, Test
from goalgate.engine.findings.suites.steps.plan import Unreadable, text_in

_TOTALS = re.compile(r"^(?:\[\w+\] )?Tests run: \d+, Failures: (\d{1,9}), Errors: (\d{1,9}), [\w:, ]+$", re.M)
_CRASH = re.compile(r"forked VM terminated|Crashed tests:|There was (a timeout|an error in the forked)")
_NOT_MODULES = ("node_modules", "src", "target")


class MavenReports:
    """Made before the run, so that it can tell that run's reports from older ones."""

    def __init__(self, workspace: Path, repository: Path) -> None:
        self._repository = repository
        self._modules = _modules(workspace)
        self._old = self._stamps()

    def read(self, output: str) -> list[Run]:
        written = [path for path, stamp in sorted(self._stamps().items()) if self._old.get(path) != stamp]
        if not written:
            return []
        run = Run("maven", names_all=True)
        for path in written:
            _add_report(run, path)
        run.problems += filter(None, [self._problem(output)])
        run.expect_failures(sum(int(failed) + int(errors) for failed, errors in _TOTALS.findall(output)))
        return [run]

    def _stamps(self) -> Stamps:
        stamps = (report_stamps(module, "target/*-reports/TEST-*.xml") for module in self._modules)
        return {path: stamp for found in stamps for path, stamp in found.items()}

    def _problem(self, output: str) -> str:
        goals = re.findall(r"^\[ERROR\] Failed to execute goal (\S+)", output, re.M)
        files = (module / name for module in self._modules for name in ("pom.xml", ".mvn/maven.config"))
        poms = "".join(filter(None, map(text_in, files)))
        if _CRASH.search(output):
            return "the JVM that ran the tests crashed or timed out"
        if not goals or not all("maven-surefire-plugin" in goal for goal in goals):
            return "Maven failed in a step other than Surefire's tests"
        if re.search(r"^\[INFO\] .* SKIPPED$", output, re.M):
            return "Maven skipped later modules (add --fail-at-end, or give each module a gate)"
        if "<module>" in poms and "[INFO] BUILD FAILURE" not in output:
            return "Maven's output does not show whether it skipped modules (leave out -q)"
        try:
            poms += outside_parents([module / "pom.xml" for module in self._modules], self._repository)
        except Unreadable as parent:
            return f"the parent POM {parent} was not found (name your repository with -Dmaven.repo.local)"
        if "skipAfterFailureCount" in poms:
            return "Surefire may have stopped early (leave out skipAfterFailureCount)"
        if re.search(r"(?s)<(?:phase|goal)>\s*test\s*<|surefire-plugin<(?:(?!</plugin>).)*<execution>", poms):
            return "a POM adds steps to the test phase, which Maven may have skipped"
        return ""


def _modules(workspace: Path) -> list[Path]:
    found = []
    for folder, inner, files in os.walk(workspace):
        inner[:] = [name for name in inner if name not in _NOT_MODULES and not name.startswith(".")]
        if "pom.xml" in files:
            found.append(Path(folder))
    return found


def _add_report(run: Run, path: Path) -> None:
    try:
        cases = list(ElementTree.parse(path).iter("testcase"))
    except (OSError, SyntaxError, ValueError, LookupError):
        run.problems.append(f"the report {path.name} cannot be read")
        return
    for case in cases:
        owner, method = case.get("classname", ""), case.get("name", "")
        failure = next((child for child in case if child.tag in ("failure", "error")), None)
        if failure is None:
            run.tests.append(
                Test(f"{owner}.{method}", "passed" if case.find("skipped") is None else "skipped")
            )
        elif method in ("", owner, "initializationError", "executionError", "classMethod"):
            run.problems.append(f"{owner} failed outside any test")
        else:
            run.tests.append(Test(f"{owner}.{method}", "failed", failure.text or failure.get("message", "")))
