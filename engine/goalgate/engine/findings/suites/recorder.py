"""Prepare a gate's run so that its test runners report, and read what they reported."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from goalgate.engine.findings.suites import (
    cargo_output,
    go_output,
    go_verbosity,
    jest_output,
    node_output,
    pytest_output,
    unittest_output,
    vitest_output,
)
from goalgate.engine.findings.suites.explanation import unexplained
from goalgate.engine.findings.suites.maven_parents import local_repository
from goalgate.engine.findings.suites.maven_reports import MavenReports
from goalgate.engine.findings.suites.report_files import compare_with_output, read_report_files
from goalgate.engine.findings.suites.requests import HOOKS, REPORTS_VARIABLE, hook_variables
from goalgate.engine.findings.suites.results import merged, tidy
from goalgate.engine.findings.suites.run import Run, Runner
from goalgate.engine.findings.suites.steps.walk import read_plan
from goalgate.engine.goal.gate_run import TestResults
from goalgate.engine.process.sandbox import SCRATCH_INSIDE
from goalgate.engine.process.shell import Shell, ShellResult

_LONGEST_LINE = 2000  # some patterns take quadratic time in a line's length
_OUTPUT_READERS: dict[Runner, Callable[[str], list[Run]]] = {
    "pytest": pytest_output.read,
    "unittest": unittest_output.read,
    "jest": jest_output.read,
    "vitest": vitest_output.read,
    "node": node_output.read,
    "go": go_output.read,
    "cargo": cargo_output.read,
}
_OTHER_PROBLEMS: dict[Runner, Callable[[str], list[str]]] = {
    "jest": jest_output.other_problems,
    "vitest": vitest_output.other_problems,
    "node": node_output.other_problems,
}


class Recorder:
    """Run the command in `shell`, then call `read`, and always `close`. All three block."""

    def __init__(self, command: str, shell: Shell) -> None:
        self._plan = read_plan(command, shell.cwd, shell.environment)
        self._folder: Path | None = None
        may_run_maven = "mvn" in self._plan.text or (
            self._plan.is_unsure and (shell.cwd / "pom.xml").exists()
        )
        repository = local_repository(self._plan.text, shell.cwd, shell.environment)
        self._maven = MavenReports(shell.cwd, repository) if may_run_maven else None
        self._go_flags = go_verbosity.verbose_flags(self._plan, shell.environment)
        # The hooks take this variable for a sign that they are inside a test of the gate's own.
        own = {name: value for name, value in shell.environment.items() if name != "PYTEST_CURRENT_TEST"}
        self.shell = replace(shell, environment=own | self._go_flags | self._hooks(shell))

    def read(self, ran: ShellResult) -> tuple[TestResults, int | None]:
        """Return the results, and how many tests ran if all are known."""
        output = "\n".join(line[:_LONGEST_LINE] for line in ran.output.split("\n"))
        runs = self._runs(output)
        tidy(runs, self.shell.cwd)
        reason = unexplained(self._plan, runs, replace(ran, output=output), self.shell.environment)
        is_whole = runs and all(run.names_all for run in runs) and ran.exit_code is not None
        count = sum(run.count("passed") + run.count("failed") for run in runs)
        return merged(runs, reason), count if is_whole else None

    def as_unasked(self, output: str) -> str:
        """The output without what was printed only because this asked for it."""
        return go_verbosity.quiet(output) if self._go_flags else output

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _hooks(self, shell: Shell) -> dict[str, str]:
        if not (variables := hook_variables(self._plan, shell.environment, HOOKS)):
            return {}
        parent = shell.sandbox.scratch() if shell.sandbox else Path(tempfile.gettempdir())
        try:
            is_inside = parent.resolve().is_relative_to(shell.cwd.resolve())
            self._folder = Path(
                tempfile.mkdtemp(prefix="goalgate-tests-", dir="/tmp" if is_inside else parent)
            )
            if not shell.sandbox:
                return {**variables, REPORTS_VARIABLE: str(self._folder)}
            # The sandbox may hide the folder in which Goalgate is installed.
            shutil.copytree(HOOKS, self._folder / "hooks", ignore=shutil.ignore_patterns("__pycache__"))
        except OSError:
            return {}
        seen = SCRATCH_INSIDE / self._folder.name
        return {**hook_variables(self._plan, shell.environment, seen / "hooks"), REPORTS_VARIABLE: str(seen)}

    def _runs(self, output: str) -> list[Run]:
        runs = read_report_files(self._folder) if self._folder else []
        reported = {run.runner for run in runs}
        planned = {step.runner for step in self._plan.steps if step.runner}
        # A test may print another runner's output, so only the runners that the command names are read.
        is_open = not (planned or reported) or self._plan.is_unsure
        for runner, read in _OUTPUT_READERS.items():
            if runner not in reported and (is_open or runner in planned):
                runs += read(output)
            elif runner in reported and runner in ("pytest", "unittest") and (printed := read(output)):
                compare_with_output([run for run in runs if run.runner == runner][-1], printed[-1])
        runs += self._maven.read(output) if self._maven else []
        for run in runs:
            if other_problems := _OTHER_PROBLEMS.get(run.runner):
                run.problems += other_problems(output)
        return runs
