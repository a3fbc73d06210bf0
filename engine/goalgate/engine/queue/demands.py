"""What a merged tree must pass: the gates of the goals that land, of those that have, and of the project."""

from dataclasses import dataclass, field
from pathlib import Path

from goalgate.engine.checkouts.merging import Change
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.project_file import ProjectFile, Untrusted, read_project_file
from goalgate.engine.goal.state import GateState, Wording, with_gates
from goalgate.engine.queue.adding import present_ref
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.queue.landed import has_landed_on, is_undone
from goalgate.engine.queue.merged_gates import OwnedGate


@dataclass
class Part:
    """One of the goals that land together."""

    entry: Entry
    change: Change
    gates: tuple[GateState, ...]
    wording: Wording
    rewritten: frozenset[str]  # the committed files that its gates write at every run


@dataclass
class Demands:
    gates: list[OwnedGate] = field(default_factory=list)
    setups: list[tuple[Path, str]] = field(default_factory=list)  # each with its folder
    rewritten: set[str] = field(default_factory=set)

    def add(
        self, entry: Entry, gates: tuple[GateState, ...], wording: Wording, rewritten: frozenset[str]
    ) -> None:
        self.gates += [OwnedGate(entry.name, entry.subfolder, gate, wording) for gate in gates]
        self.add_setup(entry.subfolder, entry.setup)
        self.rewritten |= rewritten

    def add_setup(self, subfolder: Path, command: str | None) -> None:
        if command and (subfolder, command) not in self.setups:
            self.setups.append((subfolder, command))


async def landed_since(entries: Entries, first: Entry, git: UsersGit) -> list[Entry]:
    """List the goals that landed on this branch since that goal began, rebased or not."""
    base, ref, found = first.first_base or first.base or "", await present_ref(git), []
    for other in entries.of(first.project):
        if not (other.landing and other.is_landed) or await git.descends(base, other.landing.commit):
            continue
        if await has_landed_on(git, "HEAD", other) or (
            other.landing.branch == ref and not await is_undone(git, other)
        ):
            found.append(other)
    return found


def demands_of(parts: list[Part], landed: list[Entry]) -> Demands:
    demands = Demands()
    for part in parts:
        demands.add(part.entry, part.gates, part.wording, part.rewritten)
    for other in landed:
        assert other.landing is not None
        demands.add(other, other.landing.gates, other.landing.wording, other.landing.rewritten)
    return demands


def add_project_files(demands: Demands, entries: Entries, subfolder: Path, users: Path, merged: Path) -> None:
    """Both the user's goalgate.toml and the merged tree's count. Raises Untrusted."""
    checkout = entries.shared.checkouts.at(users / subfolder)
    for file in (read_project_file(checkout.folder), read_project_file(merged / subfolder)):
        # A goal's own gates were trusted when it was set.
        if _lacking(demands, subfolder, file) and not checkout.project.is_granted(
            checkout.folder, "trust", file.digest()
        ):
            raise Untrusted(checkout.folder, file)
        new = with_gates(
            (), (gate for gate in file.gates if gate.command in _lacking(demands, subfolder, file))
        )
        demands.gates += [OwnedGate("the project", subfolder, gate, Wording()) for gate in new]
        demands.add_setup(subfolder, None if subfolder in dict(demands.setups) else file.setup)


def _lacking(demands: Demands, subfolder: Path, file: ProjectFile) -> set[str]:
    known = {one.gate.command for one in demands.gates if one.subfolder == subfolder and not one.gate.hidden}
    return set(file.commands) - known - {command for _, command in demands.setups}
