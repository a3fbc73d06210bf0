"""A goal's checkpoints: taking them, and going back to one."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.state.current_goal import CurrentGoal
from goalgate.engine.state.goals import StoredCheckpoint
from goalgate.engine.state.journal import Journal
from goalgate.engine.util.clock import Clock
from goalgate.engine.util.errors import GitFailed
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.waiting import together
from goalgate.engine.workspace.ignored_files import IgnoredFiles, States
from goalgate.engine.workspace.instructions import (
    FILE_NAMES,
    Instructions,
    from_root_down,
    is_instructions_file,
    nested_above,
)
from goalgate.engine.workspace.repository import Position, read_position, repository_root
from goalgate.engine.workspace.rewind import Files, Rewound, files_of, rewind
from goalgate.engine.workspace.snapshots import Snapshots
from goalgate.protocol.errors import Refused
from goalgate.protocol.types import FileChange

KEPT_DAYS = 30


class Checkpoints:
    def __init__(
        self, current: CurrentGoal, workspace: Path, snapshots: Snapshots, journal: Journal, clock: Clock
    ) -> None:
        self.workspace = workspace
        self.snapshots = snapshots
        self._current = current
        self._journal = journal
        self._clock = clock
        self._ignored_files = IgnoredFiles(workspace, snapshots.blobs)

    @property
    def all(self) -> tuple[StoredCheckpoint, ...]:
        return self._current.attempt.checkpoints if self._current.attempt else ()

    @property
    def are_being_taken(self) -> bool:
        return bool(self._current.unfinished and self.all)

    def find(self, number: int) -> StoredCheckpoint:
        if not (all_ := self.all):
            raise Refused("There is no checkpoint. A goal takes its first as it starts.")
        if not 0 <= number < len(all_):
            raise Refused(
                f"There is no checkpoint {number}. They run from 0 to {len(all_) - 1}: /goal rewind "
                f"lists them."
            )
        return all_[number]

    async def files(self, number: int) -> Files:
        checkpoint = self.find(number)
        await self.require_kept(checkpoint.tree)
        return await files_of(
            self.snapshots, checkpoint.tree, self.snapshots.blobs.get_json(checkpoint.permissions)
        )

    async def require_kept(self, tree: str) -> None:
        if not await self.snapshots.holds(tree):
            raise Refused(
                f"This goal's checkpoints are gone. Those of a done goal are kept for {KEPT_DAYS} days."
            )

    async def take(self, label: str, tree: str | None = None, turn: int | None = None) -> StoredCheckpoint:
        """`tree` is that of a snapshot which was taken just now."""
        if not (attempt := self._current.attempt):
            raise Refused("The goal was cleared, so it takes no checkpoint.")
        tree = tree or (await self.snapshots.take()).tree
        permissions = self.snapshots.blobs.put_json(await self.snapshots.permissions())
        earlier, repository = attempt.checkpoints, self.snapshots.repository
        changed, position = await together(
            self.snapshots.files_changed(earlier[-1].tree if earlier else tree, tree),
            self._position(repository is not None and repository.in_git),
        )
        ignored_files = await run_sync(self._ignored_files.copy, self._ignored_states(0)) if earlier else {}
        checkpoint = StoredCheckpoint(
            number=len(attempt.checkpoints),
            label=label,
            turn=turn,
            tree=tree,
            files=len(changed),
            time=self._clock.now(),
            permissions=permissions,
            position=position,
            ignored_files=self.snapshots.blobs.put_json(ignored_files) if ignored_files else None,
        )
        if not earlier:
            ignored, named = await together(
                self.snapshots.ignored(), self.snapshots.paths_named(tree, FILE_NAMES)
            )
            checkpoint.ignored = self.snapshots.blobs.put_json(ignored)
            checkpoint.instructions = await self._keep_instructions(
                [*named, *filter(is_instructions_file, ignored)]
            )
        attempt.checkpoints += (checkpoint,)
        attempt.rewound_tree = None
        self._current.save()
        return checkpoint

    async def _position(self, is_in_git: bool) -> Position | None:
        return await read_position(self.workspace) if is_in_git else None

    async def holds(self, path: str, content: bytes) -> bool:
        """Say whether a rewind could bring this content back, once `note_tools_change` has been called."""
        checkpoints = self.all
        if await self.snapshots.any_holds({checkpoint.tree for checkpoint in checkpoints}, path, content):
            return True
        if path not in self._ignored_states(0):
            return await self._is_ignored(path)
        states = (self._ignored_states(checkpoint.number).get(path) for checkpoint in checkpoints)
        return hashlib.sha256(content).hexdigest() in {state[1] for state in states if state}

    async def note_tools_change(self, path: str, is_new: bool = False) -> None:
        """Call this before a tool changes a file, or with `is_new` after it has made one."""
        if not self.all:
            return
        if (attempt := self._current.attempt) and attempt.on_branch and path in attempt.state.gate_outputs:
            attempt.on_branch.edited_outputs |= {path}
        first = self.find(0)
        with suppress(Refused):  # the checkpoints of a goal that was done long ago have been pruned
            if path in self._ignored_states(0) or not await self._is_ignored(path):
                return
            state: States = {path: None} if is_new else await run_sync(self._ignored_files.copy, [path])
            earlier = self._ignored_files.load(first.ignored_files)
            first.ignored_files = self.snapshots.blobs.put_json(state | earlier)
            self._current.save()
            await self._journal.commit()

    async def ignored_changes(self, number: int) -> list[FileChange]:
        """List the ignored files that tools have changed, and that now differ from this checkpoint."""
        return await run_sync(self._ignored_files.changes_since, self._ignored_states(number))

    async def instructions(self, tree: str) -> list[Instructions]:
        """Return the project's instructions as they stood when the goal began, outermost first.

        A nested file is included if `tree` differs from the goal's start in a file below it.
        """
        if not (self.all and (digest := (first := self.find(0)).instructions)):
            return []
        found = [Instructions(*stored) for stored in self.snapshots.blobs.get_json(digest)]
        has_nested = any(one.is_nested for one in found)
        changed = await self.snapshots.files_changed(first.tree, tree) if has_nested else []
        return [one for one in found if not one.is_nested or any(one.is_above(file.path) for file in changed)]

    async def _keep_instructions(self, paths: list[str]) -> str | None:
        workspace, blobs = self.workspace, self.snapshots.blobs
        root = await repository_root(workspace) or workspace
        nested = [workspace / path for path in paths]
        found = await run_sync(lambda: from_root_down(root, workspace) + nested_above(nested, workspace))
        return blobs.put_json([(one.path, redacted(one.text)) for one in found]) if found else None

    async def _is_ignored(self, path: str) -> bool:
        """A file that has come into view since the goal began is still missing from the first snapshot."""
        return is_among(path, self._ignored_at_start()) or await self.snapshots.leaves_out(path)

    def _ignored_at_start(self) -> set[str]:
        return set(self.snapshots.blobs.get_json(digest) if (digest := self.find(0).ignored) else ())

    def _ignored_states(self, number: int) -> States:
        first, wanted = self.find(0).ignored_files, self.find(number).ignored_files
        return self._ignored_files.load(first) | self._ignored_files.load(wanted if number else None)

    async def rewind(
        self,
        number: int,
        label: str,
        among: Callable[[str], bool],
        on_saved: Callable[[StoredCheckpoint], None] = lambda undo: None,
    ) -> tuple[StoredCheckpoint, Rewound]:
        """Return the checkpoint that undoes it, too. What `on_saved` does is stored first."""
        await self.require_kept(self.find(number).tree)
        saved = await self.take(label)
        on_saved(saved)
        return saved, await self.put_back(number, saved, among)

    async def put_back(self, number: int, saved: StoredCheckpoint, among: Callable[[str], bool]) -> Rewound:
        """`saved` must hold the present."""
        await self._journal.commit()
        with anyio.CancelScope(shield=True):  # half of a rewind is a state that nobody asked for
            wanted, present = await self.files(number), await self.files(saved.number)
            ignored_files = {
                path: state
                for path, state in self._ignored_states(number).items()
                if among(path) and path not in wanted
            }
            # Whatever has brought them into view since, they were not the goal's doing.
            ignored = self._ignored_at_start()
            present = {
                path: entry
                for path, entry in present.items()
                if path in wanted or not is_among(path, ignored)
            }
            done = await rewind(self.workspace, self.snapshots, present, wanted, among)
            await run_sync(
                self._ignored_files.put_back, ignored_files, self._ignored_states(saved.number), done
            )
            if attempt := self._current.attempt:
                with suppress(GitFailed):
                    attempt.rewound_tree = (await self.snapshots.take()).tree
                    self._current.save()
        return done


def is_among(path: str, files_and_folders: set[str]) -> bool:
    return not files_and_folders.isdisjoint([path, *(f"{folder}/" for folder in Path(path).parents)])
