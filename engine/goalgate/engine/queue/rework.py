"""Hand a goal back to a worker: it is queued again on the user's newer commit, with its earlier work."""

import secrets
from collections.abc import Mapping

import anyio

from goalgate.engine.checkouts.merging import Change, with_included
from goalgate.engine.goal.state import GateState, GoalState, MetricState, with_gates
from goalgate.engine.queue.adding import present_ref, users_repository, worktree_for
from goalgate.engine.queue.dropping import drop
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import Listed
from goalgate.engine.queue.present_work import commit_present_work
from goalgate.engine.state.goals import Goal
from goalgate.engine.util.text import fenced
from goalgate.protocol.errors import Refused

_CARRIED = (
    "model",
    "project",
    "source",
    "subfolder",
    "setup",
    "has_own_setup",
    "mode",
    "effort",
    "variables",
)


def require_reworkable(entries: Entries, one: Listed) -> None:
    old = one.entry
    assert old is not None
    if not (one.state and old.base and old.start and old.has_worktree) or old.is_landed:
        raise Refused(f"{one.name} has no unlanded work to hand back. `goals list` shows where it stands.")
    if (parent := entries.parent(old)) and not (parent.is_landed or parent.dropped):
        raise Refused(f"{one.name} builds on {parent.goal_name}. Land that one first.")


async def rework(entries: Entries, one: Listed, environment: Mapping[str, str]) -> list[str]:
    """The earlier goal is dropped, so its work stays under a ref whatever becomes of the new one."""
    require_reworkable(entries, one)
    old, state = one.entry, one.state
    assert old is not None
    assert state is not None
    assert old.base is not None
    assert old.start is not None
    git = await users_repository(old.source, environment)
    tip = await git.line("rev-parse", "HEAD")
    work = await commit_present_work(one, git, entries.shared.home, with_outputs=False) or old.start
    goal, group = _renewed(old, state), entries.group(old)
    new = Entry(
        **{name: getattr(old, name) for name in _CARRIED},
        name=old.goal_name,
        goal=goal,
        top=worktree_for(entries, old.goal_name, goal.id, old.source),
        notify=group.notify if group else old.notify,
        added_at=entries.shared.runtime.clock.now(),
        from_ref=await present_ref(git) or tip,
        note=f"This goal was done once, and could not land:\n{fenced(old.refusal.text)}"
        if old.refusal
        else "",
        earlier_work=(old.start, work),
        first_base=old.first_base or old.base,
        earlier_usage=group.usage if group else state.usage,
        base=tip,
        start=await with_included(git, tip, Change(old.base, old.start, work)),
    )
    with anyio.CancelScope(shield=True):  # a cancel must not leave it dropped, and not queued again
        await git.output(
            "update-ref",
            new.start_ref,
            await git.commit(f"{work}^{{tree}}", [work, str(new.start)], "Queued"),
        )
        said = await drop(entries, one, environment)
        for child in (child for child in entries.of(old.project) if child.after in (old.id, old.goal_id)):
            child.after = new.id
            entries.save(child)
        await entries.store(new)
    return said


def _renewed(old: Entry, state: GoalState) -> Goal:
    """It keeps all that the user has asked for since, and gains the gates that stopped its landing."""
    own = [gate.spec() for gate in state.gates]
    known = {gate.command for gate in own}
    failed: tuple[GateState, ...] = old.refusal.gates if old.refusal else ()
    hidden = [
        *(gate for gate in failed if gate.hidden),
        *(gate.without_result().model_copy(update={"attempts": 0}) for gate in state.hidden_gates),
    ]
    return Goal(
        id=secrets.token_hex(6),
        name=old.goal_name,
        text=state.text,
        gates=with_gates(
            (), [*own, *(gate.spec() for gate in failed if gate.command not in known and not gate.hidden)]
        ),
        hidden_gates=tuple({(one.command, one.hidden_store): one for one in hidden}.values()),
        strict=state.strict,
        proof=state.proof.model_copy(update={"examine": False}),
        protect=state.protect,
        budget=state.budget,
        max_turns=state.max_turns,
        skips_baseline=state.skips_baseline and not any(gate.has_excuses for gate in failed),
        metric=_unmeasured(state.metric) if state.metric else None,
        subgoals=state.subgoals,
        remarks=state.remarks,
    )


def _unmeasured(metric: MetricState) -> MetricState:
    """The user's newer commit is its baseline now."""
    terms = metric.model_dump(include={"command", "direction", "gain", "timeout"})
    return MetricState(**terms, target=None if metric.gain else metric.target)
