"""Run the gates of several goals on one merged tree, in a throwaway checkout."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.checkout import Checkouts
from goalgate.engine.checkouts.hidden_files import place_hidden_files
from goalgate.engine.gates.evaluation import Evaluation
from goalgate.engine.goal.gate_history import after_runs, not_run_on_tree
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, Wording
from goalgate.protocol.describe import finding_line, gate_outcome, headline, some_names

_SHOWN_LINES = 15


@dataclass
class OwnedGate:
    owner: str
    subfolder: Path
    gate: GateState
    wording: Wording

    def run_from(self, subfolder: Path) -> GateState:
        """Return it as a gate of a goal in that folder."""
        if self.gate.hidden:
            return self.gate.without_result().model_copy(update={"attempts": 0, "exam": False})
        way = os.path.relpath(self.subfolder, subfolder)
        command = self.gate.command if way == "." else f"cd {shlex.quote(way)} && {self.gate.command}"
        return GateState(**dict(self.gate.spec()) | {"command": command})

    def failure(self) -> str:
        gate = self.gate
        if gate.hidden:  # these words may go to a worker
            return f"A hidden gate of {self.owner} {gate_outcome(gate)}."
        failing = [test for test in gate.failing if test not in gate.excused]
        names = f": {some_names(failing, 20)}" if failing else "."
        details = list(map(finding_line, gate.findings)) or gate.output.strip().splitlines()
        lines = [f"  {line}" for line in [*details[-_SHOWN_LINES:], gate.hint] if line]
        return "\n".join(
            [f"`{headline(gate.command)}`, a gate of {self.owner}, {gate_outcome(gate)}{names}", *lines]
        )


async def run_gates(
    gates: Sequence[OwnedGate],
    top: Path,
    checkouts: Checkouts,
    environment: Mapping[str, str],
    say: Callable[[str], None],
) -> list[OwnedGate]:
    """A gate that several goals share runs once, and a failure counts unless each of them excuses it."""
    shared: dict[tuple[Path, str, str | None], list[OwnedGate]] = {}
    for owned in gates:
        shared.setdefault((owned.subfolder, owned.gate.command, owned.gate.hidden_store), []).append(owned)
    results = []
    for (subfolder, command, store), owners in shared.items():
        if store:
            await run_sync(place_hidden_files, Path(store), top / subfolder)
        say(f"Running {headline(command)}")
        runs = await _runs(owners, top / subfolder, checkouts, environment)
        judged = [replace(owned, gate=_judged(owned, runs)) for owned in owners]
        results.append(next((owned for owned in judged if owned.gate.status != "passed"), judged[0]))
    return results


def without_ended_excuses(merged: OwnedGate, on_tip: OwnedGate) -> OwnedGate:
    """A test that no longer fails on the user's branch is no old failure."""
    still = tuple(test for test in merged.gate.excused if test in on_tip.gate.failing)
    if still == merged.gate.excused:
        return merged
    return replace(merged, gate=merged.gate.model_copy(update={"status": "failed", "excused": still}))


def _judged(owned: OwnedGate, runs: Sequence[GateRun]) -> GateState:
    gate = not_run_on_tree(owned.gate.without_result())
    for run in runs:
        if (gate := after_runs(gate, [run], owned.wording)).status != "passed":
            break
    return gate


async def _runs(
    owners: list[OwnedGate], folder: Path, checkouts: Checkouts, environment: Mapping[str, str]
) -> list[GateRun]:
    checkout, runs = checkouts.at(folder), list[GateRun]()
    strictest = {name: max(getattr(one.gate, name) for one in owners) for name in ("timeout", "passes")}

    async def before(gate: GateState) -> None:
        """Nobody watches a throwaway checkout."""

    evaluation = Evaluation(await checkout.shell_without_goal(environment), checkout.gate_results)
    evaluation.wording = owners[0].wording
    await evaluation.run(
        [owners[0].gate.model_copy(update=strictest)], before, lambda _, new: runs.extend(new)
    )
    return runs
