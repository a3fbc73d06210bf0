"""The steps that every tool takes to change files, so that none of them can lose the user's work."""

import hashlib
import os
import shutil
from abc import abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.agent.tools.base import Tool, ToolContext
from goalgate.engine.util.errors import GitFailed, ToolFailed
from goalgate.engine.util.redaction import redacted
from goalgate.engine.util.text import cut_middle
from goalgate.engine.workspace.differences import changed_lines, changed_part, difference
from goalgate.engine.workspace.files import (
    displayed,
    make_output_folder,
    prepare_to_write,
    remove_empty_parents,
    write_atomically,
)
from goalgate.engine.workspace.git import Git

LARGEST = 16 << 20  # of a file to change, or of a line to read
NOT_UTF8 = "Change only its ASCII parts with `edit`, or use `shell`."
_LONGEST_SHOWN_WHOLE = 20_000  # each change's diff is stored, so that of a longer file is cut to its lines
_LONGEST_DIFFERENCE = 4000
_UNDO_SECONDS = 30  # an editor may never answer


@dataclass
class Change:
    name: str  # the path as the model gave it
    path: Path
    before: bytes | None  # None stands for no file
    after: bytes | None
    discards: bool = False  # true if all of `before` is replaced or deleted, and not only the named parts
    moved_from: "Change | None" = None

    def shown(self) -> tuple[str | None, str]:
        old, new = None if self.before is None else displayed(self.before), displayed(self.after or b"")
        return changed_part(old, new) if old and len(old) > _LONGEST_SHOWN_WHOLE else (old, new)


class Plan:
    """What one call would do to each file. Making it changes nothing."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.changes: dict[Path, Change] = {}

    async def open(self, name: str) -> Change:
        """Return the file's change, whose `after` the tool then sets."""
        if name.endswith("/"):
            raise ToolFailed(f"{name} names a folder. Folders are made when a file is written in them.")
        path = self.context.refuse_unwritable(name)
        if path not in self.changes:
            if path.is_dir():
                raise ToolFailed(f"{name} is a folder.")
            content = await current_content(self.context, path)
            self.changes[path] = Change(name, path, content, content)
        return self.changes[path]

    async def open_existing(self, name: str) -> Change:
        if (change := await self.open(name)).after is None:
            meant = self.context.meant_by(name)
            raise ToolFailed(
                f"There is no file {name}." + (f" Try again with the path {meant}" if meant else "")
            )
        return change


class FileTool(Tool):
    kind = "edit"

    @abstractmethod
    async def plan(self, plan: Plan) -> str:
        """Fill in the plan, and return what to tell the model once it has been carried out."""

    async def run(self, context: ToolContext) -> str:
        said, copies = await self.apply(context)
        return " ".join([said, *copies])

    async def apply(self, context: ToolContext) -> tuple[str, list[str]]:
        """Return what was done, and a sentence for each replaced file of which a copy was kept."""
        approved, _ = await self._checked_plan(context)
        for change in approved.changes.values():
            await refuse_loss(context, change)
        for change in approved.changes.values():
            await context.ask_to_write(change.path, *change.shown())
        async with context.buffers.writing:
            copies = [await keep_earlier(context, change) for change in approved.changes.values()]
            known = {c.path for c in approved.changes.values() if await _may_replace_after(context, c)}
            for change in approved.changes.values():
                if change.discards:
                    refuse_changed_meanwhile(change, await current_content(context, change.path))
            plan, said = await self._checked_plan(context)  # the user may have saved a file meanwhile
            _refuse_other_changes(approved, plan)
            is_on_disk = await _carry_out(context, list(plan.changes.values()))
            for change in plan.changes.values():
                await _note_written(context, approved.changes[change.path], change, change.path in known)
        if not is_on_disk:
            said += (
                " The change is in the user's editor. Commands will not see it until the user saves the file."
            )
        return said, list(filter(None, copies))

    async def _checked_plan(self, context: ToolContext) -> tuple[Plan, str]:
        plan = Plan(context)
        try:
            said = await self.plan(plan)
            for change in plan.changes.values():
                context.refuse_change(change.path, *change.shown())
                refuse_unfaithful(change)
        except ToolFailed:
            for change in plan.changes.values():  # the message may quote a file outside the workspace
                if change.before is not None:
                    await context.readable(change.name)
            raise
        return plan, said


async def current_content(context: ToolContext, path: Path) -> bytes | None:
    """Return the file as the user sees it, or None if there is no such file."""
    if path.is_file() and path.stat().st_size > LARGEST:
        raise ToolFailed(f"{path.name} is over {LARGEST >> 20} MiB. Change it with `shell`.")
    on_disk = await run_sync(path.read_bytes) if path.is_file() else None
    unsaved = await context.buffers.unsaved(path)  # after the wait, so that it holds what was typed meanwhile
    return on_disk if unsaved is None else unsaved.encode()


async def refuse_loss(context: ToolContext, change: Change) -> None:
    """Refuse to discard content that the worker has not seen, and that is newer than what it knows."""
    name, path = change.name, change.path
    if not change.discards or change.before is None or change.before == change.after:
        return
    if context.seen.undelivered.get(path):
        raise ToolFailed(
            f"{name} has changed, so it was left alone. A `read` in the same reply does not count, since you "
            "had not seen its result. Look at what it returned, then try again."
        )
    version = context.seen.version(path)
    if version and not version.matches(change.before):
        await context.readable(name)
        raise ToolFailed(_changed(name, "since you read it", context.seen.text(path), change.before))
    if not change.before or context.seen.may_be_replaced(path):
        return
    if await context.buffers.unsaved(path) is not None:
        raise ToolFailed(f"The user has unsaved changes to {name}. Read it first, and keep them.")
    if _has_checkpoints(context, path) and not await _is_stored(context, path, change.before):
        raise ToolFailed(
            f"{name} has recent changes that you have not read, which may be the user's, so it was left "
            "alone. Read all of it first, and keep them."
        )


def refuse_changed_meanwhile(change: Change, content: bytes | None) -> None:
    if content != change.before:
        when = "while this waited for approval"
        raise ToolFailed(_changed(change.name, when, displayed(change.before or b""), content or b""))


async def keep_earlier(context: ToolContext, change: Change) -> str:
    """Keep what is about to go and is stored nowhere else. Return a sentence that says where, if any."""
    path = change.path
    if change.before is None:
        return ""
    if (inside := context.relative(path)) and path.exists():
        await context.checkpoints.note_tools_change(inside)
    if not (change.discards and change.before) or change.before == change.after:
        return ""
    text = displayed(change.before)
    # The transcript holds what the worker has read, except for the secrets that were hidden from it.
    if change.after is not None and context.seen.may_be_replaced(path) and redacted(text) == text:
        return ""
    if await _is_stored(context, path, change.before):
        return ""
    make_output_folder(context.outputs)
    copy = context.outputs / f"replaced-{hashlib.sha256(change.before).hexdigest()[:12]}" / path.name
    await run_sync(write_atomically, copy, change.before)
    return f"What {change.name} held is kept in {copy}."


def _changed(name: str, when: str, earlier: str | None, content: bytes) -> str:
    shown = "" if earlier is None else difference(redacted(earlier), redacted(displayed(content)))
    return (
        f"{name} has changed {when}, so it was left alone. Unless you made this change, it is the user's. "
        f"Read it again, and keep their work. The change:\n{cut_middle(shown, _LONGEST_DIFFERENCE)}"
    ).rstrip()


def _refuse_other_changes(approved: Plan, plan: Plan) -> None:
    """An edit still applies to a file that changed elsewhere, if it removes and adds the approved lines."""
    if approved.changes.keys() != plan.changes.keys():
        raise ToolFailed("A link on the way to the file changed while this waited, so nothing was changed.")
    for path, now in plan.changes.items():
        then = approved.changes[path]
        if now.before != then.before and (
            now.discards or changed_lines(now.before, now.after) != changed_lines(then.before, then.after)
        ):
            refuse_changed_meanwhile(then, now.before)


def refuse_unfaithful(change: Change) -> None:
    """`read` cannot show the bytes of another encoding, and tools write only UTF-8."""
    before = (change.moved_from or change).before
    if before is None or change.after is None or before == change.after:
        return
    is_utf8 = before.decode(errors="replace").encode() == before
    if b"\0" in before:  # in UTF-16 even ASCII has other bytes
        raise ToolFailed(f"{change.name} is not UTF-8 text, so this would damage it. Use `shell`.")
    if change.discards and not is_utf8:
        raise ToolFailed(f"{change.name} is not UTF-8 text, so rewriting it would damage it. {NOT_UTF8}")
    if not is_utf8 and _beyond_ascii(change.after) - _beyond_ascii(before):
        raise ToolFailed(f"{change.name} is not UTF-8, so this would mix two encodings in it. {NOT_UTF8}")


def _beyond_ascii(content: bytes) -> Counter[int]:
    return Counter(content.translate(None, bytes(range(128))))


def _has_checkpoints(context: ToolContext, path: Path) -> bool:
    return context.checkpoints.are_being_taken and context.relative(path) is not None


async def _is_stored(context: ToolContext, path: Path, content: bytes) -> bool:
    """Say whether a checkpoint holds this content, or with no goal, whether the user's git index does."""
    if not (inside := context.relative(path)):
        return False
    with suppress(GitFailed):
        if _has_checkpoints(context, path):
            return await context.checkpoints.holds(inside, content)
        return await Git.at(context.workspace).output("cat-file", "blob", f":0:./{inside}") == content
    return False


async def _may_replace_after(context: ToolContext, change: Change) -> bool:
    """Say whether the worker could replace the file after this change, and lose nothing."""
    origin = change.moved_from or change
    if change.discards or not origin.before:
        return True
    version = context.seen.version(origin.path)
    if version and version.may_be_replaced and version.matches(origin.before):
        return True
    # With no goal, a replacement keeps its own copy.
    return _has_checkpoints(context, origin.path) and await _is_stored(context, origin.path, origin.before)


async def _note_written(
    context: ToolContext, approved: Change, change: Change, may_be_replaced: bool
) -> None:
    if change.after is None:
        context.seen.forget(change.path)
        return
    if change.discards:  # all that it holds now is the worker's own text
        context.seen.undelivered.pop(change.path, None)
    # Someone else's change, which an edit has kept, is still unknown to the worker.
    version = context.seen.version(change.path)
    if change.discards or change.before is None or not version or version.matches(change.before):
        may_be_replaced &= approved.before == change.before
        await run_sync(context.seen.note, change.path, change.after, may_be_replaced)
    if change.before is None and (inside := context.relative(change.path)) and change.path.exists():
        with suppress(GitFailed, OSError):  # the file has been written, and held nothing to keep
            await context.checkpoints.note_tools_change(inside, is_new=True)


async def _carry_out(context: ToolContext, changes: list[Change]) -> bool:
    """Make all the changes or none. Return whether all of them have reached the disk."""
    undo: list[Callable[[], Awaitable[object]]] = []
    is_on_disk = True
    try:
        # A move frees its old path for a new file. Deletions are last, since they are the hardest to undo.
        for change in sorted(changes, key=lambda change: (change.after is None, not change.moved_from)):
            is_on_disk &= await _make(context, change, undo)
    except BaseException:
        with anyio.CancelScope(shield=True):
            async with context.shell.clock.move_on_after(_UNDO_SECONDS):
                for step in reversed(undo):
                    with suppress(OSError):
                        await step()
        raise
    return is_on_disk


async def _make(context: ToolContext, change: Change, undo: list[Callable[[], Awaitable[object]]]) -> bool:
    path, before = change.path, change.before
    if change.after is None:
        if os.path.lexists(path) and (status := prepare_to_write(path)):
            await run_sync(path.unlink)
            undo.append(partial(run_sync, _put_back, path, before or b"", status.st_mode))
        return True
    if before is None and context.relative(path):
        nearest = next(folder for folder in path.parents if folder.exists())
        undo.append(partial(run_sync, remove_empty_parents, path, nearest))
    if origin := change.moved_from:  # a rename keeps the mode, the owner and the hard links
        prepare_to_write(path)
        await run_sync(shutil.move, origin.path, path)
        undo.append(partial(run_sync, shutil.move, path, origin.path))
        if (before := origin.before) == change.after:
            return True
    existed = path.exists()
    is_on_disk = await context.buffers.write(path, change.after)
    if not existed:
        undo.append(partial(run_sync, path.unlink))
    elif before is not None:
        undo.append(partial(context.buffers.write, path, before))
    return is_on_disk


def _put_back(path: Path, content: bytes, mode: int) -> None:
    write_atomically(path, content)
    path.chmod(mode)
