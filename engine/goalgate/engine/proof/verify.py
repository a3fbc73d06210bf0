"""The proof for any change, whoever wrote it. All runs in copies, so the repository stays as it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from goalgate.engine.checkouts.throwaway import Throwaways
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.checkouts.worktrees import check_out
from goalgate.engine.config.project_file import FILE_NAME, ProjectFile, read_project_file
from goalgate.engine.goal.gate_run import NOT_RUNNABLE
from goalgate.engine.goal.state import GateState, Wording
from goalgate.engine.proof.change import Change
from goalgate.engine.proof.proof import Proof
from goalgate.engine.proof.results import Found, doubt
from goalgate.engine.proof.runs import CopyRuns
from goalgate.engine.util.clock import Clock
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.protocol.describe import headline
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import Doubt, Verification

_IN_A_COPY = "It runs in a copy that lacks ignored files, unless .worktreeinclude or --setup gives it them."
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


async def find_base(git: UsersGit, typed: str | None) -> str:
    """Return the commit at which HEAD left that ref, as a pull request is compared."""
    found = [
        await git.resolve(f"{name}^{{commit}}") for name in ([typed.strip()] if typed else _MAIN_BRANCHES)
    ]
    if typed and not found[0]:
        raise Refused(f"--base names no commit: {typed.strip()}. In CI, fetch the whole history first.")
    if not any(found):
        raise Refused(
            "There is no main branch to compare with. Name a commit with --base. In CI, fetch the whole "
            "history first."
        )
    shared = (await git.attempt("merge-base", "HEAD", next(filter(None, found)))).stdout.decode().strip()
    if not shared:
        raise Refused(
            f"HEAD shares no commit with {typed or 'the main branch'}. Fetch the whole history, or name "
            "another --base."
        )
    return shared


@dataclass
class Verifier:
    throwaways: Throwaways
    clock: Clock
    report: Callable[[str], None]
    gates: Sequence[GateState]
    hidden_gates: Sequence[GateState]
    mutate: float | None

    async def verify(self, base: str, accepted: Sequence[str]) -> Verification:
        copies = self.throwaways
        git, folder = UsersGit.of(copies.source_top, copies.environment), copies.source.folder
        async with copies.empty() as top:
            await check_out(git, top, base)
            store = copies.checkouts.at(top).snapshots
            users = Snapshots(
                git.cwd, copies.home, partial(copies.checkouts.private_files.prefixes, git.cwd), owner=top
            )
            before, after = [
                await store.seen_from((await one.take()).tree, copies.subfolder) for one in (store, users)
            ]
            (top / copies.subfolder).mkdir(parents=True, exist_ok=True)
            loosened = _loosened_gates(_read(top / copies.subfolder), read_project_file(folder))
            runs = CopyRuns(copies, Wording(), store.blobs, lambda doing: self.report(f"The base: {doing}"))
            gates = await runs.run(self.gates, await copies.prepare(top), is_baseline=True)
            runs.report = lambda doing: self.report(f"The change: {doing}")
            async with copies.of_tree(store, after) as copy:
                gates = await runs.run(gates, copy)
            for gate in (gate for gate in gates if gate.status != "passed"):
                _explain(gate)
            found = Found(hidden_gates=list(self.hidden_gates))
            if all(gate.status == "passed" for gate in gates):
                runs.report = lambda doing: self.report(f"The proof: {doing}")
                own = f"{copies.subfolder}/".removeprefix("./")
                proof = Proof(
                    await Change.between(store, before, after),
                    gates,
                    runs,
                    folder,
                    copies.environment,
                    [path.removeprefix(own) for path in await users.ignored() if path.startswith(own)],
                    int(await git.line("show", "--no-patch", "--format=%ct", base)) * 10**9,
                    is_start_known=False,
                    hidden_gates=self.hidden_gates,
                )
                found = await proof.find()
                found.doubts += loosened
                if self.mutate and all(gate.status == "passed" for gate in found.hidden_gates):
                    found.notes += await proof.mutate(self.clock, self.mutate)
        if before == after:
            found.notes.append(
                doubt("no-change", "Nothing differs from the base. Name an earlier one with --base.", "")
            )
        result = _result(base, [*gates, *found.hidden_gates], found, accepted)
        return result.model_copy(update={"folder": str(copies.subfolder)})


def _explain(gate: GateState) -> None:
    """Raises Refused for a gate that could start neither before nor after the change."""
    if gate.exit_code in NOT_RUNNABLE and gate.began_without_checks:
        raise Refused(f"`{headline(gate.command)}` cannot start: {headline(gate.output, 300)}\n{_IN_A_COPY}")
    if gate.baseline and gate.baseline.status == "failed" and set(gate.failing) <= set(gate.baseline.failing):
        gate.hint = f"It fails at the base too. {_IN_A_COPY}"


def _read(folder: Path) -> ProjectFile:
    try:
        return read_project_file(folder)
    except Refused:  # the change may be what mends it
        return ProjectFile()


def _loosened_gates(old: ProjectFile, new: ProjectFile) -> list[Doubt]:
    """The gates come from the changed files, and the base's are not run untrusted."""
    present, found = {gate.command: gate for gate in new.gates}, []
    for gate in old.gates:
        now = present.get(gate.command)
        excuses_more = now and (
            set(now.known_failures) - set(gate.known_failures) or now.allow_existing > gate.allow_existing
        )
        if not now or excuses_more or now.passes < gate.passes:
            text = f"The gate `{headline(gate.command)}` {'asks for less than it did' if now else 'is gone'}."
            found.append(doubt("gates", text, (gate.command, now and now.to_json()), FILE_NAME, 1))
    if new.setup != old.setup and old.gates:
        found.append(
            doubt("gates", "The `setup` that runs before the gates has changed.", new.setup, FILE_NAME, 1)
        )
    return found


def _result(base: str, gates: list[GateState], found: Found, accepted: Sequence[str]) -> Verification:
    wanted = {word.strip("[]").upper() for text in accepted for word in text.replace(",", " ").split()}
    for letter, each in (("W", found.doubts), ("N", found.notes)):
        for one in each:
            one.id = letter + one.id.upper()
    for one in found.doubts:
        one.excused_by = "user" if one.id in wanted else None
    is_green = all(gate.status == "passed" for gate in gates)
    for unknown in sorted(wanted - {one.id for one in found.doubts}) if is_green else ():
        found.notes.append(
            Doubt(
                id=f"N{unknown[1:]}",
                kind="accept",
                text=f"--accept names {unknown}, and there is no such doubt.",
            )
        )
    return Verification(
        ok=is_green and all(one.excused_by for one in found.doubts),
        base=base,
        gates=tuple(gate.public() for gate in gates),
        doubts=tuple(found.doubts),
        notes=tuple(found.notes),
    )
