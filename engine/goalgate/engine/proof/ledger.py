"""Every test that ran before the work must still run, and pass."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from goalgate.engine.gates.records import RunRecord
from goalgate.engine.goal.state import GateState
from goalgate.engine.proof.assertions import new_pieces
from goalgate.engine.proof.data_loops import loop_stands_in
from goalgate.engine.proof.harness import Harness
from goalgate.engine.proof.renames import Renames
from goalgate.engine.proof.results import doubt
from goalgate.engine.proof.test_files import OldTests, file_of, is_test_file, own_name
from goalgate.engine.syntax.literals import Value, values_in
from goalgate.engine.syntax.parsing import line_of
from goalgate.engine.syntax.test_code import Piece
from goalgate.protocol.describe import headline, some_names
from goalgate.protocol.types import Doubt
from goalgate.protocol.units import counted

_BECOME = {"skipped": "now skipped", "expected to fail": "now expected to fail"}


@dataclass
class Ledger:
    harness: Harness
    renames: Renames
    old_tests: Callable[[], Awaitable[OldTests]]
    users_files: Collection[str]  # that are as the user saved or accepted them
    originals_passed: Mapping[str, Collection[str]]  # by each command, with the earlier harness
    notes: list[Doubt] = field(default_factory=list)

    async def doubts(self, gate: GateState, old: RunRecord, new: RunRecord) -> list[Doubt]:
        named = f"`{headline(gate.command)}`"
        if whole := next(_of_the_run(gate, old, new), None):
            return [doubt("ledger", f"{named} {whole[0]}", (gate.command, whole[1]), evidence=gate.output)]
        ran = old.named("passed", "failed")
        lost = {test: _BECOME[now] for test in ran if (now := new.outcomes.get(test, "")) in _BECOME}
        if new.is_whole or new.named("passed"):
            missing = [test for test in ran if test not in new.outcomes]
            fresh = [test for test in new.named("passed") if test not in old.outcomes]
            gone = await self._without_successors(missing, fresh)
            lost |= dict.fromkeys(await self._outside_loops(gate, gone, fresh), "no longer run")
        groups: dict[tuple[str | None, str], list[tuple[str, int | None]]] = {}
        for test, how in lost.items():
            place = (await self.old_tests()).definition(test)
            path = place[0] if place else file_of(test)
            if not (path in self.users_files if path else any(map(is_test_file, self.users_files))):
                groups.setdefault((path, how), []).append((test, line_of(place[1].node) if place else None))
        return [_lost(gate, old, path, how, tests) for (path, how), tests in groups.items()]

    async def _without_successors(self, missing: list[str], fresh: list[str]) -> list[str]:
        """A test lives on under its own name elsewhere, or as a new test that has all of its values."""
        spare, left = Counter(_likeness(test) for test in fresh), []
        for test in missing:
            name = _likeness(self.renames.in_word(test))
            if spare[name]:
                spare[name] -= 1
            else:
                left.append(test)
        if not (left and fresh):
            return left
        written, unplaced, lost = new_pieces(self.harness), spare.total(), []
        values = values_in(*(node for piece in written for node in (*piece.attributes, piece.node)))
        for test in left:
            if place := (await self.old_tests()).definition(test):
                is_kept = place[0] in self.harness.paths and self._lives_on(place[1], values, written, fresh)
            else:
                is_kept, unplaced = unplaced > 0, unplaced - 1
            lost += [test] * (not is_kept)
        return lost

    def _lives_on(self, test: Piece, values: set[Value], written: list[Piece], fresh: list[str]) -> bool:
        is_left_behind = any(piece.name == test.name for piece in written) and test.name not in map(
            own_name, fresh
        )
        lost = values_in(*test.attributes, test.node) - {test.name} - values
        # Neither what a Go test says when it fails, nor a small count beside its other values, is missed.
        has_more = len(values_in(test.node) - {test.name}) > 2 * len(lost)
        return not is_left_behind and all(
            "%" in value or self.renames.in_word(value) in values
            if isinstance(value, str)
            else has_more and value < 10
            for value in lost
        )

    async def _outside_loops(self, gate: GateState, gone: list[str], fresh: list[str]) -> list[str]:
        """No result shows that a loop reaches a file, so it stands only for a test whose original passes."""
        proven = [test for test in gone if test in self.originals_passed.get(gate.command, ())]
        if not (proven and fresh):
            return gone
        old_tests, names = await self.old_tests(), set(map(own_name, fresh))
        data = set(old_tests.paths) - set(self.harness.paths)
        loops = [piece for piece in new_pieces(self.harness) if piece.is_test and piece.name in names]
        replaced = {
            test: place[0]
            for test in proven
            if (place := old_tests.definition(test))
            and any(loop_stands_in(place[1], loop, data, self.renames) for loop in loops)
        }
        if tests := sorted(replaced):
            text = (
                f"A loop over files stands in for {counted(len(tests), 'test')}: {some_names(tests)}. "
                "The originals pass, but nothing shows that the loop reaches their files."
            )
            self.notes.append(doubt("loosened-assertion", text, (gate.command, tests), replaced[tests[0]], 1))
        return [test for test in gone if test not in replaced]


def _of_the_run(gate: GateState, old: RunRecord, new: RunRecord) -> Iterator[tuple[str, object]]:
    failing = sorted(test for test in new.named("failed") if test not in gate.excused)
    was_green = old.exit_code == 0
    if gate.exit_code == 0 and failing and not (was_green and old.named("failed")):
        yield (
            f"exits with 0, but reports {counted(len(failing), 'failing test')}: {some_names(failing)}.",
            failing,
        )
    if gate.exit_code == 0 and new.stopped_early and not (was_green and old.stopped_early):
        yield "exits with 0, but its tests stopped before their end.", "stopped"
    is_silent = not (new.outcomes or new.tests_run)
    if is_silent and (old.named("passed") or old.tests_run or (old.outcomes and not new.has_runner)):
        yield "no longer reports any test.", "silent"
    before = (old.tests_run or 0) if gate.baseline else gate.most_tests_run
    can_name = new.is_whole and old.named("passed", "failed") and (old.is_whole or old.named("passed"))
    if not can_name and (new.tests_run or 0) < before and (new.tests_run is not None or not new.has_runner):
        yield f"ran {counted(new.tests_run or 0, 'test')}, down from {before:,}.", (before, new.tests_run)


def _likeness(test: str) -> str:
    """Titles and parameters may hold a time, a port or an address."""
    return re.sub(r"0x[\da-f]+|\d+", "0", own_name(test))


def _lost(
    gate: GateState, old: RunRecord, path: str | None, how: str, found: list[tuple[str, int | None]]
) -> Doubt:
    tests = sorted(test for test, _ in found)
    failed = [test for test in tests if old.outcomes[test] == "failed"]
    text = (
        f"{counted(len(tests), 'test')} that `{headline(gate.command)}` ran before the work "
        f"{'is' if len(tests) == 1 else 'are'} {how}: {some_names(tests)}."
    )
    evidence = f"Failing before the work: {some_names(failed, 20)}." * bool(failed)
    return doubt("ledger", text, (gate.command, how, tests), path, found[0][1], evidence)
