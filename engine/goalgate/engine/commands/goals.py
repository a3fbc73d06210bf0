"""`/goal` and `/subgoal`."""

from pathlib import Path

import anyio

from goalgate.engine.agent.draft import draft_goal
from goalgate.engine.checkouts.goal_names import choose_name, names_in_use
from goalgate.engine.checkouts.hidden_files import keep_hidden_files, refuse_if_seen
from goalgate.engine.checkouts.inherited_changes import refuse_inherited_changes
from goalgate.engine.checkouts.preparation import refuse_paths_into
from goalgate.engine.commands.notify import notify_targets, set_notify
from goalgate.engine.commands.picking import NO_GOAL, pick, require_unfinished
from goalgate.engine.commands.protect import (
    change_rules,
    refuse_undecided_changes,
    rules_for,
    unmatched_globs,
)
from goalgate.engine.commands.table import Answer, handles
from goalgate.engine.commands.terms import plan_goal, require_baseline, specs_for
from goalgate.engine.config.goal_file import read_goal_file
from goalgate.engine.gates.results import PROTECTION
from goalgate.engine.goal import signals
from goalgate.engine.goal.machine import advance
from goalgate.engine.goal.state import GoalState, with_gates
from goalgate.engine.judge.judge import require_fit
from goalgate.engine.sessions.inbox import Priority, TurnRequest
from goalgate.engine.sessions.readiness import require_ready, require_sandbox
from goalgate.engine.sessions.session import ASKER_GONE, Session
from goalgate.engine.state.clients import Client
from goalgate.engine.util.redaction import redacted
from goalgate.protocol import commands as c
from goalgate.protocol.describe import (
    draft_offer,
    goal_in_full,
    goal_outcome,
    goal_status,
    headline,
    numbered,
)
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Criterion, GateSpec


@handles(c.GoalSet)
async def set_goal(session: Session, client: Client, command: c.GoalSet) -> Answer:
    record, shared = session.record, session.shared
    project_file = session.checkout.trusted_project_file(trust_once=command.trust)
    if session.goal.unfinished and command.or_subgoal:
        listed = await add_subgoal(session, client, c.SubgoalAdd(text=command.text))
        session.goal.apply(signals.GatesAdded(command.gates))
        return listed if session.goal.is_going else await resume(session, client, c.GoalResume())
    if first := session.goal.unfinished:
        raise Refused(
            f'This session already has a goal ({first.status}): "{headline(first.text)}". '
            "Add to it with /subgoal TEXT, or drop it with /goal clear."
        )
    if command.include_changes:
        raise Refused("--include-changes is for a goal in a worktree. Add --worktree.")
    draft = session.goal.current.draft.model_copy()
    goal = plan_goal(command, draft, project_file, session.settings.read(), session.checkout, shared.home)
    for source in (Path(source) for source, _ in goal.proof.hidden_files):
        refuse_if_seen(
            source, source.is_relative_to(record.workspace) or record.workspace.is_relative_to(source)
        )
    refuse_paths_into(
        record.workspace, [gate.command for gate in goal.hidden_gates], session.settings.environment.variables
    )
    goal.name = choose_name(command.goal_name, goal.text, await names_in_use(session.checkout, shared.store))
    attempt = goal.new_attempt(session.id, record.workspace)
    require_baseline(attempt.state)
    notify = notify_targets(session.shared.home, command.notify) if command.notify else record.notify
    if conflict := session.conflicting_goal():  # what its worker is doing now has not been left behind
        raise Refused(conflict)
    await refuse_inherited_changes(goal.protect, session.checkout, shared.store, shared.home)
    unmatched = await unmatched_globs(session, goal.protect)
    await require_sandbox(session)
    require_ready(session, attempt.state)
    require_fit(attempt.state, session.models.endpoint("judge"))
    if session.goal.unfinished or session.goal.current.draft != draft:  # another client was quicker
        return await set_goal(session, client, command)
    if goal.proof.hidden_files:
        keep_hidden_files(goal.proof.hidden_files, shared.home.hidden / goal.id)
    record.title = record.title if record.is_named else headline(goal.text)
    record.notify, record.choices.effort = notify, command.effort or record.choices.effort
    goal.attempts = (attempt,)
    session.goal.begin(goal)
    shared.store.add_text(session.id, goal.text)
    if unmatched:
        session.journal.notice(unmatched)
    return session.ask_step(client)


@handles(c.GoalLoad)
async def load_goal(session: Session, client: Client, command: c.GoalLoad) -> Answer:
    return await set_goal(
        session, client, c.GoalSet(text=read_goal_file(session.record.workspace, command.file))
    )


@handles(c.GoalStatus)
async def status(session: Session, client: Client, command: c.GoalStatus) -> Answer:
    return goal_status(session.goal.state.public()) if session.goal.state else NO_GOAL


@handles(c.GoalShow)
async def show(session: Session, client: Client, command: c.GoalShow) -> Answer:
    goal, draft = session.goal.state, session.goal.current.draft.proposal
    shown = [goal_in_full(goal.public()) if goal else "", draft_offer(draft) if draft else ""]
    return "\n\n".join(shown).strip() or NO_GOAL


@handles(c.GoalPause)
async def pause(session: Session, client: Client, command: c.GoalPause) -> Answer:
    require_unfinished(session)
    session.goal.apply(signals.Paused("You paused it. /goal resume carries on."))
    return goal_outcome(require_unfinished(session))


@handles(c.GoalResume)
async def resume(session: Session, client: Client, command: c.GoalResume) -> Answer:
    await require_sandbox(session)
    await refuse_undecided_changes(session)
    goal = await _resumable(session)
    specs = (*command.gates, *specs_for(command, with_gates(goal.gates, command.gates)))
    require_baseline(goal, specs)
    require_ready(session, goal.model_copy(update={"budget": command.over(goal.budget)}))
    if command.notify:
        set_notify(session, notify_targets(session.shared.home, command.notify))
    if goal.stale:
        session.goal.apply(signals.Reopened())
    if command.protect or command.allow_new:
        await change_rules(session, rules_for(command, goal.protect, session.record.workspace))
    session.record.choices.effort = command.effort or session.record.choices.effort
    session.goal.apply(signals.BudgetSet(command.over(goal.budget)))
    if specs:
        session.goal.apply(signals.GatesAdded(specs))
    session.goal.apply(signals.Resumed(command.max_turns))
    return session.ask_step(client, user_reply=redacted(command.reply))


async def _resumable(session: Session) -> GoalState:
    if (goal := session.goal.state) and goal.stale and goal.baseline:
        await session.checkpoints.require_kept(goal.baseline)
        return goal
    goal = require_unfinished(session)
    session.inspector.require_workspace()
    if goal.baseline and not await session.checkout.snapshots.holds(goal.baseline):
        raise Refused(
            "This goal's checkpoints are gone, so its changes can no longer be judged. "
            "Drop it with /goal clear, and set it again."
        )
    return require_unfinished(session)  # another client may have changed it meanwhile


@handles(c.Steer)
async def steer(session: Session, client: Client, command: c.Steer) -> Answer:
    if not session.goal.unfinished:
        raise Refused(
            "There is no unfinished goal to steer. Send that as a message, or set a goal with /goal TEXT."
        )
    return session.messages.steer(command.text)


@handles(c.GoalStep)
async def step(session: Session, client: Client, command: c.GoalStep) -> Answer:
    goal = require_unfinished(session)

    async def once_woken() -> str:
        try:
            while session.goal.state and session.goal.state.status == "waiting":
                await session.goal.changed.next().wait()
        except anyio.get_cancelled_exc_class():
            if not client.interactive and not session.clients.allows_autonomy:
                session.goal.apply(ASKER_GONE)
                session.changed()
            raise
        if session.clients.allows_autonomy and (taken := session.inbox.running) and taken.for_goal:
            return await taken()  # the server has begun the one turn that follows the wake-up
        if conflict := session.conflicting_goal():
            raise Refused(conflict)
        return await session.ask_step(client, Priority.CONTINUATION)()

    if goal.status == "waiting":
        session.note_driver(client)
        return once_woken
    if goal.status != "active":
        raise Refused(f"The goal is {goal.status}, so it takes no step until /goal resume. {goal.reason}")
    require_ready(session, None)  # a limit that is reached by now pauses it
    return session.ask_step(client, Priority.CONTINUATION)


@handles(c.GoalClear)
async def clear(session: Session, client: Client, command: c.GoalClear) -> Answer:
    goal, draft = session.goal.state, session.goal.current.draft.proposal
    session.goal.current.draft.proposal = None
    session.turns.images.clear()
    session.turns.link.images.clear()
    if session.goal.is_going:
        session.jobs.kill_delegations()
    session.goal.clear()
    for request in session.inbox.requests:
        if request.for_goal:
            session.inbox.cancel(request)
    session.shared.gate_results.clear(
        session.record.workspace, [PROTECTION, *(gate.command for gate in goal.gates)] if goal else []
    )
    if not goal:
        return "Draft dropped." if draft else NO_GOAL
    lines = [f"The worker never got your message: {remark.text}" for remark in goal.steering]
    if (rewind := session.record.last_rewind) and rewind.goal_id == goal.id:
        lines.append(
            f"/goal rewind {rewind.undo} still undoes its last rewind, and so does /goal rewind --undo."
        )
    return "\n".join(["Goal cleared.", *lines])


@handles(c.GoalDraft)
async def draft(session: Session, client: Client, command: c.GoalDraft) -> Answer:
    async def propose() -> str:
        with session.showing_progress("Drafting the goal"):
            proposal = await draft_goal(command.text.strip(), session.agents.consultant("worker"))
        session.goal.current.draft.proposal = proposal
        session.journal.save()
        return draft_offer(proposal)

    return session.inbox.put(TurnRequest(propose, client))


@handles(c.GoalAccept)
async def accept(session: Session, client: Client, command: c.GoalAccept) -> Answer:
    if command.shown and command.shown != session.goal.current.draft.proposal:
        raise Refused("The draft has changed meanwhile, so nothing was started. /goal show has it.")
    if not (draft := session.goal.current.draft.proposal):
        raise Refused("There is no draft to accept. /goal draft TEXT makes one.")
    gates = tuple(GateSpec(command=gate) for gate in draft.gates)
    return await set_goal(session, client, c.GoalSet(text=draft.text, gates=gates))


@handles(c.SubgoalAdd)
async def add_subgoal(session: Session, client: Client, command: c.SubgoalAdd) -> Answer:
    event = signals.SubgoalAdded(command.text)
    require_fit(advance(require_unfinished(session), event)[0], session.models.endpoint("judge"))
    session.goal.apply(event)
    return _subgoal_list(session)


@handles(c.SubgoalList)
async def list_subgoals(session: Session, client: Client, command: c.SubgoalList) -> Answer:
    return _subgoal_list(session)


@handles(c.SubgoalRemove)
async def remove_subgoal(session: Session, client: Client, command: c.SubgoalRemove) -> Answer:
    subgoal = pick(_subgoals(require_unfinished(session)), command.number, "subgoal", "/subgoal")
    session.goal.apply(signals.SubgoalsRemoved((subgoal.id,)))
    return f"Removed: {subgoal.text}"


@handles(c.SubgoalClear)
async def clear_subgoals(session: Session, client: Client, command: c.SubgoalClear) -> Answer:
    session.goal.apply(
        signals.SubgoalsRemoved(tuple(subgoal.id for subgoal in _subgoals(require_unfinished(session))))
    )
    return "Subgoals cleared."


def _subgoals(goal: GoalState | None) -> list[Criterion]:
    return [criterion for criterion in goal.criteria if criterion.kind == "subgoal"] if goal else []


def _subgoal_list(session: Session) -> str:
    lines = numbered(f"[{subgoal.id}] {subgoal.text}" for subgoal in _subgoals(session.goal.state))
    return lines or "There are no subgoals. /subgoal TEXT adds one to a goal."
