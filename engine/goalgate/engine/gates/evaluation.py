"""Gates, run on one tree in one checkout. The baseline, a round and `check` are all this."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field

from goalgate.engine.gates.records import keep_record
from goalgate.engine.gates.results import GateResults
from goalgate.engine.gates.runner import run_gate
from goalgate.engine.goal.gate_history import after_runs
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, Wording
from goalgate.engine.process.shell import Shell
from goalgate.engine.workspace.blob_store import BlobStore
from goalgate.protocol.types import GateResult

BeforeRun = Callable[[GateState], Awaitable[None]]
AfterGate = Callable[[GateState, tuple[GateRun, ...]], None]


@dataclass
class Evaluation:
    shell: Shell
    latest: GateResults  # editors watch these
    tree: str | None = None  # None if no snapshot was taken first
    wording: Wording = field(default_factory=Wording)  # of the goal, whose own tests nothing excuses
    is_baseline: bool = False
    records: BlobStore | None = None  # keeps each test's result, for the proof
    waits_for_measurements: bool = True
    gates: list[GateState] = field(default_factory=list)  # those that have run, with their results

    @property
    def is_red(self) -> bool:
        return any(gate.status == "failed" for gate in self.gates)

    async def run(
        self,
        due: Iterable[GateState],
        before: BeforeRun,
        after: AfterGate = lambda gate, runs: None,
        is_wanted: Callable[[GateState], bool] = lambda gate: True,
    ) -> None:
        """Each gate is taken from `due` only when the last has ended, so it can depend on that result.

        The result of a gate that is no longer wanted by its end is not shown to editors.
        """
        for gate in due:
            runs: tuple[GateRun, ...] = ()
            while len(runs) < (1 if self.is_baseline else gate.passes) and (
                not runs or gate.status == "passed"
            ):
                await before(gate)
                gate, run = await self._run_once(gate, is_wanted)
                runs += (run,)
            self.gates.append(gate)
            after(gate, runs)

    async def _run_once(
        self, gate: GateState, is_wanted: Callable[[GateState], bool]
    ) -> tuple[GateState, GateRun]:
        async with self.shell.load.shared() if self.waits_for_measurements else nullcontext():
            number = self.latest.number_run()
            run, output = await run_gate(gate.spec(), self.shell)
        run.result.tree, run.is_baseline = self.tree, self.is_baseline
        run.record = keep_record(run, self.records) if self.records else None
        gate = after_runs(gate, [run], self.wording)
        if is_wanted(gate):
            result = GateResult(**{name: getattr(gate, name) for name in GateResult.model_fields})
            log = self.latest.record(number, self.shell.cwd, gate.spec(), result, output)
            gate.output_file = run.result.output_file = log
        return gate, run
