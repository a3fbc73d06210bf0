"""What several attempts at one goal share: their budget, and the choice among them."""

from dataclasses import dataclass, field

from pydantic import Field

from goalgate.engine.goal.state import GoalState
from goalgate.engine.storage.store import Store
from goalgate.protocol.types import Budget, Usage, Wire


class AttemptGroup(Wire):
    id: str
    name: str
    budget: Budget
    notify: tuple[str, ...] = ()
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0  # in which any attempt was going
    is_prepared: bool = False  # one attempt has run the baseline and set the exam for all
    chosen: str | None = None  # the attempt's id
    choice: str = ""  # why
    branches_are_due: bool = False  # they have yet to be brought in line with the choice

    def as_spent_by(self, goal: GoalState) -> GoalState:
        return goal.model_copy(update={"usage": self.usage, "seconds": self.seconds, "budget": self.budget})


@dataclass
class AttemptGroups:
    _store: Store
    _by_id: dict[str, AttemptGroup]
    _timed_until: dict[str, float] = field(default_factory=dict)

    @classmethod
    async def load(cls, store: Store) -> "AttemptGroups":
        return cls(store, {group.id: group for group in await store.documents(AttemptGroup, "attempts")})

    def get(self, group_id: str | None) -> AttemptGroup | None:
        return self._by_id.get(group_id or "")

    def is_open(self, group_id: str | None) -> bool:
        """Say whether it is a group in which none has been chosen."""
        return (group := self.get(group_id)) is not None and not group.chosen

    def save(self, group: AttemptGroup) -> None:
        self._by_id[group.id] = group
        self._store.put_document("attempts", group.id, group.model_dump_json())

    def erase(self, group: AttemptGroup) -> None:
        del self._by_id[group.id]
        self._store.delete_document("attempts", group.id)

    def charge(self, group: AttemptGroup, usage: Usage) -> None:
        group.usage += usage
        self.save(group)

    def count_time(self, group: AttemptGroup, since: float, now: float) -> None:
        """Time in which several attempts go on counts once."""
        group.seconds += max(0, now - max(since, self._timed_until.get(group.id, since)))
        self._timed_until[group.id] = now
