"""Land a goal: merge it away from the user's folder, prove the merged tree, and only then fast-forward."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.fast_forward import fast_forward, work_in_the_way
from goalgate.engine.checkouts.merging import Change, apply_change, commit_applied, with_included
from goalgate.engine.checkouts.preparation import prepare, run_setup
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.checkouts.worktrees import check_out
from goalgate.engine.config.project_file import read_project_file
from goalgate.engine.goal.state import GateState, Wording, with_gates
from goalgate.engine.queue import listing
from goalgate.engine.queue.adding import present_ref, users_repository
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry, Landing, Refusal
from goalgate.engine.queue.listing import Listed
from goalgate.engine.queue.merged_gates import OwnedGate, red_gates
from goalgate.engine.queue.present_work import commit_present_work
from goalgate.engine.queue.starting import environment_for
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.repository import read_position
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted

_MOST_TRIES = 5


class NotLanded(Exception):
    """Nothing has changed. `culprit` is the goal whose worker could mend it."""

    def __init__(self, why: str, culprit: Entry | None = None) -> None:
        super().__init__(well_formed(why))
        self.culprit = culprit


@dataclass
class _Part:
    entry: Entry
    change: Change
    gates: tuple[GateState, ...]
    wording: Wording


@dataclass
class Lander:
    entries: Entries
    checkout: Checkout  # the user's, in which they asked
    environment: Mapping[str, str] = field(repr=False)
    say: Callable[[str], None]

    async def land(self, one: Listed, is_forced: bool) -> str:
        """Raises NotLanded. A goal and those that it follows land together, or not at all."""
        git = await users_repository(self.checkout.users_folder, self.environment)
        async with self.entries.landing[self.checkout.project.root]:
            with ExitStack() as claims:
                parts = await self._parts(one, git, is_forced, claims)
                for _ in range(_MOST_TRIES):
                    if said := await self._try(parts, git):
                        return said
                    self.say("Your branch has moved meanwhile, so the landing starts again.")
        raise NotLanded(
            f"Your branch moved during {_MOST_TRIES} tries in a row. Land it when that has stopped."
        )

    async def _parts(self, one: Listed, git: UsersGit, is_forced: bool, claims: ExitStack) -> list[_Part]:
        """Return the goals to land, with the earliest first."""
        parts: list[_Part] = []
        entry = one.entry
        if entry and entry.is_landed:
            raise NotLanded(f"{entry.name} has landed already.")
        while entry and not entry.is_landed and not (entry.dropped and is_forced and parts):
            if entry.dropped:
                whose = f"It builds on {entry.name}, which" if parts else entry.name
                raise NotLanded(
                    f"{whose} was dropped." + " --force lands its own change alone." * bool(parts)
                )
            if self.entries.sessions.working_below(entry.top) or entry.id in self.entries.claims:
                raise NotLanded(f"{entry.name} is still at work. Wait for it, or stop it first.")
            claims.enter_context(self.entries.claiming(entry, "being landed"))
            await listing.check_if_stale(
                self.entries, found := await listing.in_worktrees(self.entries, [entry])
            )
            parts.insert(0, await self._part(found[0], git, is_forced))
            entry = self.entries.parent(entry)
        return parts

    async def _part(self, one: Listed, git: UsersGit, is_forced: bool) -> _Part:
        entry, state = one.entry, one.state
        assert entry is not None
        if not (entry.has_worktree and entry.base and entry.start):
            raise NotLanded(f"{entry.name} has not started, so there is nothing to land.")
        if not (one.is_proven or is_forced):
            how = "stale: its files have changed since it was judged" if state and state.stale else "not done"
            raise NotLanded(
                f"{entry.name} is {how}. `goals show {entry.name}` says what it needs. "
                "With --force it lands as it is, if the gates pass."
            )
        work = state.commit if state and one.is_proven else None
        work = work or await commit_present_work(one, git, self.entries.shared.home, with_outputs=False)
        gates, wording = (state.gates, state.wording) if state else (entry.goal.gates, Wording())
        return _Part(entry, Change(entry.base, entry.start, work or entry.start), gates, wording)

    async def _try(self, parts: list[_Part], git: UsersGit) -> str | None:
        """Return None if the user's branch moved meanwhile."""
        tip, ref = await self._tip(git)
        name = (ref or "HEAD").removeprefix("refs/heads/")
        gates, setups = await self._demands(parts, git)
        async with self.entries.shared.worktrees.throwaway(git, tip) as top:
            new = await self._merge(parts, git, top, tip, name)
            await self._clear_way(parts, git, tip, new)  # before the gates, which may be slow
            await self._prove(parts[-1], gates, setups, git, top, name)
        if await self._tip(git) != (tip, ref):
            return None
        taken = await self._clear_way(parts, git, tip, new)
        with anyio.CancelScope(shield=True):
            if not await self._move(parts, git, tip, ref, new, taken):
                return None
        names, count = (
            " and ".join(part.entry.name for part in parts),
            len({(one.subfolder, one.gate.command) for one in gates}),
        )
        proof = f"{counted(count, 'gate')} passed on the merged tree" if count else "There was no gate to run"
        return f"Landed {names} on {name}, as {new[:10]}. {proof}."

    async def _tip(self, git: UsersGit) -> tuple[str, str | None]:
        if (position := await read_position(git.cwd)) and position.operation:
            raise NotLanded(f"A {position.operation} is under way in your folder. Finish or abort it first.")
        if any(one.running_goal for one in self.entries.sessions.working_below(git.cwd)):
            raise NotLanded("A goal is running in your own folder. Wait for it, or pause it first.")
        return await git.line("rev-parse", "HEAD"), await present_ref(git)

    async def _demands(
        self, parts: list[_Part], git: UsersGit
    ) -> tuple[list[OwnedGate], list[tuple[Path, str]]]:
        """Return the gates that the merged tree must pass, and the commands that set it up."""
        gates = [
            OwnedGate(p.entry.name, p.entry.subfolder, gate, p.wording) for p in parts for gate in p.gates
        ]
        owners = [part.entry for part in parts]
        for other in self.entries.of(self.checkout.project.root):
            if (
                (landing := other.landing)
                and other.is_landed
                and await self._is_newer(landing, parts[0], git)
            ):
                gates += [
                    OwnedGate(other.name, other.subfolder, gate, landing.wording) for gate in landing.gates
                ]
                owners.append(other)
        setups = [(entry.subfolder, entry.setup) for entry in owners if entry.setup]
        for subfolder in dict.fromkeys([*(part.entry.subfolder for part in parts), Path()]):
            known = {one.gate.command for one in gates if one.subfolder == subfolder}
            file = read_project_file(git.cwd / subfolder)
            # A goal's own gates were trusted when it was set.
            if set(file.commands) - known - {command for _, command in setups}:
                self.entries.shared.checkouts.at(git.cwd / subfolder).trusted_project_file()
            lacking = with_gates((), (gate for gate in file.gates if gate.command not in known))
            gates += [OwnedGate("the project", subfolder, gate, Wording()) for gate in lacking]
            setups += [(subfolder, file.setup)] if file.setup and subfolder not in dict(setups) else []
        return gates, list(dict.fromkeys(setups))

    async def _is_newer(self, landing: Landing, first: _Part, git: UsersGit) -> bool:
        """Say whether it landed on this branch since the goal's base, even if a rebase has rewritten it."""
        is_here = landing.branch == await present_ref(git) or await git.descends("HEAD", landing.commit)
        return is_here and not await git.descends(first.change.base, landing.commit)

    async def _merge(self, parts: list[_Part], git: UsersGit, top: Path, tip: str, name: str) -> str:
        own = git.within(top)
        for part in parts:
            tip = await with_included(own, tip, part.change)
            await own.output("reset", "--quiet", "--hard", "--no-recurse-submodules", tip)
            if conflicts := await apply_change(own, part.change.start, part.change.end):
                raise self._refusal(part, f"It conflicts with {name} in {some_names(conflicts, 20)}.")
            tip = await commit_applied(own, tip, part.change.end)
        await check_out(git, top, tip)
        return tip

    async def _prove(
        self,
        last: _Part,
        gates: list[OwnedGate],
        setups: list[tuple[Path, str]],
        git: UsersGit,
        top: Path,
        name: str,
    ) -> None:
        if not gates:
            return
        shared, environment = self.entries.shared, environment_for(last.entry, self.environment)
        try:
            await prepare(git, top, shared.home, environment, "\n".join(command for _, command in setups))
            for subfolder, command in setups:
                self.say(f"Setting up: {command}")
                await run_setup(
                    command, await shared.checkouts.at(top / subfolder).shell_without_goal(environment)
                )
        except Refused as problem:
            raise NotLanded(str(problem)) from None
        if red := await red_gates(gates, top, shared.checkouts, environment, self.say):
            text = "\n".join([f"Merged with {name}, it fails.", *(owned.failure() for owned in red)])
            text = text.replace(f"{top}/", "")
            raise self._refusal(last, text, tuple(owned.run_from(last.entry.subfolder) for owned in red))

    async def _clear_way(self, parts: list[_Part], git: UsersGit, tip: str, new: str) -> dict[str, str]:
        in_the_way, taken = await work_in_the_way(git, tip, new, [part.change for part in parts])
        if in_the_way:
            raise NotLanded(
                f"It changes files in which you have uncommitted work: {some_names(in_the_way, 20)}. "
                "Commit that, or move it aside, and land again."
            )
        return taken

    async def _move(
        self, parts: list[_Part], git: UsersGit, tip: str, ref: str | None, new: str, taken: dict[str, str]
    ) -> bool:
        for part in parts:
            part.entry.landing = Landing(
                commit=new,
                branch=ref or "HEAD",
                work=part.change.end,
                gates=tuple(gate.without_result() for gate in part.gates),
                wording=part.wording,
                time=self.entries.shared.runtime.clock.now(),
            )
            await self.entries.store(part.entry)
        try:
            await fast_forward(git, tip, new, taken, f"goalgate: land {parts[-1].entry.name}")
        except GitFailed as error:
            if await git.resolve("HEAD") != tip:
                return False
            raise NotLanded(f"git could not bring your files up to date: {error}") from None
        for part in parts:
            await self.entries.note_landed(part.entry)
        return True

    def _refusal(self, part: _Part, text: str, gates: tuple[GateState, ...] = ()) -> NotLanded:
        part.entry.refusal = Refusal(text=well_formed(text), work=part.change.end, gates=gates)
        self.entries.save(part.entry)
        return NotLanded(text, part.entry)
