"""`goalgate check`: the gates once, with no model."""

from collections.abc import Sequence
from contextlib import suppress

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.commands.table import Result
from goalgate.engine.config.project_file import FILE_NAME
from goalgate.engine.gates.evaluation import Evaluation
from goalgate.engine.goal.state import GateState, with_gates
from goalgate.engine.process.shell import Shell
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.progress import Progress
from goalgate.protocol.errors import Refused
from goalgate.protocol.methods import WorkspaceCheck


def plan_check(checkout: Checkout, request: WorkspaceCheck) -> tuple[GateState, ...]:
    from_file = [] if request.only else checkout.trusted_project_file(request.trust).gates
    if not from_file and not request.gates:
        raise Refused(f"There is no gate to run. Pass --gate COMMAND, or add [[gates]] to {FILE_NAME}.")
    return with_gates((), [*from_file, *request.gates])


async def run_check(
    gates: Sequence[GateState], checkout: Checkout, shell: Shell, shared: SharedParts
) -> Result:
    # A gate may itself call `check`, and would then wait for a measurement that waits for it.
    evaluation, tree = Evaluation(shell, checkout.gate_results, waits_for_measurements=False), None

    async def before(gate: GateState) -> None:
        report(gate.command)

    with (
        anyio.CancelScope() as scope,
        shared.progress.show(Progress(checkout.folder, "Gates", scope.cancel)) as report,
    ):
        try:
            await evaluation.run(gates, before)
            if evaluation.is_red:
                with suppress(GitFailed):
                    tree = (await checkout.snapshots.take()).tree
        finally:
            checkout.gate_results.settle(checkout.folder, tree)
    await shared.store.writer.commit()
    if scope.cancelled_caught:
        raise Refused("The check was cancelled from an editor.")
    return {"gates": [gate.public().to_json() for gate in evaluation.gates]}
