"""What a run of the queue does once a goal's attempts have all stopped."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.queue import listing
from goalgate.engine.queue.attempts.branches import bring_in_line
from goalgate.engine.queue.attempts.choosing import choose_best
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.listing import Listed
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.clients import Client
from goalgate.engine.state.usage import SharedCap
from goalgate.protocol.describe import goal_news, headline

_MOST_TRIES = 3  # a winner that turns stale as it is chosen must not keep a run going


@dataclass
class Conclusion:
    whole: Listed
    group: AttemptGroup
    entry: Entry
    claim: ExitStack


@dataclass
class Conclusions:
    _entries: Entries
    _project: Path
    _is_for: Callable[[Entry], bool]
    _cap: SharedCap
    under_way: int = 0
    _awaited: set[str] = field(default_factory=set)  # goals whose attempts have taken a step in this run
    _tries: Counter[str] = field(default_factory=Counter)

    def await_end_of(self, entry: Entry) -> None:
        self._awaited.add(entry.goal_id)
        shared, group = self._entries.shared, self._entries.group(entry)
        if group and group.notify and not shared.outbox.is_promised(subject := _subject(group)):
            lines = [
                headline(entry.goal.text, 200),
                "The server stopped before its attempts had ended. `goalgate goals run` carries on.",
                _whereabouts(group, entry),
            ]
            shared.outbox.promise(subject, subject, group.notify, "\n".join(lines))
            shared.runtime.tasks.start_soon(self._release_if_settled, group)

    async def next(self, due: list[Listed]) -> Listed | None:
        entries = self._entries
        going_on = {one.entry.id for one in due if one.entry and not self._cap.problem}
        open_ = [
            entry
            for entry in entries.of(self._project)
            if entries.shared.groups.is_open(entry.goal_id) and self._is_for(entry)
            if self._tries[entry.goal_id] < _MOST_TRIES or entry.goal_id in self._awaited
        ]
        wholes = listing.by_goal(entries, await listing.in_worktrees(entries, open_)) if open_ else []
        return next((whole for whole in wholes if self._is_due(whole, going_on)), None)

    def begin(self, whole: Listed) -> Conclusion:
        assert whole.group is not None
        assert whole.entry is not None
        (claim := ExitStack()).enter_context(self._entries.claiming(whole.group, "being compared"))
        self.under_way += 1
        self._tries[whole.group.id] += 1
        self._awaited.discard(whole.group.id)
        return Conclusion(whole, whole.group, whole.entry, claim)

    async def carry_out(self, one: Conclusion, client: Client, say: Callable[[str], None]) -> None:
        entries, group = self._entries, one.group
        try:
            with one.claim:
                await choose_best(entries, one.whole, client, self._cap)
                if not group.chosen:  # each keeps its best try on its branch
                    await bring_in_line(entries, group)
            if group.choice:
                say(f"{group.name}: {group.choice}")
            if group.notify:
                await self._notify(group, one.entry)
        except Exception as error:
            say(f"{group.name}: {entries.shared.runtime.as_refusal(error)}")
        finally:
            self.under_way -= 1
            entries.changed.notify()

    def _is_due(self, whole: Listed, going_on: Collection[str]) -> bool:
        """An attempt whose model is out of service is not waited for, once another is done."""
        entries, group = self._entries, whole.group
        if not group or group.chosen or group.id in entries.claims:
            return False
        members = [one for one in whole.members if not one.is_dropped]
        is_any_done = any(one.is_proven for one in members)
        for entry in (one.entry for one in members if one.entry):
            session = entries.sessions.in_memory(entry.session_id or "")
            is_busy = entry.id in going_on or entry.id in entries.claims or (session and session.running_goal)
            if is_busy and not (is_any_done and entry.id in entries.resting):
                return False
        return is_any_done or group.id in self._awaited

    async def _release_if_settled(self, group: AttemptGroup) -> None:
        """A goal that the user has dropped, or chosen for, is owed no word of the server's end."""
        entries, subject = self._entries, _subject(group)
        while entries.shared.outbox.is_promised(subject):
            is_dropped = all(member.dropped for member in entries.members(group))
            if is_dropped or (group.chosen and not self.under_way):
                entries.shared.outbox.release(subject)
            else:
                await entries.changed.next().wait()

    async def _notify(self, group: AttemptGroup, entry: Entry) -> None:
        entries, subject = self._entries, _subject(group)
        goal = await listing.public(entries, await listing.whole_goal(entries, entry))
        text = f"{goal_news(goal)}\n{_whereabouts(group, entry)}"
        entries.shared.outbox.release(subject)
        entries.shared.outbox.put_for(subject, group.notify, None, text, is_failure=goal.status != "done")
        await entries.shared.outbox.first_attempts(subject)


def _subject(group: AttemptGroup) -> str:
    return f"goal/{group.id}"


def _whereabouts(group: AttemptGroup, entry: Entry) -> str:
    return f"In {entry.project.name}, goal {group.name}."
