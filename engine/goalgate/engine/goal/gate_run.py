"""All that one real run of a gate showed. Clients see only its `GateResult`."""

from dataclasses import dataclass, field
from typing import Literal

from goalgate.protocol.types import GateResult

NOT_RUNNABLE = (126, 127)  # the shell's exit codes for a command that it cannot run

TestOutcome = Literal["passed", "failed", "skipped", "expected to fail"]


@dataclass
class TestResults:
    outcomes: dict[str, TestOutcome] = field(default_factory=dict)  # by each test's full name
    details: dict[str, str] = field(default_factory=dict)  # what the runner said of the first failures
    # Why the failing tests may not be all that is wrong, such as "the suite stopped early".
    # It is empty only if they are known to be the whole reason for the gate's exit code.
    unexplained: str = "its output names no failing test"
    has_runner: bool = False  # a known test runner reported, or its output was recognised
    is_whole: bool = False  # the tests that passed are all named too
    stopped_early: bool = False

    def named(self, outcome: TestOutcome) -> tuple[str, ...]:
        return tuple(name for name, own in self.outcomes.items() if own == outcome)


@dataclass
class GateRun:
    result: GateResult
    tests: TestResults = field(default_factory=TestResults)
    is_baseline: bool = False
    record: str | None = None  # the digest of its `RunRecord`, if it has one
