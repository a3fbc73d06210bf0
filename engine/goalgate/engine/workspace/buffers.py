"""Changes that editors hold and have not saved. The worker must neither miss nor overwrite them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from goalgate.engine.waiting import Watchers


class Editor(Protocol):
    def unsaved(self) -> Mapping[Path, str]:
        """Texts by real path."""

    async def edit(self, path: Path, text: str) -> None:
        """Make an unsaved buffer hold `text`, and save it if the editor can. Raises OSError if it refuses."""

    def expect_on_disk(self, path: Path, content: bytes) -> None:
        """The worker is writing this, so a buffer that comes to hold it has only been reloaded."""


class Editors:
    def __init__(self) -> None:
        self.connected: list[Editor] = []
        self.watchers = Watchers()  # told when a buffer is saved or given up

    def holder(self, path: Path) -> Editor | None:
        return next((editor for editor in self.connected if path in editor.unsaved()), None)


class Buffers:
    """One session's dealings with the editors."""

    def __init__(self, editors: Editors, edited: set[Path]) -> None:
        self._editors = editors
        self._edited = edited  # shared with the stored session, so that a restart does not forget them
        self.last_read: dict[Path, str] = {}

    def text(self, path: Path) -> str | None:
        editor = self._editors.holder(path)
        return editor.unsaved()[path] if editor else None

    def under(self, folder: Path) -> list[Path]:
        return sorted(
            {path for e in self._editors.connected for path in e.unsaved() if path.is_relative_to(folder)}
        )

    async def edit(self, path: Path, text: str) -> None:
        if not (editor := self._editors.holder(path)):
            raise OSError("the user saved or closed it just now. Read it again")
        await editor.edit(path, text)
        self._edited.add(path)

    def expect_on_disk(self, path: Path, content: bytes) -> None:
        for editor in self._editors.connected:
            editor.expect_on_disk(path, content)

    def awaiting_save(self) -> list[Path]:
        """Files whose edits by the worker the gates cannot see yet."""
        return sorted(path for path in self._edited if self._editors.holder(path))

    def forget_saved(self) -> None:
        """Only as a goal goes on: an editor that has merely gone may come back with its buffers."""
        self._edited.intersection_update(self.awaiting_save())
