"""Check a goal for a worktree, and store it. Nothing is created unless all is well."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from goalgate.engine.checkouts.checkout import Checkout
from goalgate.engine.checkouts.commits import is_within, tree_with_files, uncommitted
from goalgate.engine.checkouts.goal_names import BRANCH_PREFIX, attempt_name, choose_name, names_in_use
from goalgate.engine.checkouts.hidden_files import keep_hidden_files, refuse_if_seen
from goalgate.engine.checkouts.preparation import refuse_paths_into
from goalgate.engine.checkouts.users_git import UsersGit
from goalgate.engine.config.settings import Settings
from goalgate.engine.models.endpoints import MissingKey, find_endpoint
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry, Membership
from goalgate.engine.state.attempt_groups import AttemptGroup
from goalgate.engine.state.goals import Goal
from goalgate.engine.util.text import well_formed
from goalgate.engine.workspace.repository import repository_root
from goalgate.protocol import commands as c
from goalgate.protocol.commands.goals import MOST_ATTEMPTS
from goalgate.protocol.describe import some_names
from goalgate.protocol.errors import Refused
from goalgate.protocol.units import counted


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
    """Return the first of several attempts, and what the user should hear of their uncommitted changes."""
    command, checkout, shared = asked.command, asked.checkout, entries.shared
    if checkout.isolation:
        raise Refused(f"This is a goal's worktree. Add goals in your own folder, {checkout.users_folder}.")
    git = await users_repository(checkout.folder, asked.environment)
    head, subfolder = await git.line("rev-parse", "HEAD"), checkout.folder.relative_to(git.cwd)
    if subfolder.parts and not (command.include_changes or await git.resolve(f"{head}:{subfolder}")):
        raise Refused(f"{subfolder} is in no commit yet. Commit it, or pass --include-changes.")
    checks = [gate.command for gate in (*asked.goal.gates, *asked.goal.hidden_gates)]
    refuse_paths_into(git.cwd, [*checks, *filter(None, [command.metric])], asked.environment)
    models = _attempt_models(asked)
    for source in (Path(source) for source, _ in asked.goal.proof.hidden_files):
        is_inside = source.is_relative_to(git.cwd)
        refuse_if_seen(
            source,
            is_inside and (command.include_changes or bool(await git.paths("ls-files", "--", str(source)))),
        )
    async with entries.adding:
        name = choose_name(
            command.goal_name, asked.goal.text, await _names_taken(entries, checkout, git), len(models)
        )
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
            after=parent.goal_id if parent else None,
            setup=asked.goal.proof.setup,
            has_own_setup=bool(command.setup),
            mode=getattr(command, "mode", None)
            or (None if asked.settings.mode == "ask" else asked.settings.mode),
            effort=command.effort or asked.settings.chosen_effort,
            notify=asked.notify,
            variables=_kept_variables(asked.settings, models[0]),
            model=models[0],
            is_queued=isinstance(command, c.GoalsAdd),
        )
        if files := asked.goal.proof.hidden_files:
            keep_hidden_files(files, shared.home.hidden / entry.id)
        said = await _settle_changes(entry, git, head, command.include_changes)
        with anyio.CancelScope(shield=True):  # once it is in the queue, it must not read as cancelled
            if len(models) > 1:
                return await _add_attempts(entries, entry, models, git), said
            await entries.store(entry)
    return entry, said


def _attempt_models(asked: Request) -> list[str | None]:
    """The models take turns if there are more attempts. None stands for the usual worker."""
    named, count = [name.strip() for name in asked.command.attempt_models], asked.command.attempt_count
    if len(named) > count:
        raise Refused(f"There are {len(named)} models for {counted(count, 'attempt')}. Leave --attempts out.")
    if count > MOST_ATTEMPTS:
        raise Refused(f"A goal can have up to {MOST_ATTEMPTS} attempts. Name fewer models.")
    for name in named:
        with suppress(MissingKey):  # keys come from whoever runs the queue
            find_endpoint("worker", asked.settings.model_copy(update={"model": name}), asked.environment)
    return [named[at % len(named)] if named else None for at in range(count)]


async def _add_attempts(entries: Entries, whole: Entry, models: list[str | None], git: UsersGit) -> Entry:
    """They are stored as one, so no kill can leave some of them."""
    attempts = []
    for number, model in enumerate(models, 1):
        name, own_id = attempt_name(whole.name, number), secrets.token_hex(6)
        own = {
            "name": name,
            "goal": whole.goal.model_copy(update={"id": own_id, "name": name}, deep=True),
            "top": worktree_for(entries, name, own_id, whole.source),
            "member": Membership(group_id=whole.id, goal_name=whole.name, number=number),
            "model": model,
            "notify": (),
            "is_queued": True,
        }
        attempts.append(whole.model_copy(update=own, deep=True))
        if whole.start:
            await git.output("update-ref", attempts[-1].start_ref, whole.start)
    if whole.start:
        await git.output("update-ref", "-d", whole.start_ref)
    group = AttemptGroup(id=whole.id, name=whole.name, budget=whole.goal.budget, notify=whole.notify)
    entries.shared.groups.save(group)
    for attempt in attempts:
        entries.save(attempt)
    await entries.shared.store.writer.commit()
    return attempts[0]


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
    queued = {
        name
        for entry in entries.of(checkout.project.root)
        if not entry.dropped
        for name in (entry.name, entry.goal_name)
    }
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
    known = {entry.goal_name.casefold(): entry for entry in entries.of(project) if not entry.dropped}
    if not (parent := known.get(command.after.strip().casefold().removeprefix(BRANCH_PREFIX))):
        names = some_names([entry.goal_name for entry in known.values()], 20) or "none"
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


def _kept_variables(settings: Settings, first_worker: str | None) -> dict[str, str]:
    variables = {
        "GOALGATE_MODEL": settings.model.strip() or first_worker or "",
        "GOALGATE_JUDGE_MODEL": settings.judge_model.strip(),
        "GOALGATE_EXAMINER_MODEL": settings.examiner_model.strip(),
        "GOALGATE_SANDBOX": "1" * settings.sandbox,
        "GOALGATE_SANDBOX_NETWORK": "1" * settings.sandbox_network,
    }
    return {name: value for name, value in variables.items() if value}
