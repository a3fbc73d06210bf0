"""Find out which folders of the home nothing needs. Worktrees and `kept/` are never among them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from goalgate.engine.config.home import Home, short_digest
from goalgate.engine.goal.state import GateState
from goalgate.engine.queue.entries import Entries
from goalgate.engine.queue.entry import Entry
from goalgate.engine.state.goals import Goal
from goalgate.engine.storage.store import SessionUse

# These folders of a session's outputs may hold the only copy of a file of the user's.
USERS_COPIES = ("replaced-", "displaced-")


@dataclass
class Unneeded:
    path: Path
    last_used: float = 0
    # A missing workspace may only be unmounted or moved, so its time runs from when it was first missed.
    needs_grace: bool = True
    workspace: Path | None = None
    session_id: str | None = None


async def find_unneeded(entries: Entries) -> list[Unneeded]:
    shared = entries.shared
    await shared.store.writer.commit()
    uses, goals = await shared.store.session_uses(), await shared.store.goals_with_hidden_files(Goal)
    workspaces = {
        *(use.workspace for use in uses),
        *(workspace for workspace, _ in shared.gate_results.red),
        *shared.checkouts.folders,
    }
    queued = list(entries.by_id.values())
    return await run_sync(
        lambda: list(_Survey(shared.home, uses, workspaces).unneeded(goals, queued)), abandon_on_cancel=True
    )


class _Survey:
    """It reads the disk, where a lost mount can hang, so it belongs on a thread."""

    def __init__(self, home: Home, uses: list[SessionUse], workspaces: set[Path]) -> None:
        self._home = home
        self._workspaces = {short_digest(workspace): workspace for workspace in workspaces}
        self._present = set(filter(is_present, workspaces))
        latest_last = sorted(uses, key=lambda use: use.time)
        self._sessions = {use.session_id: use for use in latest_last}
        self._last_used = {use.workspace: use.time for use in latest_last}
        self._with_work_left = {use.workspace for use in uses if use.has_unfinished_goal}

    def unneeded(self, goals: list[Goal], queued: list[Entry]) -> Iterator[Unneeded]:
        home = self._home
        for folder in home.snapshots.glob("*"):
            yield from self._of_missing_workspace(folder, folder.name)
        for folder in home.scratch.glob("*"):
            yield from self._scratch(folder)
        for folder in home.outputs.glob("*"):
            if folder.name.startswith("gates-"):
                yield from self._of_missing_workspace(folder, folder.name.removeprefix("gates-"))
            else:
                yield from self._session_outputs(folder)
        yield from self._hidden_files(goals, queued)

    def _of_missing_workspace(self, folder: Path, digest: str) -> Iterator[Unneeded]:
        if not (workspace := self._workspaces.get(digest)):
            yield Unneeded(folder)
        elif workspace not in self._present:
            yield Unneeded(folder, self._last_used.get(workspace, 0), workspace=workspace)

    def _scratch(self, folder: Path) -> Iterator[Unneeded]:
        workspace = self._workspaces.get(folder.name)
        if not workspace or workspace not in self._present:
            yield from self._of_missing_workspace(folder, folder.name)
        elif workspace not in self._with_work_left:
            # `check` uses it without a session, and so leaves no time of use.
            yield Unneeded(folder, self._last_used.get(workspace, 0), workspace=workspace)

    def _session_outputs(self, folder: Path) -> Iterator[Unneeded]:
        use = self._sessions.get(folder.name)
        if use and use.has_unfinished_goal and use.workspace in self._present:
            return
        needs_grace = not use or use.has_unfinished_goal
        for path in folder.glob("*"):
            if not path.name.startswith(USERS_COPIES):
                yield Unneeded(path, use.time if use else 0, needs_grace, session_id=folder.name)

    def _hidden_files(self, goals: list[Goal], queued: list[Entry]) -> Iterator[Unneeded]:
        needed = {name for entry in queued for name in _stores(_gates_needed_by(entry))}
        in_queue = {entry.id: entry for entry in queued}
        last_used: dict[str, float] = {}
        for goal in goals:
            for attempt in goal.attempts:
                entry, use = in_queue.get(goal.id), self._sessions.get(attempt.session_id)
                may_go_on = attempt.state.unfinished and not goal.is_cleared
                is_needed = not entry.dropped if entry else may_go_on and attempt.workspace in self._present
                for name in _stores(attempt.state.hidden_gates):
                    last_used[name] = max(last_used.get(name, 0), use.time if use else 0)
                    needed |= {name} if is_needed else set()
        for folder in self._home.hidden.glob("*"):
            if folder.name not in needed:
                yield Unneeded(folder, last_used.get(folder.name, 0))


def is_present(workspace: Path) -> bool:
    """A folder that cannot be read is not known to be gone."""
    try:
        workspace.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return True


def _gates_needed_by(entry: Entry) -> Iterator[GateState]:
    """A goal can start from any old commit, so a later landing may run the gates of any earlier one."""
    if entry.landing and is_present(entry.project):
        yield from entry.landing.gates
    if not entry.dropped:
        yield from entry.goal.hidden_gates
        yield from entry.prepared.hidden_gates if entry.prepared else ()
        yield from entry.refusal.gates if entry.refusal else ()


def _stores(gates: Iterable[GateState]) -> set[str]:
    return {Path(gate.hidden_store).name for gate in gates if gate.hidden_store}
