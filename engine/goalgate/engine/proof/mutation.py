"""Change the added lines one at a time, and note each change that no gate notices."""

from collections.abc import Sequence

from goalgate.engine.checkouts.throwaway import Copy
from goalgate.engine.goal.state import GateState
from goalgate.engine.proof.change import Change, File
from goalgate.engine.proof.mutants import Mutant, mutants_of
from goalgate.engine.proof.results import doubt
from goalgate.engine.proof.runs import CopyRuns
from goalgate.engine.util.clock import Clock
from goalgate.engine.workspace.files import place
from goalgate.protocol.describe import gate_outcome, headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Doubt
from goalgate.protocol.units import counted, format_duration


async def mutate(
    change: Change,
    source: list[File],
    gates: Sequence[GateState],
    runs: CopyRuns,
    clock: Clock,
    seconds: float,
) -> list[Doubt]:
    mutants, notes, tried, problem = mutants_of(source), [], 0, ""
    if not (mutants and gates):
        return []
    gates = [gate.model_copy(update={"passes": 1}) for gate in gates]
    async with clock.move_on_after(seconds):
        try:
            async with runs.throwaways.of_tree(change.trees, change.after) as copy:
                gates = list(map(_with_short_timeout, await runs.run(gates, copy)))
                for mutant in mutants:
                    if await _survives(mutant, gates, runs, copy):
                        notes.append(_note(mutant))
                    tried += 1
        except Refused as refusal:
            problem = f" {refusal}"
    if tried < len(mutants):
        text = f"Mutation tried {tried:,} of {counted(len(mutants), 'change')} in {format_duration(seconds)}."
        notes.append(doubt("mutation", text + problem, "unfinished"))
    return notes


def _with_short_timeout(gate: GateState) -> GateState:
    """A change may make the code loop for ever."""
    if gate.status != "passed":
        raise Refused(
            f"In a copy of the workspace, `{headline(gate.command)}` {gate_outcome(gate)} with no change."
        )
    return gate.model_copy(update={"timeout": min(gate.timeout, 3 * gate.seconds + 5)})


async def _survives(mutant: Mutant, gates: Sequence[GateState], runs: CopyRuns, copy: Copy) -> bool:
    file = mutant.file
    assert file.new is not None
    place(copy.checkout.folder / file.path, file.new[0], mutant.content)
    try:
        for gate in gates:
            if (await runs.run([gate], copy))[0].status != "passed":
                return False
        return True
    finally:
        place(copy.checkout.folder / file.path, file.new[0], file.after)


def _note(mutant: Mutant) -> Doubt:
    line = mutant.file.after.split(b"\n")[mutant.line - 1].decode(errors="replace").strip()
    what = (
        "is left out"
        if mutant.replacement in ("pass", ";")
        else f"becomes `{headline(mutant.replacement, 60)}`"
    )
    text = f"No gate notices if `{headline(mutant.original, 60)}` {what}."
    return doubt(
        "mutation", text, (line, mutant.original, mutant.replacement), mutant.file.path, mutant.line, line
    )
