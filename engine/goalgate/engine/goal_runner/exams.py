"""Sets a goal's exam before the first turn. One counts only if it fails on the files as they are then."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.agent.examiner import ask_for_exam
from goalgate.engine.agent.tools.base import PermissionRequest
from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.hidden_files import keep_hidden_files
from goalgate.engine.checkouts.throwaway import Copy
from goalgate.engine.config.home import Home
from goalgate.engine.goal import signals as s
from goalgate.engine.goal.prompts import remarks, terms
from goalgate.engine.goal.reasons import lacks_checks
from goalgate.engine.goal.state import GateState, GoalState
from goalgate.engine.goal_runner.proofs import MakeThrowaways
from goalgate.engine.models.endpoints import Endpoint
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.util.errors import ToolFailed
from goalgate.engine.workers.model_factory import ModelFactory
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.protocol.describe import gate_outcome, headline
from goalgate.protocol.errors import Refused

_RETRIES = 2  # then the user is asked whether the exam is right


def examiner(models: ModelFactory) -> Endpoint:
    if not isinstance(endpoint := models.endpoint("examiner"), Endpoint):
        raise Refused("An outside agent cannot write an exam. Name a model in GOALGATE_EXAMINER_MODEL.")
    return endpoint


@dataclass
class Exams:
    _current: CurrentGoal
    _checkout: Checkout
    _throwaways: MakeThrowaways
    _models: ModelFactory
    _tools: ToolFactory
    _home: Home

    async def set_exam(self, baseline: str, report: Callable[[str], None]) -> s.Examined:
        from goalgate.engine.proof.runs import CopyRuns, run_hidden

        attempt, snapshots = self._current.attempt, self._checkout.snapshots
        assert attempt is not None
        goal, throwaways = attempt.state, self._throwaways(attempt)
        shutil.rmtree(store := self._home.hidden / f"{goal.id}-exam", ignore_errors=True)
        async with throwaways.of_tree(snapshots, baseline) as copy:
            command = await self._have_written(goal, copy, store)
        if not command:
            return s.Examined(None, "the examiner handed in no command.")
        try:
            await self._tools.context().permit(PermissionRequest("shell", command))
        except ToolFailed as refusal:
            raise Refused(f"The exam's command may not run. {refusal}") from None
        timeout = max((gate.timeout for gate in goal.gates), default=GateState(command=command).timeout)
        exam = GateState(
            command=command,
            timeout=timeout,
            retries=_RETRIES,
            hidden=True,
            exam=True,
            hidden_store=str(store),
        )
        async with throwaways.of_tree(snapshots, baseline) as copy:
            runs = CopyRuns(throwaways, goal.wording, snapshots.blobs, report)
            [result] = await run_hidden(runs, [exam], copy)
        if re.search(r"\b(Syntax|Indentation)Error\b", result.output):
            return s.Examined(None, "its tests have a syntax error, so no work could pass them.")
        if result.exit_code == 0:
            return s.Examined(None, "it passes before any work, so it would show nothing.")
        if (
            result.exit_code is None
            or (lacks_checks(result) and not any(store.iterdir()))
            or result.exit_code in (126, 127)
        ):
            return s.Examined(None, f"its command could not test anything, and {gate_outcome(result)}.")
        return s.Examined(exam)

    async def _have_written(self, goal: GoalState, copy: Copy, store: Path) -> str | None:
        """Its tests and other new files go into `store`. Whatever it did to the source is dropped."""
        from goalgate.engine.proof.change import Change, as_text
        from goalgate.engine.proof.test_files import is_test_file
        from goalgate.engine.protect.names import is_source

        snapshots, folder = copy.checkout.snapshots, copy.checkout.folder
        before = await snapshots.take()
        gates = "".join(f"\n- {headline(gate.command, 300)}" for gate in goal.gates)
        task = "\n\n".join(
            filter(None, [terms(goal), remarks(goal), gates and f"The checks that the agent sees:{gates}"])
        )
        model = self._models.model(examiner(self._models), "examiner")
        command = await ask_for_exam(model, self._tools.context_in(copy), task)
        change = await Change.between(snapshots, before.tree, (await snapshots.take()).tree)
        written = {path: file for path, file in change.files.items() if file.new}
        own = [path for path in written if is_test_file(path)]
        uses = " ".join([command or "", *(as_text(written[path].after) for path in own)])
        # A new module that its tests use is their helper, unless it is the one that the goal asks for.
        own += [
            path
            for path, file in written.items()
            if not file.old and path not in own
            if not is_source(path) or (Path(path).stem in uses and Path(path).stem not in task)
        ]
        keep_hidden_files(
            [(folder / path, Path(path)) for path in own if not (folder / path).is_symlink()], store
        )
        return command
