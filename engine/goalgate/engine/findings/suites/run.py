"""What one run of one test runner showed."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from goalgate.engine.goal.gate_run import TestOutcome

Runner = Literal["pytest", "unittest", "jest", "vitest", "node", "go", "cargo", "maven"]


class Test(NamedTuple):
    name: str
    outcome: TestOutcome
    detail: str = ""


@dataclass
class Run:
    runner: Runner
    tests: list[Test] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what went wrong, other than failing tests
    parents: list[str] = field(
        default_factory=list
    )  # of failing subtests, if their own failures cannot be told
    names_all: bool = False  # whether the tests that passed are listed too
    needs_output: bool = True  # whether a problem could show in the output alone

    def count(self, outcome: TestOutcome) -> int:
        return sum(test.outcome == outcome for test in self.tests)

    def expect_failures(self, counted: int) -> None:
        if counted != (named := self.count("failed")):
            self.problems.append(f"{self.runner} counted {counted} failing, and {named} could be named")
