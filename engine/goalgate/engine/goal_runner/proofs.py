"""Makes the proof of a goal whose gates are green."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.throwaway import Throwaways
from goalgate.engine.goal import signals as s
from goalgate.engine.goal_runner.reference import Reference
from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import Attempt
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.workers.tool_factory import ToolFactory
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Doubt

_ONLY_LOOKS = re.compile(r"(! )?(true|false|test|grep)\b[^;&|$`\n]*")
MakeThrowaways = Callable[[Attempt], Throwaways]


@dataclass
class Proofs:
    _current: CurrentGoal
    _checkout: Checkout
    _reference: Reference
    _throwaways: MakeThrowaways
    _tools: ToolFactory
    _clock: Clock
    _mutated: tuple[object, Sequence[Doubt]] = (None, ())  # what was last mutated, and its notes

    async def before_first_turn(self) -> None:
        """It comes after the baseline, whose gates may install or generate things."""
        if (attempt := self._current.attempt) and not attempt.work_start and attempt.state.turns == 1:
            attempt.work_start = await self._reference.work_start(_may_read_ignored_files(attempt))

    async def after_a_pause(self) -> None:
        """Note the files that changed meanwhile. No editor saw the user do it, and yet it was no turn."""
        if (attempt := self._current.attempt) and attempt.state.turns and attempt.checkpoints:
            with suppress(GitFailed):
                snapshots = self._checkout.snapshots
                changed = await snapshots.paths_changed(
                    attempt.checkpoints[-1].tree, (await snapshots.take()).tree
                )
                attempt.changed_while_idle |= changed

    async def prove(self, work: s.Prove, report: Callable[[str], None]) -> s.Proved:
        # The grammars would slow the server's start.
        from goalgate.engine.proof.change import Change
        from goalgate.engine.proof.proof import Proof
        from goalgate.engine.proof.runs import CopyRuns

        attempt, snapshots = self._current.attempt, self._checkout.snapshots
        assert attempt is not None
        goal, start = attempt.state, attempt.work_start
        try:
            ignored = await snapshots.ignored() if _may_read_ignored_files(attempt) else []
            before, after, users = await self._reference.trees(attempt, work.baseline, work.tree, ignored)
            edited = attempt.on_branch.edited_outputs if attempt.on_branch else frozenset[str]()
            proof = Proof(
                await Change.between(snapshots, before, after, goal.gate_outputs - edited),
                goal.gates,
                CopyRuns(self._throwaways(attempt), goal.wording, snapshots.blobs, report),
                self._checkout.folder,
                self._tools.shell().environment,
                ignored,
                start.time_ns
                if start
                else int(attempt.checkpoints[0].time * 1e9)
                if attempt.checkpoints
                else 0,
                is_start_known=start is not None,
                users_files=users,
                changed_while_idle=attempt.changed_while_idle - users,
                hidden_gates=goal.hidden_gates,
                metric=goal.metric.command if goal.metric else None,
            )
            found, subject = await proof.find(), (goal.id, after, [gate.command for gate in goal.gates])
            if goal.proof.mutate and all(gate.status == "passed" for gate in found.hidden_gates):
                if self._mutated[0] != subject:
                    self._mutated = subject, await proof.mutate(self._clock, goal.proof.mutate)
                found.notes += self._mutated[1]
        except (Refused, GitFailed) as problem:
            return s.Proved(problem=str(problem))
        return s.Proved(tuple(found.doubts), tuple(found.notes), tuple(found.hidden_gates))


def _may_read_ignored_files(attempt: Attempt) -> bool:
    """Listing them takes a walk of the workspace, which a gate such as `test -f` does not call for."""
    return any(
        not _ONLY_LOOKS.fullmatch(gate.command)
        for gate in (*attempt.state.gates, *attempt.state.hidden_gates)
    )
