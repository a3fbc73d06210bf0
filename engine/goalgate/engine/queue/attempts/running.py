"""What a run of the queue does with a goal's attempts: which may go on, and what follows the last."""

from collections.abc import Collection

from goalgate.engine.queue import listing
from goalgate.engine.queue.attempts.branches import bring_in_line
from goalgate.engine.queue.attempts.choosing import choose_best
from goalgate.engine.queue.attempts.standing import is_out_of_budget
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed
from goalgate.engine.state.clients import Client
from goalgate.engine.state.usage import SharedCap
from goalgate.protocol.describe import goal_news


def is_wanted(entries: Entries, one: Listed) -> bool:
    """Once an attempt is chosen, another goes on only if the user has asked for that."""
    if not (one.entry and (group := entries.group(one.entry))):
        return True
    if one.state and one.state.reason == AWAITS_THE_QUEUE:
        return True
    return group.chosen in (None, one.entry.id) and not is_out_of_budget(group)


def has_a_place(entries: Entries, entry: Entry, at_once: int) -> bool:
    """The first attempt is alone until it has the baseline for all."""
    if not (group := entries.group(entry)):
        return True
    others = [one.id for one in entries.members(group) if one.id in entries.claims and one is not entry]
    if group.id in entries.claims or (others and not group.is_prepared):
        return False
    return len(set(others) - entries.resting) < at_once


def may_conclude(entries: Entries, whole: Listed, due: Collection[str], has_run: bool) -> bool:
    """An attempt whose model is out of service is not waited for, once another is done."""
    group = whole.group
    if not group or group.chosen or group.id in entries.claims:
        return False
    members = [one for one in whole.members if not one.is_dropped]
    is_any_done = any(one.is_proven for one in members)
    for entry in (one.entry for one in members if one.entry):
        session = entries.sessions.in_memory(entry.session_id or "")
        is_busy = entry.id in due or entry.id in entries.claims or (session and session.running_goal)
        if is_busy and not (is_any_done and entry.id in entries.resting):
            return False
    return is_any_done or has_run


async def conclude(entries: Entries, whole: Listed, client: Client, cap: SharedCap) -> None:
    group = whole.group
    assert group is not None
    await choose_best(entries, whole, client, cap)
    if not group.chosen:  # each keeps its best try on its branch
        await bring_in_line(entries, group)


async def tell_of_end(entries: Entries, entry: Entry) -> None:
    if (group := entries.group(entry)) and group.notify:
        goal = await listing.public(entries, await listing.whole_goal(entries, entry))
        text = f"{goal_news(goal)}\nIn {entry.project.name}, goal {group.name}."
        subject = f"goal/{group.id}"
        entries.shared.outbox.put_for(subject, group.notify, None, text, is_failure=goal.status != "done")
        await entries.shared.outbox.first_attempts(subject)
