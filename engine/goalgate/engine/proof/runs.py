"""Run gates in a throwaway checkout, where no editor is shown their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.checkouts.hidden_files import place_hidden_files
from goalgate.engine.checkouts.preparation import refuse_paths_into
from goalgate.engine.checkouts.throwaway import Copy, Throwaways
from goalgate.engine.gates.evaluation import Evaluation
from goalgate.engine.gates.records import load_record
from goalgate.engine.goal.gate_history import not_run_on_tree
from goalgate.engine.goal.state import GateState, Wording
from goalgate.engine.workspace.blob_store import BlobStore


@dataclass
class CopyRuns:
    throwaways: Throwaways
    wording: Wording
    records: BlobStore
    report: Callable[[str], None]

    async def run(self, gates: Sequence[GateState], copy: Copy, is_baseline: bool = False) -> list[GateState]:
        """Raises Refused for a gate that would not test the copy."""
        own = self.throwaways
        refuse_paths_into(own.source_top, [gate.command for gate in gates], own.environment)

        async def before(gate: GateState) -> None:
            self.report("a hidden gate" if gate.hidden else f"in a copy, {gate.command}")

        evaluation = Evaluation(
            copy.shell, copy.checkout.gate_results, None, self.wording, is_baseline, self.records
        )
        fresh = (not_run_on_tree(gate.without_result()) for gate in gates)
        await evaluation.run(fresh, before, is_wanted=lambda gate: False)
        for gate in evaluation.gates:
            gate.output = _as_in_source(gate.output, copy)
            gate.details = {test: _as_in_source(text, copy) for test, text in gate.details.items()}
        return evaluation.gates


async def run_hidden(runs: CopyRuns, gates: Sequence[GateState], copy: Copy) -> list[GateState]:
    results = []
    for gate in gates:
        if gate.hidden_store:
            await run_sync(place_hidden_files, Path(gate.hidden_store), copy.checkout.folder)
        [result] = await runs.run([gate], copy)
        # It has no baseline to be compared with, so its exit code alone is not taken for a pass.
        record = load_record(result.record, runs.records)
        all_skipped = record.outcomes and not record.named("passed")
        if result.status == "passed" and (result.failing or record.stopped_early or all_skipped):
            result.status, result.error = (
                "failed",
                "exited with 0, but its tests failed, stopped early or were skipped",
            )
        results.append(result)
    return results


def _as_in_source(text: str, copy: Copy) -> str:
    return text.replace(f"{copy.checkout.folder}/", "").replace(str(copy.checkout.folder), ".")


def unexcused(gate: GateState) -> list[str]:
    return [test for test in gate.failing if test not in gate.excused]
