"""Give the user's words to a goal that is named. They go to all its attempts, until one is chosen."""

from goalgate.engine.goal.signals import Answered, BudgetSet, Steered
from goalgate.engine.goal.state import Remark
from goalgate.engine.queue.attempts.standing import questions_of
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Budget


def unchosen_members(whole: Listed) -> list[Listed]:
    return [one for one in whole.members if whole.group and not (whole.group.chosen or one.is_dropped)]


async def reply(entries: Entries, whole: Listed, text: str, budget: Budget) -> str:
    """With no text, the goal is only resumed."""
    if whole.entry and (group := entries.group(whole.entry)):
        budget = group.budget = budget.over(group.budget)
        entries.shared.groups.save(group)
    if not (members := unchosen_members(whole)):
        return await _reply_to_one(entries, whole, text, budget)
    question, said = questions_of([one.state for one in members if one.state]), AWAITS_THE_QUEUE
    for one in members:
        entry, session = one.entry, await entries.session_of(one.entry) if one.entry else None
        assert entry is not None
        remark = Remark(text=text, question=question)
        if session and session.goal.is_going:
            said = "The attempts get that as they go on." if text else "It is going on already."
            session.goal.apply(Steered(remark) if text else BudgetSet(budget))
        elif session and (text or not one.is_proven):  # one that is done has not heard these words yet
            session.goal.apply(Answered(text, AWAITS_THE_QUEUE, question))
        elif not entry.session_id and text:
            entry.goal.remarks += (remark,)
            entries.save(entry)
        if session:
            session.changed()
    entries.changed.notify()
    return said


async def _reply_to_one(entries: Entries, one: Listed, text: str, budget: Budget) -> str:
    entry, attempt = one.entry, one.attempt
    if entry and (entry.dropped or entry.is_landed):
        raise Refused(
            f"{one.name} has been {'dropped' if entry.dropped else 'landed'}. Add a new goal for more work."
        )
    if entry and not entry.session_id and not text:
        entry.goal.budget = budget.over(entry.goal.budget)
        entries.save(entry)
        return "It has not begun. `goals run` starts it."
    session = await entries.sessions.find(attempt.session_id) if attempt else None
    if not (session and one.goal and session.record.goal_id == one.goal.id):
        raise Refused(
            f"{one.name} has not begun, or its session has another goal now. `goals show {one.name}` "
            "has more."
        )
    if entry and entries.claims.get(entry.id, "running") != "running":
        raise Refused(f"{one.name} is {entries.claims[entry.id]}. Wait for that.")
    if session.goal.is_going:
        said = session.messages.steer(text) if text else "It is going on already."
    elif one.is_proven and not text:
        said = "It is done, and not stale, so there is nothing to carry on with."
    else:
        in_place = f"It is ready to go on. `goalgate run --resume {session.id}` carries on."
        said = AWAITS_THE_QUEUE if entry else in_place
        session.goal.apply(Answered(text, said))
        entries.changed.notify()
    if goal := session.goal.unfinished:
        session.goal.apply(BudgetSet(budget.over(goal.budget)))
    session.changed()
    return said
