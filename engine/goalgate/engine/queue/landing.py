"""Land a goal: merge it away from the user's folder, prove the merged tree, and only then fast-forward."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.commits import tree_with_files
from goalgate.engine.checkouts.fast_forward import fast_forward, work_in_the_way
from goalgate.engine.checkouts.leftovers import own_ignored_files
from goalgate.engine.checkouts.merging import (
    Change,
    apply_change,
    commit_applied,
    still_included,
    with_included,
)
from goalgate.engine.checkouts.preparation import prepare, run_setup
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.checkouts.worktrees import check_out
from goalgate.engine.goal.gate_run import NOT_RUNNABLE
from goalgate.engine.goal.state import Wording
from goalgate.engine.goal_runner.branch import from_top
from goalgate.engine.queue import listing
from goalgate.engine.queue.adding import present_ref, users_repository
from goalgate.engine.queue.demands import Demands, Part, add_project_files, demands_of, landed_since
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry, Landing, Refusal
from goalgate.engine.queue.landed import has_landed_on
from goalgate.engine.queue.listing import Listed
from goalgate.engine.queue.merged_gates import OwnedGate, run_gates, without_ended_excuses
from goalgate.engine.queue.present_work import commit_present_work
from goalgate.engine.queue.starting import environment_for
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.repository import read_position
from goalgate.protocol.describe import headline, some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted

_MOST_TRIES = 5


class NotLanded(Exception):
    """Nothing has changed. `culprit` is the goal whose worker could mend it."""

    def __init__(self, why: str, culprit: Entry | None = None) -> None:
        super().__init__(well_formed(why))
        self.culprit = culprit


@dataclass
class Lander:
    entries: Entries
    checkout: Checkout  # the user's, in which they asked
    environment: Mapping[str, str] = field(repr=False)
    say: Callable[[str], None]
    setup: str | None = None  # that the user has added for this landing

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

    async def _parts(self, one: Listed, git: UsersGit, is_forced: bool, claims: ExitStack) -> list[Part]:
        """Return the goals to land, with the earliest first."""
        parts: list[Part] = []
        entry = one.entry
        if entry and entry.landing and entry.is_landed:
            branch, commit = entry.landing.branch.removeprefix("refs/heads/"), entry.landing.commit[:10]
            is_here = await has_landed_on(git, "HEAD", entry)
            way_out = f" `git cherry-pick {commit}` copies it to this branch." * (not is_here)
            raise NotLanded(f"{one.name} has landed already, on {branch} as {commit}.{way_out}")
        if entry and not self.entries.speaks_for_its_goal(entry):
            _require_free_choice(self.entries, entry, is_forced)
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
        if entry and not is_forced:
            await _require_on_this_branch(entry, git)
        return parts

    async def _part(self, one: Listed, git: UsersGit, is_forced: bool) -> Part:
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
        terms = state or entry.goal
        gates, wording = ((*terms.gates, *terms.hidden_gates), state.wording if state else Wording())
        rewritten = from_top(one.attempt, state.rewritten_outputs) if state and one.attempt else ()
        change = Change(entry.base, entry.start, work or entry.start)
        return Part(entry, change, gates, wording, frozenset(rewritten))

    async def _try(self, parts: list[Part], git: UsersGit) -> str | None:
        """Return None if the user's branch moved meanwhile."""
        tip, ref = await self._tip(git)
        name = (ref or "HEAD").removeprefix("refs/heads/")
        landed = await landed_since(self.entries, parts[0].entry, git)
        demands = demands_of(parts, landed)
        included = sorted({path for part in parts for path in await still_included(git, tip, part.change)})
        async with self.entries.shared.worktrees.throwaway(git, tip) as top:
            new = await self._merge(parts, git, top, tip, name, landed)
            await self._clear_way(parts, git, tip, new)  # before the gates, which may be slow
            for subfolder in dict.fromkeys([*(part.entry.subfolder for part in parts), Path()]):
                add_project_files(demands, self.entries, subfolder, git.cwd, top)
            demands.add_setup(parts[-1].entry.subfolder, self.setup)
            results = await self._prove(parts, demands, git, top, tip, name) if demands.gates else []
        if await self._tip(git) != (tip, ref):
            return None
        taken = await self._clear_way(parts, git, tip, new)
        with anyio.CancelScope(shield=True):
            if not await self._move(parts, git, tip, ref, new, taken):
                return None
        excused = sorted({test for one in results for test in one.gate.excused})
        lines = [
            f"Landed {' and '.join(part.entry.goal_name for part in parts)} on {name}, as {new[:10]}.",
            f"{counted(len(results), 'gate')} passed on the merged tree."
            if results
            else "There was no gate to run.",
            f"Still failing, and excused: {some_names(excused, 10)}." * bool(excused),
            f"The changes that it took along are committed too: {some_names(included, 10)}." * bool(included),
        ]
        return well_formed(" ".join(filter(None, lines)))

    async def _tip(self, git: UsersGit) -> tuple[str, str | None]:
        if (position := await read_position(git.cwd)) and position.operation:
            raise NotLanded(f"A {position.operation} is under way in your folder. Finish or abort it first.")
        if any(one.running_goal for one in self.entries.sessions.working_below(git.cwd)):
            raise NotLanded("A goal is running in your own folder. Wait for it, or pause it first.")
        return await git.line("rev-parse", "HEAD"), await present_ref(git)

    async def _merge(
        self, parts: list[Part], git: UsersGit, top: Path, tip: str, name: str, landed: list[Entry]
    ) -> str:
        own = git.within(top)
        for part in parts:
            tip = await with_included(git, tip, part.change)
            await own.output("reset", "--quiet", "--hard", "--no-recurse-submodules", tip)
            if conflicts := await apply_change(own, part.change.start, part.change.end):
                lines = [f"It conflicts with {name} in {some_names(conflicts, 20)}."]
                lines += [
                    f"{other.name} has landed since: {headline(other.goal.text, 300)}" for other in landed
                ]
                raise self._refusal(part, "\n".join(lines), demands_of([], landed).gates)
            tip = await commit_applied(own, tip, part.change.end)
        await check_out(git, top, tip)
        return tip

    async def _prove(
        self, parts: list[Part], demands: Demands, git: UsersGit, top: Path, tip: str, name: str
    ) -> list[OwnedGate]:
        last, own = parts[-1], git.within(top)
        await self._set_up(last, demands, git, top)
        before = await _tracked_files(own)
        results = await self._run(last, [one for one in demands.gates if not one.gate.hidden], top)
        written = sorted(await own.changed_paths(before, await _tracked_files(own)) - demands.rewritten)
        if all(one.gate.status == "passed" for one in results):
            results += await self._run(last, [one for one in demands.gates if one.gate.hidden], top)
        excusing = [one for one in results if one.gate.status == "passed" and one.gate.excused]
        if excusing and tip != parts[0].change.base:
            self.say(f"Looking whether the excused tests still fail on {name}")
            async with self.entries.shared.worktrees.throwaway(git, tip) as bare:
                await self._set_up(last, demands, git, bare)
                on_tip = await self._run(last, excusing, bare)
            results = [one for one in results if one not in excusing]
            results += map(without_ended_excuses, excusing, on_tip)
        if red := [one for one in results if one.gate.status != "passed"]:
            lines = [f"Merged with {name}, it fails.", *(owned.failure() for owned in red)]
            text = "\n".join([*lines, *await self._left_behind(last.entry, git)]).replace(f"{top}/", "")
            if all(owned.gate.exit_code in NOT_RUNNABLE for owned in red):  # no worker can mend this shell
                raise NotLanded(text)
            raise self._refusal(last, text, red)
        if written:
            text = f"Merged with {name}, the gates pass only as they rewrite: {some_names(written, 20)}."
            raise self._refusal(last, text, demands.gates)
        return results

    async def _set_up(self, last: Part, demands: Demands, git: UsersGit, top: Path) -> None:
        shared, environment = self.entries.shared, environment_for(last.entry, self.environment)
        try:
            await prepare(
                git, top, shared.home, environment, "\n".join(command for _, command in demands.setups)
            )
            for subfolder, command in demands.setups:
                self.say(f"Setting up: {command}")
                await run_setup(
                    command, await shared.checkouts.at(top / subfolder).shell_without_goal(environment)
                )
            shared.checkouts.at(top).end_setup()
        except Refused as problem:
            raise self._refusal(last, str(problem)) from None

    async def _run(self, last: Part, gates: list[OwnedGate], top: Path) -> list[OwnedGate]:
        environment = environment_for(last.entry, self.environment)
        return await run_gates(gates, top, self.entries.shared.checkouts, environment, self.say)

    async def _left_behind(self, entry: Entry, git: UsersGit) -> list[str]:
        """Name what the goal's gates had in its worktree, and no commit holds."""
        if not (entry.top.is_dir() and (isolation := self.entries.shared.checkouts.at(entry.top).isolation)):
            return []
        layers = {*isolation.layers.values(), *(entry.top / path for path in isolation.made)}
        installed = sorted(
            one.stem for layer in layers for one in layer.glob("lib/*/site-packages/*.dist-info")
        )
        names = [*installed, *sorted(await own_ignored_files(git.within(entry.top), entry.source))]
        return [
            f"Its worktree also holds packages or ignored files, which do not land: {some_names(names, 10)}. "
            f'If the gates need them, run: goals land {entry.name} --setup "COMMAND"'
        ] * bool(names)

    async def _clear_way(self, parts: list[Part], git: UsersGit, tip: str, new: str) -> dict[str, str]:
        in_the_way, taken = await work_in_the_way(git, tip, new, [part.change for part in parts])
        if in_the_way:
            raise NotLanded(
                f"It changes files in which you have uncommitted work: {some_names(in_the_way, 20)}. "
                "Commit that, or move it aside, and land again."
            )
        return taken

    async def _move(
        self, parts: list[Part], git: UsersGit, tip: str, ref: str | None, new: str, taken: dict[str, str]
    ) -> bool:
        for part in parts:
            part.entry.landing = Landing(
                commit=new,
                branch=ref or "HEAD",
                work=part.change.end,
                gates=tuple(gate.without_result() for gate in part.gates),
                wording=part.wording,
                rewritten=part.rewritten,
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

    def _refusal(self, part: Part, text: str, gates: Sequence[OwnedGate] = ()) -> NotLanded:
        """`gates` join the goal's own if it is handed back."""
        folder = part.entry.subfolder
        joining = tuple(
            one.run_from(folder) for one in gates if not one.gate.hidden or one.subfolder == folder
        )
        part.entry.refusal = Refusal(text=well_formed(text), work=part.change.end, gates=joining)
        self.entries.save(part.entry)
        return NotLanded(text, part.entry)


def _require_free_choice(entries: Entries, entry: Entry, is_forced: bool) -> None:
    group = entries.group(entry)
    assert group is not None
    if any(other.is_landed or other.id in entries.claims for other in entries.members(group)):
        raise NotLanded(
            f"Another attempt at {group.name} has landed, or is at work. `goals show {group.name}` has more."
        )
    if not is_forced:
        raise NotLanded(
            f"{entry.name} has not been chosen. If it is done, `goals choose {entry.name}` does that. "
            "With --force it lands as it is, if the gates pass."
        )


async def _tracked_files(git: UsersGit) -> str:
    """Return a tree of them as they are on the disk."""
    return await tree_with_files(
        git, "HEAD", await git.paths("diff", "--name-only", "--ignore-submodules", "HEAD")
    )


async def _require_on_this_branch(parent: Entry, git: UsersGit) -> None:
    assert parent.landing is not None
    branch = parent.landing.branch
    is_elsewhere = branch != await present_ref(git) and await git.resolve(branch)
    if is_elsewhere and not await has_landed_on(git, "HEAD", parent):
        raise NotLanded(
            f"It builds on {parent.name}, which landed on {branch.removeprefix('refs/heads/')}. "
            "Merge or check out that branch first. --force lands its own change alone."
        )
