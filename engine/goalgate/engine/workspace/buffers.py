"""Changes that editors hold and have not saved. The worker must neither miss nor overwrite them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio
from anyio.to_thread import run_sync

from goalgate.engine.util.waiting import Watchers
from goalgate.engine.workspace.blob_store import digest_of
from goalgate.engine.workspace.files import (
    comparable,
    outdate_bytecode,
    prepare_to_write,
    same_text,
    write_atomically,
)

_LARGEST_FOR_AN_EDITOR = 5 << 20


_LARGEST_SAVE = 500_000
_MOST_SAVES = 200


class Editor(Protocol):
    def unsaved(self) -> Mapping[Path, str]:
        """Texts by real path."""

    async def edit(self, path: Path, text: str) -> None:
        """Make an unsaved buffer hold `text`, and save it if the editor can. Raises OSError if it refuses."""

    def expect_on_disk(self, path: Path, content: bytes) -> None:
        """The worker is writing this, so a buffer that comes to hold it has only been reloaded."""


@dataclass
class Save:
    """A file as the user saved it."""

    content: bytes
    over: set[int]  # fingerprints of each text that led to it by the user's own edits, from the first
    time_ns: int


def fingerprint(text: str) -> int:
    return hash(comparable(text))


class Editors:
    def __init__(self) -> None:
        self.connected: list[Editor] = []
        self.watchers = Watchers()  # told when a buffer is saved or given up
        self.saved: dict[Path, str] = {}  # the digest of what the user last saved
        self.saves: dict[Path, Save] = {}  # the latest ones, if they hold nothing that a tool wrote
        self.edited_by_tools: set[Path] = set()  # in a buffer that has yet to be saved

    def note_save(self, path: Path, over: int | None) -> None:
        """`over` is the fingerprint of the disk's text when the user began to edit. Raises OSError."""
        self.saved[path], earlier = digest_of(path), self.saves.pop(path, None)
        if path not in self.edited_by_tools and over is not None and path.stat().st_size < _LARGEST_SAVE:
            goes_on = earlier and over == fingerprint(earlier.content.decode(errors="replace"))
            self.saves[path] = Save(
                path.read_bytes(), {over, *(earlier.over if earlier and goes_on else ())}, time.time_ns()
            )
        self.edited_by_tools.discard(path)
        if len(self.saves) > _MOST_SAVES:
            del self.saves[next(iter(self.saves))]

    def holder(self, path: Path) -> Editor | None:
        return next((editor for editor in self.connected if path in editor.unsaved()), None)


class EditorFiles(Protocol):
    """An editor that reports nothing by itself, but reads and writes the workspace's files when asked."""

    async def read(self, path: Path) -> str | None:
        """None if it cannot."""

    async def write(self, path: Path, text: str) -> bool:
        """False if it does not write that file. Raises OSError if it refuses."""


class Buffers:
    """One session's dealings with the editors."""

    def __init__(
        self, editors: Editors, edited: set[Path], files: Callable[[], EditorFiles | None] = lambda: None
    ) -> None:
        self._editors = editors
        self._edited = edited  # shared with the stored session, so that a restart does not forget them
        self._files = files
        self._agreed: dict[Path, str] = {}  # a buffer that still holds this is only behind the disk
        self._left_unsaved: dict[Path, str] = {}  # the disk's text, under edits that `files` did not save
        self.writing = anyio.Lock()  # held from the last look at a file to its write, as delegates write too

    async def unsaved(self, path: Path) -> str | None:
        if editor := self._editors.holder(path):
            return editor.unsaved()[path]
        if not (files := self._files()) or (on_disk := await run_sync(_editable_text, path)) is None:
            return None
        shown = await files.read(path)
        return shown if self._holds_changes(path, shown, on_disk) else None

    def _holds_changes(self, path: Path, shown: str | None, on_disk: str) -> bool:
        if shown is not None and same_text(shown, on_disk):
            self._agreed[path] = shown
        return shown is not None and not (path in self._agreed and same_text(shown, self._agreed[path]))

    def under(self, folder: Path) -> list[Path]:
        return sorted(
            {path for e in self._editors.connected for path in e.unsaved() if path.is_relative_to(folder)}
        )

    async def write(self, path: Path, content: bytes) -> bool:
        """Return whether it has reached the disk."""
        if editor := self._editors.holder(path):
            self._editors.edited_by_tools.add(path)
            await editor.edit(path, content.decode("utf-8-sig"))
            self._edited.add(path)
            return not self._editors.holder(path)
        for editor in self._editors.connected:
            editor.expect_on_disk(path, content)
        if (files := self._files()) and (on_disk := await run_sync(_editable_text, path)) is not None:
            return await self._write_through(files, path, content, on_disk)
        await run_sync(write_atomically, path, content)
        return True

    async def _write_through(self, files: EditorFiles, path: Path, content: bytes, on_disk: str) -> bool:
        self._editors.edited_by_tools.add(path)
        before, shown, text = prepare_to_write(path), await files.read(path), content.decode()
        was_saved = not self._holds_changes(path, shown, on_disk)
        if shown and "\r\n" in on_disk and "\r" not in shown:  # it gets the text in the form that it gave
            text = text.replace("\r\n", "\n")
        if shown and not shown.startswith("\ufeff"):
            text = text.removeprefix("\ufeff")
        is_taken = await files.write(path, text)
        if not is_taken and not was_saved:
            raise OSError(
                "the user has unsaved changes to it, and the editor takes no edits. Ask them to save"
            )
        stored = _editable_text(path) or ""
        is_saved = path.exists() and (stored != on_disk or same_text(stored, text))
        # Gates see only the disk. Other text there is the editor's formatting, and stays.
        if was_saved and (not is_saved or (same_text(stored, text) and stored.encode() != content)):
            write_atomically(path, content)
        if was_saved or is_saved:
            outdate_bytecode(path, path, before)
            self._agreed[path] = text
        else:
            self._left_unsaved[path] = on_disk
        return was_saved or is_saved

    def awaiting_save(self) -> list[Path]:
        """Files whose edits by the worker the gates cannot see yet."""
        self._left_unsaved = {
            path: text for path, text in self._left_unsaved.items() if _editable_text(path) == text
        }
        return sorted({*self._left_unsaved, *(path for path in self._edited if self._editors.holder(path))})

    @property
    def needs_polling(self) -> bool:
        return bool(self._left_unsaved)

    async def poll(self) -> None:
        """For an editor that reports neither a save nor a buffer that was given up."""
        for path in list(self._left_unsaved):
            if self._files() and await self.unsaved(path) is None:
                self._left_unsaved.pop(path, None)

    def forget_saved(self) -> None:
        """Only as a goal goes on: an editor that has merely gone may come back with its buffers."""
        self._edited.intersection_update(self.awaiting_save())


def _editable_text(path: Path) -> str | None:
    """None for a file that would not come back from an editor as it is. Empty if there is none."""
    if not path.exists():
        return ""
    try:
        is_small = path.is_file() and path.stat().st_size <= _LARGEST_FOR_AN_EDITOR
        return path.read_bytes().decode() if is_small else None
    except UnicodeDecodeError:
        return None
