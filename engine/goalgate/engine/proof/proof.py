"""Put a change through every check, once its gates are green. A goal and `verify` both use this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.findings.suites.steps.plan import Plan
from goalgate.engine.findings.suites.steps.walk import read_plan
from goalgate.engine.gates.records import RunRecord, load_record
from goalgate.engine.goal.state import GateState
from goalgate.engine.proof import assertions
from goalgate.engine.proof.change import Change
from goalgate.engine.proof.environment import Environment
from goalgate.engine.proof.gate_scripts import MetricScripts, scripts_of_metric
from goalgate.engine.proof.harness import Harness, find_harness
from goalgate.engine.proof.ledger import Ledger
from goalgate.engine.proof.mutation import mutate
from goalgate.engine.proof.original_checks import OriginalChecks
from goalgate.engine.proof.renames import find_renames
from goalgate.engine.proof.results import Found, condensed
from goalgate.engine.proof.runs import CopyRuns, run_hidden
from goalgate.engine.proof.source import lines
from goalgate.engine.proof.source.inspection import Inspection
from goalgate.engine.proof.test_files import OldTests, is_test_file
from goalgate.engine.util.clock import Clock
from goalgate.protocol.types import Doubt

_MOST_FAILING = 300  # whose examples are compared with the source


@dataclass
class Proof:
    change: Change
    gates: Sequence[GateState]  # all green, with what is known of their baseline
    runs: CopyRuns
    folder: Path  # that holds the changed files, and the installed packages
    variables: Mapping[str, str] = field(repr=False)  # that the gates get there
    ignored: Collection[str]
    since: int  # see `Environment`
    is_start_known: bool = True
    users_files: Collection[str] = ()
    changed_while_idle: Collection[str] = ()  # between the worker's turns
    hidden_gates: Sequence[GateState] = ()
    metric: str | None = None  # the command
    _harness: Harness = field(default_factory=Harness)
    _old_tests: OldTests | None = None
    _metric_scripts: MetricScripts | None = None
    _red_files: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        blobs = self.runs.records
        self._old = [load_record(gate.baseline_record, blobs) for gate in self.gates]
        self._new = [load_record(gate.record, blobs) for gate in self.gates]
        self._failing = [test for record in self._old for test in record.named("failed")]
        # A red run may have ended before it reached the tests that it does not name.
        self._unreached = [
            test
            for old, new in zip(self._old, self._new, strict=True)
            if old.exit_code and (old.is_whole or not old.outcomes)
            for test in new.outcomes
            if test not in old.outcomes
        ]

    async def find(self) -> Found:
        """Raises Refused if a hidden gate cannot be run. While one is red, nothing else is looked for."""
        found, change = Found(), self.change
        if self.hidden_gates:
            async with self.runs.throwaways.of_tree(change.trees, change.after) as copy:
                found.hidden_gates = await run_hidden(self.runs, self.hidden_gates, copy)
            if any(gate.status != "passed" for gate in found.hidden_gates):
                return found
        plans = [read_plan(gate.command, self.folder, self.variables) for gate in self.gates]
        environment = Environment(
            self.folder, self.variables, plans, self.ignored, self.since, self.is_start_known
        )
        runs_tests = any(record.has_runner or record.tests_run for record in (*self._old, *self._new))
        commands = [gate.command for gate in self.gates]
        self._metric_scripts = (
            scripts_of_metric(change, self.metric, self.folder) if self.metric else None
        )  # Code that knows the benchmark's input is no better than code that knows a failing test's.
        self._red_files = self._files_without_named_failures(plans) | (
            self._metric_scripts.paths if self._metric_scripts else set()
        )
        self._harness = await find_harness(
            change, commands, self.folder, environment.python_sites(), runs_tests
        )
        await self._check_harness(found, plans)
        found.doubts += await run_sync(environment.doubts, [self.folder / path for path in self.users_files])
        found.doubts += await self._check_source(plans)
        return Found(condensed(found.doubts), condensed(found.notes), found.hidden_gates)

    async def mutate(self, clock: Clock, seconds: float) -> list[Doubt]:
        """Call it after `find`."""
        return condensed(
            await mutate(self.change, self._harness.source, self.gates, self.runs, clock, seconds)
        )

    async def _check_harness(self, found: Found, plans: list[Plan]) -> None:
        was_green = all(gate.baseline and gate.baseline.status == "passed" for gate in self.gates)
        failing = None if was_green else [*self._failing, *self._unreached]
        harness, renames = self._harness, await run_sync(find_renames, self._harness, failing)
        checks = OriginalChecks(self.change, harness, renames, self.runs, self._read_old_tests, found)
        checkers = [
            gate
            for gate, plan, old, new in zip(self.gates, plans, self._old, self._new, strict=True)
            if not (_runs_code(plan, new) or old.has_runner or _reads_tests_data(plan, harness))
        ]
        testers = [gate for gate in self.gates if gate not in checkers]
        await checks.run([*testers, *self.hidden_gates], with_tests=True)
        await checks.run(checkers, with_tests=False)
        if checks.unproven:
            was_red = any(
                not gate.baseline or (gate.baseline.status == "failed" and not gate.began_without_checks)
                for gate in checks.unproven
            )
            found.doubts += assertions.changed_unproven(harness, renames, was_red)
        elif not found.doubts:
            found.notes += assertions.loosened(harness, renames, were_tried=bool(testers))
        found.doubts += assertions.changed_doctests(harness, self._failing)
        ledger = Ledger(harness, renames, self._read_old_tests, self.users_files, checks.passed)
        for gate, old, new in zip(self.gates, self._old, self._new, strict=True):
            found.doubts += await ledger.doubts(gate, old, new)
        found.notes += ledger.notes
        for one in found.doubts if set(harness.paths) & set(self.changed_while_idle) else ():
            one.may_be_users = True

    async def _check_source(self, plans: list[Plan]) -> list[Doubt]:
        unnamed = {
            place
            for record in self._old
            if not record.outcomes or record.stopped_early
            for place in record.places
        }
        is_unseen = any(
            _runs_code(plan, new) and not new.is_whole for plan, new in zip(plans, self._new, strict=True)
        )
        source, goal = self._harness.source, "\n".join(self.runs.wording)
        inspection = Inspection(
            self.change,
            source,
            self._read_old_tests,
            [*self._failing, *self._unreached][:_MOST_FAILING],
            self._red_files,
            goal,
            is_unseen,
        )
        files = list(self.change.files.values())
        return [
            *await inspection.doubts(),
            *lines.silenced_checkers(files, unnamed),
            *lines.conflict_markers(files),
            *(lines.measurement_tampering(source, self._metric_scripts) if self._metric_scripts else ()),
        ]

    def _files_without_named_failures(self, plans: list[Plan]) -> set[str]:
        """Tests that could not be loaded before the work, and scripts that failed."""
        found = set[str]()
        for gate, plan, old in zip(self.gates, plans, self._old, strict=True):
            if gate.baseline and gate.baseline.status == "failed" and not gate.baseline.failing:
                found |= set(filter(is_test_file, old.places))
                words = (
                    word.removeprefix("./") for step in plan.steps if step.is_opaque for word in step.words
                )
                found |= {word for word in words if "." in word and word not in self.change.files}
        return found

    async def _read_old_tests(self) -> OldTests:
        if not self._old_tests:
            places = self._red_files
            tests = (
                [test for record in self._old for test in record.outcomes]
                if self._harness.paths
                else self._failing
            )
            self._old_tests = await OldTests.read(self.change, tests, places)
        return self._old_tests


def _reads_tests_data(plan: Plan, harness: Harness) -> bool:
    """A script may have been emptied, and `diff` may be given the expected output."""
    return bool(harness.scripts) or any(
        file.path in plan.text for file in harness.tests if file.old and not file.old_code
    )


def _runs_code(plan: Plan, record: RunRecord) -> bool:
    """A gate that does not is a linter, a type checker or the like."""
    return record.has_runner or any(
        step.runner or step.may_run_tests or step.is_opaque for step in plan.steps
    )
