"""Takes one step of a goal: it carries out each effect of the machine, and feeds the outcome back."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from goalgate.engine.agent.tools.goal import NEEDS_USER
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.gate_run import GateRun
from goalgate.engine.goal.state import GateState, GoalState
from goalgate.engine.goal_runner.branch import GoalBranch
from goalgate.engine.goal_runner.controller import GoalController
from goalgate.engine.goal_runner.exams import Exams
from goalgate.engine.goal_runner.gate_runs import GateRuns
from goalgate.engine.goal_runner.inspector import Inspector
from goalgate.engine.goal_runner.proofs import Proofs
from goalgate.engine.goal_runner.tries import Tries
from goalgate.engine.goal_runner.turns import GoalTurns
from goalgate.engine.goal_runner.verdicts import Verdicts
from goalgate.engine.goal_runner.waits import GoalWaits
from goalgate.engine.models.errors import Outage
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.progress import ShowProgress
from goalgate.engine.util.runtime import Runtime
from goalgate.protocol.describe import goal_outcome, headline

_DOING = {
    s.TakeTurn: "working",
    s.Examine: "writing the exam",
    s.Prove: "proving",
    s.MeasureBaseline: "measuring",
    s.Measure: "measuring",
    s.Keep: "keeping the try",
    s.Revert: "going back to the best",
    s.AskJudge: "judging",
    s.TakeSnapshot: "reading the workspace",
    s.Escalate: "handing off",
}


@dataclass
class _Step:
    goal: GoalState  # as it was when the step began
    finish_prompt: Callable[[str], str]
    report: Callable[[str], None] = lambda doing: None
    work: s.Work | None = None  # that the machine has asked for, and that is not finished
    reply: str = ""


@dataclass
class GoalDriver:
    _goal: GoalController
    _turns: GoalTurns
    _inspector: Inspector
    _gates: GateRuns
    _exams: Exams
    _proofs: Proofs
    _tries: Tries
    _verdicts: Verdicts
    _waits: GoalWaits
    _branch: GoalBranch
    _journal: Journal
    _runtime: Runtime
    _message_waits: Callable[[], bool]
    _showing_stage: ShowProgress

    async def step(self, user_reply: str, finish_prompt: Callable[[str], str]) -> str:
        """Take one turn, with its gates and verdict. `finish_prompt` adds notes and jobs' results."""
        if user_reply and not self._goal.is_active:  # it was paused while the reply waited
            return await self._turns.serve_reply(user_reply, finish_prompt)
        if (goal := self._goal.state) is None:
            return "The goal was cleared."
        step = _Step(goal, finish_prompt)
        self._inspector.keep_watching()
        try:
            self._feed(step, s.StepAsked(user_reply, self._turns.unsaved_files()))
            with self._gates.showing_progress(f"Goal: {headline(goal.text, 60)}") as step.report:
                if step.work and (goal.resumed or user_reply):
                    await self._proofs.after_a_pause()
                await self._tries.begin_step()
                while step.work:
                    with self._stage(step.work):
                        await self._carry_out(step, step.work)
        except Outage as outage:
            self._goal.apply(self._waits.after_outage(outage), goal.id)
        except Exception as error:
            self._goal.apply(s.Paused(str(self._runtime.as_refusal(error))), goal.id)
        finally:
            self._inspector.stop_watching()
            if step.work:
                self._goal.apply(s.Interrupted(), goal.id)
            if not (self._goal.state and self._goal.state.turn_is_due):
                await self._inspector.end_step(goal.id)
            await self._tries.end_step()
            self._goal.current.save()
        return f"{step.reply}\n\n{goal_outcome(self._goal.state or goal)}".strip()

    async def _carry_out(self, step: _Step, work: s.Work) -> None:
        self._inspector.require_workspace()
        self._report(step, work)
        await self._journal.commit()
        goal = self._goal.state
        assert goal is not None  # clearing it cancels this task, which the commit notices
        match work:
            case s.TakeTurn(prompt):
                await self._proofs.before_first_turn()
                prompt = f"{await self._branch.bring_in_earlier_work()}\n\n{prompt}".lstrip()
                ended = await self._turns.take_turn(goal, prompt, step.finish_prompt)
                step.reply = "" if ended.question and ended.reply.startswith(NEEDS_USER) else ended.reply
                self._feed(step, ended)
            case s.TakeSnapshot() if goal.branch and goal.phase == "after_verdict" and _is_agreed(goal):
                self._feed(step, await self._branch.commit_around(lambda: self._inspector.look(goal.phase)))
            case s.TakeSnapshot(since):
                self._feed(step, await self._inspector.look(goal.phase, since))
            case s.RunGate():
                await self._run_gates(step)
            case s.Examine(baseline):
                self._feed(step, await self._exams.set_exam(baseline, step.report))
            case s.Prove():
                self._feed(step, await self._proofs.prove(work, step.report))
            case s.MeasureBaseline(baseline):
                self._feed(step, await self._tries.measure_baseline(baseline, step.report))
            case s.Measure():
                self._feed(step, await self._tries.measure(work, step.report))
            case s.Keep():
                self._feed(step, await self._tries.keep())
            case s.Revert():
                self._feed(step, await self._tries.revert())
            case s.AskJudge():
                self._feed(step, await self._verdicts.ask(goal, work))
            case s.Escalate(why, advice):
                self._feed(step, await self._turns.escalate(why, advice))

    async def _run_gates(self, step: _Step) -> None:
        """The machine names each gate of the round once it has the last one's result."""

        def due() -> Iterator[GateState]:
            while isinstance(step.work, s.RunGate):
                self._report(step, step.work)
                yield step.work.gate

        def after(gate: GateState, runs: tuple[GateRun, ...]) -> None:
            self._feed(step, s.GateRan(gate.command, runs))

        await self._gates.evaluate(due(), lambda: (self._goal.unfinished or step.goal).gates, after)

    def _feed(self, step: _Step, outcome: s.Outcome) -> None:
        if (goal := self._goal.state) and goal.message_waits != self._message_waits():
            self._goal.apply(s.MessageWaits(not goal.message_waits), step.goal.id)
        step.work = self._goal.apply(outcome, step.goal.id)

    def _stage(self, work: s.Work) -> AbstractContextManager[object]:
        has_events = isinstance(work, s.TakeTurn | s.RunGate)
        return nullcontext() if has_events else self._showing_stage(_DOING[type(work)].capitalize())

    def _report(self, step: _Step, work: s.Work) -> None:
        doing = work.gate.command if isinstance(work, s.RunGate) else _DOING[type(work)]
        goal = self._goal.state or step.goal
        step.report(f"{'baseline' if goal.baseline_is_due else f'turn {max(1, goal.turns)}'}, {doing}")


def _is_agreed(goal: GoalState) -> bool:
    return goal.verdict is not None and goal.verdict.verdict == "done"
