"""Put the runs of one gate together, under names that are the same in any checkout."""

import re
from pathlib import Path

from goalgate.engine.findings.suites.run import Run
from goalgate.engine.goal.gate_run import TestResults
from goalgate.engine.util.text import cut_middle, plain, well_formed

_MOST_DETAILS = 10
_LONGEST_DETAIL = 6000
_STOPPED = re.compile(r"(?<!may have )(?<!a file )stopped early")
_PRECEDENCE = ("skipped", "expected to fail", "passed", "failed")


def tidy(runs: list[Run], workspace: Path) -> None:
    """Take the workspace's path, colours and secrets out of the names and problems."""
    roots = sorted({str(workspace), str(workspace.resolve())}, key=len, reverse=True)
    root = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, roots))})(?:/|(?![\w.-]))")
    for run in runs:
        run.tests = [test._replace(name=root.sub("", clean(test.name))) for test in run.tests]
        run.problems = [root.sub("", clean(problem)) for problem in run.problems]


def merged(runs: list[Run], unexplained: str) -> TestResults:
    results = TestResults(unexplained=clean(unexplained), has_runner=bool(runs))
    results.is_whole = bool(runs) and all(run.names_all for run in runs)
    results.stopped_early = any(_STOPPED.search(problem) for run in runs for problem in run.problems)
    for name, outcome, detail in (test for run in runs for test in run.tests):
        results.outcomes[name] = max(outcome, results.outcomes.get(name, outcome), key=_PRECEDENCE.index)
        if outcome == "failed" and detail.strip() and len(results.details) < _MOST_DETAILS:
            results.details.setdefault(name, cut_middle(clean(detail).strip("\n"), _LONGEST_DETAIL))
    return results


def clean(text: str) -> str:
    return plain(well_formed(text).encode())
