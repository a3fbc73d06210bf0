"""Check a goal for a worktree, and store it. Nothing is created unless all is well."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.commits import is_within, tree_with_files, uncommitted
from goalgate.engine.checkouts.goal_names import BRANCH_PREFIX, choose_name, names_in_use
from goalgate.engine.checkouts.hidden_files import keep_hidden_files, refuse_if_seen
from goalgate.engine.checkouts.preparation import refuse_paths_into
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.settings import Settings
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.state.goals import Goal
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.repository import repository_root
from goalgate.protocol import commands as c
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused


@dataclass
class Request:
    command: c.NewGoalTerms
    goal: Goal
    notify: tuple[str, ...]
    checkout: Checkout
    settings: Settings
    environment: Mapping[str, str]


async def users_repository(folder: Path, environment: Mapping[str, str]) -> UsersGit:
    if not (top := await repository_root(folder)):
        raise Refused(
            f"A worktree needs a git repository, and {folder} is not in one. Run `git init`, and "
            "commit your files."
        )
    git = UsersGit.of(top, environment)
    if not await git.resolve("HEAD"):
        raise Refused("A worktree starts from a commit, and this repository has none yet. Commit your files.")
    return git


async def present_ref(git: UsersGit) -> str | None:
    """Return the branch that is checked out, as a whole ref."""
    return (await git.attempt("symbolic-ref", "--quiet", "HEAD")).stdout.decode(
        errors="replace"
    ).strip() or None


async def add_entry(entries: Entries, asked: Request) -> tuple[Entry, str]:
    """Also return what the user should hear of their uncommitted changes."""
    command, checkout, shared = asked.command, asked.checkout, entries.shared
    if checkout.isolation:
        raise Refused(f"This is a goal's worktree. Add goals in your own folder, {checkout.users_folder}.")
    git = await users_repository(checkout.folder, asked.environment)
    head, subfolder = await git.line("rev-parse", "HEAD"), checkout.folder.relative_to(git.cwd)
    if subfolder.parts and not (command.include_changes or await git.resolve(f"{head}:{subfolder}")):
        raise Refused(f"{subfolder} is in no commit yet. Commit it, or pass --include-changes.")
    refuse_paths_into(
        git.cwd, [gate.command for gate in (*asked.goal.gates, *asked.goal.hidden_gates)], asked.environment
    )
    for source in (Path(source) for source, _ in asked.goal.proof.hidden_files):
        is_inside = source.is_relative_to(git.cwd)
        refuse_if_seen(
            source,
            is_inside and (command.include_changes or bool(await git.paths("ls-files", "--", str(source)))),
        )
    async with entries.adding:
        name = choose_name(command.goal_name, asked.goal.text, await _names_taken(entries, checkout, git))
        parent = _parent(entries, checkout.project.root, command)
        entry = Entry(
            name=name,
            goal=asked.goal.model_copy(update={"name": name}),
            project=checkout.project.root,
            source=git.cwd,
            subfolder=subfolder,
            top=worktree_for(entries, name, asked.goal.id, git.cwd),
            added_at=shared.runtime.clock.now(),
            from_ref=await present_ref(git) or head,
            after=parent.id if parent else None,
            setup=asked.goal.proof.setup,
            has_own_setup=bool(command.setup),
            mode=getattr(command, "mode", None)
            or (None if asked.settings.mode == "ask" else asked.settings.mode),
            effort=command.effort or asked.settings.chosen_effort,
            notify=asked.notify,
            variables=_kept_variables(asked.settings),
            is_queued=isinstance(command, c.GoalsAdd),
        )
        if files := asked.goal.proof.hidden_files:
            keep_hidden_files(files, shared.home.hidden / entry.id)
        said = await _settle_changes(entry, git, head, command.include_changes)
        await entries.store(entry)
    return entry, said


def worktree_for(entries: Entries, name: str, goal_id: str, source: Path) -> Path:
    return entries.shared.worktrees.top_for(
        f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:30]}-{goal_id[:6]}", source
    )


async def _names_taken(entries: Entries, checkout: Checkout, git: UsersGit) -> set[str]:
    heads = f"refs/heads/{BRANCH_PREFIX}"
    if await git.resolve(heads.rstrip("/")):
        raise Refused(
            f"Goals work on branches named {BRANCH_PREFIX}NAME, which git cannot have beside your branch "
            f"{BRANCH_PREFIX.rstrip('/')}. Rename that one."
        )
    branches = (await git.line("for-each-ref", "--format=%(refname)", heads)).splitlines()
    queued = {entry.name for entry in entries.of(checkout.project.root) if not entry.dropped}
    return (
        {ref.removeprefix(heads) for ref in branches}
        | queued
        | await names_in_use(checkout, entries.shared.store)
    )


def _parent(entries: Entries, project: Path, command: c.NewGoalTerms) -> Entry | None:
    if not (isinstance(command, c.GoalsAdd) and command.after):
        return None
    if command.include_changes:
        raise Refused(
            "--after starts from another goal's branch, so it cannot --include-changes. Give that to "
            "the first goal."
        )
    known = {entry.name.casefold(): entry for entry in entries.of(project) if not entry.dropped}
    if not (parent := known.get(command.after.strip().casefold().removeprefix(BRANCH_PREFIX))):
        names = some_names([entry.name for entry in known.values()], 20) or "none"
        raise Refused(
            f"--after names no goal in a worktree: {command.after.strip()}. Those here are: {names}."
        )
    return parent


async def _settle_changes(entry: Entry, git: UsersGit, head: str, is_wanted: bool) -> str:
    """They are taken as they are now, since the user keeps working."""
    changed = sorted(await uncommitted(git))
    submodules = await git.submodules(head)
    files = [path for path in changed if not (path.endswith("/") or is_within(path, submodules))]
    venvs = [str(Path(path).parent) for path in files if path.endswith("/pyvenv.cfg")]
    files = [path for path in files if not (is_within(path, venvs) or "node_modules" in path.split("/"))]
    nested = [path for path in changed if path.endswith("/") or is_within(path, submodules)]
    said = [nested and f"Changes in nested repositories are left out: {some_names(nested)}."]
    if files and is_wanted:
        message = "Work that was not committed\n\nThe goal that follows was built on it.\n"
        entry.base, entry.start = (
            head,
            await git.commit(await tree_with_files(git, head, files), [head], message),
        )
        await git.output("update-ref", entry.start_ref, entry.start)
        said.append(f"It takes your uncommitted changes along: {some_names(files)}.")
    elif files and not entry.after:
        said.append(
            f"Your uncommitted changes are left out: {some_names(files)}. --include-changes takes them along."
        )
    return well_formed("\n".join(line for line in said if isinstance(line, str)))


def _kept_variables(settings: Settings) -> dict[str, str]:
    variables = {
        "GOALGATE_MODEL": settings.model.strip(),
        "GOALGATE_JUDGE_MODEL": settings.judge_model.strip(),
        "GOALGATE_EXAMINER_MODEL": settings.examiner_model.strip(),
        "GOALGATE_SANDBOX": "1" * settings.sandbox,
        "GOALGATE_SANDBOX_NETWORK": "1" * settings.sandbox_network,
    }
    return {name: value for name, value in variables.items() if value}
