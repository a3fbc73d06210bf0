"""Which of a goal's attempts a run of the queue may take up."""

from goalgate.engine.queue.attempts.standing import is_out_of_budget
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed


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
