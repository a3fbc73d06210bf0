"""Decide whether the failing tests are the whole reason for a gate's exit code."""

import re
from collections import Counter
from collections.abc import Mapping

from goalgate.engine.findings.suites.early_stops import early_stop
from goalgate.engine.findings.suites.run import Run
from goalgate.engine.findings.suites.steps.plan import Plan, Step
from goalgate.engine.goal.gate_run import TestResults
from goalgate.engine.process.shell import ShellResult
from goalgate.protocol.describe import headline

_OUTPUT_GAP = re.compile(r"^\[… [\d,]+ bytes left out, CRC \w+ …\]$", re.M)
_MAKE_ERROR = re.compile(r"^\S*make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.*)\] .*?(\S*)$", re.M)
_TEST_TIMEOUT = re.compile(
    r"Exceeded timeout of \d+|(Test|Hook) timed out in \d+|Failed: Timeout [>(]|TestTimedOutException"
    r"|TimeoutException: .* timed out after"
)
_OWN_GATE = "make that a gate of its own"


def unexplained(plan: Plan, runs: list[Run], ran: ShellResult, environment: Mapping[str, str]) -> str:
    """Empty only if the last step is a runner that ran to its end and failed for its tests alone."""
    if ran.exit_code is None:
        return f"it {ran.error}"
    if ran.exit_code > 128:
        return f"it ended with code {ran.exit_code}, as after a signal"
    failed = Counter(test.name for run in runs for test in run.tests if test.outcome == "failed")
    if ran.exit_code == 0:
        return TestResults.unexplained if not failed else "its exit code does not follow from its tests"
    if _OUTPUT_GAP.search(ran.output) and (not runs or any(run.needs_output for run in runs)):
        return "its output is too long to be read whole"
    if problem := next((problem for run in runs for problem in run.problems), ""):
        return problem
    if not failed:
        return TestResults.unexplained
    if slow := [test.name for run in runs for test in run.tests if _TEST_TIMEOUT.search(test.detail)]:
        return f"{slow[0]} timed out"
    if problem := _other_step(plan.steps, runs):
        return problem
    last = plan.steps[-1]
    run = [run for run in runs if run.runner == last.runner][-1]
    if last.is_redirected and run.needs_output:
        return f"the output of {_quoted(last)} goes elsewhere"
    [(name, count)] = failed.most_common(1)
    if count > 1:  # an excuse for one would cover the other
        return f"{count} failing tests are all named {name}"
    return early_stop(plan, run, ran.output, environment) or _other_exit_code(last, run, ran)


def _other_step(steps: list[Step], runs: list[Run]) -> str:
    if unsure := next((step for step in _suspects(steps) if step.may_run_tests), None):
        return f"it is not known what {_quoted(unsure)} runs (give the test runner a gate of its own)"
    if not (places := [at for at, step in enumerate(steps) if step.runner]):
        return "it is not known which step ran the tests (give the test runner a gate of its own)"
    if later := steps[places[-1] + 1 :]:
        return f"{_quoted(later[0])} comes after the tests ({_OWN_GATE})"
    # It may have run the same runner and failed, so that the last step never began.
    if opaque := next((step for step in _suspects(steps) if step.is_opaque), None):
        return f"it is not known what {_quoted(opaque)} runs (give the test runner a gate of its own)"
    last = steps[-1]
    own = [run for run in runs if run.runner == last.runner]
    if len(own) != sum(step.runner == last.runner for step in steps):
        return f"it is not known whether {_quoted(last)} ran ({_OWN_GATE})"
    return "" if own[-1].count("failed") else f"{_quoted(last)} names no failing test"


def _suspects(steps: list[Step]) -> list[Step]:
    """The steps that may be the one that failed. `make` names the target, which clears other targets."""
    if not steps or not steps[-1].runner or not (targets := steps[-1].targets):
        return steps
    own = [step for step in steps if step.targets == targets]
    return own if all(step.runner or step.text.startswith(("cd ", "echo ")) for step in own) else steps


def _other_exit_code(step: Step, run: Run, ran: ShellResult) -> str:
    """Each `make` prints the target that failed with its line's code, and exits with 2."""
    codes = ["101" if run.runner == "cargo" else "1", *["2"] * len(step.targets)]
    errors = _MAKE_ERROR.findall(ran.output) if step.targets else []
    if errors == list(zip(step.targets, codes, strict=False)) and str(ran.exit_code) == codes[-1]:
        return ""
    return f"its exit code is not that of {run.runner}'s failing tests"


def _quoted(step: Step) -> str:
    return f"`{headline(step.text.removeprefix(': '))}`"
