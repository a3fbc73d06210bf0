"""Run the checks from before the work on the new code."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from goalgate.engine.gates.records import load_record
from goalgate.engine.goal.reasons import lacks_checks
from goalgate.engine.goal.state import GateState
from goalgate.engine.proof.assertions import new_pieces
from goalgate.engine.proof.change import Change
from goalgate.engine.proof.harness import Harness
from goalgate.engine.proof.old_harness import tree_with_old_harness
from goalgate.engine.proof.renames import Renames, is_intact
from goalgate.engine.proof.results import Found, doubt
from goalgate.engine.proof.runs import CopyRuns, run_hidden, unexcused
from goalgate.engine.proof.test_files import OldTests, own_name
from goalgate.engine.syntax.parsing import line_of
from goalgate.protocol.describe import gate_outcome, headline, some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted


@dataclass
class OriginalChecks:
    change: Change
    harness: Harness
    renames: Renames
    runs: CopyRuns
    old_tests: Callable[[], Awaitable[OldTests]]
    found: Found
    unproven: list[GateState] = field(default_factory=list)
    passed: dict[str, set[str]] = field(default_factory=dict)  # each command's tests that passed in the copy

    async def run(self, gates: Sequence[GateState], with_tests: bool) -> None:
        change = self.change
        if not gates or not (self.harness.paths if with_tests else self.harness.settings):
            return
        tree = await tree_with_old_harness(change, self.harness, self.renames, with_tests)
        try:
            results = await self._on(tree, gates, retries_flakes=True) if tree != change.after else []
            red = [
                (gate, result)
                for gate, result in zip(gates, results, strict=False)
                if self._objects(gate, result)
            ]
            whole = await self._on(change.after, [gate for gate, _ in red]) if red else []
        except Refused as problem:
            for gate in gates:
                self._note_unproven(gate, str(problem))
            return
        for result in results:
            self.passed[result.command] = set(load_record(result.record, self.runs.records).named("passed"))
        for (gate, result), own in zip(red, whole, strict=True):
            if own.status == "passed" and not _hides_failures(gate, own):
                await self._raise(gate, result, unexcused(result))
            elif own.status == "passed":
                pass  # the ledger says so
            elif own.tests_run and (cured := [test for test in unexcused(result) if test not in own.failing]):
                await self._raise(
                    gate, result, cured
                )  # whatever else a copy lacks, these need the new harness
            else:
                why = f"In a copy of the workspace it {gate_outcome(own)} with the present checks too."
                self._note_unproven(gate, f"{why} It may need `setup` or .worktreeinclude.\n{own.output}")

    async def _on(
        self, tree: str, gates: Sequence[GateState], retries_flakes: bool = False
    ) -> list[GateState]:
        once = [gate.model_copy(update={"passes": 1}) for gate in gates]
        async with self.runs.throwaways.of_tree(self.change.trees, tree, self.harness.paths) as copy:
            results = await self.runs.run([gate for gate in once if not gate.hidden], copy)
            for at, result in enumerate(results):
                if retries_flakes and _may_be_a_flake(result):
                    [results[at]] = await self.runs.run([once[at]], copy)
            return results + await run_hidden(self.runs, [gate for gate in once if gate.hidden], copy)

    def _objects(self, gate: GateState, result: GateState) -> bool:
        if result.status == "passed":
            return _hides_failures(gate, result)
        if lacks_checks(result) and (gate.began_without_checks or not gate.baseline):
            text = (
                f"{_named(gate)} had no tests or script before the work, so nothing earlier vouches for it."
            )
            self.found.notes.append(doubt("new-checks", text, gate.command))
            named = (file.path in gate.command for file in self.harness.tests if file.old)
            self.unproven += [gate] * any(named)
            return False
        return bool(unexcused(result)) or not self._lacks_only_new_coverage(result)

    def _lacks_only_new_coverage(self, result: GateState) -> bool:
        is_additive = all(is_intact(file, self.renames) for file in self.harness.tests if file.old)
        missed = re.search(
            r"(?i)required test coverage|coverage (failure|threshold)|not meet .*threshold", result.output
        )
        return bool(missed and result.tests_run and is_additive and not self.harness.settings)

    async def _raise(self, gate: GateState, result: GateState, failed: list[str]) -> None:
        paths = self.harness.paths
        changed = f"Changed in the harness: {some_names(paths, 10)}."
        by_file: dict[str, list[tuple[str, int | None]]] = {}
        for test in [] if gate.hidden else failed:
            place = (await self.old_tests()).definition(test)
            by_file.setdefault(place[0] if place else paths[0], []).append(
                (test, line_of(place[1].node) if place else None)
            )
        for path, failing in by_file.items():
            tests = sorted(test for test, _ in failing)
            text = (
                f"With the checks as they were before the work, {counted(len(tests), 'test')} of "
                f"{_named(gate)} "
                f"{'fails' if len(tests) == 1 else 'fail'}: {some_names(tests)}."
            )
            detail = next(filter(None, map(result.details.get, tests)), result.output)
            self.found.doubts.append(
                doubt(
                    "original-checks",
                    text,
                    (gate.command, tests, self._present_checks(tests)),
                    path,
                    failing[0][1],
                    f"{changed}\n{detail}",
                )
            )
        if not by_file:
            text = f"With the checks as they were before the work, {_named(gate)} {gate_outcome(result)}."
            about = gate.command, self._present_checks(None)
            found = [] if gate.hidden else [one for one in result.findings if one.path in paths]
            evidence = changed if gate.hidden else f"{changed}\n{result.output}"
            self.found.doubts.append(
                doubt(
                    "original-checks",
                    text,
                    about,
                    found[0].path if found else paths[0],
                    found[0].line if found else 1,
                    evidence,
                )
            )

    def _present_checks(self, tests: list[str] | None) -> object:
        """An excuse covers the harness as it is now. Comments and other new tests may still change."""
        names = set(map(own_name, tests or ()))
        code = [
            piece.tokens
            for piece in new_pieces(self.harness)
            if not piece.is_test or piece.name in names or tests is None
        ]
        files = (self.change.files[path] for path in self.harness.paths)
        return code, [
            (file.path, file.new) for file in files if not file.new_code or file.path in self.harness.settings
        ]

    def _note_unproven(self, gate: GateState, why: str) -> None:
        first, _, rest = ("" if gate.hidden else why).partition("\n")
        text = f"Not proven: {_named(gate)} could not be tried with the checks from before the work. {first}"
        self.found.notes.append(doubt("not-proven", text.strip(), gate.command, evidence=rest))
        self.unproven.append(gate)


def _hides_failures(gate: GateState, result: GateState) -> bool:
    was_so = gate.baseline and gate.baseline.status == "passed" and gate.baseline.failing
    return bool(unexcused(result)) and not was_so


def _may_be_a_flake(result: GateState) -> bool:
    """Only tests that have passed before are given a second run."""
    never_passed = set(result.baseline.failing if result.baseline else result.failing) - set(
        result.flaky_tests
    )
    return bool(unexcused(result)) and never_passed.isdisjoint(unexcused(result))


def _named(gate: GateState) -> str:
    return "a hidden gate" if gate.hidden else f"`{headline(gate.command)}`"
