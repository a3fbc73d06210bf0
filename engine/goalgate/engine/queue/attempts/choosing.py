"""Choose among a goal's attempts. Only one that is done, and not stale, can be chosen."""

from dataclasses import dataclass

from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal.signals import Answered
from goalgate.engine.goal.state import GoalState
from goalgate.engine.judge.comparison import Candidate, compare, letter
from goalgate.engine.queue import listing
from goalgate.engine.queue.attempts.branches import bring_in_line
from goalgate.engine.queue.attempts.standing import is_out_of_budget
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import AWAITS_THE_QUEUE, Listed
from goalgate.engine.queue.reading import diff_of
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.clients import Client
from goalgate.engine.state.usage import SharedCap
from goalgate.protocol.describe import doubt_line, some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.metrics import metric_line
from goalgate.protocol.types import Usage
from goalgate.protocol.units import counted


@dataclass
class _Done:
    listed: Listed
    entry: Entry
    state: GoalState
    tree: str  # of its commit
    lines: int


async def choose_best(entries: Entries, whole: Listed, client: Client, cap: SharedCap) -> None:
    """It chooses nothing if none is done any more."""
    group = whole.group
    assert group is not None
    left = done = await _done_ones(entries, whole)
    if not done:
        return
    said = ["It is the only attempt that is done."] * (len(done) == 1)
    if 0 < len(clean := [one for one in done if not one.state.doubts]) < len(done):
        left = clean
        said.append(
            f"{_names([one for one in done if one not in clean])} needed a doubt excused, and it did not."
        )
    if len({one.tree for one in left}) > 1:
        left, judged = await _judges_favourites(entries, group, left, client, cap)
        said.append(judged)
    winner = min(left, key=lambda one: one.lines)
    if others := [one for one in left if one is not winner]:
        said.append(_by_size(winner, others))
    # The judge may have taken long, and the user may have been at a worktree meanwhile.
    now = await _done_ones(entries, await listing.whole_goal(entries, winner.entry))
    if any(one.state.commit == winner.state.commit and one.entry is winner.entry for one in now):
        await _record(entries, group, winner.entry, f"{winner.entry.name} was chosen. {' '.join(said)}")


async def choose_for_user(entries: Entries, one: Listed) -> None:
    entry = one.entry
    assert entry is not None
    group = entries.group(entry)
    assert group is not None
    whole, members = await listing.whole_goal(entries, entry), entries.members(group)
    if not any(done.entry is entry for done in await _done_ones(entries, whole)):
        raise Refused(
            f"Only an attempt that is done, and not stale, can be chosen. `goals show {entry.name}` "
            "says what it "
            "needs."
        )
    if group.chosen == entry.id:
        return
    if landed := [other.name for other in members if other.is_landed]:
        raise Refused(f"{landed[0]} has landed already. Add a new goal for more work.")
    if busy := [other for other in members if entries.claims.get(other.id, "running") != "running"]:
        raise Refused(f"{busy[0].name} is {entries.claims[busy[0].id]}. Wait for that.")
    project = entries.of(entry.project)
    if built := [
        one.goal_name for one in project if group.chosen and one.after == group.chosen and not one.dropped
    ]:
        raise Refused(
            f"These goals build on the attempt that is chosen now: {some_names(built)}. Drop them first."
        )
    with entries.claiming(group, "being chosen"):
        await _record(entries, group, entry, f"You chose {entry.name}.")


async def _record(entries: Entries, group: AttemptGroup, winner: Entry, why: str) -> None:
    for other in (other for other in entries.members(group) if other is not winner):
        await entries.stop(other, f"{winner.name} was chosen meanwhile.")
    group.chosen, group.choice, group.branches_are_due = winner.id, why, True
    entries.shared.groups.save(group)
    await entries.shared.store.writer.commit()
    await bring_in_line(entries, group)


async def _done_ones(entries: Entries, whole: Listed) -> list[_Done]:
    await listing.check_if_stale(entries, [whole])
    found = []
    for one in (one for one in whole.members if one.is_proven and not one.is_dropped):
        assert one.entry is not None
        assert one.state is not None
        if tree := await UsersGit.of(one.entry.source, {}).resolve(f"{one.state.commit}^{{tree}}"):
            changes = await listing.changed_lines(entries, one)
            found.append(
                _Done(one, one.entry, one.state, tree, changes.added + changes.removed if changes else 0)
            )
        elif session := await entries.session_of(one.entry):  # git has pruned it, since no branch held it yet
            session.goal.apply(Answered("", AWAITS_THE_QUEUE))
    return found


async def _judges_favourites(
    entries: Entries, group: AttemptGroup, done: list[_Done], client: Client, cap: SharedCap
) -> tuple[list[_Done], str]:
    """They are shown in the order of their trees' hashes, which says nothing of their models."""
    shown = sorted({one.tree: one for one in reversed(done)}.values(), key=lambda one: one.tree)
    session = await entries.session_of(shown[0].entry)
    if not session or is_out_of_budget(group) or cap.problem:
        return done, "The budget was used up, so the judge did not compare them."
    session.adoption.look(client)
    candidates = [Candidate(await diff_of(entries, one.listed), _facts(one.state)) for one in shown]
    before = session.record.usage.get("judge", Usage())
    try:
        best, reason = await compare(shown[0].state, candidates, session.agents.consultant("judge"))
    except Refused as failure:
        return done, f"The judge could not compare them: {failure}"
    finally:
        spent = session.record.usage.get("judge", Usage()) - before
        entries.shared.groups.charge(group, spent)
        cap.spent += spent
    trees = {shown[at].tree for at in best}
    key = ", ".join(f"{letter(at)} is {one.entry.name}" for at, one in enumerate(shown))
    named = " and ".join(map(letter, best))
    ruling = f"preferred {named}" if len(best) == 1 else f"found {named} equally good"
    said = f"The judge saw the changes without their models ({key}), and {ruling}: {reason.rstrip('.')}."
    return [one for one in done if one.tree in trees], said


def _facts(goal: GoalState) -> str:
    doubts = [f"Doubt {doubt_line(doubt)}" for doubt in goal.doubts]
    return " ".join([*([metric_line(goal.metric)] if goal.metric else []), *doubts])


def _by_size(winner: _Done, others: list[_Done]) -> str:
    if all(one.tree == winner.tree for one in others):
        return f"{_names(others)} made the very same change."
    sizes = ", ".join(f"{one.lines:,} in {one.entry.name}" for one in others)
    return f"No other change is smaller: it has {counted(winner.lines, 'line')}, against {sizes}."


def _names(done: list[_Done]) -> str:
    return " and ".join(one.entry.name for one in done)
