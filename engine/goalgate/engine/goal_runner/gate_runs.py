"""A session's evaluations: the rounds of its goal, and the runs that the user asks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.gates.evaluation import AfterGate, Evaluation
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.gate_feedback import gate_feedback
from goalgate.engine.goal.gate_history import after_runs, not_run_on_tree
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, OwnRun, Snapshot, Wording
from goalgate.engine.goal_runner.controller import GoalController
from goalgate.engine.goal_runner.inspector import Inspector
from goalgate.engine.protect.guard import Guard
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.progress import Progress, ProgressTracker
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.protocol.describe import gate_report
from goalgate.protocol.events import GateEvent

_BYTECODE_ELSEWHERE = "PYTHONPYCACHEPREFIX"

WantedGates = Callable[[], Sequence[GateState]]  # the user may add or remove one while they run


@dataclass
class GateRuns:
    _goal: GoalController
    _inspector: Inspector
    _checkout: Checkout
    _tools: ToolFactory
    _guard: Guard
    _journal: Journal
    _progress: ProgressTracker
    _stop: Callable[[], object]
    started: set[str] = field(default_factory=set)  # the commands run since the user last asked for a run
    without_goal: dict[str, GateState] = field(default_factory=dict)  # the last such runs, by command

    @contextmanager
    def showing_progress(self, title: str) -> Iterator[Callable[[str], None]]:
        work = Progress(self._checkout.folder, title, self._stop, session_id=self._journal.session_id)
        try:
            with self._progress.show(work) as report:
                yield report
        finally:
            self._checkout.gate_results.settle(self._checkout.folder, None)  # if the round was cut short

    async def evaluate(self, due: Iterable[GateState], wanted: WantedGates, after: AfterGate) -> Evaluation:
        goal, shell = self._goal.unfinished, await self._tools.isolated_shell()
        if goal and goal.protect:  # bytecode that is kept outside the workspace could not be cleared
            variables = {
                name: value for name, value in shell.environment.items() if name != _BYTECODE_ELSEWHERE
            }
            shell = replace(shell, environment=variables)

        async def before(gate: GateState) -> None:
            self.started.add(gate.command)
            self._journal.emit(GateEvent(gate=gate.without_result()))
            await self._journal.commit()
            if goal and goal.protect:
                await self._guard.clear_caches()

        def with_hint(gate: GateState, runs: tuple[GateRun, ...]) -> None:
            if gate.hint:
                self._journal.notice(gate.hint)
            after(gate, runs)

        state = self._goal.state
        evaluation = Evaluation(shell, self._checkout.gate_results, self._inspector.tree if state else None)
        evaluation.records = self._checkout.snapshots.blobs
        evaluation.wording = state.wording if state else Wording()
        evaluation.is_baseline = bool(goal and goal.baseline_is_due and goal.phase == "gates")
        async with self._guard.running_gates():
            await evaluation.run(due, before, with_hint, lambda gate: _find(gate, wanted()) is not None)
        return evaluation

    async def run_for_user(self, wanted: WantedGates) -> str:
        """Really run the gates, at no cost in retries."""
        with self.showing_progress("Gates") as report:
            gates = [gate for gate in wanted() if gate.command not in self.started]
            evaluation, _ = await self._run_outside_a_round(gates, wanted, report)
        await self._inspector.check_if_stale()
        return gate_report(evaluation.gates)

    async def run_for_worker(self) -> tuple[str, OwnRun | None]:
        """Return what to tell the worker, and the run if it could stand for the turn's own."""

        def wanted() -> Sequence[GateState]:
            return self._goal.unfinished.gates if self._goal.unfinished else ()

        evaluation, left = await self._run_outside_a_round(wanted(), wanted, lambda doing: None)
        specs = tuple(gate.spec() for gate in evaluation.gates)
        said = "\n\n".join(map(gate_feedback, evaluation.gates)) or "This goal has no gates."
        if (goal := self._goal.unfinished) and any(gate.status == "failed" for gate in goal.hidden_gates):
            said += "\n\nThe hidden check did not run now. It runs when you end your turn."
        return said, OwnRun(left=left, specs=specs) if left else None

    async def _run_outside_a_round(
        self, gates: Sequence[GateState], wanted: WantedGates, report: Callable[[str], None]
    ) -> tuple[Evaluation, Snapshot | None]:
        """Also return how the gates left the tree, unless something else changed it while they ran."""
        before = await self._inspector.look("before_gates", in_round=False) if self._goal.state else None
        self._goal.apply(s.GatesStarting(self._inspector.tree))

        def due() -> Iterator[GateState]:
            for gate in gates:
                if present := _find(gate, wanted()):
                    report(gate.command)
                    yield present

        def after(gate: GateState, runs: tuple[GateRun, ...]) -> None:
            self._goal.apply(s.GateChecked(gate.command, runs))
            self._journal.emit(GateEvent(gate=gate))
            if not self._goal.unfinished:
                self.without_goal[gate.command] = gate
            draft = self._goal.current.draft
            draft.gates = tuple(
                after_runs(not_run_on_tree(one), runs, Wording()) if one.command == gate.command else one
                for one in draft.gates
            )
            self._journal.save()

        evaluation = await self.evaluate(due(), wanted, after)
        if not (before and before.snapshot and (goal := self._goal.state)):
            if evaluation.is_red:  # editors that open later are shown the failures while the tree is this one
                await self._inspector.look("idle", in_round=False)
            return evaluation, None
        left = await self._inspector.look("after_gates", before.snapshot.tree, in_round=False)
        self._goal.apply(s.GatesLeft(left), goal.id)
        now = self._goal.state
        is_clean = now and now.replayable and not (before.tampered or left.tampered)
        return evaluation, left.snapshot if is_clean else None


def _find(wanted: GateState, gates: Sequence[GateState]) -> GateState | None:
    return next((gate for gate in gates if gate.command == wanted.command), None)
