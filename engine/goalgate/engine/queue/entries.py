"""The entries of every project's queue, and who is at work on each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio

from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.goal.signals import Landed
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.landed import is_undone
from goalgate.engine.sessions.registry import SessionRegistry
from goalgate.engine.sessions.session import Session
from goalgate.engine.sessions.shared import SharedParts
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.waiting import Signal
from goalgate.protocol.errors import Refused


class Entries:
    def __init__(self, sessions: SessionRegistry, shared: SharedParts) -> None:
        self.sessions = sessions
        self.shared = shared
        self.changed = Signal()
        self.by_id: dict[str, Entry] = {}
        self.claims: dict[str, str] = {}  # what is being done with an entry, by its id
        self.stoppers: dict[str, Callable[[], None]] = {}  # each takes an entry away from the run that has it
        self.resting: set[str] = set()  # claimed attempts that wait for their model, and so hold no place
        self.adding = anyio.Lock()  # so that no name is given twice
        self.landing: dict[Path, anyio.Lock] = defaultdict(anyio.Lock)  # one at a time in each project

    async def load(self) -> None:
        stored = await self.shared.store.documents(Entry, "queued")
        self.by_id = {entry.id: entry for entry in sorted(stored, key=lambda entry: entry.added_at)}
        await self.shared.worktrees.remove_what_a_crash_left()

    def of(self, project: Path) -> list[Entry]:
        """In the order in which they were added."""
        return [entry for entry in self.by_id.values() if entry.project == project]

    def parent(self, entry: Entry) -> Entry | None:
        """Until the entry starts, it follows whichever attempt is chosen."""
        if not (group := self.shared.groups.get(entry.after)):
            return self.by_id.get(entry.after or "")
        members = sorted(self.members(group), key=lambda one: (one.id != group.chosen, bool(one.dropped)))
        return members[0] if members else None

    def group(self, entry: Entry) -> AttemptGroup | None:
        return self.shared.groups.get(entry.member.group_id) if entry.member else None

    def members(self, group: AttemptGroup) -> list[Entry]:
        members = [entry for entry in self.by_id.values() if entry.goal_id == group.id]
        return sorted(members, key=lambda entry: entry.member.number if entry.member else 0)

    def speaks_for_its_goal(self, entry: Entry) -> bool:
        return not (group := self.group(entry)) or group.chosen == entry.id

    def save(self, entry: Entry) -> None:
        self.by_id[entry.id] = entry
        self.shared.store.put_document("queued", entry.id, entry.model_dump_json())
        self._note_change()

    async def store(self, entry: Entry) -> None:
        """Save it before a step that a later server must know of."""
        self.save(entry)
        await self.shared.store.writer.commit()

    def erase(self, entry: Entry) -> None:
        del self.by_id[entry.id]
        self.shared.store.delete_document("queued", entry.id)
        if (group := self.group(entry)) and not self.members(group):
            self.shared.groups.erase(group)
        self._note_change()

    @contextmanager
    def claiming(self, entry: Entry | AttemptGroup, doing: str) -> Iterator[None]:
        if other := self.claims.get(entry.id):
            raise Refused(f"{entry.name} is {other}. Wait for that, or stop it first.")
        self.claims[entry.id] = doing
        self.shared.goal_versions.advance()
        try:
            yield
        finally:
            del self.claims[entry.id]
            self._note_change()

    async def stop(self, entry: Entry, reason: str) -> None:
        """Return once no run has it any more, even if its worktree was still being prepared."""
        if (session := await self.session_of(entry)) and session.goal.is_going:
            session.stop(reason)
            session.changed()
        while stop := self.stoppers.get(entry.id):
            changed = self.changed.next()
            stop()
            if entry.id in self.stoppers:
                await changed.wait()

    async def session_of(self, entry: Entry) -> Session | None:
        """Return it only while the entry's goal is its own."""
        with suppress(Refused):
            session = await self.sessions.find(entry.session_id) if entry.session_id else None
            return session if session and session.record.goal_id == entry.id else None
        return None

    async def confirm_landings(self, project: Path) -> None:
        """A server may have been killed just as a branch moved, and the user may have moved it back."""
        for entry in self.of(project):
            if (landing := entry.landing) and not entry.dropped and entry.id not in self.claims:
                git = UsersGit.of(entry.source, {})
                with suppress(GitFailed):
                    if not landing.is_confirmed and await git.descends(landing.branch, landing.commit):
                        await self.note_landed(entry)
                    elif landing.is_confirmed and await is_undone(git, entry):
                        await self.note_landed(entry, is_landed=False)

    async def note_landed(self, entry: Entry, is_landed: bool = True) -> None:
        assert entry.landing is not None
        entry.landing.is_confirmed, entry.refusal = is_landed, None
        self.save(entry)
        if is_landed and (group := self.group(entry)) and group.chosen != entry.id:
            group.chosen, group.choice = entry.id, f"You landed {entry.name}."
            group.branches_are_due = True
            self.shared.groups.save(group)
        if session := await self.session_of(entry):
            session.goal.apply(Landed(is_landed))

    def _note_change(self) -> None:
        self.changed.notify()
        self.shared.goal_versions.advance()
